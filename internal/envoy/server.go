// Package envoy serves Envoy's RateLimitService v3, and gRPC health checks.
package envoy

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"

	"github.com/aforo-go/aforo/internal/decide"
)

const serviceName = "envoy.service.ratelimit.v3.RateLimitService"

// Server answers Envoy.
type Server struct {
	service *decide.Service
	grpc    *grpc.Server
	health  *health.Server
	calls   sync.Pool
}

// NewServer returns a server that asks service.
func NewServer(service *decide.Service) *Server {
	s := &Server{service: service, health: health.NewServer()}
	s.calls.New = func() any { return &call{response: response{header: http.Header{}}} }
	s.grpc = grpc.NewServer(
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(proto.Name)}),
		// Workers keep their grown stacks. There are many, since each waits for the store.
		grpc.NumStreamWorkers(256),
		// Fixed windows save the pings that measure a link.
		grpc.StaticStreamWindowSize(1<<20), grpc.StaticConnWindowSize(4<<20),
		grpc.MaxRecvMsgSize(1<<20), grpc.MaxHeaderListSize(64<<10), grpc.MaxConcurrentStreams(4096),
		grpc.ConnectionTimeout(10*time.Second),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)
	s.grpc.RegisterService(&grpc.ServiceDesc{
		ServiceName: serviceName,
		Methods:     []grpc.MethodDesc{{MethodName: "ShouldRateLimit", Handler: s.shouldRateLimit}},
	}, nil)
	s.health.SetServingStatus(serviceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(s.grpc, s.health)
	return s
}

// Serve answers connections until Shutdown.
func (s *Server) Serve(l net.Listener) error { return s.grpc.Serve(l) }

// Shutdown lets calls finish until ctx ends, and cuts off the rest. A call takes
// a moment, but a health watch never ends, so it waits two seconds at most.
func (s *Server) Shutdown(ctx context.Context) error {
	s.health.Shutdown()
	brief, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	defer context.AfterFunc(brief, s.grpc.Stop)()
	s.grpc.GracefulStop()
	return ctx.Err()
}

// Close ends the server's workers, whether or not it has served.
func (s *Server) Close() error {
	s.grpc.Stop()
	return nil
}

// shouldRateLimit refuses a question that it cannot decide. By default Envoy
// takes a gRPC error as leave to go on.
func (s *Server) shouldRateLimit(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // gRPC sets the order
	c := s.calls.Get().(*call)
	defer s.calls.Put(c)
	if err := decode(&c.request); err != nil {
		return nil, err
	}
	c.reset()
	err := s.authorize(ctx)
	if err == nil {
		err = c.answer(ctx, s.service)
	}
	if err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		c.refuseAll(s.service.Fault(err))
	}
	return mem.SliceBuffer(c.response.encode()), nil
}

func (s *Server) authorize(ctx context.Context) error {
	if !s.service.NeedsToken() {
		return nil
	}
	var authorization string
	if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) > 0 {
		authorization = values[0]
	}
	if err := s.service.CheckBearer(authorization); err != nil {
		return fmt.Errorf("%w; Envoy must send it in initial_metadata, as authorization: Bearer TOKEN", err)
	}
	return nil
}
