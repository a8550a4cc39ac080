package journal

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/policytext"
	"github.com/aforo-go/aforo/internal/report"
	"github.com/aforo-go/aforo/policy"
)

// Review is what the journal says of a span of time. Its totals and charts
// cover every request; its findings rest on those that a limit objected to.
type Review struct {
	*report.Report
	// Recent lists the counters that refused in the last minute, or that told of a
	// wait which is not over. The busiest come first.
	Recent []Refusal
}

// Refusal is what one counter refused. Keys are as the client sent them, so they
// may not be printable.
type Refusal struct {
	Limit string
	Keys  []aforo.KeyValue
	Count int64
	Last  time.Time
}

const (
	maxPoints = 61
	maxRecent = 5000
)

var steps = []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour}

// reviewer gives entries to a collector, and keeps the totals that it lacks.
type reviewer struct {
	since, now time.Time
	step       time.Duration
	collector  *report.Collector

	first, last time.Time
	allowed     int64
	all         report.Series
	limits      map[string]report.Series
	recent      map[string]*Refusal
	anonymous   int64
	unread      map[string]int // segments, by cause
}

func newReviewer(span time.Duration, p *policy.Policy) *reviewer {
	now := time.Now().UTC()
	r := &reviewer{
		since: now.Add(-span).Truncate(time.Minute), now: now,
		step:      steps[slices.IndexFunc(steps, func(step time.Duration) bool { return span/step < maxPoints })],
		collector: report.NewCollector(report.Options{Policy: p, RefusalsOnly: true}),
		limits:    map[string]report.Series{}, recent: map[string]*Refusal{}, unread: map[string]int{},
	}
	r.all = r.newSeries()
	return r
}

func (r *reviewer) newSeries() report.Series {
	start := r.since.Truncate(r.step)
	n := r.now.Sub(start)/r.step + 1
	return report.Series{Start: start, Seconds: int64(r.step.Seconds()), Allowed: make([]int64, n), Refused: make([]int64, n)}
}

func (r *reviewer) limit(id string) report.Series {
	if _, ok := r.limits[id]; !ok {
		r.limits[id] = r.newSeries()
	}
	return r.limits[id]
}

// add takes the minutes of one period. Periods come oldest first.
func (r *reviewer) add(minutes []minute) {
	var entries []*entry
	for _, m := range minutes {
		if m.Start.Before(r.since) || m.isEmpty() {
			continue
		}
		r.first, r.last = earlier(cmp.Or(r.first, m.Start), m.Start), later(r.last, m.Start)
		point := min(int(m.Start.Sub(r.all.Start)/r.step), len(r.all.Allowed)-1) // another instance's clock may be ahead
		r.allowed += m.Allowed
		r.all.Allowed[point] += m.Allowed
		for id, n := range m.Passed {
			r.limit(id).Allowed[point] += n
		}
		for i := range m.Entries {
			e := &m.Entries[i]
			// A minute is closed a moment late, and no entry can lie far outside it.
			if e.First.Sub(m.Start).Abs() > MaxAge || e.Count < 1 {
				continue
			}
			entries = append(entries, e)
			if aforo.Verdict(e.Verdict) == aforo.Allowed {
				r.all.Allowed[point] += e.Count
			} else {
				r.all.Refused[point] += e.Count
			}
			for _, c := range e.Checks {
				r.limit(c.Limit).Refused[point] += e.Count
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b *entry) int { return a.First.Compare(b.First) })
	for _, e := range entries {
		r.collector.Add(e.observation())
		if e.Anonymous {
			r.anonymous += e.Count
		} else {
			r.noteRecent(e)
		}
	}
}

func (e *entry) wait() time.Duration { return time.Duration(e.Wait) * time.Millisecond }

func (e *entry) observation() *report.Observation {
	o := &report.Observation{
		Time: e.First, Last: e.Last, Count: e.Count, Client: e.Client, Method: e.Method, UserAgent: e.UserAgent,
		Keys: e.Keys.keys(), Verdict: aforo.Verdict(e.Verdict), RetryAfter: e.wait(),
	}
	for _, c := range e.Checks {
		o.Checks = append(o.Checks, report.Check{Rule: c.Rule, Limit: c.Limit, Route: c.Route, Keys: c.Keys.keys(), Verdict: aforo.Verdict(c.Verdict), Shadow: c.Shadow})
		// The most particular route stands in for the path.
		if i := strings.IndexByte(c.Route, '/'); i >= 0 && len(c.Route)-i > len(o.Target) {
			o.Target, _, _ = strings.Cut(c.Route[i:], "?")
		}
	}
	// The status is what makes a retry loop, so only repeats of one request get it.
	if e.Target != 0 && (o.Verdict == aforo.Refused || o.Verdict == aforo.Challenged) {
		if o.Status = http.StatusTooManyRequests; o.Target != "" {
			o.Target += fmt.Sprintf("?%x", e.Target)
		}
	}
	return o
}

func (r *reviewer) noteRecent(e *entry) {
	until := e.Last.Add(max(e.wait(), time.Minute))
	for _, c := range e.Checks {
		if v := aforo.Verdict(c.Verdict); c.Shadow || v != aforo.Refused && v != aforo.Challenged || until.Before(r.now) {
			continue
		}
		id := fmt.Sprintf("%s %q", c.Limit, c.Keys)
		if r.recent[id] == nil {
			if len(r.recent) == maxRecent {
				for _, quiet := range r.busiest()[maxRecent/2:] {
					quiet.Count = 0
				}
				maps.DeleteFunc(r.recent, func(_ string, known *Refusal) bool { return known.Count == 0 })
			}
			r.recent[id] = &Refusal{Limit: c.Limit, Keys: c.Keys.keys()}
		}
		known := r.recent[id]
		known.Count, known.Last = known.Count+e.Count, later(known.Last, e.Last)
	}
}

func (r *reviewer) busiest() []*Refusal {
	return slices.SortedFunc(maps.Values(r.recent), func(a, b *Refusal) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), b.Last.Compare(a.Last), cmp.Compare(a.Limit, b.Limit))
	})
}

func (r *reviewer) finish() *Review {
	out := &Review{Report: r.collector.Report()}
	out.RefusalsOnly, out.Series = false, r.all
	out.Requests += r.allowed
	if !r.first.IsZero() {
		out.From, out.To = r.first, earlier(r.last.Add(time.Minute), later(r.now, r.last))
	}
	for id, series := range r.limits {
		id = policytext.Line(id)
		if out.Limits[id] == nil { // it has left the policy, and refused nobody
			out.Limits[id] = &report.Limit{ID: id}
		}
		l := out.Limits[id]
		l.Series = series
		for _, n := range series.Allowed {
			l.Matched += n
		}
	}
	for _, refusal := range r.busiest() {
		out.Recent = append(out.Recent, *refusal)
	}
	if r.anonymous > 0 {
		out.Notes = append(out.Notes, fmt.Sprintf("There were too many clients to name them all: %s of the requests over a limit are counted without their keys.", humanize.Comma(r.anonymous)))
	}
	for _, cause := range slices.Sorted(maps.Keys(r.unread)) {
		out.Notes = append(out.Notes, fmt.Sprintf("Up to ten minutes are missing from %s of the journal: %s.", english.Plural(r.unread[cause], "part", ""), cause))
	}
	return out
}
