package main

import (
	"context"
	"hash/maphash"
	"log"
	"math/bits"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-chi/httprate"
	"github.com/sethvargo/go-limiter/memorystore"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"
	ulule "github.com/ulule/limiter/v3"
	ululememory "github.com/ulule/limiter/v3/drivers/store/memory"
	xrate "golang.org/x/time/rate"
)

// library makes a limiter that counts in memory.
type library struct {
	name string
	open func(*lab) func(key string) bool
}

var libraries = []library{
	{"aforo, token bucket", func(l *lab) func(string) bool { return l.allower(bucket, nil) }},
	{"aforo, sliding window", func(l *lab) func(string) bool { return l.allower(window, nil) }},
	{"sethvargo/go-limiter", func(l *lab) func(string) bool {
		store := must(memorystore.New(&memorystore.Config{Tokens: plenty, Interval: time.Minute}))
		l.atEnd(func() { _ = store.Close(context.Background()) })
		return func(key string) bool {
			_, _, _, ok, _ := store.Take(l.ctx, key)
			return ok
		}
	}},
	{"throttled", func(l *lab) func(string) bool {
		limiter := newThrottled()
		return func(key string) bool {
			limited, _, err := limiter.RateLimitCtx(l.ctx, key, 1)
			return !limited && err == nil
		}
	}},
	{"x/time/rate in sync.Map", func(*lab) func(string) bool {
		var limiters sync.Map
		return func(key string) bool {
			limiter, ok := limiters.Load(key)
			if !ok {
				limiter, _ = limiters.LoadOrStore(key, xrate.NewLimiter(xrate.Every(time.Minute), plenty))
			}
			return limiter.(*xrate.Limiter).Allow()
		}
	}},
	{"ulule/limiter", func(l *lab) func(string) bool { return l.ululeAllower(ululememory.NewStore()) }},
}

func newThrottled() *throttled.GCRARateLimiterCtx {
	limiter := must(throttled.NewGCRARateLimiterCtx(must(memstore.NewCtx(0)), throttled.RateQuota{MaxRate: throttled.PerMin(1), MaxBurst: plenty}))
	limiter.SetMaxCASAttemptsLimit(1000)
	return limiter
}

func newUlule(store ulule.Store) *ulule.Limiter {
	return ulule.New(store, ulule.Rate{Limit: plenty, Period: time.Minute})
}

func (l *lab) ululeAllower(store ulule.Store) func(string) bool {
	limiter := newUlule(store)
	return func(key string) bool {
		state, err := limiter.Get(l.ctx, key)
		return err == nil && !state.Reached
	}
}

func inMemory(keyCount int) func(*lab) []contender {
	return func(l *lab) (contenders []contender) {
		keys := keyNames(keyCount)
		for _, lib := range libraries {
			allow := lib.open(l)
			for _, key := range keys {
				allow(key)
			}
			contenders = append(contenders, contender{name: lib.name, measure: func(d time.Duration) float64 {
				return rate(d, 2, keys, allow) / 1e6
			}})
		}
		return append(contenders, floor(keys))
	}
}

// floor does the least that a limiter shared among cores must: it reads the
// clock, hashes the key, and writes one word. It counts nothing.
func floor(keys []string) contender {
	cells, seed, start := make([]atomic.Int64, 4*len(keys)), maphash.MakeSeed(), time.Now()
	return contender{name: "no limiter: clock, hash, write", aside: true, measure: func(d time.Duration) float64 {
		return rate(d, 2, keys, func(key string) bool {
			now := time.Since(start)
			cell, _ := bits.Mul64(maphash.String(seed, key), uint64(len(cells)))
			cells[cell].Store(int64(now))
			return true
		}) / 1e6
	}}
}

// keySize weighs the heap before and after a million keys are seen once. Each
// key is a new string, as it would be from a request.
func keySize(l *lab) (contenders []contender) {
	keys := keyNames(1_000_000)
	approximate := library{"go-chi/httprate", func(*lab) func(string) bool {
		counter, now := httprate.NewLocalLimitCounter(time.Minute), time.Now().Truncate(time.Minute)
		return func(key string) bool { return counter.Increment(key, now) == nil }
	}}
	for _, lib := range append(libraries[:len(libraries):len(libraries)], approximate) {
		contenders = append(contenders, contender{name: lib.name, measure: func(time.Duration) float64 {
			defer l.clear()
			before := heap()
			allow := lib.open(l)
			for _, key := range keys {
				if !allow(strings.Clone(key)) {
					log.Panicf("%s refused a new key", lib.name)
				}
			}
			defer runtime.KeepAlive(allow)
			return (heap() - before) / float64(len(keys))
		}})
	}
	return contenders
}

func heap() float64 {
	for range 3 { // pools and finalizers each keep things for a cycle
		runtime.GC()
		time.Sleep(10 * time.Millisecond)
	}
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}
