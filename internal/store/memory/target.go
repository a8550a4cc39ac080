package memory

import (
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
	// guest is the key's guestBit once fp names an overflow counter.
	guest uint64

	entry   *entry // nil if there is none yet
	counter counter
	t       int64 // now, or the counter's stamp if that is a little ahead
}

func (g *target) aim(b *binding, fp uint64, op *store.Op) {
	g.binding, g.fp, g.shard = b, fp, b.shard(fp)
	if b.Kind == store.Set {
		// Mixing in the key keeps members apart in an overflow set.
		g.member = siphash.Hash(b.k0^fp, b.k1, op.Member)
	}
}

// load brings the counter up to now. A counter that is only looked at keeps its
// spill apart from any change that would show.
func (g *target) load(now int64, look bool) {
	c := &g.counter
	if g.entry != nil {
		g.shard.unpack(g.entry, c)
		if look && (g.Kind != store.Window || c.at > now+slack) {
			c.spill = c.spill.clone()
		}
	} else if host := g.host(); host != nil {
		// Starting afresh would give the key its limit a second time.
		g.shard.unpack(host, c)
		c.spill = c.spill.clone()
		c.spill.weight, c.spill.guests = 0, 0
	} else {
		*c, g.t = counter{at: now, index: g.index}, now
		return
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
	c.advance(&g.numbers, g.t)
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
		g.signIn()
		g.counter.charge(&g.numbers, g.t, op, g.member)
	}
	g.counter.gauge(&g.numbers, now, g.t, &op.Result)
	if g.Ban > 0 && charge && op.Result.Remaining == 0 {
		// A full key cannot be evicted, so the cap must allow for its ban now.
		g.counter.spilled()
	}
}
