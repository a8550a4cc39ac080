package memory

import (
	"cmp"
	"context"
	"slices"

	"github.com/dchest/siphash"

	"github.com/aforo-go/aforo/internal/store"
)

// A target is an op's counter, while its shard is locked.
type target struct {
	*binding
	shard  *shard
	fp     uint64
	member uint64
	// cramped marks a set for which the cap has no room to grow.
	cramped bool

	entry   *entry // nil if there is none yet
	counter counter
	t       int64 // now, or the counter's stamp if that is a little ahead
}

func (s *Store) aim(g *target, op *store.Op) {
	b := s.bind(op.Limit)
	g.binding, g.fp = b, b.fingerprint(op.Key)
	g.shard = b.shard(g.fp)
	if b.Kind == store.Set {
		// Mixing in the key keeps members apart in an overflow set.
		g.member = siphash.Hash(b.k0^g.fp, b.k1, op.Member)
	}
}

// lock aims g at op, locks its shard and finds its entry.
func (s *Store) lock(g *target, op *store.Op) {
	for {
		s.aim(g, op)
		g.shard.mu.Lock()
		if !g.shard.retired {
			g.entry = g.shard.find(g.fp)
			return
		}
		g.shard.mu.Unlock()
	}
}

// load brings the counter up to now. A counter that is only looked at keeps its
// spill apart from any change that would show.
func (g *target) load(now int64, look bool) {
	c := &g.counter
	if g.entry == nil {
		*c, g.t = counter{at: now, index: g.index}, now
		return
	}
	g.shard.unpack(g.entry, c)
	if look && (g.Kind != store.Window || c.at > now+slack) {
		c.spill = c.spill.clone()
	}
	if c.index != g.index {
		if g.Kind == store.Bucket {
			c.part, _ = mulAddDiv(c.part, g.Period, 0, g.table.numbersAt(c.index).Period)
			c.part = min(c.part, g.Period-1)
		}
		c.index = g.index
	}
	if c.at > now+slack {
		c.rewind(now)
	}
	g.t = max(now, c.at)
	if x := c.spill; x != nil && x.ban > g.t && !look {
		x.ban = c.banEnd(&g.numbers, g.t)
	}
	if g.Kind != store.Window {
		c.advance(&g.numbers, g.t)
	}
}

// save writes the counter back. It may move other entries of the shard.
func (g *target) save(now int64) {
	c := &g.counter
	if g.entry == nil {
		if c.used == 0 && c.spill == nil {
			return
		}
		g.entry = g.shard.insert(g.fp, now)
	}
	if g.shard.pack(c, g.entry) && g.Kind != store.Set {
		g.shard.makeRoom(now, g.fp)
	}
	g.table.store.touch()
}

// judge loads the counter that op is to be charged to, and judges op.
func (g *target) judge(now int64, op *store.Op) {
	look := op.Mode == store.Peek
	if !look && (g.entry == nil || g.Kind == store.Set) {
		g.claim(now)
	}
	g.load(now, look)
	n := &g.numbers
	if g.cramped {
		n = g.shrunk()
	}
	g.counter.judge(n, now, g.t, op, g.member)
	if op.Result.Refused {
		g.counter.gauge(n, now, g.t, &op.Result)
	}
}

// conclude finishes an op that fits.
func (g *target) conclude(now int64, op *store.Op, charge bool) {
	if charge {
		g.counter.charge(&g.numbers, g.t, op, g.member)
	}
	g.counter.gauge(&g.numbers, now, g.t, &op.Result)
}

// Take implements store.Store. It never fails.
func (s *Store) Take(_ context.Context, now int64, ops []store.Op) error {
	s.observe(now)
	if len(ops) != 1 {
		s.takeAll(now, ops)
		return nil
	}
	op := &ops[0]
	var g target
	s.lock(&g, op)
	g.judge(now, op)
	if !op.Result.Refused {
		g.conclude(now, op, op.Mode != store.Peek)
	}
	if op.Mode != store.Peek {
		g.save(now)
	}
	g.shard.mu.Unlock()
	return nil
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
			s.aim(&targets[i], &ops[i])
			shards = append(shards, targets[i].shard)
		}
		slices.SortFunc(shards, func(a, b *shard) int { return cmp.Compare(a.rank, b.rank) })
		shards = slices.Compact(shards)
		retired := false
		for _, sh := range shards {
			sh.mu.Lock()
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
		sh.mu.Unlock()
	}
}

// Adjust implements store.Store. It never fails.
func (s *Store) Adjust(_ context.Context, now int64, ops []store.Op) error {
	s.observe(now)
	for i := range ops {
		op := &ops[i]
		var g target
		s.lock(&g, op)
		if g.entry == nil && op.Amount > 0 { // the charge may have gone to an overflow counter
			if e := g.shard.find(g.overflow()); e != nil {
				g.fp, g.entry = e.fp, e
			}
		}
		if op.Delta > 0 && (g.entry == nil || g.Kind == store.Set) {
			g.claim(now)
		}
		g.load(now, false)
		if !g.cramped || g.counter.used < overflowMembers {
			g.counter.adjust(&g.numbers, g.t, op, g.member)
		}
		g.save(now)
		g.shard.mu.Unlock()
	}
	return nil
}

// Reset implements store.Store. It never fails.
func (s *Store) Reset(_ context.Context, ops []store.Op) error {
	for i := range ops {
		var g target
		s.lock(&g, &ops[i])
		if g.entry != nil {
			g.shard.unpack(g.entry, &g.counter)
			g.counter.clear()
			g.shard.pack(&g.counter, g.entry)
			s.touch()
		}
		g.shard.mu.Unlock()
	}
	return nil
}
