// Package e2e tests the built program against real servers and a real browser.
package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/binarytest"
	"github.com/aforo-go/aforo/internal/testkit"
)

func TestMain(m *testing.M) { binarytest.Main(m) }

// behindProxy lets a test play any client, by X-Forwarded-For.
const behindProxy = "trusted_proxies: [127.0.0.1]\n"

func perAddress(limit string) string {
	return behindProxy + "rules: {all: {route: /*, by: ip, limit: " + limit + "}}\n"
}

// app is an upstream that counts the requests which reach it.
type app struct {
	url     string
	reached atomic.Int64
}

func newApp(t *testing.T, handler http.HandlerFunc) *app {
	a := &app{}
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.reached.Add(1)
		if handler != nil {
			handler(w, r)
		}
	}))
	t.Cleanup(s.Close)
	a.url = s.URL
	return a
}

func (a *app) gateway(t *testing.T, policy string, args ...string) *binarytest.Process {
	t.Helper()
	return binarytest.Serve(t, policy, append([]string{"--upstream", a.url}, args...)...)
}

type fleet []*binarytest.Process

// fleet starts three gateways on one store. Their store timeout is long, so that
// a loaded machine is no outage, unless args say otherwise.
func (a *app) fleet(t *testing.T, policy, store string, args ...string) fleet {
	t.Helper()
	f := make(fleet, 3)
	for i := range f {
		f[i] = a.gateway(t, policy, append([]string{"--store", store, "--store-timeout", "10s"}, args...)...)
	}
	return f
}

func (f fleet) url(i int) string { return f[i%len(f)].URL }

var client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 64, ExpectContinueTimeout: time.Minute}}

type reply struct {
	status int // 0 if there was no whole answer; body then says why
	header http.Header
	body   string
}

// send makes a request, with headers written as "Name: value". A body is a form
// unless it starts with a brace.
func send(c *http.Client, method, url, body string, headers ...string) reply {
	req := testkit.Must(http.NewRequest(method, url, strings.NewReader(body)))
	if strings.HasPrefix(body, "{") {
		req.Header.Set("Content-Type", "application/json")
	} else if body != "" {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		req.Header.Set(name, value)
	}
	res, err := c.Do(req)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	if err != nil {
		return reply{body: err.Error()}
	}
	return reply{res.StatusCode, res.Header, string(text)}
}

func get(url string, headers ...string) reply { return send(client, "GET", url, "", headers...) }

func post(url, body string, headers ...string) reply {
	return send(client, "POST", url, body, headers...)
}

// from is the header of the nth client.
func from(n int) string {
	return fmt.Sprintf("X-Forwarded-For: 10.%d.%d.%d", byte(n>>16), byte(n>>8), byte(n))
}

// statuses makes n requests, so many at a time, and counts their statuses as in
// "200:5 429:35".
func statuses(n, parallel int, request func(i int) reply) string {
	var (
		counts  [600]atomic.Int64
		next    atomic.Int64
		workers sync.WaitGroup
	)
	for range parallel {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				counts[request(i).status].Add(1)
			}
		})
	}
	workers.Wait()
	var seen []string
	for status := range counts {
		if n := counts[status].Load(); n > 0 {
			seen = append(seen, fmt.Sprintf("%d:%d", status, n))
		}
	}
	return strings.Join(seen, " ")
}

// metric returns the value of a series, written as /metrics writes it, or -1.
func metric(p *binarytest.Process, series string) float64 {
	for line := range strings.Lines(get(p.Admin + "/metrics").body) {
		if value, ok := strings.CutPrefix(line, series+" "); ok {
			return testkit.Must(strconv.ParseFloat(strings.TrimSpace(value), 64))
		}
	}
	return -1
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}
