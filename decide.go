package aforo

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/aforo-go/aforo/internal/keys"
	"github.com/aforo-go/aforo/internal/route"
	"github.com/aforo-go/aforo/internal/store"
)

// ErrDoor is wrapped by the error for a rule that needs more than the request's
// [Door] can see or do.
var ErrDoor = errors.New("this door cannot enforce the rule")

// Decide counts a request against every limit that applies, all or nothing. A
// refusal is a result. An error means that the question could not be answered
// as asked: an unknown rule, nothing to count by, [ErrDoor], or the end of ctx.
//
// If the decision has a ticket, pass it to [Limiter.Settle] when the work ends.
func (l *Limiter) Decide(ctx context.Context, req Request) (d Decision, err error) {
	e := l.begin(ctx)
	e.req = req
	err = e.decide(&d)
	e.end()
	return d, err
}

// Allow is [Limiter.Decide] for the named rule.
func (l *Limiter) Allow(ctx context.Context, rule string, keys ...KeyValue) (d Decision, err error) {
	if l.unobserved != nil && len(keys) == 1 && l.allowDirectly(&d, rule, keys[0]) {
		return d, nil
	}
	e := l.begin(ctx)
	e.ownKeys = append(e.ownKeys[:0], keys...) // a copy, so that keys stays on the caller's stack
	e.req.Rule, e.req.Keys = rule, e.ownKeys
	err = e.decide(&d)
	e.end()
	return d, err
}

// Wait is [Limiter.Allow], repeated until it allows. It fails at once if
// waiting cannot help or would outlast ctx. Waiters are not served in order.
func (l *Limiter) Wait(ctx context.Context, rule string, keys ...KeyValue) (Decision, error) {
	for {
		if err := ctx.Err(); err != nil {
			return Decision{}, err
		}
		d, err := l.Allow(ctx, rule, keys...)
		if err != nil || d.Allowed {
			return d, err
		}
		if d.RetryAfter == 0 {
			return d, fmt.Errorf("rule %q: waiting cannot help: %s", rule, d.Message())
		}
		if deadline, ok := ctx.Deadline(); ok && !d.guessed && time.Until(deadline) < d.RetryAfter {
			return d, fmt.Errorf("limit %q needs a wait of %v: %w", d.Limit, d.RetryAfter, context.DeadlineExceeded)
		}
		select {
		case <-ctx.Done():
			return d, ctx.Err()
		case <-time.After(d.RetryAfter):
		}
	}
}

// evaluation is the scratch space of one decision. It is pooled, so that
// deciding allocates nothing.
type evaluation struct {
	limiter *Limiter
	progress

	in      keys.Input
	ownKeys []KeyValue
	buf     []byte // backs values and ops
	matches []route.Match
	values  []value
	ops     []store.Op
	charges []charge // one for each op
	facts   []KeyValue
	notes   []Check // for observers: what happened without an op
	event   Event
}

// progress is the part of an evaluation that starts at zero.
type progress struct {
	ctx  context.Context
	plan *plan
	req  Request
	now  int64

	path, query string
	client      netip.Addr
	addressed   bool
	inUse       bool // in has been filled
	inspecting  bool
	// light requests, preflights and our own pages, spend only address limits.
	light bool

	// The rule in hand.
	match *route.Match
	exact bool

	cost      int64
	prompt    int64 // the part of a cost that is a model's prompt
	settles   bool  // some op needs a ticket
	rejected  bool  // if only in shadow
	rejection *rejection
	err       error
	web       *webWork
}

// charge says what an op is for.
type charge struct {
	variant *variant
	match   *route.Match
	set     counterSet
	exact   bool
	// kept charges are those of a rejected request, which no outcome gives back.
	kept bool
	// lifted is the limit's own op, while a pass stands in for it.
	lifted *store.Op
}

func (l *Limiter) begin(ctx context.Context) *evaluation {
	e := l.evaluations.Get().(*evaluation)
	e.ctx, e.plan = ctx, l.plan.Load()
	return e
}

// maxPooled is the largest buffer that is kept for another decision.
const maxPooled = 4 << 10

func (e *evaluation) end() {
	if cap(e.buf) > maxPooled {
		return
	}
	if e.inUse {
		e.in.Reset()
		clear(e.values) // a value's text may be a secret, or part of a large body
	}
	e.progress = progress{}
	e.buf, e.values, e.facts, e.notes = e.buf[:0], e.values[:0], e.facts[:0], e.notes[:0]
	e.ops, e.charges = e.ops[:0], e.charges[:0]
	e.limiter.evaluations.Put(e)
}

func (e *evaluation) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

// decide leaves d zero on an error.
func (e *evaluation) decide(d *Decision) error {
	if e.req.Target != "" {
		e.path, e.query = route.Split(e.req.Target)
	}
	if e.req.Rule == "" {
		e.applyRoutes()
	} else {
		e.applyNamed(e.req.Rule)
	}
	if e.req.Also != nil {
		e.applyAlso()
	}
	if e.err != nil {
		return e.err
	}
	if e.rejected {
		e.keepAddressLimits()
	}
	if err := e.take(); err != nil {
		return err
	}
	e.conclude(d)
	if d.Allowed && e.settles {
		if err := e.issueTicket(d); err != nil {
			*d = Decision{}
			return err
		}
	}
	if e.limiter.observe != nil {
		e.publish(d)
	}
	return nil
}

// take makes the one store call, and another if a pass turns out to be used up.
func (e *evaluation) take() error {
	e.now = e.limiter.now()
	ctx := e.ctx
	if e.settles {
		// A charge that is made must reach its ticket, or it could not be given back.
		ctx = context.WithoutCancel(ctx)
	}
	for again := len(e.ops) > 0; again; {
		if err := e.limiter.store.Take(ctx, e.now, e.ops); err != nil {
			return err
		}
		again = false
		for i := range e.charges {
			if c := &e.charges[i]; c.lifted != nil && e.ops[i].Result.Refused && e.ops[i].Mode == store.Enforce {
				e.ops[i], c.lifted, again = *c.lifted, nil, true
			}
		}
	}
	return nil
}
