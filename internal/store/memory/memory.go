// Package memory keeps counters in the process, within a fixed cap.
//
// Each limit has a table of its own, cut into shards. A shard is an
// open-addressed array of pointer-free entries, which the garbage collector
// does not scan; state that outgrows an entry spills to the side.
package memory

import (
	"cmp"
	"context"
	"crypto/rand"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aforo-go/aforo/internal/store"
)

const (
	// DefaultMaxKeys is the cap unless Options names another.
	DefaultMaxKeys = 2_000_000
	// KeySize is the most memory, in bytes, behind one unit of the cap.
	KeySize = 64

	sweepEvery   = 10 * time.Second
	maxShards    = 64
	keysPerShard = 4096
)

// Options configures a Store. The zero value is ready to use.
type Options struct {
	// MaxKeys caps the store; 0 means DefaultMaxKeys. State that outgrows a
	// plain key (a busy window, a set's members) counts once for each KeySize
	// bytes. One limit can fill four fifths of what the others leave.
	MaxKeys int
	// Now tells the background sweep which keys are idle, and is called from
	// that goroutine. If nil, the sweep goes by the latest request, so a replay
	// is never swept by the wall clock, and a store without traffic stays as is.
	Now func() int64
}

// SystemClock returns an Options.Now that, like a limiter's clock, never steps.
func SystemClock() func() int64 {
	start := time.Now()
	return func() int64 { return start.UnixMicro() + time.Since(start).Microseconds() }
}

// Stats describes a Store's size and what the cap has cost.
type Stats struct {
	Keys      int64 // counters held
	Used      int64 // how much of MaxKeys they take
	MaxKeys   int64
	Evictions int64 // live counters forgotten to make room
	Overflows int64 // ops that found no room for a counter or member of their own
}

// Store is a store.Store in memory. Close stops its background sweep.
type Store struct {
	maxKeys int64
	shards  int // in each table; a power of two
	keys    secrets
	clock   func() int64

	bindings atomic.Pointer[bindings]
	latest   atomic.Int64 // a recent now
	changed  atomic.Bool  // since the last Save
	_        [64]byte     // keeps the fields above, which every op reads, apart from those written often

	used, evictions, overflows atomic.Int64

	mu     sync.Mutex // guards tables and changes to bindings; taken before any shard
	tables map[tableID]*table
	made   int // shards ever made

	stop    context.CancelFunc
	sweeper sync.WaitGroup
}

// secrets are drawn once and kept in snapshots.
type secrets struct {
	Secret [32]byte
	Hash   [16]byte
}

// New returns an empty store.
func New(o Options) *Store {
	s := &Store{
		maxKeys: int64(cmp.Or(max(o.MaxKeys, 0), DefaultMaxKeys)),
		clock:   o.Now,
		tables:  map[tableID]*table{},
	}
	s.shards = min(1<<bits.Len64(uint64(s.maxKeys/keysPerShard/2)), maxShards)
	if s.clock == nil {
		s.clock = s.latest.Load
	}
	rand.Read(s.keys.Secret[:])
	rand.Read(s.keys.Hash[:])
	s.bindings.Store(newBindings(minBindings))

	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.sweeper.Go(func() {
		tick := time.NewTicker(sweepEvery)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				s.sweep(s.clock())
			case <-ctx.Done():
				return
			}
		}
	})
	return s
}

// Secret implements store.Store. The caller must not change the bytes.
func (s *Store) Secret(context.Context) ([]byte, error) {
	return s.keys.Secret[:], nil
}

// Close implements store.Store. It may be called more than once.
func (s *Store) Close() error {
	s.stop()
	s.sweeper.Wait()
	return nil
}

// Stats visits every shard, so it suits a metrics scrape rather than a request.
func (s *Store) Stats() Stats {
	st := Stats{Used: s.used.Load(), MaxKeys: s.maxKeys, Evictions: s.evictions.Load(), Overflows: s.overflows.Load()}
	for sh := range s.eachShard {
		sh.lock()
		st.Keys += int64(sh.count)
		sh.unlock()
	}
	return st
}

// observe follows the callers' clock, backwards too, writing once a second.
func (s *Store) observe(now int64) {
	const second = int64(time.Second / time.Microsecond)
	if d := now - s.latest.Load(); d > second || d < -second {
		s.latest.Store(now)
	}
}

func (s *Store) touch() {
	if !s.changed.Load() {
		s.changed.Store(true)
	}
}

var _ store.Store = (*Store)(nil)
