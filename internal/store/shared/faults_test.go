package shared

import (
	"bytes"
	"log/slog"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/redistest"
	"github.com/aforo-go/aforo/internal/store"
)

// timeout is long, so that a loaded machine does not look like an outage.
const timeout = time.Second

func open(t *testing.T, url string, o Options) *Store {
	t.Helper()
	if o.Timeout = timeout; o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	s, err := Open(url, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	start := time.Now()
	for ; !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("never came true:", what)
		}
	}
	t.Logf("%s after %v", what, time.Since(start).Round(time.Millisecond))
}

var thirty = &store.Limit{ID: "thirty", Kind: store.Window, Max: 30, Period: time.Hour}

func try(t *testing.T, s *Store, key string, mode store.Mode) store.Result {
	ops := []store.Op{{Limit: thirty, Key: []byte(key), Amount: 1, Mode: mode}}
	if err := s.Take(t.Context(), time.Now().UnixMicro(), ops); err != nil {
		t.Error(err)
	}
	return ops[0].Result
}

// admitted sends 40 requests to each store, from four callers.
func admitted(t *testing.T, key string, fleet ...*Store) int {
	var passed atomic.Int64
	var wg sync.WaitGroup
	for i := range 4 * len(fleet) {
		wg.Go(func() {
			for range 10 {
				if try(t, fleet[i/4], key, store.Enforce).Charged {
					passed.Add(1)
				}
			}
		})
	}
	wg.Wait()
	return int(passed.Load())
}

func healthy(s *Store) bool { state := s.State(); return !state.Degraded && state.Pending == 0 }

// survive takes three instances through a fault.
func survive(t *testing.T, url string, fail, mend func()) {
	fleet := []*Store{open(t, url, Options{}), open(t, url, Options{}), open(t, url, Options{})}
	all := func(what string, holds func(*Store) bool) {
		t.Helper()
		eventually(t, what, func() bool { return holds(fleet[0]) && holds(fleet[1]) && holds(fleet[2]) })
	}
	all("the fleet knows its size", func(s *Store) bool { return healthy(s) && s.State().Instances == 3 })
	if n := admitted(t, "offender", fleet[0]) + admitted(t, "offender", fleet...); n != 30 {
		t.Errorf("%d passed before the fault", n)
	}

	fail()
	if n := admitted(t, "client", fleet...); n != 30 {
		t.Errorf("%d passed during the fault", n)
	}
	if n := admitted(t, "offender", fleet...); n != 0 {
		t.Errorf("the offender passed %d times", n)
	}

	mend()
	all("counting is shared again", func(s *Store) bool {
		r := try(t, s, "client", store.Peek)
		return healthy(s) && r.Refused && !try(t, s, "probe", store.Enforce).Local
	})
	newcomer := open(t, url, Options{})
	eventually(t, "the store has what passed", func() bool { return try(t, newcomer, "client", store.Peek).Refused })
	if n := admitted(t, "after", fleet[0], fleet[1]); n != 30 {
		t.Errorf("%d passed after the fault", n)
	}
}

func TestSurvivesACrash(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	survive(t, server.URL, server.Kill, server.Restart)
}

func TestSurvivesAFreeze(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	survive(t, server.URL, server.Freeze, server.Thaw)
}

func TestSurvivesAFullServer(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	survive(t, server.URL,
		func() { server.Do("CONFIG", "SET", "maxmemory", "1") },
		func() { server.Do("CONFIG", "SET", "maxmemory", "0") })
}

func TestSurvivesAFailover(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*redistest.Server){"killed": (*redistest.Server).Kill, "frozen": (*redistest.Server).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			group := redistest.StartSentinel(t)
			// The replica may not take over before the test has seen the outage.
			group.Sentinel.Do("SENTINEL", "SET", "main", "quorum", "2")
			survive(t, group.URL, func() { fail(group.Primary) }, func() {
				group.Sentinel.Do("SENTINEL", "SET", "main", "quorum", "1")
				group.Sentinel.Await(group.Replica.Port, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")
			})
		})
	}
}

func TestSurvivesTheLossOfOneShard(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	s := open(t, cluster.URL, Options{Instances: 3})
	cluster.Shards[2].Freeze()
	eventually(t, "degraded", func() bool { return s.State().Degraded })
	if n := admitted(t, "client", s); n != 10 {
		t.Errorf("%d passed", n)
	}
	cluster.Shards[2].Thaw()
	eventually(t, "recovered", func() bool { return healthy(s) && try(t, s, "client", store.Peek).Remaining == 20 })
}

func TestStartsDegradedAndAgreesOnTheSecretLater(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	secret := func(s *Store) string {
		b, err := s.Secret(t.Context())
		if err != nil || len(b) != 32 {
			t.Fatalf("secret %x, %v", b, err)
		}
		return string(b)
	}
	early := open(t, server.URL, Options{})
	original := secret(early)
	server.Restart()
	eventually(t, "the lost secret is restored", func() bool { return server.Do("GET", "aforo:1:{mm}secret") == original })

	server.Kill()
	var log bytes.Buffer
	late := open(t, server.URL, Options{Instances: 6, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	if state := late.State(); !state.Degraded || late.Client() != nil || admitted(t, "client", late) != 5 || secret(early) != original {
		t.Errorf("state %+v", state)
	}
	server.Restart()
	eventually(t, "the secrets agree", func() bool { return healthy(late) && secret(early) == secret(late) })
	late.Close()
	if t.Log(&log); strings.Count(log.String(), "\n") != 2 {
		t.Error("want two lines in the log")
	}
}

func TestLocalStoreKeepsToItsCap(t *testing.T) {
	s := open(t, "unix://"+filepath.Join(t.TempDir(), "absent"), Options{MaxKeys: 100})
	try(t, s, "first", store.Enforce)
	for i := range 1000 {
		try(t, s, strconv.Itoa(i), store.Enforce)
	}
	if r := try(t, s, "first", store.Enforce); !r.Local || r.Remaining != 29 {
		t.Errorf("the oldest key was not forgotten: %+v", r)
	}
}

func TestFreezeUnderHeavyTrafficGivesSharesAndNo503(t *testing.T) {
	server := redistest.Start(t)
	s, err := Open(server.URL, Options{Timeout: 4 * timeout, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	server.Freeze()
	defer server.Thaw()
	var passed, unavailable atomic.Int64
	var wg sync.WaitGroup
	for range 50 { // a crowd gathers before any timeout, at well under the rate of a rush
		for range 20 {
			wg.Go(func() {
				if r := try(t, s, "client", store.Enforce); r.Unavailable {
					unavailable.Add(1)
				} else if r.Charged {
					passed.Add(1)
				}
			})
		}
		time.Sleep(timeout * 7 / 100)
	}
	wg.Wait()
	if passed.Load() != 30 || unavailable.Load() != 0 {
		t.Errorf("%d passed, and %d got 503", passed.Load(), unavailable.Load())
	}
}
