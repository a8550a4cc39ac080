// Package gateway is the reverse proxy that aforo serve puts behind
// [aforo.Limiter.Middleware], and the HTTP server that faces the public.
package gateway

import (
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/boundedlog"
)

const (
	dialTimeout = 5 * time.Second
	// answerTimeout is the wait for the upstream's status line. It is long
	// because a model's reply that is not streamed can take minutes.
	answerTimeout = 10 * time.Minute
	// idleTimeout is under the 5 s after which Node, Apache and uvicorn close an
	// idle connection. A POST that met that closing could not be sent again.
	idleTimeout = 4 * time.Second
	idleConns   = 1024
	bufferSize  = 32 << 10
)

// Gateway passes the requests that a limiter allows to one upstream.
type Gateway struct {
	limited   http.Handler
	upstream  *url.URL
	transport *http.Transport
	logger    *slog.Logger
	failures  *log.Logger
	exchanges sync.Pool
	buffers   bufferPool
	trust     atomic.Pointer[trust]
}

// ParseUpstream reads an upstream's address: http://, https://, or h2c:// for
// HTTP/2 without TLS. A bare host:port means http://.
func ParseUpstream(address string) (*url.URL, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "" || strings.Trim(u.Host, ":0123456789") == "":
		return nil, errors.New("not an address; write it like http://127.0.0.1:3000")
	case u.Scheme != "http" && u.Scheme != "https" && u.Scheme != "h2c":
		return nil, fmt.Errorf("unknown scheme %q; use http, https or h2c", u.Scheme)
	case u.User != nil || u.RawQuery != "" || u.Fragment != "" || (u.Path != "" && u.Path != "/"):
		return nil, fmt.Errorf("requests reach the upstream as they were sent, so it takes no path, query or user; write %s://%s", u.Scheme, u.Host)
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}, nil
}

// New returns a gateway to an upstream from [ParseUpstream].
func New(limiter *aforo.Limiter, upstream *url.URL, logger *slog.Logger) *Gateway {
	g := &Gateway{
		upstream: &url.URL{Scheme: upstream.Scheme, Host: upstream.Host},
		logger:   logger,
		failures: boundedlog.New(logger, "request failed"),
		transport: &http.Transport{
			DialContext:           (&net.Dialer{Timeout: dialTimeout}).DialContext,
			Protocols:             new(http.Protocols),
			TLSHandshakeTimeout:   dialTimeout,
			ResponseHeaderTimeout: answerTimeout,
			ExpectContinueTimeout: time.Second,
			IdleConnTimeout:       idleTimeout,
			MaxIdleConnsPerHost:   idleConns,
			DisableCompression:    true,
		},
	}
	if upstream.Scheme == "h2c" {
		g.upstream.Scheme = "http"
		g.transport.Protocols.SetUnencryptedHTTP2(true)
	} else {
		g.transport.Protocols.SetHTTP1(true)
		g.transport.Protocols.SetHTTP2(true)
	}
	g.exchanges.New = func() any { return newExchange(g) }
	g.limited = limiter.Middleware(http.HandlerFunc(g.forward))
	return g
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	dropConnectionHeaders(r.Header)
	g.limited.ServeHTTP(w, r)
}

// Close drops the idle connections to the upstream.
func (g *Gateway) Close() error {
	g.transport.CloseIdleConnections()
	return nil
}

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte {
	if b, ok := p.pool.Get().(*[bufferSize]byte); ok {
		return b[:]
	}
	return make([]byte, bufferSize)
}

func (p *bufferPool) Put(b []byte) { p.pool.Put((*[bufferSize]byte)(b)) }
