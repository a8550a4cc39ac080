package e2e

import (
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/testkit"
)

// raw sends text on a new connection, and returns all that comes back before
// the gateway closes it.
func raw(t *testing.T, url, text string) string {
	c := testkit.Must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(c, text)
	answer, err := io.ReadAll(c)
	if err != nil {
		t.Errorf("the connection was not closed: %v", err)
	}
	return string(answer)
}

func readAll(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }

func TestOversizedInputIsRefused(t *testing.T) {
	t.Parallel()
	a := newApp(t, readAll)
	url := a.gateway(t, loginRule("account: {by: email, limit: 10/15m}")).URL
	withHeaders := func(size int) string {
		const start, end = "GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nX: ", "\r\n\r\n"
		return raw(t, url, start+strings.Repeat("x", size-len(start+end))+end)
	}
	testkit.Contains(t, withHeaders(64<<10), "HTTP/1.1 200")
	testkit.Contains(t, withHeaders(72<<10+1), "HTTP/1.1 431")
	withBody := func(size int) int {
		const start = "email=a@x.test&x="
		return post(url+"/login", start+strings.Repeat("x", size-len(start)), "Expect: 100-continue").status
	}
	testkit.Equal(t, "a body at the limit", withBody(1<<20), 200)
	testkit.Equal(t, "a body past it", withBody(1<<20+1), 413)
	testkit.Equal(t, "deep nesting", post(url+"/login", `{"email":"a@x.test","x":`+strings.Repeat("[", 1e5)+strings.Repeat("]", 1e5)+"}").status, 400)
	testkit.Equal(t, "a long key", post(url+"/login", "email="+strings.Repeat("a", 1e5)+"@x.test").status, 400)
	testkit.Equal(t, "reached", a.reached.Load(), 2)
}

// The wait for a client that stops reading is a minute, and is tested with a
// shorter one in package gateway.
func TestStalledClientsAreCutOff(t *testing.T) {
	t.Parallel()
	url := newApp(t, readAll).gateway(t, loginRule("account: {by: email, limit: 10/15m}")).URL
	const stalledBody = " HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\nContent-Length: 100\r\n\r\n{"
	var clients sync.WaitGroup
	for _, c := range []struct {
		sent, want string
		wait       time.Duration
	}{
		{"", "", 10 * time.Second},
		{"GET / HTTP/1.1\r\nHost: a\r\n", "", 10 * time.Second},
		{"POST /upload" + stalledBody, "HTTP/1.1 408", 20 * time.Second},
		{"POST /login" + stalledBody, "HTTP/1.1 408", 20 * time.Second},
	} {
		clients.Go(func() {
			start := time.Now()
			testkit.Contains(t, raw(t, url, c.sent), c.want)
			if took := time.Since(start); took < c.wait-time.Second || took > c.wait+8*time.Second {
				t.Errorf("%q was cut off after %v, want %v", c.sent, took, c.wait)
			}
		})
	}
	testkit.Equal(t, "another client meanwhile", get(url).status, 200)
	clients.Wait()
}
