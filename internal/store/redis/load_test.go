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

func TestOnlySignsOfLifeOrStarvationMakeATimeoutBusy(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*Store)
		late   time.Duration
		busy   bool
	}{
		"silence":           {before: func(*Store) {}},
		"a queue alone":     {before: func(s *Store) { s.waiting.Store(10 * crowd) }},
		"another's answer":  {before: func(s *Store) { s.leader[1].Store(1); s.noteAnswer(1) }},
		"a recent answer":   {before: func(s *Store) { s.noteAnswer(1) }, busy: true},
		"a starved process": {before: func(*Store) {}, late: time.Hour, busy: true},
		"an answer that left a crowd": {before: func(s *Store) {
			s.waiting.Store(crowd + 1)
			s.noteAnswer(0)
			s.signs[0].answered.sinceStart.Store(0)
		}, busy: true},
	} {
		s := &Store{timeout: time.Hour, patience: time.Hour}
		c.before(s)
		for _, timeout := range []error{context.DeadlineExceeded, os.ErrDeadlineExceeded} {
			if err := s.explain(timeout, 0, time.Now().Add(-c.late)); errors.Is(err, fallback.ErrBusy) != c.busy {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
}

func TestFreezeUnderHeavyTrafficIsAnOutage(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s, limit := open(t, server.URL, slow), window("a", 1)
	server.Freeze()
	defer server.Thaw()
	errs := make([]error, 2*crowd)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() { errs[i] = s.Take(t.Context(), 0, []store.Op{op(limit, "k")}) })
	}
	wg.Wait()
	for _, err := range errs {
		if !timedOut(err) || errors.Is(err, fallback.ErrBusy) {
			t.Fatalf("got %v", err)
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
