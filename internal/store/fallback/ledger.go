package fallback

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/aforo-go/aforo/internal/store"
)

const (
	// maxLedger bounds the ledger, in bytes. An entry takes entrySize and its key.
	maxLedger = 32 << 20
	entrySize = 256
)

// ledger keeps what the shared store has yet to hear. When it is full, counters
// already in it go on adding up, and the rest is dropped.
type ledger struct {
	mu sync.Mutex
	// charges are those made here, as net Deltas. One is negative if a charge
	// was refunded after it had been sent.
	charges map[entry]*store.Op
	// later holds ops to be sent as they are.
	later   []store.Op
	size    int
	dropped int64
	// lostUntil is the time of the last dropped charge. Refunding one that the
	// store never had would refund somebody else's.
	lostUntil int64
}

// entry names the charges that the shared store would keep together.
type entry struct {
	counter, member uint64
	slot            int64
	// debt marks what a bucket's charges came to beyond their reservations.
	debt bool
}

func entryOf(op *store.Op) entry {
	e := entry{counter: counterOf(op), member: memberOf(op), slot: op.Result.At}
	switch limit := op.Limit; {
	case limit.Kind == store.Set:
		e.slot = 0
	case limit.Kind == store.Bucket, limit.Max > store.Slots, limit.OnFailure == store.FailAllow:
		e.slot -= e.slot % max(limit.Period.Microseconds()/store.Slots, 1)
	}
	return e
}

func sizeOf(op *store.Op) int { return entrySize + len(op.Key) + len(op.Member) }

// keepLocked returns a copy of op that owns its bytes, if there is room for it.
func (l *ledger) keepLocked(op store.Op) (store.Op, bool) {
	if l.size+sizeOf(&op) > maxLedger {
		l.dropped++
		return op, false
	}
	l.size += sizeOf(&op)
	op.Key, op.Member = bytes.Clone(op.Key), bytes.Clone(op.Member)
	return op, true
}

// charge notes a charge made without the shared store.
func (l *ledger) charge(op *store.Op) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.addLocked(entryOf(op), op, op.Amount)
}

// amend settles a charge that was made without the shared store.
func (l *ledger) amend(op *store.Op) {
	if op.Delta == 0 || op.Limit.Kind == store.Set && (op.Delta > 0 || !op.Result.Added) {
		return
	}
	e := entryOf(op)
	e.debt = op.Limit.Kind == store.Bucket && op.Delta > 0
	l.mu.Lock()
	defer l.mu.Unlock()
	l.addLocked(e, op, op.Delta)
}

func (l *ledger) addLocked(e entry, op *store.Op, delta int64) {
	sum, at := l.charges[e], op.Result.At
	if sum == nil {
		if delta < 0 && at <= l.lostUntil {
			return
		}
		kept, ok := l.keepLocked(store.Op{Limit: op.Limit, Key: op.Key, Member: op.Member})
		if !ok {
			l.lostUntil = max(l.lostUntil, at)
			return
		}
		if l.charges == nil {
			l.charges = map[entry]*store.Op{}
		}
		sum = &kept
		l.charges[e] = sum
	}
	switch limit := op.Limit; {
	case limit.Kind == store.Set && delta < 0 && sum.Delta > 0:
		sum.Delta = 0
	case limit.Kind == store.Set:
		sum.Delta = delta
	default:
		sum.Delta = min(sum.Delta+delta, store.MaxAmount)
	}
	if sum.Result.At = max(sum.Result.At, at); sum.Delta == 0 {
		l.size -= sizeOf(sum)
		delete(l.charges, e)
	}
}

// postpone keeps ops whose call ended in err. Unless that call is known to have
// done nothing, refunds are given up, since one made twice would over-admit.
func (l *ledger) postpone(ops []store.Op, err error) {
	harmless := errors.Is(err, ErrNotApplied)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, op := range ops {
		if harmless || op.Delta >= 0 || op.Limit.Kind == store.Set {
			if kept, ok := l.keepLocked(op); ok {
				l.later = append(l.later, kept)
			}
		}
	}
}

// drain empties the ledger into ops for Adjust.
func (l *ledger) drain() []store.Op {
	l.mu.Lock()
	charges, later := l.charges, l.later
	l.charges, l.later, l.size = nil, nil, 0
	l.mu.Unlock()

	var records, refunds []store.Op
	spent := map[uint64]int64{}
	for e, op := range charges {
		if op.Delta < 0 {
			op.Amount, op.Result.Added = -op.Delta, true
			refunds = append(refunds, *op)
			continue
		}
		// A bucket is charged as of now for tokens that have long come back,
		// so what was admitted may empty it but not leave it in debt.
		if op.Limit.Kind == store.Bucket && !e.debt {
			op.Delta = min(op.Delta, op.Limit.Capacity()-spent[e.counter])
			spent[e.counter] += op.Delta
		}
		if op.Delta > 0 {
			records = append(records, *op)
		}
	}
	// What takes back comes after what it takes back.
	return slices.Concat(records, later, refunds)
}

// expire removes what the shared store would ignore by now.
func (l *ledger) expire(now int64) {
	l.remove(func(op *store.Op) bool {
		limit := op.Limit
		life := float64(limit.Period.Microseconds())
		if limit.Kind == store.Bucket && limit.Max > 0 {
			life *= max(float64(limit.Burst)/float64(limit.Max), 1)
		}
		// A set's member may have been renewed since.
		return float64(now-op.Result.At) > life && (limit.Kind != store.Set || op.Amount == 0)
	})
}

// forget removes everything about the counters of ops.
func (l *ledger) forget(ops []store.Op) {
	counters := map[uint64]bool{}
	for i := range ops {
		counters[counterOf(&ops[i])] = true
	}
	l.remove(func(op *store.Op) bool { return counters[counterOf(op)] })
}

func (l *ledger) remove(unwanted func(*store.Op) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	drop := func(op *store.Op) bool {
		if !unwanted(op) {
			return false
		}
		l.size -= sizeOf(op)
		return true
	}
	maps.DeleteFunc(l.charges, func(_ entry, op *store.Op) bool { return drop(op) })
	kept := l.later[:0]
	for i := range l.later {
		if !drop(&l.later[i]) {
			kept = append(kept, l.later[i])
		}
	}
	clear(l.later[len(kept):])
	l.later = kept
}

func (l *ledger) stats() (pending int, dropped int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.charges) + len(l.later), l.dropped
}
