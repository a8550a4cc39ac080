package aforogrpc

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/aforo-go/aforo"
)

// Stream returns an interceptor that enforces the limiter's policy on streaming
// calls. A stream counts once, when it opens, and is in flight until its handler
// returns. No error gives back its cost, since it may have delivered work by then.
func Stream(l *aforo.Limiter, opts Options) grpc.StreamServerInterceptor {
	return func(server any, inner grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		s := &stream{ServerStream: inner}
		if !info.IsClientStream && (opts.Keys != nil || opts.Cost != nil) {
			if s.ahead = newRequest(info.FullMethod); s.ahead != nil {
				if err := inner.RecvMsg(s.ahead); err != nil {
					return err
				}
			}
		}
		ctx := inner.Context()
		return guard(ctx, l, opts.request(ctx, info.FullMethod, s.ahead), func(ctx context.Context) (aforo.Outcome, error) {
			s.ctx = ctx
			err := handler(server, s)
			return outcomeOf(err), err
		})
	}
}

// newRequest returns an empty request message for a method, or nil if no
// generated code has registered it.
func newRequest(fullMethod string) proto.Message {
	name := strings.ReplaceAll(strings.TrimPrefix(fullMethod, "/"), "/", ".")
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	method, ok := found.(protoreflect.MethodDescriptor)
	if !ok {
		return nil
	}
	input, err := protoregistry.GlobalTypes.FindMessageByName(method.Input().FullName())
	if err != nil {
		return nil
	}
	return input.New().Interface()
}

// stream gives the handler its context, and the message that was read ahead of it.
type stream struct {
	grpc.ServerStream
	ctx   context.Context
	ahead proto.Message
}

func (s *stream) Context() context.Context { return s.ctx }

func (s *stream) RecvMsg(into any) error {
	if s.ahead == nil {
		return s.ServerStream.RecvMsg(into)
	}
	message, ok := into.(proto.Message)
	if !ok || message.ProtoReflect().Descriptor() != s.ahead.ProtoReflect().Descriptor() {
		return status.Errorf(codes.Internal, "the handler reads %T, but the method's request is %T", into, s.ahead)
	}
	proto.Reset(message)
	proto.Merge(message, s.ahead)
	s.ahead = nil
	return nil
}
