// Package server assembles aforo serve: a store, a limiter, the listeners in
// front of it, reloading and a graceful stop.
//
// Each part is set up by one step of [Start], which can add to the server's
// observers, admin routes, listeners and closers.
package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/gateway"
	"github.com/aforo-go/aforo/internal/journal"
	"github.com/aforo-go/aforo/internal/metrics"
	"github.com/aforo-go/aforo/internal/requestlog"
)

// grace is how long requests may run on after a stop. It is well inside the
// 30 s that Kubernetes allows.
const grace = 20 * time.Second

// Server is a service whose addresses are bound.
type Server struct {
	config  Config
	metrics *metrics.Metrics
	store   aforo.Store
	health  func() storeHealth
	limiter *aforo.Limiter
	gateway *gateway.Gateway // nil without an upstream
	admin   *http.ServeMux

	journal  *journal.Journal
	requests *requestlog.Log // nil without an access log

	observers []func(context.Context, *aforo.Event) // fixed once Run begins
	listeners []*listener
	watches   []*watch
	closers   []func() error // run in reverse, after the listeners have stopped

	stopping atomic.Bool
}

// Start builds the service and binds its addresses. [Server.Run] must follow.
func Start(config Config) (*Server, error) {
	s := &Server{config: config, metrics: metrics.New(), admin: http.NewServeMux()}
	s.observers = append(s.observers, s.metrics.Observe)
	if config.Observe != nil {
		s.observers = append(s.observers, config.Observe)
	}
	for _, step := range []func() error{
		s.needListener,
		s.startLimiter,
		s.startRecords,
		s.startGateway,
		s.startDoors,
		s.startAdmin,
		s.startConsole,
	} {
		if err := step(); err != nil {
			return nil, errors.Join(err, s.close())
		}
	}
	for _, l := range s.listeners {
		config.Log.Info("listening", "listener", l.name, "url", l.url)
	}
	return s, nil
}

func (s *Server) startLimiter() error {
	p, err := s.firstPolicy()
	if err != nil {
		return err
	}
	if err := s.openStore(); err != nil {
		return err
	}
	s.limiter, err = aforo.New(p, aforo.Options{Store: s.metrics.Timed(s.store), Observe: s.observe})
	if err != nil {
		return errors.Join(err, s.store.Close())
	}
	s.closers = append(s.closers, s.limiter.Close)
	s.metrics.Declare(p)
	return nil
}

func (s *Server) observe(ctx context.Context, e *aforo.Event) {
	for _, observe := range s.observers {
		observe(ctx, e)
	}
}

func (s *Server) needListener() error {
	if s.config.Upstream == "" && s.config.Decide == "" && s.config.Envoy == "" {
		return errors.New("nothing to serve: name your application, as in --upstream http://127.0.0.1:3000, or give --decide or --envoy an address")
	}
	return nil
}

// Run serves until ctx ends or a listener fails. It then lets requests finish,
// saves what must be kept, and returns.
func (s *Server) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var running sync.WaitGroup
	failures := make([]error, len(s.listeners))
	for i, l := range s.listeners {
		running.Go(func() {
			if err := l.service.Serve(l.socket); ctx.Err() == nil {
				failures[i] = err
				cancel()
			}
		})
	}
	s.watchFiles(ctx)

	s.stopping.Store(true)
	s.config.Log.Info("stopping")
	s.drain(func(l *listener) bool { return l.name != Admin })
	s.drain(func(l *listener) bool { return l.name == Admin })
	running.Wait()
	return errors.Join(append(failures, s.close())...)
}

// drain stops the chosen listeners, all at once.
func (s *Server) drain(chosen func(*listener) bool) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	var stopping sync.WaitGroup
	for _, l := range s.listeners {
		if chosen(l) {
			stopping.Go(func() {
				if errors.Is(l.service.Shutdown(ctx), context.DeadlineExceeded) {
					s.config.Log.Warn("cut off the requests that were still running", "listener", l.name, "after", grace)
				}
			})
		}
	}
	stopping.Wait()
}

func (s *Server) close() error {
	for _, l := range s.listeners {
		l.socket.Close()
	}
	var errs []error
	for _, closer := range slices.Backward(s.closers) {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}
