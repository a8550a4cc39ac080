package storetest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/store"
)

const (
	longestWait = 100 * year
	rounds      = 30
	steps       = 80
)

// Same gives two stores the same random traffic, and expects the same Results.
func Same(t *testing.T, a, b store.Store) {
	checkModel(t, twins{a, b}, 2)
}

// twins is a store that fails where its two differ.
type twins struct {
	store.Store
	other store.Store
}

func (s twins) Take(ctx context.Context, now int64, ops []store.Op) error {
	others := slices.Clone(ops)
	err := errors.Join(s.Store.Take(ctx, now, ops), s.other.Take(ctx, now, others))
	for i, op := range ops {
		a, b := op.Result, others[i].Result
		a.Wait, a.Reset = min(a.Wait, longestWait), min(a.Reset, longestWait)
		b.Wait, b.Reset = min(b.Wait, longestWait), min(b.Reset, longestWait)
		if a != b {
			err = errors.Join(err, fmt.Errorf("stores differ at %d on %+v, amount %d:\n%+v\n%+v", now, *op.Limit, op.Amount, a, b))
		}
	}
	return err
}

func (s twins) Adjust(ctx context.Context, now int64, ops []store.Op) error {
	return errors.Join(s.Store.Adjust(ctx, now, slices.Clone(ops)), s.other.Adjust(ctx, now, ops))
}

// A trial plays random traffic on a few counters, and holds each Result against a model.
type trial struct {
	*timeline
	rand     *rand.Rand
	period   time.Duration
	subjects []*subject
	pending  []pending
}

type subject struct {
	op     store.Op
	model  model
	banEnd int64
}

type pending struct {
	op     store.Op
	adjust func(now, delta int64)
}

func checkModel(t *testing.T, s store.Store, seed uint64) {
	for round := range uint64(rounds) {
		t.Run(fmt.Sprint("seed ", seed, ".", round), func(t *testing.T) {
			r := &trial{timeline: &timeline{T: t, store: s, now: epoch}, rand: rand.New(rand.NewPCG(seed, round))}
			r.populate()
			for range steps {
				r.step()
			}
		})
	}
}

func pick[T any](r *trial, choices ...T) T { return choices[r.rand.IntN(len(choices))] }

func (r *trial) populate() {
	r.period = pick(r, 100*milli, 1001*milli, 7*second, minute, 24*hour, year)
	size := func() int64 { return pick[int64](r, 1, 2, 5, 32, 33, 100, 999_983, store.MaxAmount-1, store.MaxAmount) }
	for _, op := range []store.Op{
		window(size(), r.period),
		withBan(window(size(), r.period), pick(r, 0, r.period/4, 2*r.period)),
		bucket(size(), r.period, size()),
		set(1+r.rand.Int64N(4), r.period),
		backoff(1+r.rand.Int64N(3), r.period/50, r.period/pick[time.Duration](r, 1, 5), r.period),
	} {
		r.subjects = append(r.subjects, &subject{op: op, model: newModel(op.Limit)})
	}
}

func (r *trial) amount(l *store.Limit) int64 {
	if l.Kind == store.Set || l.Kind == store.Backoff {
		return 1
	}
	most := pick(r, 1, l.Capacity()/8, l.Capacity()/3, l.Capacity()+1)
	return min(1+r.rand.Int64N(max(most, 1)), store.MaxAmount)
}

func (r *trial) step() {
	period := r.period.Microseconds()
	r.now += r.rand.Int64N(pick(r, 1, 1, 3, period/100, period/30, period/8, period/8, period))
	if len(r.pending) > 0 && r.rand.IntN(3) == 0 {
		i := max(len(r.pending)-1-r.rand.IntN(4), 0)
		p := r.pending[i]
		r.pending = slices.Delete(r.pending, i, i+1)
		delta := pick(r, 0, -p.op.Amount)
		if kind := p.op.Limit.Kind; kind == store.Window || kind == store.Bucket {
			delta = pick(r, delta, delta, -p.op.Amount/2, r.amount(p.op.Limit))
		}
		r.adjust(p.op, delta)
		p.adjust(r.now, delta)
	}

	r.rand.Shuffle(len(r.subjects), func(i, j int) { r.subjects[i], r.subjects[j] = r.subjects[j], r.subjects[i] })
	ops := make([]store.Op, pick(r, 1, 1, 2, 3, len(r.subjects)))
	for i := range ops {
		op := nth(r.subjects[i].op, r.rand.IntN(6))
		op.Amount, op.Held = r.amount(op.Limit), r.rand.IntN(2) == 0
		op.Mode = pick(r, store.Enforce, store.Enforce, store.Enforce, store.Shadow, store.Peek)
		ops[i] = op
	}
	refused := map[store.Mode]bool{store.Peek: true}
	for _, op := range r.take(ops...) {
		refused[op.Mode] = refused[op.Mode] || op.Result.Refused
	}
	for i, op := range ops {
		r.expect(op.Result.Charged == (!refused[store.Enforce] && !refused[op.Mode]), op, "all or nothing")
		r.checkVerdict(r.subjects[i], op)
		r.checkRemaining(r.subjects[i], op)
		r.checkTimes(op)
	}
}

// checkVerdict holds op's Result against the model, then brings that up to date.
func (r *trial) checkVerdict(s *subject, op store.Op) {
	res, banned := op.Result, r.now < s.banEnd
	least, most := s.model.room(r.now, false)
	members, isSet := s.model.(*setModel)
	known := isSet && members.live(op.Member, r.now)
	if res.Refused {
		r.expect(banned || !known && op.Amount > least, op, "no refusal with room for %d", least)
		least, most = s.model.room(r.now, true)
		if res.Firm {
			r.expect(banned || op.Amount > least, op, "not firm, with room for %d besides holds", least)
		} else {
			r.expect(!banned && op.Amount <= most, op, "firm, with room for %d besides holds", most)
		}
		if res.Firm && !banned && op.Mode != store.Peek {
			s.banEnd = r.now + op.Limit.Ban.Microseconds()
		}
		return
	}
	r.expect(!banned && (known || op.Amount <= most), op, "a refusal, with room for %d", most)
	if res.Charged {
		r.expect(res.At == r.now && res.Added == (isSet && !known), op, "At to be now, and Added for a new member")
		r.pending = append(r.pending, pending{op, s.model.add(op)})
	}
}

func (r *trial) checkRemaining(s *subject, op store.Op) {
	least, most := s.model.room(r.now, false)
	if r.now < s.banEnd {
		least, most = 0, 0
	}
	got := op.Result.Remaining
	r.expect(max(least, 0) <= got && got <= max(most, 0), op, "from %d to %d remaining", least, most)
}

// checkTimes peeks ahead, to see that Wait and Reset are true to the microsecond.
func (r *trial) checkTimes(op store.Op) {
	after := func(d time.Duration) store.Result {
		later := timeline{T: r.T, store: r.store, now: r.now + d.Microseconds()}
		return later.take(peek(op))[0].Result
	}
	res := op.Result
	switch {
	case !res.Refused:
		r.expect(res.Wait == 0 && !res.Firm, op, "no wait")
	case op.Amount > op.Limit.Capacity():
		r.expect(res.Wait >= op.Limit.Period, op, "a wait of at least the period")
	case res.Wait < longestWait:
		r.expect(after(res.Wait-micro).Refused && !after(res.Wait).Refused, op, "the op to fit just as the wait ends")
	}
	switch {
	case res.Remaining == op.Limit.Capacity():
		r.expect(res.Reset == 0 || op.Limit.Kind == store.Backoff, op, "no Reset with nothing spent")
	case res.Reset < longestWait:
		r.expect(after(res.Reset-micro).Remaining == res.Remaining && after(res.Reset).Remaining > res.Remaining,
			op, "Remaining to grow just at Reset")
	}
}
