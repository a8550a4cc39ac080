package metrics

import (
	"context"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/policy"
)

func TestSeriesStartAtZeroAndCountByVerdict(t *testing.T) {
	p, err := policy.Parse("", []byte("rules: {a: {route: /a, by: ip, limit: 1/1m}, b: {route: /b, by: ip, limit: 1/1m, mode: shadow}}"))
	if err != nil {
		t.Fatal(err)
	}
	m := New()
	m.Declare(p)
	m.Observe(t.Context(), &aforo.Event{Checks: []aforo.Check{{Rule: "b", Limit: "b", Shadow: true, Verdict: aforo.Refused}}})
	m.Observe(t.Context(), &aforo.Event{
		Decision: aforo.Decision{Verdict: aforo.Caught},
		Checks:   []aforo.Check{{Rule: "a", Limit: "a.form", Verdict: aforo.Caught}},
	})
	m.Observe(t.Context(), &aforo.Event{Outcome: &aforo.Outcome{}})
	m.Declare(p)
	m.Reloaded(false)

	w := httptest.NewRecorder()
	m.Handler().ServeHTTP(w, httptest.NewRequest("GET", "/metrics", nil))
	for _, line := range []string{
		`aforo_requests_total{verdict="allowed"} 1`,
		`aforo_requests_total{verdict="caught"} 1`,
		`aforo_decisions_total{limit="a",mode="enforce",rule="a",verdict="refused"} 0`,
		`aforo_decisions_total{limit="a.form",mode="enforce",rule="a",verdict="caught"} 1`,
		`aforo_decisions_total{limit="b",mode="shadow",rule="b",verdict="refused"} 1`,
		`aforo_reloads_total{result="failed"} 1`,
		`aforo_policy_current 0`,
	} {
		if !strings.Contains(w.Body.String(), line+"\n") {
			t.Errorf("no line %s", line)
		}
	}
}

func TestObservingAllocatesNothing(t *testing.T) {
	m := New()
	e := &aforo.Event{Checks: []aforo.Check{{Rule: "a", Limit: "a.b"}}}
	if n := testing.AllocsPerRun(100, func() { m.Observe(context.Background(), e) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
