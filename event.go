package aforo

import (
	"net/netip"
	"slices"
	"time"

	"github.com/aforo-go/aforo/policy"
)

// Event tells [Options.Observe] of a decision or a settlement. It and all that
// it points to are valid only during the call.
type Event struct {
	Time time.Time
	// Outcome and the Ticket that it settles are set for a settlement, and then nothing below is.
	Outcome *Outcome
	Ticket  Ticket

	Request  *Request
	Client   netip.Addr
	Decision Decision
	// Cost is what was reserved of the limits that count cost. If their rules
	// reserved different amounts, it is the request's own.
	Cost   int64
	Checks []Check

	evaluation *evaluation
}

// Check is what one limit made of a request. A failed `require` or `form` is
// one too, with the id RULE.require or RULE.form.
type Check struct {
	Rule, Limit string
	// Route is the pattern that matched; "" if the rule was asked for by name.
	Route string
	// Verdict is this limit's alone: another may have refused the request.
	Verdict         Verdict
	Shadow, Charged bool
	Max, Remaining  int64
	RetryAfter      time.Duration

	by  []*key
	key []byte
}

// Keys names the counter, as [Limiter.Inspect] takes it. It has "ip" in the
// place of a key that was missing, and nothing for `all`.
func (c *Check) Keys() []KeyValue { return describe(c.by, c.key) }

// Keys returns the request's value for each declared key that can be had without
// reading more of it: secrets as digests, and "" for a key that is empty or
// absent. An invalid request's absent keys are left out, since no address stood
// in for them. Names that start with "aforo." are there for replay: with
// [DoorLog], these keys give the verdict again.
func (ev *Event) Keys() []KeyValue {
	e := ev.evaluation
	if e == nil {
		return nil
	}
	out := make([]KeyValue, 0, len(e.plan.sourced)+len(e.facts))
	for _, k := range e.plan.sourced {
		var v *value
		if i := slices.IndexFunc(e.values, func(v value) bool { return v.key == k }); i >= 0 {
			v = &e.values[i]
		} else if _, ok := e.supplied(k.name); ok || !k.declared.InRoute && (!k.declared.InBody || e.in.BodyRead()) {
			v = e.value(k)
		}
		switch {
		case v == nil || v.match != nil: // a parameter is in the path, and differs by rule
		case v.state == present:
			out = append(out, Key(k.name, string(v.text())))
		case v.state == empty, v.state == absent && !ev.invalid():
			out = append(out, Key(k.name, ""))
		}
	}
	return append(out, e.facts...)
}

func (ev *Event) invalid() bool {
	return slices.ContainsFunc(ev.Checks, func(c Check) bool { return c.Verdict == Invalid && !c.Shadow })
}

var byAddress = []*key{keyIP}

// note records, for observers, a check that has no op.
func (e *evaluation) note(r *rule, id string, verdict Verdict, shadow bool) {
	if e.limiter.observe == nil {
		return
	}
	c := Check{Rule: r.Name, Limit: id, Verdict: verdict, Shadow: shadow}
	if e.match != nil {
		c.Route = e.match.Pattern.String()
	}
	if ip := e.value(keyIP); ip.state == present {
		c.by, c.key = byAddress, ip.part
	}
	e.notes = append(e.notes, c)
}

func (e *evaluation) publish(d *Decision) {
	cost := e.cost
	for i := range e.ops {
		op, ch := &e.ops[i], &e.charges[i]
		lim := ch.variant.limit
		c := Check{
			Rule: lim.rule.Name, Limit: lim.id, Verdict: lim.verdict(&op.Result), Shadow: lim.shadow, Charged: op.Result.Charged,
			Max: op.Limit.Max, Remaining: op.Result.Remaining, RetryAfter: lim.wait(op), by: lim.by, key: op.Key,
		}
		if lim.count == policy.CountCost && op.Amount != e.cost && ch.lifted == nil {
			cost = e.req.Cost
		}
		if ch.lifted != nil {
			c.key = ch.lifted.Key
		}
		if ch.match != nil {
			c.Route = ch.match.Pattern.String()
		}
		e.notes = append(e.notes, c)
	}
	e.event = Event{
		Time: time.UnixMicro(e.now), Request: &e.req, Client: e.address(),
		Decision: *d, Cost: cost, Checks: e.notes, evaluation: e,
	}
	e.limiter.observe(e.ctx, &e.event)
	e.event = Event{} // or the pool would keep a dropped ticket, and so its slot, alive
}
