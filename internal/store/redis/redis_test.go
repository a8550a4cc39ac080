package redis

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/redistest"
	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/internal/store/fallback"
	"github.com/aforo-go/aforo/internal/store/memory"
	"github.com/aforo-go/aforo/internal/store/storetest"
)

// patient options keep a loaded machine from failing a test that is not about time.
var (
	patient   = Options{Timeout: 20 * time.Second}
	fakeClock = Options{Timeout: patient.Timeout, CallerClock: true}
)

func open(t testing.TB, url string, o Options) *Store {
	t.Helper()
	s, err := New(url, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	if err := s.Ping(t.Context()); err != nil {
		t.Fatal(err)
	}
	return s
}

func window(id string, n int64) *store.Limit {
	return &store.Limit{ID: id, Kind: store.Window, Max: n, Period: time.Hour}
}

func op(limit *store.Limit, key string) store.Op {
	return store.Op{Limit: limit, Key: []byte(key), Member: []byte("member"), Amount: 1}
}

// take returns the result of the first op.
func take(t testing.TB, s *Store, ops ...store.Op) store.Result {
	t.Helper()
	if err := s.Take(t.Context(), 0, ops); err != nil {
		t.Error(err)
	}
	return ops[0].Result
}

func everyKind() []store.Op {
	return []store.Op{
		op(&store.Limit{ID: "a", Kind: store.Window, Max: 2, Period: time.Hour, Ban: time.Hour}, "ana@example.com"),
		op(&store.Limit{ID: "a", Kind: store.Bucket, Max: 2, Burst: 2, Period: time.Hour}, "ana@example.com"),
		op(&store.Limit{ID: "a", Kind: store.Set, Max: 2, Period: time.Hour}, "ana@example.com"),
		op(&store.Limit{ID: "a", Kind: store.Backoff, Max: 2, Period: time.Hour, Start: time.Minute, Cap: time.Hour}, "ana@example.com"),
	}
}

func conform(t *testing.T, url string) {
	s := open(t, url, fakeClock)
	storetest.Run(t, func(*testing.T) store.Store { return s })
	t.Run("SameAsMemory", func(t *testing.T) {
		// The suite peeks into the future, which the sweep must not take for the present.
		local := memory.New(memory.Options{Now: func() int64 { return 0 }})
		t.Cleanup(func() { local.Close() })
		storetest.Same(t, local, s)
	})
}

func TestConformsOnRedis(t *testing.T) {
	t.Parallel()
	conform(t, redistest.Start(t).URL)
}

func TestConformsOnValkey(t *testing.T) {
	t.Parallel()
	conform(t, strings.Replace(redistest.StartValkey(t).URL, "redis", "valkey", 1))
}

func TestCountsOnTheServersClock(t *testing.T) {
	s := open(t, redistest.Start(t).URL, patient)
	ops := []store.Op{op(window("a", 1), "k")}
	before := time.Now().UnixMicro()
	if at := take(t, s, ops...).At; at < before || at > time.Now().UnixMicro() {
		t.Errorf("charged at %d, which is not just after %d", at, before)
	}
	if err := s.Take(t.Context(), time.Now().Add(48*time.Hour).UnixMicro(), ops); err != nil || !ops[0].Result.Refused {
		t.Errorf("a caller two days ahead got %+v, %v", ops[0].Result, err)
	}
}

func scriptCalls(server *redistest.Server) int {
	_, stats, _ := strings.Cut(server.Do("INFO", "commandstats"), "cmdstat_evalsha:calls=")
	calls, _, _ := strings.Cut(stats, ",")
	n, _ := strconv.Atoi(calls)
	return n
}

func TestWaitingRequestsShareAScriptCall(t *testing.T) {
	server := redistest.Start(t)
	s := open(t, server.URL, patient)
	take(t, s, everyKind()...)
	server.Do("CONFIG", "RESETSTAT")
	take(t, s, everyKind()...)
	if calls := scriptCalls(server); calls != 1 {
		t.Errorf("four limits took %d calls", calls)
	}

	const callers = 600
	limit := window("b", 100)
	var passed atomic.Int64
	var wg sync.WaitGroup
	server.Freeze()
	for range callers {
		wg.Go(func() {
			if take(t, s, op(limit, "k")).Charged {
				passed.Add(1)
			}
		})
	}
	// The second flight is dialling, and gives up if the freeze outlasts dialTimeout.
	for queued, start := 0, time.Now(); queued < callers-1-maxBatch && time.Since(start) < dialTimeout/2; time.Sleep(time.Millisecond) {
		s.lanes[0].mu.Lock()
		queued = len(s.lanes[0].queue)
		s.lanes[0].mu.Unlock()
	}
	server.Thaw()
	wg.Wait()
	if calls := scriptCalls(server) - 1; passed.Load() != 100 || calls < callers/maxBatch || calls > callers/2 {
		t.Errorf("%d passed, in %d calls", passed.Load(), calls)
	}
}

func TestEveryKeyExpiresAndHidesItsValue(t *testing.T) {
	server := redistest.Start(t)
	s := open(t, server.URL+"?prefix=shop:", patient)
	check := func(when string) {
		keys := strings.Split(server.Do("KEYS", "*"), "\n")
		if len(keys) != 5 {
			t.Fatalf("%s: keys %q", when, keys)
		}
		for _, key := range keys {
			ttl, _ := strconv.Atoi(server.Do("TTL", key))
			if !strings.HasPrefix(key, "shop:1:{") || strings.Contains(key+server.Do("DUMP", key), "ana@") {
				t.Errorf("%s: key %q", when, key)
			}
			if !strings.HasSuffix(key, "secret") {
				if ttl < 1700 || ttl > 3601 {
					t.Errorf("%s: %s lives %d s", when, key, ttl)
				}
				server.Do("PERSIST", key)
			} else if ttl < 0 {
				t.Errorf("%s: the secret has no expiry", when)
			}
		}
	}
	take(t, s, everyKind()...)
	check("new")
	take(t, s, everyKind()...)
	check("charged without an expiry")
	if !take(t, s, everyKind()...).Refused {
		t.Error("the third request fitted")
	}
	check("refused without an expiry")
}

func TestForeignValueCountsAsEmpty(t *testing.T) {
	server := redistest.Start(t)
	s := open(t, server.URL, patient)
	for _, o := range everyKind() {
		server.Do("SET", string(s.appendName(nil, &o)), "junk")
		if r := take(t, s, o); !r.Charged || r.Remaining != 1 {
			t.Errorf("kind %d: %+v", o.Limit.Kind, r)
		}
	}
}

func TestForgottenScriptIsSentAgain(t *testing.T) {
	server := redistest.Start(t)
	s, limit := open(t, server.URL, patient), window("a", 5)
	take(t, s, op(limit, "k"))
	server.Do("SCRIPT", "FLUSH")
	if r := take(t, s, op(limit, "k")); r.Remaining != 3 {
		t.Errorf("got %+v, want a count of 2", r)
	}
}

func TestTimedOutChargeIsNotResent(t *testing.T) {
	server := redistest.Start(t)
	s, hasty, limit := open(t, server.URL, patient), open(t, server.URL, Options{Timeout: time.Second}), window("a", 5)
	take(t, s, op(limit, "k"))
	server.Freeze()
	err := hasty.Take(t.Context(), 0, []store.Op{op(limit, "k")})
	server.Thaw()
	if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, fallback.ErrNotApplied) {
		t.Errorf("got %v, want a timeout of unknown effect", err)
	}
	server.Await("cmdstat_mget:calls=4,", "INFO", "commandstats") // two greetings and two charges
	if r := take(t, s, op(limit, "k")); r.Remaining != 2 {
		t.Errorf("got %+v, want a count of 3", r)
	}
}

func TestCallersDeadlineEndsTheWait(t *testing.T) {
	server := redistest.Start(t)
	s := open(t, server.URL, Options{Timeout: time.Hour})
	server.Freeze()
	defer server.Thaw()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := s.Take(ctx, 0, []store.Op{op(window("a", 1), "k")}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestFullServerAppliesNothing(t *testing.T) {
	server := redistest.Start(t)
	s := open(t, server.URL, patient)
	take(t, s, everyKind()...)
	server.Do("CONFIG", "SET", "maxmemory", "1")
	ops := everyKind()
	ops[2].Member = []byte("another")
	if err := s.Take(t.Context(), 0, ops); !replied(err, "OOM") || !errors.Is(err, fallback.ErrNotApplied) {
		t.Errorf("Take: %v", err)
	}
	if err := s.Ping(t.Context()); !replied(err, "OOM") || Misconfiguration(err) != nil {
		t.Errorf("Ping: %v", err)
	}
	server.Do("CONFIG", "SET", "maxmemory", "0")
	if err := s.Ping(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, o := range ops {
		if o.Mode = store.Peek; take(t, s, o).Remaining != 1 {
			t.Errorf("kind %d was charged", o.Limit.Kind)
		}
	}
}

func TestDemotedServerIsLeft(t *testing.T) {
	server, primary := redistest.Start(t), redistest.Start(t)
	s := open(t, server.URL, patient)
	server.Do("REPLICAOF", "127.0.0.1", primary.Port)
	if err := s.Take(t.Context(), 0, everyKind()); !replied(err, "READONLY") || s.Client() != nil {
		t.Errorf("got %v, and client %v", err, s.Client())
	}
	server.Do("REPLICAOF", "NO", "ONE")
	if err := s.Ping(t.Context()); err != nil || !take(t, s, everyKind()...).Charged {
		t.Errorf("counting did not resume: %v", err)
	}
}

func TestSetCostsTheSameCommandsAtAnySize(t *testing.T) {
	server := redistest.Start(t)
	s := open(t, server.URL, patient)
	o := op(&store.Limit{ID: "a", Kind: store.Set, Max: 1e6, Period: time.Hour}, "k")
	cost := func() string {
		server.Do("CONFIG", "RESETSTAT")
		take(t, s, o)
		var calls []string
		for line := range strings.Lines(server.Do("INFO", "commandstats")) {
			if strings.HasPrefix(line, "cmdstat_z") {
				calls = append(calls, strings.Split(line, ",")[0])
			}
		}
		return strings.Join(calls, " ")
	}
	take(t, s, o)
	small := cost()
	records := make([]store.Op, 2000)
	for i := range records {
		records[i] = store.Op{Limit: o.Limit, Key: o.Key, Member: fmt.Append(nil, i), Delta: 1, Result: store.Result{At: time.Now().UnixMicro()}}
	}
	if err := s.Adjust(t.Context(), 0, records); err != nil {
		t.Fatal(err)
	}
	if large := cost(); large != small || take(t, s, o).Remaining != 1e6-2001 {
		t.Errorf("one member: %s\n2001 members: %s", small, large)
	}
}

func BenchmarkTake(b *testing.B) {
	s := open(b, redistest.Start(b).URL, patient)
	limits := []*store.Limit{window("a", 1000), window("b", 1000), window("c", 1000)}
	for _, shape := range []struct{ callers, limits int }{{1, 1}, {64, 1}, {64, 3}} {
		b.Run(fmt.Sprintf("callers=%d/limits=%d", shape.callers, shape.limits), func(b *testing.B) {
			b.ReportAllocs()
			var next atomic.Int64
			var wg sync.WaitGroup
			for range shape.callers {
				wg.Go(func() {
					ops, key := make([]store.Op, shape.limits), []byte(nil)
					for n := next.Add(1); n <= int64(b.N); n = next.Add(1) {
						key = strconv.AppendInt(key[:0], n*7919%100_000, 10)
						for i := range ops {
							ops[i] = store.Op{Limit: limits[i], Key: key, Amount: 1}
						}
						if err := s.Take(b.Context(), 0, ops); err != nil {
							b.Error(err)
						}
					}
				})
			}
			wg.Wait()
		})
	}
}
