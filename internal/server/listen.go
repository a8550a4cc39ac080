package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
)

// Names of listeners.
const (
	Gateway = "gateway"
	Admin   = "admin"
)

// service answers on one address. [gateway.Server] is one.
type service interface {
	Serve(net.Listener) error
	// Shutdown lets requests finish until ctx ends, and cuts off the rest.
	Shutdown(ctx context.Context) error
}

type listener struct {
	name, flag, scheme, address string
	service                     service

	socket net.Listener
	url    string
}

// listen binds l's address; Run serves it.
func (s *Server) listen(l *listener) error {
	host, _, err := net.SplitHostPort(l.address)
	if err != nil {
		return fmt.Errorf("%s %q: write a host and a port, as in 127.0.0.1:8080, or :8080 for every interface", l.flag, l.address)
	}
	l.socket, err = net.Listen("tcp", l.address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s %s: the address is in use; name another, or take any free port with %s %s",
			l.flag, l.address, l.flag, net.JoinHostPort(host, "0"))
	} else if err != nil {
		return fmt.Errorf("%s: %w", l.flag, err)
	}
	if host == "" {
		host = "0.0.0.0"
	}
	l.url = l.scheme + "://" + net.JoinHostPort(host, l.port())
	s.listeners = append(s.listeners, l)
	return nil
}

func (l *listener) port() string { return strconv.Itoa(l.socket.Addr().(*net.TCPAddr).Port) }

// URL returns where the listener of that name is, or "" if it is off.
func (s *Server) URL(name string) string {
	for _, l := range s.listeners {
		if l.name == name {
			return l.url
		}
	}
	return ""
}
