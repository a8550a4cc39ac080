package report

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/policy"
)

// Observation is one request, or several alike, and what the policy made of it.
// Any field but Time may be left out, at the cost of the findings that need it.
type Observation struct {
	// Count requests came from Time to Last. Both are zero for a single one.
	Time, Last time.Time
	Count      int64

	Client    netip.Addr
	Method    string
	Target    string
	UserAgent string
	// Keys are as aforo.Event.Keys gives them.
	Keys []aforo.KeyValue

	Verdict    aforo.Verdict
	RetryAfter time.Duration
	Cost       int64
	Checks     []Check

	// Status is the answer that the client really got, which in a replay need not
	// agree with Verdict. In the journal it is 429 for a refusal that was enforced.
	Status int
	// Result is what the handler reported, if anything.
	Result aforo.Result
}

// Check is what one limit made of a request: an aforo.Check with its keys spelt out.
type Check struct {
	Rule, Limit, Route string
	Keys               []aforo.KeyValue
	Verdict            aforo.Verdict
	Shadow             bool
	// Max and Remaining show how near a client came. Only a replay needs them.
	Max, Remaining int64
}

func (c *Check) refused() bool { return c.Verdict != aforo.Allowed && c.Verdict != aforo.Unknown }

// Options describes what a Collector will be given.
type Options struct {
	// Policy made the observations. It may be nil.
	Policy *policy.Policy
	// RefusalsOnly says that allowed requests are left out, as in the journal.
	RefusalsOnly bool
}

// Collector makes a Report in bounded memory. It is not safe for concurrent use.
type Collector struct {
	scope   *scope
	totals  Report
	series  series
	limits  map[string]*limitTally
	request request

	guessing *guessing
	spraying *spraying
	flood    *flood
	scraping *scraping
	shared   *shared
	retries  *retries
	crawlers *crawlers
}

// NewCollector returns an empty Collector.
func NewCollector(o Options) *Collector {
	s := newScope(o)
	c := &Collector{
		scope: s, limits: map[string]*limitTally{},
		guessing: newGuessing(s), spraying: newSpraying(s), flood: newFlood(s), scraping: newScraping(s),
		shared: newShared(s), retries: newRetries(s), crawlers: newCrawlers(s),
	}
	for id := range s.limits {
		c.limits[id] = newLimitTally(s, id)
	}
	return c
}

// Add counts o, and keeps no reference to it. Observations come oldest first.
func (c *Collector) Add(o *Observation) {
	r := &c.request
	c.scope.read(r, o)
	t := &c.totals
	if t.Requests == 0 || o.Time.Before(t.From) {
		t.From = o.Time
	}
	if last := cmp.Or(o.Last, o.Time); last.After(t.To) {
		t.To = last
	}
	t.Requests += r.count
	if r.refused {
		t.Refused += r.count
	} else if r.shadowed {
		t.Shadowed += r.count
	}
	c.series.add(r.second, r.count, r.refused || c.scope.refusalsOnly)
	for i := range o.Checks {
		check := &o.Checks[i]
		tally := c.limits[check.Limit]
		if tally == nil {
			tally = newLimitTally(c.scope, check.Limit)
			c.limits[tally.ID] = tally
		}
		tally.add(r, check)
	}
	if !r.client.IsValid() {
		return
	}
	if r.attempt != noAttempt {
		c.guessing.add(r)
		c.spraying.add(r)
	} else if r.presumed != noAttempt {
		c.guessing.add(r)
	}
	if r.refused || r.shadowed || r.turnedAway {
		c.shared.add(r)
	}
	if r.crawler != "" {
		c.crawlers.add(r)
	} else {
		c.scraping.add(r)
		c.retries.add(r)
	}
	c.flood.add(r)
}

// maxFindings is how many findings of one kind are listed.
const maxFindings = 100

// Report sums up. Nothing may be added after it.
func (c *Collector) Report() *Report {
	r := c.totals
	r.From, r.To = r.From.UTC(), r.To.UTC()
	r.RefusalsOnly = c.scope.refusalsOnly
	r.Series = c.series.export(&c.series)
	r.Findings = []Finding{}

	// Abusers come first, so that none of them passes for an innocent.
	known := &suspects{names: map[aforo.KeyValue]bool{}}
	for _, find := range []func(*suspects) []Finding{
		c.guessing.findings, c.spraying.findings, c.flood.findings, c.scraping.findings,
		c.shared.findings, c.retries.findings, c.crawlers.findings,
	} {
		found := find(known)
		slices.SortFunc(found, func(a, b Finding) int {
			return cmp.Or(compareBool(b.Action, a.Action), cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Value, b.Value), cmp.Compare(a.Message, b.Message))
		})
		if len(found) > maxFindings {
			r.Notes = append(r.Notes, fmt.Sprintf("Only the largest %d of %s %s findings are listed.", maxFindings, number(int64(len(found))), found[0].Kind))
			found = found[:maxFindings]
		}
		r.Findings = append(r.Findings, found...)
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return compareBool(b.Action, a.Action) })

	r.Limits = make(map[string]*Limit, len(c.limits))
	for _, tally := range c.limits {
		limit := tally.export(&c.series, known)
		r.Limits[limit.ID] = limit
	}
	if c.scope.overflowed {
		r.Notes = append(r.Notes, "There were more clients than the report follows at once, so the quietest were forgotten. Totals are exact; findings may miss the slowest abuse.")
	}
	if route := c.flood.doubtful; route != "" && c.flood.minutes < usualMinutes {
		r.Notes = append(r.Notes, fmt.Sprintf("Many addresses were asking for %s over and over from the start. To tell a flood from the usual load, begin a few minutes earlier.", route))
	}
	if w := c.guessing.worst; w.failures >= manyFailures && !known.has(w.account) && !known.has(w.address) {
		r.Notes = append(r.Notes, fmt.Sprintf("%s failed %s times at the %s %s without being refused: a guesser, or a program with an old password. A limit on failures stops both.",
			w.address.Value, number(w.failures), w.account.Name, w.account.Value))
	}
	if n := c.spraying.unnamed; n > 0 && !c.spraying.named {
		r.Notes = append(r.Notes, fmt.Sprintf("No account is named in %s at a login or a code, so guessing at one account cannot be seen.", plural(n, "failed attempt")))
	}
	return &r
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// suspects are the clients that findings have set apart from the ordinary ones.
type suspects struct {
	names  map[aforo.KeyValue]bool
	crowds []*distinct // of addresses
}

func (s *suspects) has(who aforo.KeyValue) bool {
	return s.names[who] || who.Name == policy.KeyIP && slices.ContainsFunc(s.crowds, func(d *distinct) bool {
		return d.has(hashAddr(parseClient(who.Value)))
	})
}
