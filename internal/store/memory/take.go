package memory

import (
	"cmp"
	"context"
	"slices"

	"github.com/aforo-go/aforo/internal/store"
)

// lock aims g at op's counter, locks its shard, and finds the entry if there is one.
func (s *Store) lock(g *target, fp uint64, op *store.Op) {
	for {
		g.aim(s.bind(op.Limit), fp, op)
		if g.shard.lock(); !g.shard.retired {
			g.entry = g.shard.find(fp)
			return
		}
		g.shard.unlock()
	}
}

func (s *Store) lockTarget(op *store.Op) (g target) {
	s.lock(&g, s.bind(op.Limit).fingerprint(op.Key), op)
	return g
}

// Take implements store.Store. It never fails.
func (s *Store) Take(_ context.Context, now int64, ops []store.Op) error {
	if len(ops) == 1 {
		s.TakeOne(now, ops[0].Key, &ops[0])
	} else {
		s.observe(now)
		s.takeAll(now, ops)
	}
	return nil
}

// TakeOne is Take for one op. Its key comes apart from it, so that the key can
// stay on the caller's stack.
func (s *Store) TakeOne(now int64, key []byte, op *store.Op) {
	s.observe(now)
	b := s.bind(op.Limit)
	fp := b.fingerprint(key)
	if e, v := b.shard(fp).borrow(fp); e != nil {
		done := b.quick(e, v.spills, now, op)
		e.giveBack(fp)
		if done {
			s.touch()
			return
		}
	}
	s.takeLocked(now, fp, op)
}

func (s *Store) takeLocked(now int64, fp uint64, op *store.Op) {
	var g target
	s.lock(&g, fp, op)
	defer g.shard.unlock()
	g.judge(now, op)
	if !op.Result.Refused {
		g.conclude(now, op, op.Mode != store.Peek)
	}
	if op.Mode != store.Peek {
		g.save(now)
	}
}

// usualOps is how many ops a Take can have without allocating.
const usualOps = 8

func (s *Store) takeAll(now int64, ops []store.Op) {
	targets := slices.Grow(make([]target, 0, usualOps), len(ops))[:len(ops)]
	locked := s.lockAll(targets, ops, make([]*shard, 0, usualOps))

	var refused [store.Peek + 1]bool
	for i := range ops {
		g, op := &targets[i], &ops[i]
		g.entry = g.shard.find(g.fp)
		g.judge(now, op)
		refused[op.Mode] = refused[op.Mode] || op.Result.Refused
		if op.Mode != store.Peek {
			g.save(now)
		}
	}
	for i := range ops {
		g, op := &targets[i], &ops[i]
		if op.Result.Refused {
			continue
		}
		look := op.Mode == store.Peek
		charge := !look && !refused[store.Enforce] && !refused[op.Mode]
		g.entry = g.shard.find(g.fp) // another op may have moved it
		g.load(now, look)
		g.conclude(now, op, charge)
		if !look {
			g.save(now)
		}
	}
	unlock(locked)
}

// lockAll aims targets at ops and locks their shards, which it appends to buf.
// Every caller locks in the same order, so none can deadlock.
func (s *Store) lockAll(targets []target, ops []store.Op, buf []*shard) []*shard {
	for {
		shards := buf
		for i := range ops {
			b := s.bind(ops[i].Limit)
			targets[i].aim(b, b.fingerprint(ops[i].Key), &ops[i])
			shards = append(shards, targets[i].shard)
		}
		slices.SortFunc(shards, func(a, b *shard) int { return cmp.Compare(a.rank, b.rank) })
		shards = slices.Compact(shards)
		retired := false
		for _, sh := range shards {
			sh.lock()
			retired = retired || sh.retired
		}
		if !retired {
			return shards
		}
		unlock(shards)
	}
}

func unlock(shards []*shard) {
	for _, sh := range shards {
		sh.unlock()
	}
}

// Adjust implements store.Store. It never fails.
func (s *Store) Adjust(_ context.Context, now int64, ops []store.Op) error {
	s.observe(now)
	for i := range ops {
		op := &ops[i]
		g := s.lockTarget(op)
		if g.entry == nil && op.Amount > 0 { // the charge may have gone to an overflow counter
			if e := g.host(); e != nil {
				g.guest, g.fp, g.entry = g.guestBit(), e.name(), e
			}
		}
		if op.Delta > 0 && (g.entry == nil || g.Kind == store.Set) {
			g.claim(now)
		}
		g.load(now, false)
		if op.Delta > 0 {
			g.signIn()
		}
		if !g.cramped || g.counter.used < overflowMembers {
			g.counter.adjust(&g.numbers, g.t, op, g.member)
		}
		g.save(now)
		g.shard.unlock()
	}
	return nil
}

// Reset implements store.Store. It never fails.
func (s *Store) Reset(_ context.Context, ops []store.Op) error {
	for i := range ops {
		g := s.lockTarget(&ops[i])
		if g.entry == nil && g.host() != nil { // an empty counter of its own hides the shared one
			g.entry = g.shard.insert(g.fp, s.latest.Load())
			g.entry.word = uint64(g.index) << indexShift
		}
		if g.entry != nil {
			g.shard.unpack(g.entry, &g.counter)
			g.counter.clear()
			g.shard.pack(&g.counter, g.entry)
			s.touch()
		}
		g.shard.unlock()
	}
	return nil
}
