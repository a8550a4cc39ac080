package aforo

import (
	"github.com/aforo-go/aforo/internal/store"
)

// directLimit returns r's limit if asking about r comes down to one charge
// under one declared key, with nothing to screen, override or settle.
func (r *rule) directLimit() *limit {
	if len(r.limits) != 1 || r.Require != nil || r.Form != nil || r.account != nil {
		return nil
	}
	lim := r.limits[0]
	if len(lim.by) != 1 || !lim.personal || lim.shadow || lim.changes != nil || lim.pass != nil || lim.settles() ||
		lim.distinct != nil || admitsNothing(&lim.base.counters[0]) {
		return nil
	}
	return lim
}

// allowDirectly is a short cut for the commonest call, on the stack and
// straight to memory. It gives what an evaluation would, or else reports false
// having changed nothing.
func (l *Limiter) allowDirectly(d *Decision, name string, kv KeyValue) bool {
	now := l.now() // first, since reading the clock waits for all that precedes it
	r := l.plan.Load().rule(name)
	if r == nil || r.direct == nil || r.direct.by[0].name != kv.Name {
		return false
	}
	lim := r.direct
	buf := [80]byte{tagValue}
	key, fault := lim.by[0].declared.Append(buf[:1], kv.Value)
	if fault != nil || len(key) == 1 {
		return false
	}
	// Fields are set one by one here: a literal is built aside and copied, which stalls.
	var op store.Op
	op.Limit, op.Amount = &lim.base.counters[0], 1
	l.unobserved.TakeOne(now, key, &op)

	result := &op.Result
	d.Allowed, d.Limit, d.Remaining = !result.Refused, lim.id, result.Remaining
	if result.Refused {
		d.Verdict, d.RetryAfter, result.Reset = Refused, result.Wait, result.Wait
	}
	if lim.advertised {
		q := &d.quota
		q.variant, q.remaining, q.reset, q.now, q.violated = lim.base, result.Remaining, result.Reset, now, result.Refused
	}
	return true
}
