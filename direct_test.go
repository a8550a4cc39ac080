package aforo_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/aforo-go/aforo"
)

func TestAllowAgreesWithDecide(t *testing.T) {
	told := func(d aforo.Decision, err error) string {
		h := http.Header{}
		d.SetHeaders(h)
		return fmt.Sprint(d.Allowed, d.Verdict, d.RetryAfter, d.Limit, d.Remaining, d.Ticket.IsZero(), d.Status(), d.Message(), h, err)
	}
	for _, limit := range []string{
		"limit: 3/10s", "limit: 40/1m", "limit: 1/3s, burst: 3", "limit: 2/10s, ban: 20s", "limit: 0/1m", "limit: 2/10s, protects: otp",
		"limit: 2/10s, mode: shadow", "limit: 2/10s, count: failures", "backoff: {after: 2, start: 1s, max: 8s}",
	} {
		text := "keys: {user: {}}\nrules: {api: {by: user, " + limit + "}}"
		a, b, random := newSite(t, text), newSite(t, text), rand.New(rand.NewPCG(1, 2))
		for step := range 500 {
			key := aforo.Key("user", []string{"one", " ONE", "two", "", "bad\x00"}[random.IntN(5)])
			got := told(a.limiter.Allow(t.Context(), "api", key))
			want := told(b.limiter.Decide(t.Context(), aforo.Request{Rule: "api", Keys: []aforo.KeyValue{key}}))
			if got != want {
				t.Fatalf("%s, step %d:\nAllow:  %s\nDecide: %s", limit, step, got, want)
			}
			pause := time.Duration(random.IntN(900)) * time.Millisecond
			a.advance(pause)
			b.advance(pause)
		}
	}
}
