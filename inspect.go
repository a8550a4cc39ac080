package aforo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aforo-go/aforo/internal/store"
)

// Counter is the state of one limit for one key.
type Counter struct {
	Rule, Limit string
	Keys        []KeyValue
	// KnownDevices marks the second counter, which an account's known devices share.
	KnownDevices bool
	// Override names the override that sets Max, if the keys given show one.
	Override       string
	Max, Remaining int64
	// Period is 0 for a limit on requests in flight.
	Period time.Duration
	// RetryAfter is 0 unless the next request would be refused.
	RetryAfter time.Duration
}

// Inspect returns the counters of every limit that is counted by the keys
// given, or by `all` if none is. A secret may be given as its digest.
func (l *Limiter) Inspect(ctx context.Context, keys ...KeyValue) ([]Counter, error) {
	return l.counters(ctx, "", keys, false)
}

// Reset forgets the counters that [Limiter.Inspect] finds for keys, bans
// included, and returns them as they were. If id is not "", it resets only the
// limit or rule of that name.
func (l *Limiter) Reset(ctx context.Context, id string, keys ...KeyValue) ([]Counter, error) {
	return l.counters(ctx, id, keys, true)
}

func (l *Limiter) counters(ctx context.Context, id string, keys []KeyValue, reset bool) ([]Counter, error) {
	e := l.begin(context.Background()) // keys in ctx belong to a request, not to this question
	defer e.end()
	e.req, e.inspecting = Request{Keys: keys, Door: DoorLog}, true
	if id != "" && e.plan.limits[id] == nil && e.plan.named[id] == nil {
		return nil, fmt.Errorf("the policy has no limit or rule named %q", id)
	}
	for _, kv := range keys {
		if k := e.plan.keys[kv.Name]; k == nil {
			return nil, fmt.Errorf("the policy has no key named %q", kv.Name)
		} else if e.value(k).state != present {
			return nil, fmt.Errorf("the value given for %s is empty or malformed", kv.Name)
		}
	}
	var always []bool // whether to show the counter even if nothing is spent
	for _, r := range e.plan.rules {
		for _, lim := range r.limits {
			if id == "" || id == r.Name || id == lim.id {
				always = append(always, e.addPeeks(lim, id == lim.id)...)
			}
		}
	}
	if len(e.ops) == 0 {
		return nil, nil
	}
	if err := l.store.Take(ctx, l.now(), e.ops); err != nil {
		return nil, err
	}

	var found []Counter
	for i := range e.ops {
		op, c := &e.ops[i], e.charges[i]
		lim := c.variant.limit
		if op.Result.Unavailable {
			return nil, errUnavailable
		}
		if !always[i] && op.Result.Remaining >= op.Limit.Capacity() && lim.wait(op) == 0 {
			continue
		}
		counter := Counter{
			Rule: lim.rule.Name, Limit: lim.id, Keys: describe(lim.by, op.Key), KnownDevices: c.set == knownDevices,
			Override: c.variant.override, Max: op.Limit.Capacity(), Remaining: op.Result.Remaining, RetryAfter: lim.wait(op),
		}
		if !lim.concurrent {
			counter.Period = op.Limit.Period
		}
		found = append(found, counter)
	}
	if reset {
		return found, l.store.Reset(ctx, e.ops)
	}
	return found, nil
}

// addPeeks adds an op for each counter that the keys given have in lim, and
// reports of each whether it was asked for outright. The others are those of
// known devices, and of an address that stood in for a missing key.
func (e *evaluation) addPeeks(lim *limit, named bool) []bool {
	shared := !slices.ContainsFunc(lim.by, func(k *key) bool { return k != keyAll })
	if lim.requiresHuman() || shared && !named && len(e.req.Keys) > 0 {
		return nil
	}
	counter := e.counterKey(lim)
	if counter == nil {
		return nil
	}
	v := lim.base
	if lim.changes != nil {
		v = cmp.Or(e.overridden(lim), v)
	}
	outright := []bool{!slices.ContainsFunc(lim.by, func(k *key) bool { return e.value(k).state != present })}
	if lim.personal && lim.rule.account != nil {
		outright = append(outright, false)
	}
	for set := range counterSet(len(outright)) {
		// No real member is a lone zero, so a set is asked whether it has room.
		e.ops = append(e.ops, store.Op{Limit: &v.counters[set], Key: counter, Member: []byte{0}, Amount: 1, Mode: store.Peek})
		e.charges = append(e.charges, charge{variant: v, set: set})
	}
	return outright
}
