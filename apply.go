package aforo

import (
	"crypto/rand"
	"slices"

	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/policy"
)

// apply turns a rule that the request matches into ops.
func (e *evaluation) apply(r *rule) {
	var known bool
	if !e.light {
		if r.Require != nil || r.Form != nil || e.req.Door >= DoorProxy || e.lacksBody() {
			e.screen(r)
		}
		known = r.account != nil && e.knownDevice(r)
	}
	for _, lim := range r.limits {
		if e.light && (!lim.spentByAnyRequest() || lim.pass != nil || lim.distinct.isDeclared()) {
			continue
		}
		v := lim.base
		if lim.changes != nil {
			if v = e.overridden(lim); v == nil {
				continue
			}
		}
		e.addOp(v, known)
	}
}

// spentByAnyRequest reports whether the limit counts requests that the
// application does no work for.
func (lim *limit) spentByAnyRequest() bool {
	return lim.address && !lim.concurrent && lim.count != policy.CountCost
}

func (e *evaluation) addOp(v *variant, knownDevice bool) {
	lim, door := v.limit, e.req.Door
	c := charge{variant: v, match: e.match, exact: e.exact}
	if knownDevice && lim.personal {
		c.set |= knownDevices
	}
	if lim.concurrent && door == DoorRemote {
		c.set |= remotelyLeased
	}
	op := store.Op{Limit: &v.counters[c.set], Amount: 1, Held: lim.refundable && door != DoorProxy}
	if op.Key = e.counterKey(lim); op.Key == nil {
		return
	}
	if lim.shadow {
		op.Mode = store.Shadow
	}
	switch {
	case lim.distinct != nil:
		if op.Member = e.part(lim, lim.distinct); op.Member == nil {
			return
		}
	case lim.concurrent && door == DoorProxy:
		return // only a shadow limit gets here, and its slot would never be freed
	case lim.concurrent:
		op.Member = []byte(rand.Text())
	case lim.count == policy.CountCost:
		if op.Amount = e.reserve(lim, op.Limit); op.Amount == 0 {
			return
		}
	}
	e.settles = e.settles || lim.settles() && door != DoorProxy

	if lim.pass != nil {
		switch id, logged := e.pass(lim); {
		case id != "":
			c.lifted = new(op)
			op = store.Op{Limit: lim.pass, Key: []byte(id), Amount: 1, Mode: op.Mode}
		case !logged && lim.requiresHuman():
			e.note(lim.rule, lim.id, Unknown, lim.shadow)
			return
		}
	}
	e.ops, e.charges = append(e.ops, op), append(e.charges, c)
}

// keepAddressLimits leaves only what a rejected request spends, for good. One
// that is rejected in shadow does the same to the limits in shadow.
func (e *evaluation) keepAddressLimits() {
	for i, c := range slices.Backward(e.charges) {
		op, lim := &e.ops[i], c.variant.limit
		switch {
		case e.rejection == nil && !lim.shadow:
			continue
		case !lim.spentByAnyRequest():
			e.ops, e.charges = slices.Delete(e.ops, i, i+1), slices.Delete(e.charges, i, i+1)
			continue
		case c.lifted != nil:
			*op, e.charges[i].lifted = *c.lifted, nil
		}
		if lim.pass != nil {
			op.Mode = store.Shadow // no check is offered, so a full one must not spare the limits that refuse
		}
		op.Held, e.charges[i].kept = false, true
	}
}
