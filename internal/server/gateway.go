package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync/atomic"

	"github.com/aforo-go/aforo/internal/gateway"
)

func (s *Server) startGateway() error {
	if s.config.Upstream == "" {
		return nil
	}
	upstream, err := gateway.ParseUpstream(s.config.Upstream)
	if err != nil {
		return fmt.Errorf("--upstream: %w", err)
	}
	tlsConfig, err := s.loadTLS()
	if err != nil {
		return err
	}
	s.gateway = gateway.New(s.limiter, upstream, s.config.Log)
	s.closers = append(s.closers, s.gateway.Close)
	if err := s.gateway.Follow(s.limiter.Policy()); err != nil {
		return err
	}
	l := &listener{
		name: Gateway, flag: "--listen", scheme: "http", address: s.config.Listen,
		service: gateway.NewServer(s.logged(s.gateway), tlsConfig, s.config.Log),
	}
	if tlsConfig != nil {
		l.scheme = "https"
	}
	if err := s.listen(l); err != nil {
		return err
	}
	if l.answersAt(upstream) {
		return fmt.Errorf("--upstream %s is the gateway's own address; give --listen another port", upstream)
	}
	return nil
}

// answersAt reports whether u plainly leads back to l.
func (l *listener) answersAt(u *url.URL) bool {
	target := net.ParseIP(u.Hostname())
	if u.Hostname() == "localhost" {
		target = net.IPv4(127, 0, 0, 1)
	}
	own := l.socket.Addr().(*net.TCPAddr).IP
	return u.Port() == l.port() && (own.Equal(target) || own.IsUnspecified() && target.IsLoopback())
}

// loadTLS returns a configuration that follows the certificate's files, or nil.
func (s *Server) loadTLS() (*tls.Config, error) {
	certFile, keyFile := s.config.TLSCert, s.config.TLSKey
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, errors.New("TLS needs both --tls-cert and --tls-key")
	}
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		cert, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		current.Store(&cert)
		return nil
	}
	s.watch("certificate", load, certFile, keyFile)
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil }}, load()
}
