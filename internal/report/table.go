package report

import (
	"cmp"
	"hash/maphash"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

// seed keeps clients from choosing names that share a record.
var seed = maphash.MakeSeed()

// maxLoad bounds a table: its records, and the members of their sets.
const maxLoad = 100_000

// record is what a table holds.
type record interface {
	// notable reports whether the record must outlast its client's silence.
	notable() bool
	// weight says how much would be lost with the record, and size how many members it holds.
	weight() int64
	size() int
}

// table keeps a record for each live client. It forgets those that fall idle
// and, when full, the lightest.
type table[V any, P interface {
	*V
	record
}] struct {
	scope *scope
	idle  int64 // seconds
	// forgotten, if set, is told of each record that is dropped.
	forgotten func(P)

	rows        map[uint64]*row[V]
	load, sweep int
	serial      int64
}

type row[V any] struct {
	value        V
	key          uint64
	last, serial int64
}

func newTable[V any, P interface {
	*V
	record
}](s *scope, idle time.Duration) *table[V, P] {
	return &table[V, P]{scope: s, idle: int64(idle.Seconds()), rows: map[uint64]*row[V]{}}
}

// find returns the live record of key, or nil.
func (t *table[V, P]) find(key uint64, now int64) P {
	r := t.rows[key]
	if r == nil {
		return nil
	}
	if t.expired(r, now) {
		t.drop(r)
		return nil
	}
	return &r.value
}

// touch returns the record of key, which is zero if fresh, and keeps it alive.
func (t *table[V, P]) touch(key uint64, now int64) (v P, fresh bool) {
	if t.load >= t.sweep {
		t.tidy(now)
	}
	r := t.rows[key]
	if r != nil && t.expired(r, now) {
		t.drop(r)
		r = nil
	}
	if fresh = r == nil; fresh {
		t.serial++
		t.load++
		r = &row[V]{key: key, serial: t.serial}
		t.rows[key] = r
	}
	r.last = max(r.last, now)
	return &r.value, fresh
}

// grew accounts for a new member of a record.
func (t *table[V, P]) grew() { t.load++ }

func (t *table[V, P]) expired(r *row[V], now int64) bool {
	return now-r.last > t.idle && !P(&r.value).notable()
}

func (t *table[V, P]) drop(r *row[V]) {
	if t.forgotten != nil {
		t.forgotten(&r.value)
	}
	t.load -= 1 + P(&r.value).size()
	delete(t.rows, r.key)
}

func (t *table[V, P]) tidy(now int64) {
	for _, r := range t.rows {
		if t.expired(r, now) {
			t.drop(r)
		}
	}
	if t.load > maxLoad*3/4 {
		t.scope.overflowed = true
		type ranked struct {
			weight, last, serial int64
			row                  *row[V]
		}
		rows := make([]ranked, 0, len(t.rows))
		for _, r := range t.rows {
			rows = append(rows, ranked{P(&r.value).weight(), r.last, r.serial, r})
		}
		slices.SortFunc(rows, func(a, b ranked) int {
			return cmp.Or(cmp.Compare(a.weight, b.weight), cmp.Compare(a.last, b.last), cmp.Compare(a.serial, b.serial))
		})
		for i := 0; t.load > maxLoad/2; i++ {
			t.drop(rows[i].row)
		}
	}
	t.sweep = min(max(2*t.load, 1024), maxLoad)
}

// all yields the records in no order.
func (t *table[V, P]) all(yield func(P) bool) {
	for _, r := range t.rows {
		if !yield(&r.value) {
			return
		}
	}
}

// distinct counts different values: exactly up to a size, and beyond it from
// how closely the smallest of their hashes lie.
type distinct struct {
	smallest []uint64
	full     bool
}

func (d *distinct) add(hash uint64, size int) {
	if d.full && hash >= d.smallest[size-1] {
		return
	}
	i, found := slices.BinarySearch(d.smallest, hash)
	if found {
		return
	}
	if d.full = len(d.smallest) == size; d.full {
		if i < size {
			d.smallest = slices.Insert(d.smallest[:size-1], i, hash)
		}
		return
	}
	d.smallest = slices.Insert(d.smallest, i, hash)
}

// has may say no of a value once d is full.
func (d *distinct) has(hash uint64) bool {
	_, found := slices.BinarySearch(d.smallest, hash)
	return found
}

func (d *distinct) count() int64 {
	n := len(d.smallest)
	if !d.full {
		return int64(n)
	}
	return max(int64(n)+1, int64(float64(n-1)*math.MaxUint64/float64(d.smallest[n-1])))
}

// text is the count among so many requests, with "about" if it is an estimate.
func (d *distinct) text(requests int64) string {
	if d.full {
		return "about " + number(roundDown(min(d.count(), requests)))
	}
	return number(d.count())
}

// hashAddr is the same in every run, so that estimates are too.
func hashAddr(addr netip.Addr) uint64 {
	b := addr.As16()
	return xxhash.Sum64(b[:])
}

// span is when a record's requests came, and how many the policy refused.
type span struct {
	from, to          time.Time
	requests, refused int64
}

func (s *span) add(r *request) {
	if s.requests == 0 {
		s.from = r.Time
	}
	if end := r.end(); end.After(s.to) {
		s.to = end
	}
	s.requests += r.count
	if r.refused {
		s.refused += r.count
	}
}

func (s *span) join(other span) {
	if s.requests == 0 || other.from.Before(s.from) {
		s.from = other.from
	}
	if other.to.After(s.to) {
		s.to = other.to
	}
	s.requests += other.requests
	s.refused += other.refused
}

// held reports whether the policy refused at least half.
func (s *span) held() bool { return 2*s.refused >= s.requests }

func (s *span) length() string { return duration(s.to.Sub(s.from)) }

func (s *span) finding(kind Kind, key, value string) Finding {
	return Finding{Kind: kind, Key: key, Value: value, Addresses: 1, Requests: s.requests, Refused: s.refused, From: s.from.UTC(), To: s.to.UTC()}
}
