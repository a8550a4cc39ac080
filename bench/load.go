package main

import (
	"log"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/policy"
)

// plenty is a limit for each minute that no key reaches, so that every call is charged.
const plenty = 1_000_000

// check ends the run by a panic, so that the lab is still cleared.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func keyNames(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = "user-" + strconv.Itoa(i)
	}
	return keys
}

// rate calls allow with random keys from several goroutines for d, and returns
// the calls a second. Every call must be allowed.
func rate(d time.Duration, callers int, keys []string, allow func(key string) bool) float64 {
	var calls, refused atomic.Int64
	var done atomic.Bool
	var wg sync.WaitGroup
	start := time.Now()
	time.AfterFunc(d, func() { done.Store(true) })
	for range callers {
		wg.Go(func() {
			var n int64
			for ; !done.Load(); n++ {
				if !allow(keys[rand.IntN(len(keys))]) {
					refused.Add(1)
				}
			}
			calls.Add(n)
		})
	}
	wg.Wait()
	if refused.Load() > 0 {
		log.Panicf("%d of %d calls were refused or failed", refused.Load(), calls.Load())
	}
	return float64(calls.Load()) / time.Since(start).Seconds()
}

// limiter returns aforo with the given policy, until the row ends.
func (l *lab) limiter(text string, store aforo.Store) *aforo.Limiter {
	limiter := must(aforo.New(must(policy.Parse("bench", []byte(text))), aforo.Options{Store: store}))
	l.atEnd(func() { limiter.Close() })
	return limiter
}

// allower returns Allow for the rule "api", counted by the key "user".
func (l *lab) allower(rule string, store aforo.Store) func(string) bool {
	limiter := l.limiter("keys: {user: {}}\nrules: {api: "+rule+"}", store)
	return func(key string) bool {
		d, _ := limiter.Allow(l.ctx, "api", aforo.Key("user", key))
		return d.Allowed
	}
}

const (
	window = "{by: user, limit: 1000000/1m}"
	// Every bucket, ours or a peer's, refills slowly. One that was full again at
	// once would be forgotten, and no call would have a counter to read.
	bucket = "{by: user, limit: 1/1m, burst: 1000000}"
)
