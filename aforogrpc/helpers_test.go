package aforogrpc_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/aforogrpc"
	"github.com/aforo-go/aforo/internal/testkit"
	"github.com/aforo-go/aforo/policy"
)

// rig is a real server and client on loopback. Set its first fields, then start it.
type rig struct {
	pb.UnimplementedTestServiceServer
	handle        func(context.Context) error
	options       aforogrpc.Options
	serviceConfig string

	limiter *aforo.Limiter
	client  pb.TestServiceClient
	// ended gets a value when a call, settlement included, is over.
	ended chan struct{}
	// The clock stands still, unless a call is refused and tick is set.
	tick    time.Duration
	elapsed atomic.Int64
}

func (r *rig) start(t *testing.T, text string) *rig {
	t.Helper()
	p, err := policy.Parse("aforo.yaml", []byte(text))
	testkit.Check(t, err)
	began := time.Now()
	r.limiter, err = aforo.New(p, aforo.Options{Now: func() time.Time { return began.Add(time.Duration(r.elapsed.Load())) }})
	testkit.Check(t, err)
	t.Cleanup(func() { r.limiter.Close() })
	r.ended = make(chan struct{}, 100)

	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (_ any, err error) {
			defer r.end(&err)
			if user := metadata.ValueFromIncomingContext(ctx, "session"); user != nil {
				ctx = aforo.WithKeys(ctx, aforo.Key("account", user[0]))
			}
			return next(ctx, req)
		}, aforogrpc.Unary(r.limiter, r.options)),
		grpc.ChainStreamInterceptor(func(srv any, s grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) (err error) {
			defer r.end(&err)
			return next(srv, s)
		}, aforogrpc.Stream(r.limiter, r.options)),
	)
	pb.RegisterTestServiceServer(server, r)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	dial := []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithAuthority("api.example.com")}
	if r.serviceConfig != "" {
		dial = append(dial, grpc.WithDefaultServiceConfig(r.serviceConfig))
	}
	conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(), dial...)
	testkit.Check(t, err)
	t.Cleanup(func() { conn.Close() })
	r.client = pb.NewTestServiceClient(conn)
	return r
}

func (r *rig) end(err *error) {
	if recover() != nil {
		*err = status.Error(codes.Internal, "panic")
	}
	if status.Code(*err) == codes.ResourceExhausted {
		r.elapsed.Add(int64(r.tick))
	}
	r.ended <- struct{}{}
}

func (r *rig) work(ctx context.Context) error {
	if r.handle == nil {
		return nil
	}
	return r.handle(ctx)
}

func (r *rig) UnaryCall(ctx context.Context, req *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return &pb.SimpleResponse{Payload: req.GetPayload()}, r.work(ctx)
}

func (r *rig) StreamingOutputCall(req *pb.StreamingOutputCallRequest, s pb.TestService_StreamingOutputCallServer) error {
	if err := r.work(s.Context()); err != nil {
		return err
	}
	return s.Send(&pb.StreamingOutputCallResponse{Payload: req.GetPayload()})
}

func (r *rig) FullDuplexCall(s pb.TestService_FullDuplexCallServer) error {
	req, err := s.Recv()
	if err != nil {
		return err
	}
	return r.StreamingOutputCall(req, s)
}

// call sends text, reads to the end of the call, and returns the echo.
type call func(ctx context.Context, r *rig, text string, opts ...grpc.CallOption) (string, error)

func unary(ctx context.Context, r *rig, text string, opts ...grpc.CallOption) (string, error) {
	reply, err := r.client.UnaryCall(ctx, &pb.SimpleRequest{Payload: &pb.Payload{Body: []byte(text)}}, opts...)
	return string(reply.GetPayload().GetBody()), err
}

func serverStream(ctx context.Context, r *rig, text string, opts ...grpc.CallOption) (string, error) {
	s, err := r.client.StreamingOutputCall(ctx, &pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: []byte(text)}}, opts...)
	if err != nil {
		return "", err
	}
	return drain(s.Recv)
}

func duplex(ctx context.Context, r *rig, text string, opts ...grpc.CallOption) (string, error) {
	s, err := r.client.FullDuplexCall(ctx, opts...)
	if err != nil {
		return "", err
	}
	_ = s.Send(&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: []byte(text)}}) // Recv reports a refusal
	return drain(s.Recv)
}

func drain(recv func() (*pb.StreamingOutputCallResponse, error)) (string, error) {
	reply, err := recv()
	if err == nil {
		_, _ = recv() // the end, with the trailers
	}
	return string(reply.GetPayload().GetBody()), err
}

var calls = map[string]call{"unary": unary, "server stream": serverStream, "duplex": duplex}

func eachKind(t *testing.T, test func(*testing.T, call)) {
	for name, c := range calls {
		t.Run(name, func(t *testing.T) { test(t, c) })
	}
}

// expect makes a call with metadata, and checks its code.
func (r *rig) expect(t *testing.T, c call, want codes.Code, text string, pairs ...string) {
	t.Helper()
	echo, err := c(metadata.AppendToOutgoingContext(t.Context(), pairs...), r, text)
	if status.Code(err) != want || err == nil && echo != text {
		t.Fatalf("%q %v: got %q, %v; want %v", text, pairs, echo, err, want)
	}
}
