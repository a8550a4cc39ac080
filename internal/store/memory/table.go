package memory

import (
	"encoding/binary"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/dchest/siphash"

	"github.com/aforo-go/aforo/internal/store"
)

type tableID struct {
	ID   string
	Kind store.Kind
}

// A table holds the counters of all limits with one ID and Kind.
type table struct {
	id     tableID
	store  *Store
	shards []shard
	// known lists the numbers that entries were written under, which overrides
	// and reloads make differ. It only grows.
	known atomic.Pointer[[]numbers]
	bound bool // since the last sweep; guarded by Store.mu

	used atomic.Int64
}

// numbers are those of a store.Limit, with durations in microseconds.
type numbers struct {
	Kind                    store.Kind
	Max, Capacity           int64
	Period, Ban, Start, Cap int64
}

func numbersOf(l *store.Limit) numbers {
	n := numbers{
		Kind: l.Kind, Max: l.Max, Capacity: l.Capacity(),
		Period: max(l.Period.Microseconds(), 1), Ban: l.Ban.Microseconds(),
		Start: l.Start.Microseconds(), Cap: l.Cap.Microseconds(),
	}
	if l.Kind == store.Backoff {
		n.Capacity = max(l.Max, 1) // the first attempt has none to follow
	}
	return n
}

// A binding is what a *store.Limit resolves to in one Store.
type binding struct {
	numbers
	limit  *store.Limit
	table  *table
	shards []shard
	k0, k1 uint64
	index  uint16 // of numbers in table.known
}

// fingerprint never returns 0, borrowed or an overflow counter's name. It is the
// same for every binding of a store.
func (b *binding) fingerprint(key []byte) uint64 {
	return siphash.Hash(b.k0, b.k1, key) | ownBit
}

func (b *binding) shard(fp uint64) *shard {
	return &b.shards[fp&uint64(len(b.shards)-1)]
}

// bindings is an open-addressed cache by the limit's address, read without a
// lock. It is at most half full, and every sweep empties it.
type bindings struct {
	cells []atomic.Pointer[binding]
	count int
}

const minBindings, maxBindings = 64, 1 << 17

func newBindings(size int) *bindings {
	return &bindings{cells: make([]atomic.Pointer[binding], size)}
}

// find returns l's binding, or else the cell where it belongs.
func (c *bindings) find(l *store.Limit) (*binding, *atomic.Pointer[binding]) {
	for i := uint64(uintptr(unsafe.Pointer(l))) * golden >> 32; ; i++ {
		cell := &c.cells[i&uint64(len(c.cells)-1)]
		if b := cell.Load(); b == nil || b.limit == l {
			return b, cell
		}
	}
}

func (s *Store) bind(l *store.Limit) *binding {
	if b, _ := s.bindings.Load().find(l); b != nil {
		return b
	}
	return s.bindAnew(l)
}

func (s *Store) bindAnew(l *store.Limit) *binding {
	s.mu.Lock()
	defer s.mu.Unlock()
	cache := s.bindings.Load()
	if cache.count >= len(cache.cells)/2 {
		cache = newBindings(min(4*len(cache.cells), maxBindings))
		s.bindings.Store(cache)
	}
	b, cell := cache.find(l)
	if b != nil {
		return b
	}
	t := s.tableLocked(tableID{l.ID, l.Kind})
	b = &binding{
		numbers: numbersOf(l), limit: l, table: t, shards: t.shards,
		k0: binary.LittleEndian.Uint64(s.keys.Hash[:8]),
		k1: binary.LittleEndian.Uint64(s.keys.Hash[8:]),
	}
	b.index = t.learnLocked(b.numbers)
	cell.Store(b)
	cache.count++
	return b
}

func (s *Store) tableLocked(id tableID) *table {
	t := s.tables[id]
	if t == nil {
		t = &table{id: id, store: s, shards: make([]shard, s.shards)}
		t.known.Store(new([]numbers))
		for i := range t.shards {
			s.made++
			sh := &t.shards[i]
			sh.table, sh.rank, sh.salt = t, s.made, rand.Uint64()|1
		}
		s.tables[id] = t
	}
	t.bound = true
	return t
}

// learnLocked returns the index of n. Once the indexes run out, new numbers
// borrow the last, which blurs only when their keys count as idle or full.
func (t *table) learnLocked(n numbers) uint16 {
	known := *t.known.Load()
	if i := slices.Index(known, n); i >= 0 {
		return uint16(i)
	}
	if len(known) <= math.MaxUint16 {
		known = append(known, n)
		t.known.Store(&known)
	}
	return uint16(len(known) - 1)
}

func (t *table) numbersAt(index uint16) *numbers {
	return &(*t.known.Load())[index]
}

// eachShard yields the shards of every table, unlocked.
func (s *Store) eachShard(yield func(*shard) bool) {
	s.mu.Lock()
	tables := slices.Collect(maps.Values(s.tables))
	s.mu.Unlock()
	for _, t := range tables {
		for i := range t.shards {
			if !yield(&t.shards[i]) {
				return
			}
		}
	}
}

// dropUnusedTables forgets empty tables that no op named since the last call.
func (s *Store) dropUnusedTables() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bindings.Store(newBindings(len(s.bindings.Load().cells)))
	for id, t := range s.tables {
		if !t.bound && t.retire() {
			delete(s.tables, id)
		}
		t.bound = false
	}
}

// retire closes an empty table to ops that bound it long ago and are yet to lock it.
func (t *table) retire() bool {
	empty := true
	for i := range t.shards {
		t.shards[i].lock()
		empty = empty && t.shards[i].count == 0
	}
	for i := range t.shards {
		t.shards[i].retired = empty
		t.shards[i].unlock()
	}
	return empty
}
