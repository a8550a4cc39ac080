package gateway

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/testkit"
	"github.com/aforo-go/aforo/policy"
)

const loose = "rules: {all: {route: /*, by: ip, limit: 100/1m}}\n"

var quiet = slog.New(slog.DiscardHandler)

// front starts a gateway before a new upstream, and returns its address.
func front(t *testing.T, text string, upstream http.HandlerFunc) string {
	t.Helper()
	return serve(t, newGateway(t, text, application(t, upstream)), stated)
}

func application(t *testing.T, handler http.HandlerFunc) string {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s.URL
}

func newGateway(t *testing.T, text, upstream string) *Gateway {
	t.Helper()
	p := testkit.Must(policy.Parse("", []byte(text)))
	limiter := testkit.Must(aforo.New(p, aforo.Options{}))
	g := New(limiter, testkit.Must(ParseUpstream(upstream)), quiet)
	if err := g.Follow(p); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		g.Close()
		limiter.Close()
	})
	return g
}

func serve(t *testing.T, handler http.Handler, p patience) string {
	l := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	s := newServer(handler, nil, quiet, p)
	go s.Serve(l) //nolint:errcheck // it ends with Shutdown
	t.Cleanup(func() {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		_ = s.Shutdown(now)
	})
	return l.Addr().String()
}

// conn speaks HTTP/1.1 byte for byte.
type conn struct {
	net.Conn
	reader *bufio.Reader
	t      *testing.T
}

func dial(t *testing.T, address string) *conn {
	c := testkit.Must(net.Dial("tcp", address))
	t.Cleanup(func() { c.Close() })
	_ = c.SetDeadline(time.Now().Add(30 * time.Second))
	return &conn{c, bufio.NewReader(c), t}
}

func (c *conn) send(text string) *conn {
	_, _ = io.WriteString(c, text) // the reply shows what became of it
	return c
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (c *conn) reply() reply {
	c.t.Helper()
	res, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		c.t.Fatal(err)
	}
	defer res.Body.Close()
	return reply{res.StatusCode, res.Header, string(testkit.Must(io.ReadAll(res.Body)))}
}

// ask sends a request without a body. Each of headers ends in CRLF.
func ask(t *testing.T, address, methodAndTarget, headers string) reply {
	t.Helper()
	return dial(t, address).send(methodAndTarget + " HTTP/1.1\r\nHost: shop.test\r\n" + headers + "\r\n").reply()
}

func h2cOnly() *http.Protocols {
	p := new(http.Protocols)
	p.SetUnencryptedHTTP2(true)
	return p
}

// clients has one client for each protocol.
func clients(t *testing.T) map[string]*http.Client {
	all := map[string]*http.Client{
		"HTTP/1.1": {Transport: &http.Transport{}},
		"HTTP/2.0": {Transport: &http.Transport{Protocols: h2cOnly()}},
	}
	for _, c := range all {
		t.Cleanup(c.CloseIdleConnections)
	}
	return all
}
