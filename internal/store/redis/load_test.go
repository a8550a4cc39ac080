package redis

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/redistest"
	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/internal/store/fallback"
)

// slow options make a stall of the machine short beside the timeout.
var slow = Options{Timeout: 2 * time.Second}

// keyIn returns a key whose counters are in lane.
func keyIn(lane int) string {
	for i := 0; ; i++ {
		if key := fmt.Sprint(i); laneOf(&store.Op{Key: []byte(key)}) == lane {
			return key
		}
	}
}

// keepAnswering has lane's server answer until the test ends.
func keepAnswering(t *testing.T, s *Store, lane int) {
	var wg sync.WaitGroup
	wg.Go(func() {
		for t.Context().Err() == nil {
			_ = s.Take(t.Context(), 0, []store.Op{op(window("other", 1), keyIn(lane))})
			time.Sleep(10 * time.Millisecond)
		}
	})
	t.Cleanup(wg.Wait)
}

func TestOnlySignsOfLoadMakeATimeoutBusy(t *testing.T) {
	const (
		timeout = time.Hour
		trickle = timeout / 2 / crowd // between calls
		rush    = timeout / 8 / crowd
	)
	for name, c := range map[string]struct {
		standing  int64         // calls that came in a trickle before the others
		waiting   int64         // the others
		gap       time.Duration // between those
		quiet     time.Duration // since the last
		took      time.Duration // the last answer, if there was one
		ago       time.Duration // since then
		elsewhere bool
		overdue   time.Duration
		busy      bool
	}{
		"silence":                             {},
		"a crowd that silence gathered":       {waiting: crowd + 1, gap: trickle},
		"a late member of that crowd":         {waiting: crowd + 1, gap: trickle, quiet: timeout},
		"one whose batch failed early":        {waiting: crowd + 1, gap: trickle, quiet: timeout * 3 / 8, overdue: -timeout / 2},
		"a crowd that came in a rush":         {waiting: crowd + 1, gap: rush, quiet: timeout, busy: true},
		"the same on top of a standing queue": {standing: crowd - 1, waiting: crowd + 1, gap: rush, quiet: timeout, busy: true},
		"a rush that is no crowd":             {waiting: crowd, gap: rush, quiet: timeout},
		"a rush long ago":                     {waiting: crowd + 1, gap: rush, quiet: 3 * timeout},
		"a recent answer":                     {took: 1, busy: true},
		"one before a dial that failed early": {took: 1, overdue: -timeout * 3 / 4},
		"another server's":                    {took: 1, standing: crowd + 1, elsewhere: true},
		"a quick answer, then silence":        {took: 1, ago: timeout, standing: crowd},
		"the same before a crowd":             {took: 1, ago: timeout, standing: crowd + 1, busy: true},
		"a late answer, then silence":         {took: timeout / 2, ago: timeout, standing: queue},
		"the same before a queue":             {took: timeout / 2, ago: timeout, standing: queue + 1, busy: true},
		"a process that was held up":          {overdue: timeout / 2, busy: true},
		"one that was hardly held up":         {overdue: timeout / 10},
	} {
		s := &Store{timeout: timeout, patience: timeout}
		pass := func(d time.Duration) {
			s.lap.sinceEpoch.Add(-int64(d))
			s.rushed.sinceEpoch.Add(-int64(d))
		}
		for range c.standing {
			s.enter()
			pass(trickle)
		}
		for range c.waiting {
			s.enter()
			pass(c.gap)
		}
		pass(c.quiet)
		if c.elsewhere {
			s.leader[1].Store(1)
		}
		if c.took > 0 {
			s.noteAnswer(1, time.Now().Add(timeout-c.took))
			s.signs[0].answered.sinceEpoch.Add(-int64(c.ago))
		}
		for _, cause := range []error{context.DeadlineExceeded, os.ErrDeadlineExceeded} {
			if err := s.explain(cause, 0, time.Now().Add(-c.overdue)); errors.Is(err, fallback.ErrBusy) != c.busy {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
}

func TestClusterTellsABusyShardFromASilentOne(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	s, limit := open(t, cluster.URL, slow), window("a", 1)
	s.lanes[1].flights = maxFlights // its queue is never served, as in an overload
	keepAnswering(t, s, 0)

	err := s.Take(t.Context(), 0, []store.Op{op(limit, keyIn(1)), op(limit, keyIn(2))})
	if !errors.Is(err, fallback.ErrBusy) || errors.Is(err, fallback.ErrNotApplied) {
		t.Errorf("across a queued slot and a free one: %v", err)
	}

	cluster.Shards[2].Freeze()
	defer cluster.Shards[2].Thaw()
	if err := s.Take(t.Context(), 0, []store.Op{op(limit, keyIn(lanes-1))}); !timedOut(err) || errors.Is(err, fallback.ErrBusy) {
		t.Errorf("on a frozen shard, while another answers: %v", err)
	}
}

// The race detector sees any late use of the ops, too.
func TestAbandonedCallLeavesItsOpsAlone(t *testing.T) {
	server := redistest.Start(t)
	s, limit := open(t, server.URL, patient), window("a", 100)
	server.Freeze()
	ops := make([]store.Op, 8)
	for i := range ops {
		ops[i] = op(limit, "mine")
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if err := s.Take(ctx, 0, ops[i:i+1]); err == nil {
			t.Error("a frozen server answered")
		}
		cancel()
		copy(ops[i].Key, "next")
		ops[i].Result = store.Result{}
	}
	server.Thaw()
	if r := take(t, s, op(limit, "next")); r.Remaining != 99 {
		t.Errorf("the ops' next key was charged: %+v", r)
	}
	for _, o := range ops {
		if o.Result != (store.Result{}) {
			t.Errorf("a late result was written: %+v", o.Result)
		}
	}
}
