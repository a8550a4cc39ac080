package fallback

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aforo-go/aforo/internal/store"
)

// unavailable is the answer when nothing can be judged.
var unavailable = store.Result{Refused: true, Unavailable: true, Wait: time.Second, Reset: time.Second}

// shares holds each limit's part for one instance in a fleet of some size.
type shares struct {
	instances int64
	byLimit   sync.Map // of *store.Limit to the same
	size      atomic.Int64
}

// maxShares bounds the cache, which every reload adds to.
const maxShares = 1 << 14

func (s *shares) of(limit *store.Limit) *store.Limit {
	if s.instances == 1 {
		return limit
	}
	if share, ok := s.byLimit.Load(limit); ok {
		return share.(*store.Limit)
	}
	part := func(n int64) int64 { return max(n/s.instances, min(n, 1)) }
	stretch := func(d time.Duration) time.Duration {
		return min(d, limit.Period/time.Duration(s.instances)+1) * time.Duration(s.instances)
	}
	share := *limit
	share.Max, share.Burst = part(limit.Max), part(limit.Burst)
	// Each instance allows an attempt for each wait, so the waits grow with the fleet.
	share.Start, share.Cap = stretch(limit.Start), stretch(limit.Cap)
	if s.size.Add(1)%maxShares == 0 {
		s.byLimit.Clear()
	}
	s.byLimit.Store(limit, &share)
	return &share
}

// mirrorCharges tells the local store what the shared one has charged.
func (s *Store) mirrorCharges(ctx context.Context, now int64, ops []store.Op) {
	scratch, shares, latest := borrowOps(), s.shares.Load(), now
	records := scratch.ops
	for i := range ops {
		op := &ops[i]
		if !op.Result.Charged {
			continue
		}
		at := op.Result.At - s.learnSkew(op.Result.At-now)
		if op.Limit.Kind == store.Bucket {
			s.mirrorTokens(ctx, now, shares.of(op.Limit), op.Key, op.Amount)
			continue
		}
		record := store.Op{Limit: shares.of(op.Limit), Key: op.Key, Member: op.Member, Delta: op.Amount, Result: store.Result{At: at}}
		records, latest = append(records, record), max(latest, at)
	}
	// A record dated after now would move, and its settlement would miss it.
	_ = s.local.Adjust(ctx, latest, records) // never fails
	scratch.release(records)
}

// mirrorTokens takes up to amount from a local bucket. A client that keeps to
// one instance may rightly spend more than the share for days, and must not
// find that standing as debt when an outage begins.
func (s *Store) mirrorTokens(ctx context.Context, now int64, share *store.Limit, key []byte, amount int64) {
	scratch := borrowOps()
	ops := scratch.ops
	ops = append(ops, store.Op{Limit: share, Key: key, Amount: amount})
	_ = s.local.Take(ctx, now, ops)
	if r := ops[0].Result; r.Refused && r.Remaining > 0 {
		ops[0].Amount = r.Remaining
		_ = s.local.Take(ctx, now, ops)
	}
	scratch.release(ops)
}

// learnSkew returns the skew, which follows the clocks only when they are far
// apart: a charge must convert to the same time when it is settled.
func (s *Store) learnSkew(seen int64) int64 {
	const tolerance = int64(time.Second / time.Microsecond)
	skew := s.skew.Load()
	if seen > skew+tolerance || seen < skew-tolerance {
		s.skew.Store(seen)
		return seen
	}
	return skew
}

func (s *Store) mirrorAdjustments(ctx context.Context, now int64, ops []store.Op) {
	scratch, shares, skew := borrowOps(), s.shares.Load(), s.skew.Load()
	copies := scratch.ops
	copies = append(copies, ops...)
	for i := range copies {
		op := &copies[i]
		op.Limit, op.Result.At = shares.of(op.Limit), op.Result.At-skew
		if op.Result.Local {
			continue
		}
		op.Held = false // the mirror holds nothing
		if op.Limit.Kind == store.Bucket && op.Delta > 0 {
			s.mirrorTokens(ctx, now, op.Limit, op.Key, op.Delta)
			op.Delta = 0
		}
	}
	_ = s.local.Adjust(ctx, now, copies)
	scratch.release(copies)
}

// takeAlone decides without the shared store, and notes in the ledger what passed.
func (s *Store) takeAlone(ctx context.Context, now int64, ops []store.Op) error {
	// First come the ops that need no counting.
	var refused [store.Peek + 1]bool
	for i := range ops {
		op := &ops[i]
		op.Result = s.prejudge(ctx, now, op)
		refused[op.Mode] = refused[op.Mode] || op.Result.Refused
	}
	passes := func(op *store.Op) bool { return !refused[store.Enforce] && !refused[op.Mode] }
	counted := func(op *store.Op) bool { return !op.Result.Refused && op.Limit.OnFailure == store.FailLocal }

	scratch, shares, skew := borrowOps(), s.shares.Load(), s.skew.Load()
	local := scratch.ops
	for i := range ops {
		if op := ops[i]; counted(&op) {
			if op.Limit = shares.of(op.Limit); !passes(&op) {
				op.Mode = store.Peek
			}
			local = append(local, op)
		}
	}
	defer scratch.release(local)
	if err := s.local.Take(ctx, now, local); err != nil {
		return err
	}
	for i := range ops {
		if op := &ops[i]; counted(op) {
			op.Result, local = local[0].Result, local[1:]
			refused[op.Mode] = refused[op.Mode] || op.Result.Refused
		}
	}

	for i := range ops {
		op := &ops[i]
		if op.Limit.OnFailure == store.FailAllow && passes(op) {
			op.Result.Charged, op.Result.Added, op.Result.At = true, op.Limit.Kind == store.Set, now
		}
		if op.Result.Charged {
			op.Result.Local = true
			op.Result.At += skew
			s.ledger.charge(op)
		}
	}
	return nil
}

// prejudge returns op's result as far as it is known without counting.
func (s *Store) prejudge(ctx context.Context, now int64, op *store.Op) store.Result {
	limit := op.Limit
	switch {
	case op.Mode == store.Peek: // it asks about the fleet's count, which a share does not tell
		return unavailable
	case limit.Kind != store.Backoff && op.Amount > limit.Capacity():
		return store.Result{Refused: true, Firm: true, Wait: limit.Period}
	case limit.OnFailure == store.FailRefuse:
		return unavailable
	case limit.OnFailure == store.FailAllow:
		return store.Result{Remaining: limit.Capacity()}
	}
	result, ok := s.refusals.standing(now, op)
	if !ok || limit.Kind == store.Set && s.isMember(ctx, now, op) {
		return store.Result{}
	}
	return result
}

// isMember reports whether the local store knows op's member to be live: only
// such a one fits a set that is full.
func (s *Store) isMember(ctx context.Context, now int64, op *store.Op) bool {
	ops := []store.Op{{Limit: ofOne.of(op.Limit), Key: op.Key, Member: op.Member, Amount: 1, Mode: store.Peek}}
	return s.local.Take(ctx, now, ops) == nil && !ops[0].Result.Refused && ops[0].Result.Remaining == 0
}

// ofOne cuts every limit down to one.
var ofOne = &shares{instances: store.MaxAmount}
