// Package aforogrpc enforces a policy on a gRPC server.
//
//	server := grpc.NewServer(
//		grpc.ChainUnaryInterceptor(aforogrpc.Unary(limiter, aforogrpc.Options{})),
//		grpc.ChainStreamInterceptor(aforogrpc.Stream(limiter, aforogrpc.Options{})),
//	)
//
// A call is a POST to its full method, such as /shop.v1.Accounts/Login, with its
// metadata as headers. An earlier interceptor can supply keys by [aforo.WithKeys].
//
// A call succeeds if its handler returns no error and the client is still there.
// A handler that knows better, or knows the real cost, says so by [aforo.Report].
package aforogrpc

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/outcome"
)

// Options say what to read from a request message. The zero value reads nothing.
// They are asked about calls that have one request message: not about those in
// which the client streams.
type Options struct {
	// Keys returns the keys in the message. They win over those of the context.
	// A call fails if its rule has a key with a body source, and neither gives it.
	Keys func(method string, message proto.Message) []aforo.KeyValue
	// Cost returns what the call reserves, or 0 for the rule's own cost. It may
	// be less than the rule's default, so give a client's figure a floor.
	Cost func(method string, message proto.Message) int64
}

// Unary returns an interceptor that enforces the limiter's policy on unary calls.
func Unary(l *aforo.Limiter, opts Options) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
		message, _ := request.(proto.Message)
		err = guard(ctx, l, opts.request(ctx, info.FullMethod, message), func(ctx context.Context) (aforo.Outcome, error) {
			var err error
			reply, err = handler(ctx, request)
			o := outcomeOf(err)
			if blamesRequest(status.Code(err)) {
				o.Status = http.StatusBadRequest
			}
			return o, err
		})
		return reply, err
	}
}

// guard runs work if req is allowed, and settles the ticket however it ends.
func guard(ctx context.Context, l *aforo.Limiter, req aforo.Request, work func(context.Context) (aforo.Outcome, error)) error {
	d, err := l.Decide(ctx, req)
	if err != nil {
		if ctx.Err() != nil {
			return status.FromContextError(ctx.Err()).Err()
		}
		return status.Error(codes.Internal, err.Error())
	}
	// Trailers, since a client never retries a call that has had headers. Setting
	// them fails only if the call has ended.
	_ = grpc.SetTrailer(ctx, trailer(d))
	if !d.Allowed {
		return refusal(d)
	}
	if d.Ticket.IsZero() {
		_, err = work(ctx)
		return err
	}

	var record outcome.Record[aforo.Result]
	var seen aforo.Outcome
	defer func() {
		o := aforo.Outcome(record.Add(outcome.Facts[aforo.Result]{}))
		switch {
		case seen.Result == 0 || ctx.Err() != nil: // a panic, or the client has left
			o.Result = cmp.Or(o.Result, aforo.Failed)
		case o.Status == 0:
			o.Result, o.Status = cmp.Or(o.Result, seen.Result), seen.Status
		}
		// If the store fails the charge stands, which errs on the safe side.
		_ = l.Settle(ctx, d.Ticket, o)
	}()
	seen, err = work(record.Attach(ctx))
	return err
}

func outcomeOf(err error) aforo.Outcome {
	if err != nil {
		return aforo.Outcome{Result: aforo.Failed}
	}
	return aforo.Outcome{Result: aforo.Succeeded, Status: http.StatusOK}
}

// blamesRequest reports whether a code says, as a 4xx does, that no work was done.
func blamesRequest(code codes.Code) bool {
	switch code {
	case codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.PermissionDenied,
		codes.Unauthenticated, codes.FailedPrecondition, codes.OutOfRange:
		return true
	}
	return false
}

// request describes a call, whose message may be nil.
func (o Options) request(ctx context.Context, method string, message proto.Message) aforo.Request {
	md, _ := metadata.FromIncomingContext(ctx)
	req := aforo.Request{Method: http.MethodPost, Target: method, Header: make(http.Header, len(md))}
	for name, values := range md {
		if name == ":authority" && len(values) > 0 {
			req.Host = values[0]
		} else {
			req.Header[http.CanonicalHeaderKey(name)] = values
		}
	}
	if p, ok := peer.FromContext(ctx); ok && p.Addr != nil {
		address, _ := netip.ParseAddrPort(p.Addr.String()) // a Unix socket has none
		req.Peer = address.Addr()
	}
	if message != nil && o.Keys != nil {
		req.Keys = o.Keys(method, message)
	}
	if message != nil && o.Cost != nil {
		req.Cost = o.Cost(method, message)
	}
	return req
}
