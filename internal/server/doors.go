package server

import (
	"fmt"
	"net"
	"strings"

	"github.com/aforo-go/aforo/internal/decide"
	"github.com/aforo-go/aforo/internal/envoy"
	"github.com/aforo-go/aforo/internal/gateway"
)

// Names of the listeners that other programs ask.
const (
	Decide = "decide"
	Envoy  = "envoy"
)

func (s *Server) startDoors() error {
	service := decide.New(s.limiter, strings.TrimSpace(s.config.DecideToken), s.config.Log)
	open := func(l *listener) error {
		if err := s.listen(l); err != nil {
			return err
		}
		if !service.NeedsToken() && !l.socket.Addr().(*net.TCPAddr).IP.IsLoopback() {
			return fmt.Errorf("%s %s can be reached from other machines, so it needs a token: set AFORO_DECIDE_TOKEN or --decide-token, or use %s 127.0.0.1:%s",
				l.flag, l.address, l.flag, l.port())
		}
		return nil
	}
	if s.config.Decide != "" {
		server := gateway.NewServer(service.Handler(), nil, s.config.Log)
		if err := open(&listener{name: Decide, flag: "--decide", scheme: "http", address: s.config.Decide, service: server}); err != nil {
			return err
		}
	}
	if s.config.Envoy == "" {
		return nil
	}
	server := envoy.NewServer(service)
	s.closers = append(s.closers, server.Close)
	return open(&listener{name: Envoy, flag: "--envoy", scheme: "grpc", address: s.config.Envoy, service: server})
}
