package console

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/binarytest"
	"github.com/aforo-go/aforo/internal/journal"
	"github.com/aforo-go/aforo/internal/testkit"
	"github.com/aforo-go/aforo/policy"
)

func TestMain(m *testing.M) { binarytest.Main(m) }

const token = "a-token-for-the-tests"

const shop = `
keys:
  email:   {from: query.email, as: email}
  api_key: {from: query.key, secret: true}
  name:    {from: query.name, as: exact}
rules:
  catalog:
    route: GET /catalog/*
    limits:
      client:  {by: api_key, limit: 30/1h, burst: 20}
      address: {by: ip, limit: 60/1h}
      crawl:   {by: api_key, limit: 10/1d, distinct: path, mode: shadow}
  otp:
    route: POST /verify
    protects: otp
    limits:
      account: {by: email, limit: 5/1h}
      total:   {by: all, limit: 500/1d}
  names: {route: /names, by: name, limit: 1/1h}
`

// fixture is a console over a limiter that the test asks directly.
type fixture struct {
	http.Handler
	limiter *aforo.Limiter
	health  Health
}

func newFixture(t *testing.T, text string) *fixture {
	f := &fixture{health: Health{Store: "Memory", Detail: "0 of 1,000,000 counters"}}
	log := slog.New(slog.DiscardHandler)
	j := journal.Open(journal.Options{HidePath: strings.Clone, Log: log})
	f.limiter = testkit.Must(aforo.New(testkit.Must(policy.Parse("aforo.yaml", []byte(text))), aforo.Options{Observe: j.Observe}))
	f.Handler = New(Options{Limiter: f.limiter, Journal: j, Health: func() Health { return f.health }, Token: token, TokenHint: "It is the service's AFORO_ADMIN_TOKEN.", Log: log})
	t.Cleanup(func() {
		j.Close()
		f.limiter.Close()
	})
	return f
}

// spend makes a request so many times, and reports whether the last was allowed.
func (f *fixture) spend(times int, from, method, target string) (allowed bool) {
	for range times {
		allowed = testkit.Must(f.limiter.Decide(context.Background(), aforo.Request{Method: method, Target: target, Peer: netip.MustParseAddr(from)})).Allowed
	}
	return allowed
}

// call asks the console, with headers as names and values.
func (f *fixture) call(method, target, body string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, "http://admin.test:9280"+target, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	w := httptest.NewRecorder()
	f.ServeHTTP(w, r)
	return w
}

func (f *fixture) logIn() *http.Cookie {
	return testkit.Must(http.ParseSetCookie(f.call("POST", Path+"login", "token="+token).Header().Get("Set-Cookie")))
}

func fetch(url string) (status int) {
	res, err := http.Get(url)
	if err != nil {
		panic(err)
	}
	defer res.Body.Close()
	return res.StatusCode
}
