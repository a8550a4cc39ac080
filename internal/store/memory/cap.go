package memory

import (
	"cmp"
	"slices"

	"github.com/aforo-go/aforo/internal/store"
)

const (
	// A limit may grow until it holds greed times what is still free. So there
	// is always room for another limit, and none ever evicts another's keys.
	greed = 4
	// A shard this small may grow while anything is free, having little to evict.
	smallShard = 8
	// An eviction aims at one part in evictPart of a shard, which pays for the scan.
	evictPart  = 8
	sampleSize = 256

	overflowPerShard = 16
	overflowMembers  = 32
)

// claim finds room for a new key or member. Without any, a new key is sent to
// an overflow counter, and a set is marked as cramped.
func (g *target) claim(now int64) {
	sh := g.shard
	if sh.hasRoom() {
		return
	}
	room := sh.makeRoom(now, g.fp)
	g.entry = sh.find(g.fp)
	if room {
		return
	}
	g.table.store.overflows.Add(1)
	if g.entry == nil {
		g.guest, g.fp = g.guestBit(), g.overflow()
		g.entry = sh.find(g.fp)
	}
	g.cramped = g.Kind == store.Set
}

// overflow names the counter that g shares when there is no room. It lies in
// the same shard.
func (g *target) overflow() uint64 {
	const nonZero = 1 << 32
	return nonZero | g.fp&uint64(len(g.shards)*overflowPerShard-1)
}

// guestBit stands for g's key among those charged to its overflow counter.
func (g *target) guestBit() uint64 { return 1 << (g.fp >> 32 % 64) }

// host returns the overflow counter that may hold charges of g's key, or nil.
func (g *target) host() *entry {
	sh := g.shard
	if !sh.crowded || g.guest != 0 {
		return nil
	}
	e := sh.find(g.overflow())
	if e == nil || e.word&spilledBit == 0 || sh.spills[e.word&partMask].guests&g.guestBit() == 0 {
		return nil
	}
	return e
}

// signIn comes before a charge, and notes whose it is if the counter is shared.
func (g *target) signIn() {
	if g.guest == 0 {
		return
	}
	x := g.counter.spilled()
	if g.counter.idle(&g.numbers, g.t) {
		x.guests = 0
	}
	x.guests |= g.guest
}

// shrunk returns the numbers of a cramped set, which keeps the size it has.
func (g *target) shrunk() *numbers {
	n, size := g.numbers, max(g.counter.used, 1)
	if g.fp&ownBit == 0 {
		size = overflowMembers
	}
	n.Capacity = min(n.Capacity, size)
	return &n
}

func (sh *shard) hasRoom() bool {
	s := sh.table.store
	free := s.maxKeys - s.used.Load()
	return sh.table.used.Load() < greed*free || free > 0 && sh.used < smallShard
}

// makeRoom reports whether the shard may grow, evicting if it must, but never
// the key that asks: it would earn a fresh counter by growing.
func (sh *shard) makeRoom(now int64, asking uint64) bool {
	if sh.hasRoom() {
		return true
	}
	if sh.rest > 0 && now < sh.restEnd {
		sh.rest--
		return false
	}
	count, used := sh.count, sh.used
	sh.evict(now, asking)
	// A scan that frees little is paid for by resting.
	sh.rest = max(count/(4*evictPart)-int(used-sh.used), 0)
	sh.restEnd = now + sweepEvery.Microseconds()
	return sh.used < used
}

// A worth orders the keys that may be forgotten: least spent first, then
// longest unseen, then by lot.
type worth struct {
	spent float64
	at    int64
	lot   uint64
}

func (a worth) compare(b worth) int {
	if a.spent != b.spent {
		return cmp.Compare(a.spent, b.spent)
	}
	return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.lot, b.lot))
}

// appraise returns e's worth, in which an idle key has spent nothing. It
// reports false for an offender or an overflow counter in use.
func (sh *shard) appraise(e *entry, now int64) (w worth, forgettable bool) {
	var c counter
	sh.unpack(e, &c)
	n, t := sh.table.numbersAt(c.index), max(now, c.at)
	if c.idle(n, t) {
		return worth{}, true
	}
	if c.refused || e.name()&ownBit == 0 || c.banEnd(n, t) > t {
		return w, false
	}
	spent := c.used
	switch n.Kind {
	case store.Window:
		spent, _ = c.tally(n, t)
	case store.Bucket:
		spent, _ = refilled(n, t-c.at, c.used, c.part)
	}
	return worth{float64(spent) / float64(n.Capacity), c.at, e.name() * golden}, spent < n.Capacity
}

// evict forgets the idle keys and the least worthy. Entries lie in random
// order, so the first few are a fair sample from which to draw the line.
func (sh *shard) evict(now int64, spare uint64) {
	sample, seen := make([]worth, 0, sampleSize), 0
	for i := 0; i < len(sh.entries) && len(sample) < sampleSize; i++ {
		if e := &sh.entries[i]; e.name() != 0 && e.name() != spare {
			seen++
			if w, ok := sh.appraise(e, now); ok {
				sample = append(sample, w)
			}
		}
	}
	if len(sample) == 0 {
		return
	}
	slices.SortFunc(sample, worth.compare)
	line := sample[min(seen/evictPart, len(sample)-1)]
	if lowest := sample[0].spent; line.spent > lowest && sample[min(seen/(4*evictPart), len(sample)-1)].spent == lowest {
		// The least spent are enough to pay for the scan, so spare the others.
		line = sample[slices.IndexFunc(sample, func(w worth) bool { return w.spent > lowest })-1]
	}
	var evicted int64
	sh.rebuild(func(e *entry) bool {
		w, ok := sh.appraise(e, now)
		drop := ok && e.name() != spare && w.compare(line) <= 0
		if drop && w.spent > 0 {
			evicted++
		}
		return drop
	}, 0)
	sh.table.store.evictions.Add(evicted)
}

// idleSince picks the entries that were already idle at t. Callers leave a
// margin for a clock that steps back.
func (sh *shard) idleSince(t int64) func(*entry) bool {
	return func(e *entry) bool {
		var c counter
		sh.unpack(e, &c)
		return c.idle(sh.table.numbersAt(c.index), t)
	}
}

// sweep gives back the memory of idle keys, where they are worth a rebuild, and
// of limits no longer in use.
func (s *Store) sweep(now int64) {
	for sh := range s.eachShard {
		sh.lock()
		idle := sh.idleSince(now - slack)
		var weight int64
		for i := range sh.entries {
			if e := &sh.entries[i]; e.name() != 0 && idle(e) {
				weight += sh.weigh(e)
			}
		}
		if weight > sh.used/(2*evictPart) {
			sh.rebuild(idle, 0)
			s.touch()
		}
		sh.unlock()
	}
	s.dropUnusedTables()
}
