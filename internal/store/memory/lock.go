package memory

import (
	"runtime"
	"sync/atomic"
)

// Moving a cache line between cores costs more than counting, so the commonest
// op writes to one line only: it borrows its entry, and leaves the shard's lock
// alone. A borrower marks the entry and then checks that the shard is open. A
// locker closes the shard and then waits, in name, for each entry that it reads.

// borrowed stands in an entry's fp while it is lent. No counter has this name.
const borrowed = 1

// A view is what a borrower needs of a shard.
type view struct {
	entries []entry
	spills  []*spill
	salt    uint64
}

func (sh *shard) lock() {
	sh.mu.Lock()
	sh.open.Store(nil)
}

func (sh *shard) unlock() {
	if len(sh.entries) > 0 {
		if sh.view == nil || len(sh.view.spills) != cap(sh.spills) {
			sh.view = &view{sh.entries, sh.spills[:cap(sh.spills)], sh.salt}
		}
		sh.open.Store(sh.view)
	}
	sh.mu.Unlock()
}

// borrow returns fp's entry for the caller alone, until giveBack. It returns nil
// if there is none, or if it would have to wait.
func (sh *shard) borrow(fp uint64) (*entry, *view) {
	v := sh.open.Load()
	if v == nil {
		return nil, nil
	}
	for i := home(fp, v.salt, v.entries); ; i = after(i, v.entries) {
		// Swapping before looking fetches the line once, ready to be written.
		e := &v.entries[i]
		if atomic.CompareAndSwapUint64(&e.fp, fp, borrowed) {
			if sh.open.Load() == v {
				return e, v
			}
			e.giveBack(fp)
			return nil, nil
		}
		if name := atomic.LoadUint64(&e.fp); name <= borrowed || name == fp {
			return nil, nil
		}
	}
}

func (e *entry) giveBack(fp uint64) { atomic.StoreUint64(&e.fp, fp) }

// name returns e's fingerprint. In a locked shard, the rest of e is then the caller's.
func (e *entry) name() uint64 {
	for {
		if fp := atomic.LoadUint64(&e.fp); fp != borrowed {
			return fp
		}
		runtime.Gosched()
	}
}

func (e *entry) copy() entry {
	fp := e.name()
	return entry{fp, e.at, e.used, e.word}
}

// remove frees e and returns what it held. It swaps, since a borrower who has
// yet to see the shard closed can still mark e for a moment.
func (e *entry) remove() entry {
	for {
		if held := e.copy(); atomic.CompareAndSwapUint64(&e.fp, held.fp, 0) {
			e.at, e.used, e.word = 0, 0, 0
			return held
		}
	}
}

// fill puts from in a free entry.
func (e *entry) fill(from entry) {
	e.at, e.used, e.word = from.at, from.used, from.word
	atomic.StoreUint64(&e.fp, from.fp)
}
