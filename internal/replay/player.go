package replay

import (
	"cmp"
	"context"
	"encoding/binary"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/accesslog"
	"github.com/aforo-go/aforo/internal/redact"
	"github.com/aforo-go/aforo/internal/report"
	"github.com/aforo-go/aforo/internal/store/memory"
	"github.com/aforo-go/aforo/policy"
)

// player decides logged requests.
type player struct {
	policy  *policy.Policy // as prepare made it
	store   *memory.Store
	limiter *aforo.Limiter
	decided func(*accesslog.Entry, aforo.Decision)
	hide    func(path string) string
	now     time.Time
	tally   tally
	// keysInTarget says that a line may have keys without having fields.
	keysInTarget bool

	// byIP holds the limits counted by ip alone. Their keys depend only on the
	// client, and are spelt out once for each of the recent ones.
	byIP   map[string]bool
	recent [4096]struct {
		client netip.Addr
		keys   []aforo.KeyValue
	}

	// Scratch space for one request.
	keys      []aforo.KeyValue
	header    http.Header
	forwarded []string
	seen      *report.Observation
}

func newPlayer(given *policy.Policy, decided func(*accesslog.Entry, aforo.Decision)) (_ *player, err error) {
	p := &player{policy: prepare(given), store: memory.New(memory.Options{}), decided: decided, byIP: map[string]bool{}, forwarded: make([]string, 1)}
	p.keysInTarget, p.hide = inTarget(p.policy), redact.Following(func() *policy.Policy { return p.policy })
	p.header = http.Header{http.CanonicalHeaderKey(cmp.Or(p.policy.ClientIPHeader, "X-Forwarded-For")): p.forwarded}
	for _, r := range p.policy.Rules {
		for _, l := range r.Limits {
			p.byIP[r.LimitID(&l)] = slices.Equal(l.By, []string{policy.KeyIP})
		}
	}
	p.limiter, err = aforo.New(p.policy, aforo.Options{Store: p.store, Now: func() time.Time { return p.now }, Observe: p.observe})
	if err != nil {
		p.store.Close()
	}
	return p, err
}

func (p *player) observe(_ context.Context, ev *aforo.Event) {
	if ev.Outcome != nil {
		return
	}
	seen := p.seen
	seen.Client, seen.Cost, seen.Verdict, seen.RetryAfter = ev.Client, ev.Cost, ev.Decision.Verdict, ev.Decision.RetryAfter
	if p.keysInTarget || slices.ContainsFunc(p.keys, func(kv aforo.KeyValue) bool { return kv.Value != "" }) {
		seen.Keys = ev.Keys()
	}
	for i := range ev.Checks {
		c := &ev.Checks[i]
		seen.Checks = append(seen.Checks, report.Check{
			Rule: c.Rule, Limit: c.Limit, Route: c.Route, Keys: p.counterKeys(ev.Client, c),
			Verdict: c.Verdict, Shadow: c.Shadow, Max: c.Max, Remaining: c.Remaining,
		})
	}
}

func (p *player) counterKeys(client netip.Addr, c *aforo.Check) []aforo.KeyValue {
	if !p.byIP[c.Limit] {
		keys := c.Keys()
		for i, kv := range keys {
			if kv.Name == policy.KeyPath {
				keys[i].Value = p.hide(kv.Value)
			}
		}
		return keys
	}
	b := client.As16()
	slot := &p.recent[(binary.BigEndian.Uint64(b[:8])^binary.BigEndian.Uint64(b[8:]))*0x9e3779b97f4a7c15>>52]
	if slot.client != client {
		slot.client, slot.keys = client, c.Keys()
	}
	return slot.keys
}

// play decides e and settles it, and writes what happened to seen.
func (p *player) play(e *accesslog.Entry, seen *report.Observation) error {
	req, outcome := p.question(e)
	*seen = report.Observation{
		Time: e.Time, Client: e.Addr, Method: e.Method, Target: e.Target, UserAgent: e.UserAgent,
		Status: e.Status, Result: outcome.Result, Checks: seen.Checks[:0],
	}
	if req.Rule != "" && !hasRule(p.policy, req.Rule) {
		if p.tally.unknownRules++; len(req.Also) == 0 {
			return nil
		}
		req.Rule, req.Cost, req.Also = req.Also[0].Rule, req.Also[0].Cost, req.Also[1:]
	}
	ctx := context.Background() // the memory store never waits
	p.now, p.seen = e.Time, seen
	d, err := p.limiter.Decide(ctx, req)
	if err != nil {
		return err
	}
	if p.decided != nil {
		p.decided(e, d)
	}
	p.tally.add(e, seen, req.Cost > 0 || outcome.Cost != nil)
	if !d.Ticket.IsZero() && unanswered(e) {
		// Nobody knows how it would have ended. Calling it a failure would accuse
		// the innocent, so it spends its reserved cost and no failure.
		outcome = aforo.Outcome{Result: aforo.Succeeded}
		p.tally.addUnanswered(p.policy, seen)
	}
	return p.limiter.Settle(ctx, d.Ticket, outcome)
}

var results = map[accesslog.Result]aforo.Result{
	accesslog.Succeeded: aforo.Succeeded, accesslog.Failed: aforo.Failed, accesslog.Unreached: aforo.Unreached,
}

// question returns what to ask the engine about e, and how the request ended.
func (p *player) question(e *accesslog.Entry) (aforo.Request, aforo.Outcome) {
	req := aforo.Request{Door: aforo.DoorLog, Method: e.Method, Host: e.Host, Target: e.Target, Peer: e.Addr}
	outcome := aforo.Outcome{Status: e.Status}
	if e.Forwarded != "" {
		p.forwarded[0], req.Header = e.Forwarded, p.header
	}
	p.keys = p.keys[:0]
	for _, f := range e.Fields {
		if f.Name != costField || p.policy.Key(costField) != nil {
			p.keys = append(p.keys, aforo.Key(f.Name, f.Value))
		} else if cost, err := strconv.ParseInt(f.Value, 10, 64); err == nil {
			outcome.Cost = &cost
		}
	}
	req.Keys = p.keys
	if d := e.Decision; d != nil {
		req.Rule, req.Cost, outcome.Cost, outcome.Result = d.Rule, d.Cost, d.Settled, results[d.Result]
		for _, also := range d.Also {
			if hasRule(p.policy, also.Rule) {
				req.Also = append(req.Also, aforo.NamedRule(also))
			} else {
				p.tally.unknownRules++
			}
		}
	}
	return req, outcome
}

// unanswered reports whether a limiter or a proxy answered in the application's place.
func unanswered(e *accesslog.Entry) bool {
	if d := e.Decision; d != nil {
		return d.Verdict != "" && d.Verdict != aforo.Allowed.String()
	}
	// nginx refuses with 503 unless it is told otherwise.
	return e.Status == http.StatusTooManyRequests || e.Status == http.StatusBadGateway || e.Status == http.StatusServiceUnavailable
}
