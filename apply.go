package aforo

import (
	"crypto/rand"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/aforo-go/aforo/internal/keys"
	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/internal/usage"
	"github.com/aforo-go/aforo/policy"
)

// apply turns a rule that the request matches into ops.
func (e *evaluation) apply(r *rule) {
	var known bool
	if !e.light {
		if r.Require != nil || r.Form != nil || e.req.Door >= DoorProxy {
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

// reserve returns what the request costs in lim, or 0 if it is rejected.
func (e *evaluation) reserve(lim *limit, counter *store.Limit) int64 {
	cost := e.req.Cost
	if cost <= 0 {
		var fault *keys.Fault
		if cost, fault = e.estimate(lim.rule); fault != nil {
			e.rejectLimit(lim, fault.Status, fault.Message)
			return 0
		}
	}
	if capacity := counter.Capacity(); cost > capacity && capacity > 0 {
		e.rejectLimit(lim, http.StatusBadRequest, fmt.Sprintf(
			"The request would cost %d, and its limit never holds more than %d. Ask for less.", cost, capacity))
		return 0
	}
	e.cost = min(cost, store.MaxAmount)
	return e.cost
}

// estimate returns the rule's cost for what the client asks.
func (e *evaluation) estimate(r *rule) (int64, *keys.Fault) {
	cost := max(r.Cost.Default, 1)
	for i, source := range r.reserve {
		raw, _, fault := source.Read(e.input())
		if fault != nil {
			return 0, fault
		}
		if raw = strings.TrimSpace(raw); raw == "" {
			continue
		}
		asked, err := strconv.ParseFloat(raw, 64)
		if err != nil || math.IsNaN(asked) {
			return 0, &keys.Fault{Status: http.StatusBadRequest, Message: r.Cost.Reserve[i] + " must be a number."}
		}
		cost = max(cost, int64(math.Ceil(max(0, min(asked, store.MaxAmount+1)))))
	}
	if r.Cost.Settle == "llm" && e.req.http != nil {
		in := e.input()
		if _, fault := in.Field("prompt"); fault != nil && fault.Status != http.StatusBadRequest {
			return 0, fault // a body too large or strange to weigh
		}
		cost += usage.EstimatePrompt(in.Text())
	}
	return cost, nil
}

// keepAddressLimits leaves only what a rejected request spends, for good.
func (e *evaluation) keepAddressLimits() {
	for i, c := range slices.Backward(e.charges) {
		e.ops[i].Held = false
		if !c.variant.limit.spentByAnyRequest() {
			e.ops, e.charges = slices.Delete(e.ops, i, i+1), slices.Delete(e.charges, i, i+1)
		}
	}
}
