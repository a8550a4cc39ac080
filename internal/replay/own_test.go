package replay_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/accesslog"
	"github.com/aforo-go/aforo/internal/replay"
)

const livePolicy = `
trusted_proxies: [192.0.2.1]
keys:
  email:   {from: body.email, as: email}
  api_key: {from: header.X-API-Key, secret: true}
rules:
  flood: {route: /*, by: ip, limit: 40/10s}
  catalog:
    route: GET /catalog/*
    limits:
      client: {by: api_key, limit: 5/10s, burst: 3}
      crawl:  {by: api_key, limit: 8/1m, distinct: path}
  login:
    route: POST /login
    protects: login
    success: [200]
    limits:
      account: {by: email, limit: 4/30s, count: failures, ban: 10s}
      slow:    {by: email, count: failures, backoff: {after: 3, start: 1s, max: 4s, forget: 20s}}
  chat:
    route: POST /chat
    require: api_key
    cost: {reserve: body.max_tokens, default: 20, settle: header.X-Cost}
    by: api_key
    limit: 300/30s
    count: cost
`

func TestOwnLogReplaysToTheLiveVerdicts(t *testing.T) {
	random, now := rand.New(rand.NewPCG(1, 1)), time.Unix(1772442000, 0)
	var e accesslog.Entry
	limiter, err := aforo.New(parse(t, livePolicy), aforo.Options{Now: func() time.Time { return now }, Observe: func(_ context.Context, ev *aforo.Event) {
		if ev.Outcome != nil {
			e.Decision.Settled = ev.Outcome.Cost
			return
		}
		e = accesslog.Entry{Time: ev.Time, Addr: ev.Client, Method: ev.Request.Method, Target: ev.Request.Target, Decision: &accesslog.Decision{
			Verdict: ev.Decision.Verdict.String(), Limit: ev.Decision.Limit, RetryAfter: ev.Decision.RetryAfter, Cost: ev.Cost,
		}}
		for _, kv := range ev.Keys() {
			e.Fields = append(e.Fields, accesslog.Field(kv))
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer limiter.Close()
	site := limiter.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Cost", fmt.Sprint(random.IntN(120)))
		w.WriteHeader([]int{200, 200, 401, 429, 503}[random.IntN(5)])
	}))

	var log []byte
	const requests = 5000
	for range requests {
		now = now.Add(time.Duration(random.IntN(300_000)) * time.Microsecond)
		req := []*http.Request{
			httptest.NewRequest("GET", fmt.Sprint("/catalog/", random.IntN(12)), nil),
			httptest.NewRequest("POST", "/login", strings.NewReader([]string{`{"email":"Ana@example.com"}`, `{"email":"bo@example.com"}`, `{}`, `{"email":`}[random.IntN(4)])),
			httptest.NewRequest("POST", "/chat", strings.NewReader(fmt.Sprintf(`{"max_tokens":%d}`, random.IntN(330)))),
		}[random.IntN(3)]
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("X-Forwarded-For", fmt.Sprint("198.51.100.", random.IntN(2)))
		req.Header.Set("X-API-Key", []string{"", "One", "two"}[random.IntN(3)])
		answer := httptest.NewRecorder()
		site.ServeHTTP(answer, req)
		e.Status = answer.Code
		log = e.Append(log)
	}

	verdicts, wrong := map[string]int{}, 0
	r, err := replay.Run(t.Context(), []string{save(t, string(log))}, replay.Options{Policy: parse(t, livePolicy), Decided: func(e *accesslog.Entry, d aforo.Decision) {
		live := e.Decision
		verdicts[live.Verdict]++
		if live.Verdict != d.Verdict.String() || !d.Allowed && (live.Limit != d.Limit || live.RetryAfter != d.RetryAfter) {
			if wrong++; wrong < 4 {
				t.Errorf("%sreplayed as %s by %s after %v", e.Append(nil), d.Verdict, d.Limit, d.RetryAfter)
			}
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	if r.Requests != requests || len(verdicts) != 4 || r.Refused != requests-int64(verdicts["allowed"]) {
		t.Errorf("%s Live: %v", r.Summary(), verdicts)
	}
}
