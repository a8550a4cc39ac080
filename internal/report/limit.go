package report

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/policy"
)

const (
	maxListed = 10
	// fewestOrdinary is how many clients it takes to suggest a number.
	fewestOrdinary = 20
)

// limitTally follows one limit and its counters.
type limitTally struct {
	Limit
	scope    *scope
	declared declared // without a Limit for a form, a requirement, or a limit since removed
	capacity int64    // 0 if nearness means nothing
	series   series
	counters *table[counter, *counter]
	// peaks counts the forgotten counters by their peak, rounded up.
	peaks map[int64]int64
}

// counter is one client of a limit.
type counter struct {
	keys    []aforo.KeyValue
	client  netip.Addr
	refused int64
	// peak is the most that was wanted at once: what the limit held, and what
	// it has turned away since overSince.
	peak, over, overSince int64
	near                  bool
	// special marks a counter that is not an ordinary client's: overridden, or a crawler's.
	special bool
}

func (c *counter) notable() bool { return c.refused > 0 || c.near }
func (c *counter) weight() int64 { return c.refused<<20 + min(c.peak, 1<<20-1) }
func (c *counter) size() int     { return 0 }

func newLimitTally(s *scope, id string) *limitTally {
	t := &limitTally{scope: s, declared: s.limits[id], peaks: map[int64]int64{}}
	t.ID, t.order = strings.Clone(id), len(s.limits)
	idle := 24 * time.Hour
	if l := t.declared.Limit; l != nil {
		t.order, t.Definition, t.Shadow = t.declared.order, define(l), s.policy.Shadowed(t.declared.rule, l)
		if idle = max(idle, l.Rate.Per); !s.refusalsOnly {
			t.capacity = cmp.Or(l.Burst, l.Rate.Max)
		}
	}
	t.counters = newTable[counter](s, idle)
	t.counters.forgotten = func(c *counter) {
		if c.refused > 0 {
			t.Clients++
		} else if !c.special && c.peak > 0 {
			t.peaks[roundUp(c.peak)]++
		}
	}
	return t
}

func define(l *policy.Limit) string {
	text := l.Rate.String()
	switch {
	case l.Concurrent > 0:
		text = fmt.Sprint(l.Concurrent, " at once")
	case l.Backoff != nil:
		text = fmt.Sprint("backoff after ", l.Backoff.After)
	case l.Burst > 0:
		text += fmt.Sprint(", burst ", l.Burst, ",")
	case l.Distinct != "":
		text += " distinct " + l.Distinct
	}
	if l.Count == policy.CountFailures || l.Count == policy.CountCost {
		text += " " + string(l.Count)
	}
	return text + " by " + strings.Join(l.By, "+")
}

func (t *limitTally) add(r *request, check *Check) {
	t.Matched += r.count
	l, refused := t.declared.Limit, check.refused()
	if check.Verdict == aforo.Unknown || l != nil && l.Concurrent > 0 && !t.scope.refusalsOnly && !refused {
		t.Unassessed += r.count
		return
	}
	t.series.add(r.second, r.count, refused)
	if refused {
		t.Refused += r.count
		t.Shadow = t.Shadow || l == nil && check.Shadow
	} else if t.capacity == 0 {
		return
	}
	if len(check.Keys) == 0 && l != nil && !slices.Contains(l.By, policy.KeyAll) {
		return // folded beyond telling who
	}

	var key uint64
	for _, kv := range check.Keys {
		key = key*31 + maphash.String(seed, kv.Value)
	}
	c, fresh := t.counters.touch(key, r.second)
	if fresh {
		for _, kv := range check.Keys {
			c.keys = append(c.keys, t.scope.name(kv))
		}
	}
	if refused {
		c.refused += r.count
	}
	if t.capacity == 0 || check.Verdict == aforo.Invalid {
		return
	}
	if r.second-c.overSince >= int64(l.Rate.Per.Seconds()) && c.over > 0 {
		c.over = 0
	}
	if refused && (l.Count != policy.CountFailures || r.attempt == failed) {
		if c.over == 0 {
			c.overSince = r.second
		}
		if l.Count == policy.CountCost {
			c.over += r.Cost
		} else {
			c.over += r.count
		}
	}
	if wanted := t.capacity - check.Remaining + c.over; wanted > c.peak {
		c.peak, c.client, c.near = wanted, r.client, wanted > max(t.capacity/4, 2)
		c.special = len(c.keys) > 0 && r.crawler != "" || check.Max != l.Rate.Max
	}
}

func (t *limitTally) export(whole *series, known *suspects) *Limit {
	out := t.Limit
	out.ID = visible(out.ID)
	if t.series.points != nil {
		out.Series = t.series.export(whole)
	}
	if out.Matched > 0 && out.Unassessed == out.Matched {
		out.NotAssessable = t.lack()
	}
	for c := range t.counters.all {
		if c.refused > 0 {
			out.Clients++
			out.Who = append(out.Who, c.describe())
		}
		if c.peak > 0 && !c.special && !slices.ContainsFunc(c.keys, known.has) && (c.keys == nil || !known.has(t.scope.address(c.client))) {
			t.peaks[roundUp(c.peak)]++
		}
	}
	out.Who = busiest(out.Who, maxListed)
	out.Ordinary = t.ordinary(time.Duration(whole.step*int64(len(whole.points))) * time.Second)
	return &out
}

func (c *counter) describe() Client {
	if c.keys == nil {
		return Client{Key: policy.KeyAll, Value: "everyone", Requests: c.refused}
	}
	var names, values []string
	for _, kv := range c.keys {
		names, values = append(names, kv.Name), append(values, kv.Value)
	}
	return Client{Key: strings.Join(names, ", "), Value: strings.Join(values, ", "), Requests: c.refused}
}

// lack says what a log must have for the limit to be replayed.
func (t *limitTally) lack() string {
	l := t.declared.Limit
	switch {
	case l == nil:
		return "the log does not say who passed a human check"
	case l.Concurrent > 0:
		return "the log does not say which requests were in flight together"
	}
	keys := slices.DeleteFunc(append(slices.Clone(l.By), l.Distinct), func(name string) bool { return t.scope.policy.Key(name) == nil })
	if len(keys) == 0 {
		return "the log has no address for these requests"
	}
	return fmt.Sprintf("the log has no %s; if a field of another name holds it, add --field %s=NAME", strings.Join(keys, " or no "), keys[0])
}

// ordinary suggests a number only if enough clients were seen, for a whole period at least.
func (t *limitTally) ordinary(seen time.Duration) *Ordinary {
	if len(t.peaks) == 0 {
		return nil
	}
	o := &Ordinary{Capacity: t.capacity}
	for _, n := range t.peaks {
		o.Clients += n
	}
	var below int64
	for _, peak := range slices.Sorted(maps.Keys(t.peaks)) {
		if 2*below < o.Clients {
			o.Median = peak
		}
		if 100*below < 99*o.Clients {
			o.P99 = peak
		}
		o.Highest, below = peak, below+t.peaks[peak]
	}
	l := t.declared.Limit
	if seen < l.Rate.Per || o.Clients < fewestOrdinary && !slices.Equal(l.By, []string{policy.KeyAll}) {
		return o
	}
	// Twice what nearly everyone needs, and enough for the busiest unless it is far out.
	// An address keeps room for a few people, whether or not the log has shown them.
	least := int64(5)
	if l.ByAddress() {
		least = 30
	}
	suggested := max(2*o.P99, min(t.capacity, least))
	if o.Highest <= 10*o.P99 {
		suggested = max(suggested, o.Highest+o.Highest/4)
	}
	suggested = nice(suggested)
	if t.declared.rule.Protects.Sensitive() && !l.ByAddress() {
		suggested = min(suggested, t.capacity) // more guesses or messages are never ours to advise
	}
	if o.Suggested = "limit: " + (policy.Rate{Max: suggested, Per: l.Rate.Per}).String(); l.Burst > 0 {
		o.Suggested = fmt.Sprint("burst: ", suggested)
	}
	for peak, n := range t.peaks {
		if peak > suggested {
			o.Above += n
		}
	}
	return o
}

// busiest returns the n clients with most requests.
func busiest(clients []Client, n int) []Client {
	slices.SortFunc(clients, func(a, b Client) int {
		return cmp.Or(cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Value, b.Value), cmp.Compare(a.Key, b.Key))
	})
	return slices.Clone(clients[:min(len(clients), n)])
}
