package e2e

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/redistest"
	"github.com/aforo-go/aforo/internal/testkit"
)

// outage is one way for a store to fail.
type outage struct {
	url   string
	begin func()
	// end brings the store back. If it is nil the store comes back by itself, and
	// over reports when.
	end  func()
	over func() bool
}

var outages = map[string]func(*testing.T) outage{
	"killed": func(t *testing.T) outage {
		s := redistest.Start(t)
		return outage{url: s.URL, begin: s.Kill, end: s.Restart}
	},
	"frozen": func(t *testing.T) outage {
		s := redistest.Start(t)
		return outage{url: s.URL, begin: s.Freeze, end: s.Thaw}
	},
	"out of memory": func(t *testing.T) outage {
		s := redistest.Start(t)
		limit := func(bytes string) func() { return func() { s.Do("CONFIG", "SET", "maxmemory", bytes) } }
		return outage{url: s.URL, begin: limit("1"), end: limit("0")}
	},
	"failing over": func(t *testing.T) outage {
		s := redistest.StartSentinel(t)
		return outage{url: s.URL, begin: s.Primary.Kill, over: func() bool {
			role, err := s.Replica.Try("ROLE") // its promotion cuts off its clients
			return err != nil || strings.HasPrefix(role, "master")
		}}
	},
}

func (f fleet) all(readiness string) bool {
	for _, p := range f {
		if !strings.Contains(get(p.Admin+"/readyz").body, readiness) {
			return false
		}
	}
	return true
}

// measureNoise asks each instance for its health until the function that it
// returns is called. That gives the slowest answer: what the machine's load
// alone does to a request.
func (f fleet) measureNoise(t *testing.T) func() time.Duration {
	ctx, stop := context.WithCancel(t.Context())
	var (
		probe   sync.WaitGroup
		slowest time.Duration
	)
	probe.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			start := time.Now()
			time.Sleep(time.Millisecond)
			get(f[i%len(f)].Admin + "/healthz")
			slowest = max(slowest, time.Since(start))
		}
	})
	return func() time.Duration {
		stop()
		probe.Wait()
		return slowest
	}
}

func TestLimitsHoldThroughAnOutage(t *testing.T) {
	const timeout = 2 * time.Second // so that a stall of the machine does not pass for load
	offender, steady, newcomer := from(1), from(2), from(3)
	for name, start := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := start(t)
			f := newApp(t, nil).fleet(t, perAddress("30/1h"), o.url, "--store-timeout", timeout.String())
			eventually(t, "the instances know their number", func() bool { return f.all(`"shared","instances":3`) })
			// All of it through one gateway, so that the others have their shares unspent.
			testkit.Equal(t, "before", statuses(30, 1, func(int) reply { return get(f.url(0), offender) }), "200:30")
			testkit.Equal(t, "refused everywhere", statuses(3, 1, func(i int) reply { return get(f.url(i), offender) }), "429:3")

			noise := f.measureNoise(t)
			o.begin()
			var (
				passed, waited int
				slowest        time.Duration
			)
			for i := 0; i < 150; i++ {
				sent := time.Now()
				status := get(f.url(i), steady).status
				took := time.Since(sent)
				if o.over != nil && o.over() {
					break
				}
				if slowest = max(slowest, took); took >= timeout {
					waited++
				}
				if status == 200 {
					passed++
				} else {
					testkit.Equal(t, "the steady client", status, 429)
				}
				testkit.Equal(t, "the offender", get(f.url(i), offender).status, 429)
				time.Sleep(10 * time.Millisecond) // in all, past the second for which a refusal is cached
			}
			slack := 4 * noise()
			t.Logf("%d passed; %d waited, the slowest for %v; slack for load %v", passed, waited, slowest, slack)
			if passed > 30 || waited > 3*5 || slowest > timeout+50*time.Millisecond+slack {
				t.Error("want 30 to pass at most, and a few to wait no longer than the timeout")
			}

			if o.end == nil {
				eventually(t, "the store is back", o.over)
			} else {
				testkit.Equal(t, "passed", passed, 30)
				testkit.Equal(t, "degraded and ready", f.all(`"ready":true,"store":"degraded"`), true)
				testkit.Equal(t, "the metric", metric(f[0], "aforo_store_degraded"), 1)
				o.end()
			}
			back, noise := time.Now(), f.measureNoise(t)
			eventually(t, "counting is shared again", func() bool { return f.all(`"shared"`) })
			if took := time.Since(back); took > 5*time.Second+4*noise() {
				t.Errorf("counting was shared again after %v", took)
			}
			testkit.Equal(t, "afterwards", statuses(40, 1, func(i int) reply { return get(f.url(i/30), newcomer) }), "200:30 429:10")
		})
	}
}

func TestAnUnreachableStoreStartsDegradedWithItsShare(t *testing.T) {
	t.Parallel()
	store := redistest.Start(t)
	store.Kill()
	p := newApp(t, nil).gateway(t, perAddress("30/1h"), "--store", store.URL, "--instances", "3")
	testkit.Equal(t, "statuses", statuses(20, 1, func(int) reply { return get(p.URL) }), "200:10 429:10")
	store.Restart()
	p.Await("store is back", 1)
}

func TestAFloodCostsTheStoreAboutOneCallASecond(t *testing.T) {
	t.Parallel()
	store := redistest.Start(t)
	f := newApp(t, nil).fleet(t, perAddress("1/1h"), store.URL)
	testkit.Equal(t, "before", statuses(4, 1, func(i int) reply { return get(f.url(i)) }), "200:1 429:3")

	start := time.Now()
	store.Do("CONFIG", "RESETSTAT")
	for time.Since(start) < 2500*time.Millisecond {
		testkit.Equal(t, "flood", statuses(600, 12, func(i int) reply { return get(f.url(i)) }), "429:600")
	}
	var calls float64
	for _, m := range regexp.MustCompile(`cmdstat_eval\w*:calls=(\d+)`).FindAllStringSubmatch(store.Do("INFO", "commandstats"), -1) {
		calls += testkit.Must(strconv.ParseFloat(m[1], 64))
	}
	// Each instance's heartbeat is a call too.
	rate := calls / float64(len(f)) / (time.Since(start).Seconds() + 1)
	t.Logf("%v calls in %v", calls, time.Since(start))
	if calls == 0 || rate > 3 {
		t.Errorf("%.1f calls a second for each instance", rate)
	}
}
