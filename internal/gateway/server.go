package gateway

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/aforo-go/aforo/internal/boundedlog"
)

// maxHeader caps a request's first line and headers together. net/http lets up
// to 8 KiB more pass.
const maxHeader = 64 << 10

// patience is how long a server waits for a client.
type patience struct {
	header time.Duration // for the TLS handshake, and for all the headers
	body   time.Duration // for more of the body: see pacedBody
	write  time.Duration // for the client to take more of the answer
	idle   time.Duration // for the next request
}

var stated = patience{
	header: 10 * time.Second,
	body:   20 * time.Second,
	write:  time.Minute,
	// Longer than the idle timeouts of cloud load balancers, which answer 502
	// when a connection that they were about to use is closed.
	idle: 620 * time.Second,
}

// Server serves HTTP/1.1 and HTTP/2, with or without TLS, to clients that may
// be hostile. It cuts off those that stall, and puts no limit on the length of
// an exchange that keeps moving.
type Server struct {
	http     http.Server
	handler  http.Handler
	patience patience
	active   atomic.Int64
	cancel   context.CancelFunc
}

// NewServer returns a server for handler. With a nil config it speaks no TLS.
func NewServer(handler http.Handler, config *tls.Config, logger *slog.Logger) *Server {
	return newServer(handler, config, logger, stated)
}

func newServer(handler http.Handler, config *tls.Config, logger *slog.Logger, p patience) *Server {
	base, cancel := context.WithCancel(context.Background())
	s := &Server{handler: handler, patience: p, cancel: cancel}
	s.http = http.Server{
		Handler:           http.HandlerFunc(s.serve),
		TLSConfig:         config,
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: p.header,
		IdleTimeout:       p.idle,
		MaxHeaderBytes:    maxHeader,
		ErrorLog:          boundedlog.New(logger, "request failed"),
		BaseContext:       func(net.Listener) context.Context { return base },
	}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetHTTP2(config != nil)
	s.http.Protocols.SetUnencryptedHTTP2(config == nil)
	return s
}

// Serve answers connections until Shutdown.
func (s *Server) Serve(l net.Listener) error {
	l = pacedListener{l, s.patience.write}
	if s.http.TLSConfig != nil {
		return s.http.ServeTLS(l, "", "")
	}
	return s.http.Serve(l)
}

// Shutdown stops accepting and lets requests finish until ctx ends. Then it cuts
// off what is left, WebSockets too, and waits for those handlers to settle
// their charges.
func (s *Server) Shutdown(ctx context.Context) error {
	err := s.http.Shutdown(ctx)
	s.cancel()
	s.http.Close()
	for end := time.Now().Add(2 * time.Second); s.active.Load() > 0 && time.Now().Before(end); {
		time.Sleep(5 * time.Millisecond)
	}
	return err
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.active.Add(1)
	defer s.active.Add(-1)
	if r.ContentLength == 0 && r.ProtoMajor == 1 {
		s.handler.ServeHTTP(w, r)
		return
	}
	p := pace(w, r, s.patience)
	defer p.finish()
	s.handler.ServeHTTP(p, p.request)
}
