package aforo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/policy"
)

var (
	// ErrSettled is the error for a ticket that was settled before.
	ErrSettled = errors.New("the ticket is already settled")
	// ErrTicket is the error for a ticket that is forged or more than an hour old.
	ErrTicket = errors.New("the ticket is not valid, or has expired")

	errUnavailable = errors.New("the store is out of reach")
)

// Outcome says how the work that a ticket allowed has ended.
type Outcome struct {
	Result Result
	// Status is the HTTP status of the answer, if there was one.
	Status int
	// Cost is the real cost, if it is known.
	Cost *int64
}

// Result says whether work succeeded. The zero value leaves that to the
// outcome's status and the rule's `success` list.
type Result uint8

const (
	// Succeeded gives back the charges to limits on failures.
	Succeeded Result = iota + 1
	// Failed keeps them.
	Failed
	// Unreached says that the work never began, and gives back its cost too.
	Unreached
)

// Settle ends the work that t allowed: it gives back a success's charge,
// replaces a reservation with the real cost, and frees a slot. It goes on even
// if ctx has ended. A ticket settles once; the zero ticket needs no settling.
func (l *Limiter) Settle(ctx context.Context, t Ticket, o Outcome) error {
	if t.IsZero() {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	tab := t.tab
	if tab.text != "" {
		var err error
		if tab, err = l.redeem(ctx, tab.text); err != nil {
			return err
		}
	}
	return l.closeTab(ctx, tab, o)
}

// tab holds the charges of one request that are still to be settled.
type tab struct {
	// text is set if the ticket travels, and then nothing else is until it is redeemed.
	text string
	// prompt is the part of the reservations that is a model's prompt.
	prompt int64

	mu      sync.Mutex
	items   []item
	settled bool
	renewal *time.Timer
}

type item struct {
	op store.Op
	charge
	// cost is the figure found in the answer, for this item's rule.
	cost *int64
}

func (e *evaluation) issueTicket(d *Decision) error {
	t := &tab{prompt: e.prompt}
	slots := false
	for i, op := range e.ops {
		c := e.charges[i]
		lim := c.variant.limit
		if op.Result.Charged && c.lifted == nil && !c.kept && lim.settles() {
			op.Key, op.Member, c.match = bytes.Clone(op.Key), bytes.Clone(op.Member), nil
			t.items = append(t.items, item{op: op, charge: c})
			slots = slots || lim.concurrent
		}
	}
	switch {
	case len(t.items) == 0:
		return nil
	case e.req.Door == DoorRemote:
		text, err := e.limiter.seal(e.ctx, t.items)
		if err != nil {
			return err
		}
		t = &tab{text: text}
	case slots && e.req.Door != DoorLog:
		t.mu.Lock()
		defer t.mu.Unlock()
		// The timer must not keep a dropped ticket, and so its slot, alive.
		l, ref := e.limiter, weak.Make(t)
		t.renewal = time.AfterFunc(lease/3, func() { l.renew(ref.Value()) })
	}
	d.Ticket = Ticket{t}
	return nil
}

// renew extends the leases of a request that is still in flight.
func (l *Limiter) renew(t *tab) {
	if t == nil || l.closed.Load() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.settled {
		return
	}
	for _, it := range t.items {
		if it.variant.limit.concurrent {
			// A renewal that fails is tried twice more before the lease ends.
			_ = l.store.Take(context.Background(), l.now(), []store.Op{it.op})
		}
	}
	t.renewal.Reset(lease / 3)
}

func (l *Limiter) closeTab(ctx context.Context, t *tab, o Outcome) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.settled {
		return ErrSettled
	}
	t.settled = true
	if t.renewal != nil {
		t.renewal.Stop()
	}
	if l.observe != nil {
		seen := o
		for _, it := range t.items {
			seen.Cost = cmp.Or(seen.Cost, it.cost)
		}
		l.observe(ctx, &Event{Time: time.UnixMicro(l.now()), Outcome: &seen, Ticket: Ticket{t}})
	}
	return l.adjustLocked(ctx, t, o, func(*limit) bool { return true })
}

// settleFailures settles the limits on failures ahead of the rest, so that a
// client that has seen its success finds the charge already returned.
func (l *Limiter) settleFailures(ctx context.Context, t *tab, o Outcome) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return l.adjustLocked(ctx, t, o, func(lim *limit) bool { return lim.count == policy.CountFailures })
}

// adjustLocked settles the items of the limits that are due, and drops them.
func (l *Limiter) adjustLocked(ctx context.Context, t *tab, o Outcome, due func(*limit) bool) error {
	var ops []store.Op
	t.items = slices.DeleteFunc(t.items, func(it item) bool {
		if !due(it.variant.limit) {
			return false
		}
		if it.op.Delta = it.final(o) - it.op.Amount; it.op.Delta != 0 || it.op.Held {
			ops = append(ops, it.op)
		}
		return true
	})
	if len(ops) == 0 {
		return nil
	}
	return l.store.Adjust(ctx, l.now(), ops)
}

// final returns what the item comes to. A respelled request may have reached
// another handler than the rule's, so its status earns nothing.
func (it *item) final(o Outcome) int64 {
	lim := it.variant.limit
	switch {
	case lim.concurrent || o.Result == Unreached:
		return 0
	case lim.count == policy.CountFailures:
		if lim.rule.succeeded(o, it.exact) {
			return 0
		}
	case it.cost != nil:
		return clampCost(*it.cost)
	case o.Cost != nil:
		return clampCost(*o.Cost)
	case it.exact && lim.rule.reserves() && o.Status >= http.StatusBadRequest && o.Status < http.StatusInternalServerError:
		return 0
	}
	return it.op.Amount
}

func clampCost(cost int64) int64 { return max(0, min(cost, store.MaxAmount)) }

func (r *rule) succeeded(o Outcome, exact bool) bool {
	return o.Result == Succeeded || o.Result == 0 && exact && slices.Contains(r.Success, o.Status)
}
