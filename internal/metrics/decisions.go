package metrics

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/policy"
)

var (
	requestsDesc = prometheus.NewDesc("aforo_requests_total",
		"Requests decided, by verdict.", []string{"verdict"}, nil)
	decisionsDesc = prometheus.NewDesc("aforo_decisions_total",
		"What each limit made of the requests that it saw.", []string{"rule", "limit", "mode", "verdict"}, nil)
)

// tally counts by verdict. Unknown is last, and belongs to replay alone.
type tally [aforo.Unknown]atomic.Uint64

func (t *tally) add(v aforo.Verdict) {
	if v < aforo.Unknown {
		t[v].Add(1)
	}
}

type series struct {
	limit  string
	shadow bool
}

type limitTally struct {
	rule string
	tally
}

// decisions costs a request one map lookup and one atomic add for each limit.
type decisions struct {
	requests tally
	limits   atomic.Pointer[map[series]*limitTally] // copied on write
	writing  sync.Mutex
}

func newDecisions() *decisions {
	d := &decisions{}
	d.limits.Store(&map[series]*limitTally{})
	return d
}

// Observe counts a decision. It suits [aforo.Options.Observe].
func (m *Metrics) Observe(_ context.Context, e *aforo.Event) {
	if e.Outcome != nil {
		return
	}
	d := m.decisions
	d.requests.add(e.Decision.Verdict)
	for i := range e.Checks {
		c := &e.Checks[i]
		s := series{c.Limit, c.Shadow}
		t := (*d.limits.Load())[s]
		if t == nil {
			t = d.declare(map[series]string{s: c.Rule})[s]
		}
		t.add(c.Verdict)
	}
}

// Declare starts the series of p's limits at zero, so that a first refusal
// shows as an increase.
func (m *Metrics) Declare(p *policy.Policy) {
	rules := map[series]string{}
	for i := range p.Rules {
		r := &p.Rules[i]
		for j := range r.Limits {
			rules[series{r.LimitID(&r.Limits[j]), p.Shadowed(r, &r.Limits[j])}] = r.Name
		}
	}
	m.decisions.declare(rules)
}

func (d *decisions) declare(rules map[series]string) map[series]*limitTally {
	d.writing.Lock()
	defer d.writing.Unlock()
	limits := maps.Clone(*d.limits.Load())
	for s, rule := range rules {
		if limits[s] == nil {
			limits[s] = &limitTally{rule: rule}
		}
	}
	d.limits.Store(&limits)
	return limits
}

func (d *decisions) Describe(out chan<- *prometheus.Desc) {
	out <- requestsDesc
	out <- decisionsDesc
}

func (d *decisions) Collect(out chan<- prometheus.Metric) {
	for v := range aforo.Unknown {
		out <- prometheus.MustNewConstMetric(requestsDesc, prometheus.CounterValue, float64(d.requests[v].Load()), v.String())
	}
	for s, t := range *d.limits.Load() {
		mode := policy.Enforce
		if s.shadow {
			mode = policy.Shadow
		}
		for v := range aforo.Unknown {
			if n := t.tally[v].Load(); n > 0 || v == aforo.Allowed || v == aforo.Refused {
				out <- prometheus.MustNewConstMetric(decisionsDesc, prometheus.CounterValue, float64(n), t.rule, s.limit, string(mode), v.String())
			}
		}
	}
}
