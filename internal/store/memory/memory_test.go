package memory

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/internal/store/storetest"
)

func open(t testing.TB, o Options) *Store {
	s := New(o)
	t.Cleanup(func() { s.Close() })
	return s
}

// unswept is a clock for the suite, whose time jumps back and forth.
func unswept() int64 { return 0 }

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return open(t, Options{Now: unswept}) })
}

func TestResultsDoNotDependOnSharding(t *testing.T) {
	storetest.Same(t, open(t, Options{Now: unswept}), open(t, Options{MaxKeys: 5000, Now: unswept}))
}

// start is 2027-01-01, and second one second, in the store's microseconds.
const start, second int64 = 1798761600_000_000, 1_000_000

// limits returns one of each kind, which admits that many in an hour.
func limits(most int64) map[string]*store.Limit {
	return map[string]*store.Limit{
		"window":  {ID: "w", Kind: store.Window, Max: most, Period: time.Hour},
		"bucket":  {ID: "b", Kind: store.Bucket, Max: most, Period: time.Hour, Burst: most},
		"set":     {ID: "s", Kind: store.Set, Max: most, Period: time.Hour},
		"backoff": {ID: "o", Kind: store.Backoff, Max: most, Period: time.Hour, Start: time.Hour, Cap: time.Hour},
	}
}

func op(l *store.Limit, key string, member int) store.Op {
	return store.Op{Limit: l, Key: []byte(key), Member: strconv.AppendInt(nil, int64(member), 10), Amount: 1}
}

func take(s store.Store, now int64, o store.Op) store.Result {
	ops := []store.Op{o}
	if err := s.Take(context.Background(), now, ops); err != nil {
		panic(err)
	}
	return ops[0].Result
}

func remaining(s *Store, now int64, l *store.Limit, key string) int64 {
	o := op(l, key, -1)
	o.Mode = store.Peek
	return take(s, now, o).Remaining
}

// spray offers that many new keys a microsecond apart, and counts those charged.
func spray(s *Store, now int64, l *store.Limit, keys int) (charged int) {
	ops := []store.Op{op(l, "12345678", 0)}
	for i := range int64(keys) {
		binary.LittleEndian.PutUint64(ops[0].Key, uint64(now+i))
		if s.Take(context.Background(), now+i, ops) == nil && ops[0].Result.Charged {
			charged++
		}
	}
	return charged
}

// unhurried sends a lone op along with another, which denies it the short cut.
type unhurried struct{ *Store }

func (u unhurried) Take(ctx context.Context, now int64, ops []store.Op) error {
	padded := append(slices.Clone(ops), store.Op{Limit: padding, Amount: 1, Mode: store.Peek})
	err := u.Store.Take(ctx, now, padded)
	copy(ops, padded)
	return err
}

var padding = &store.Limit{ID: "padding", Max: 1, Period: time.Second}

func TestTheShortCutChangesNoResult(t *testing.T) {
	quick, slow := open(t, Options{}), unhurried{open(t, Options{})}
	random, now := rand.New(rand.NewPCG(1, 2)), start
	all := []*store.Limit{
		{ID: "exact", Max: 30, Period: time.Second},
		{ID: "grid", Max: 120, Period: time.Second, Ban: 100 * time.Millisecond},
		{ID: "grid", Max: 150, Period: time.Second},
		{ID: "one slot", Max: 40, Period: 24 * time.Hour, Ban: time.Second},
		{ID: "bucket", Kind: store.Bucket, Max: 117, Period: time.Second, Burst: 9},
	}
	for i := range 20_000 {
		now += random.Int64N(10_000) - 2000
		o := op(all[random.IntN(len(all))], strconv.Itoa(i/1000), 0)
		o.Amount += random.Int64N(3)
		if a, b := take(quick, now, o), take(slow, now, o); a != b {
			t.Fatalf("step %d, %+v:\n%+v\n%+v", i, *o.Limit, a, b)
		}
		if a, b := quick.used.Load(), slow.used.Load(); a != b {
			t.Fatalf("step %d: %d of the cap used, and %d without the short cut", i, a, b)
		}
	}
}

func TestSteadyTakesDoNotAllocate(t *testing.T) {
	s, now := open(t, Options{}), start
	ops := []store.Op{op(limits(1e6)["window"], "k", 0), op(limits(1e6)["bucket"], "k", 0), op(limits(5)["backoff"], "k", 0)}
	ops[2].Mode = store.Shadow
	for _, ops := range [][]store.Op{ops, ops[:1], ops[1:2], ops[2:]} {
		run := func() {
			for range 200 {
				now += 60 * second
				if err := s.Take(t.Context(), now, ops); err != nil {
					t.Fatal(err)
				}
			}
		}
		if n := testing.AllocsPerRun(50, run); n != 0 {
			t.Errorf("%v allocations for %d ops of kind %d", n, len(ops), ops[0].Limit.Kind)
		}
	}
}

func TestOneLimitServesTwoStoresApart(t *testing.T) {
	o := op(limits(1)["window"], "k", 0)
	for range 2 {
		if r := take(open(t, Options{}), start, o); !r.Charged {
			t.Errorf("got %+v", r)
		}
	}
}

func TestCountsStayExactDuringSweepsAndSnapshots(t *testing.T) {
	s := open(t, Options{})
	ctx, stop := context.WithCancel(t.Context())
	var chores, callers sync.WaitGroup
	chores.Go(func() {
		for ctx.Err() == nil {
			s.sweep(start)
			if err := s.Save(io.Discard); err != nil {
				t.Error(err)
			}
		}
	})
	var charged atomic.Int64
	for caller := range 4 {
		callers.Go(func() {
			for i := range 200 {
				for _, l := range limits(2) {
					l.ID += strconv.Itoa(i % 20)
					if take(s, start+int64(i), op(l, strconv.Itoa(i), caller)).Charged {
						charged.Add(1)
					}
				}
			}
		})
	}
	callers.Wait()
	stop()
	chores.Wait()
	if got, want := charged.Load(), int64(200*4*2); got != want {
		t.Errorf("%d charged, want %d", got, want)
	}
}

func BenchmarkTake(b *testing.B) {
	for _, kind := range []string{"window", "bucket"} {
		for _, keys := range []uint64{10_000, 1_000_000} {
			b.Run(fmt.Sprint(kind, "/", keys), func(b *testing.B) {
				s, l := open(b, Options{}), limits(1e6)[kind]
				spray(s, 0, l, int(keys))
				b.ReportAllocs()
				b.ResetTimer()
				b.RunParallel(func(pb *testing.PB) {
					// The roomy slices keep two goroutines off one cache line.
					ops := append(make([]store.Op, 0, 8), store.Op{Limit: l, Key: make([]byte, 8, 256), Amount: 1})
					random := rand.NewPCG(rand.Uint64(), 0)
					for now := int64(keys); pb.Next(); now++ {
						binary.LittleEndian.PutUint64(ops[0].Key, random.Uint64()>>32*keys>>32)
						if err := s.Take(context.Background(), now, ops); err != nil {
							b.Fatal(err)
						}
					}
				})
			})
		}
	}
}
