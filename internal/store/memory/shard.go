package memory

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

const (
	golden = 0x9e3779b97f4a7c15
	// ownBit is set in the fingerprint of every key, and clear in the name of
	// an overflow counter.
	ownBit = 1 << 63
)

// An entry is a counter packed into half a cache line.
type entry struct {
	fp       uint64 // 0 if the entry is free; read it by name
	at, used int64
	// word holds the index of the numbers, two flags, and counter.part, or for
	// a spilled counter its index in shard.spills.
	word uint64
}

const (
	spilledBit = 1 << 46
	refusedBit = 1 << 47
	partMask   = spilledBit - 1
	indexShift = 48
)

// A shard is part of a table. Its methods need it locked.
type shard struct {
	open atomic.Pointer[view] // nil while the shard is locked
	_    [56]byte             // keeps open, which every op reads, apart from what is written

	view    *view // nil once the arrays have moved
	mu      sync.Mutex
	retired bool
	crowded bool    // it has had an overflow counter
	entries []entry // linear probing; entries leave only by rebuild
	salt    uint64  // so that keys read from a snapshot in order do not pile up
	table   *table
	count   int

	spills []*spill
	used   int64 // of the cap
	// The next rest requests for room are turned down without a scan, until restEnd.
	rest    int
	restEnd int64
	rank    int // in the order of locking
}

// probe returns fp's entry, or else the free one where it belongs.
func (sh *shard) probe(fp uint64) *entry {
	entries := sh.entries
	for i := home(fp, sh.salt, entries); ; i = after(i, entries) {
		if name := entries[i].name(); name == fp || name == 0 {
			return &entries[i]
		}
	}
}

func home(fp, salt uint64, entries []entry) int {
	i, _ := bits.Mul64(fp*salt, uint64(len(entries)))
	return int(i)
}

func after(i int, entries []entry) int {
	if i++; i == len(entries) {
		return 0
	}
	return i
}

// find returns fp's entry, which is valid until the next insert or rebuild.
func (sh *shard) find(fp uint64) *entry {
	if sh.count > 0 {
		if e := sh.probe(fp); e.name() != 0 {
			return e
		}
	}
	return nil
}

func (sh *shard) insert(fp uint64, now int64) *entry {
	if 4*(sh.count+1) > 3*len(sh.entries) {
		sh.rebuild(sh.idleSince(now-slack), 1)
	}
	e := sh.probe(fp)
	e.fill(entry{fp: fp})
	sh.crowded = sh.crowded || fp&ownBit == 0
	sh.count++
	sh.account(fp, 1)
	return e
}

// rebuild removes the entries that drop picks, and makes room for the rest and
// extra more. The array ends at least half full, which keeps a key within KeySize.
func (sh *shard) rebuild(drop func(*entry) bool, extra int) {
	old, spills := sh.entries, sh.spills
	var freed int64
	var gap, spilled int
	for i := range old {
		switch e := &old[i]; {
		case e.name() == 0:
			gap = i
		case drop(e):
			if e.name()&ownBit != 0 {
				freed += sh.weigh(e)
			}
			e.remove()
			sh.count--
		case e.word&spilledBit != 0:
			spilled++
		}
	}
	sh.account(ownBit, -freed)
	sh.spills, sh.view = make([]*spill, 0, spilled), nil
	// A store at its cap rebuilds often, and would make much garbage by resizing.
	if n := sh.count + extra; n == 0 {
		sh.entries = nil
	} else if full := n * 100 / max(len(old), 1); full < 50 || full > 65 {
		sh.entries = make([]entry, n*100/54+1)
	}
	// No run of entries crossed the gap, so from there each moves only back.
	for i := after(gap, old); sh.count > 0 && i != gap; i = after(i, old) {
		if old[i].name() == 0 {
			continue
		}
		e := old[i].remove()
		if e.word&spilledBit != 0 {
			sh.spills = append(sh.spills, spills[e.word&partMask])
			e.word = e.word&^partMask | uint64(len(sh.spills)-1)
		}
		sh.probe(e.fp).fill(e)
	}
}

// weigh returns how much of the cap e takes.
func (sh *shard) weigh(e *entry) int64 {
	if e.word&spilledBit == 0 {
		return 1
	}
	return 1 + sh.spills[e.word&partMask].weight
}

// account charges the cap, which overflow counters stand outside.
func (sh *shard) account(fp uint64, weight int64) {
	if fp&ownBit != 0 && weight != 0 {
		sh.used += weight
		sh.table.used.Add(weight)
		sh.table.store.used.Add(weight)
	}
}

// unpack fills c from e. The two share their spill.
func (sh *shard) unpack(e *entry, c *counter) {
	c.at, c.used, c.part = e.at, e.used, int64(e.word&partMask)
	c.index, c.refused, c.spill = uint16(e.word>>indexShift), e.word&refusedBit != 0, nil
	if e.word&spilledBit != 0 {
		c.spill = sh.spills[c.part]
		c.part = c.spill.part
	}
}

// pack writes c to e, and reports whether e now takes more of the cap. An
// entry that has spilled stays so, which spares a busy key from allocating.
func (sh *shard) pack(c *counter, e *entry) (grew bool) {
	word := uint64(c.part)
	if x := c.spill; x != nil {
		word = e.word & (spilledBit | partMask)
		if word&spilledBit == 0 {
			word = spilledBit | uint64(len(sh.spills))
			sh.spills = append(sh.spills, x)
		}
		// Writing only on change leaves the spill's cache line shared among cores.
		if x.part != c.part {
			x.part = c.part
		}
		if w := x.weigh(); w != x.weight {
			sh.account(e.name(), w-x.weight)
			grew, x.weight = w > x.weight, w
		}
	}
	if c.refused {
		word |= refusedBit
	}
	e.at, e.used, e.word = c.at, c.used, word|uint64(c.index)<<indexShift
	return grew
}
