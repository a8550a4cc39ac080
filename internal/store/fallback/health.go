package fallback

import (
	"context"
	"errors"
	"time"

	"github.com/aforo-go/aforo/internal/store"
)

const (
	// maxFailures calls may fail in a row before none is tried.
	maxFailures = 3

	heartbeat  = time.Second
	retryEvery = 250 * time.Millisecond
	// pingEvery is in heartbeats. Any fault brings the next Ping forward.
	pingEvery = 3
	// lease is how long an instance counts after its last heartbeat.
	lease = 10 * time.Second
)

// fleet is the set of live instances. No limit's id has a space.
var fleet = &store.Limit{ID: "aforo instances", Kind: store.Set, Max: store.MaxAmount, Period: lease}

// State describes a Store's dealings with the shared store.
type State struct {
	Degraded  bool
	Since     time.Time // when Degraded last changed, or the Store was made
	LastError error     // of the present or the last outage; nil if there was none
	Instances int
	Pending   int   // charges and settlements that wait to be sent
	Dropped   int64 // those that there was ever no room to keep
}

// State returns the present state.
func (s *Store) State() State {
	pending, dropped := s.ledger.stats()
	s.mu.Lock()
	defer s.mu.Unlock()
	return State{s.degraded.Load(), s.since, s.lastErr, int(s.shares.Load().instances), pending, dropped}
}

// suspect takes note of a failed call, and wakes the monitor.
func (s *Store) suspect(err error) {
	if !errors.Is(err, ErrBusy) && s.failures.Add(1) >= maxFailures {
		s.degrade(err)
	}
	select {
	case s.alarm <- struct{}{}:
	default:
	}
}

func (s *Store) degrade(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastErr = err
	if !s.degraded.Swap(true) {
		s.since = time.Now()
		s.log.Warn("store is unavailable; limits follow on_store_failure", "error", err, "instances", s.shares.Load().instances)
	}
}

func (s *Store) recover() {
	_, dropped := s.ledger.stats()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures.Store(0)
	s.degraded.Store(false)
	s.log.Info("store is back; counting is shared again", "outage", time.Since(s.since).Round(time.Millisecond), "dropped_charges", dropped)
	s.since = time.Now()
}

// watch is the monitor, which makes every call that no request waits for.
func (s *Store) watch(ctx context.Context) {
	for beat := 1; ; beat++ {
		pending, _ := s.ledger.stats()
		troubled := s.degraded.Load() || s.failures.Load() > 0 || pending > 0
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryEvery):
		}
		if !troubled {
			select {
			case <-ctx.Done():
				return
			case <-s.alarm:
				troubled = true
			case <-time.After(heartbeat - retryEvery):
			}
		}
		s.check(ctx, troubled || beat%pingEvery == 0)
	}
}

// check sends a heartbeat and what is pending. An outage ends when a Ping made
// during it succeeds, and those calls meet the timeout that requests have, or
// miss it only because of load.
func (s *Store) check(ctx context.Context, ping bool) {
	degraded := s.degraded.Load()
	if ping || degraded {
		if err := s.shared.Ping(ctx); err != nil {
			s.counting = time.Time{}
			s.ledger.expire(s.clock())
			if ctx.Err() == nil && !errors.Is(err, ErrBusy) {
				s.degrade(err)
			}
			return
		}
	}
	err := s.count(ctx)
	if err == nil {
		err = s.flush(ctx, heartbeat/2)
	} else {
		s.counting = time.Time{}
	}
	switch {
	case ctx.Err() != nil:
	case err != nil && !errors.Is(err, ErrBusy):
		s.suspect(err)
	case degraded:
		if s.recover(); err == nil {
			_ = s.flush(ctx, heartbeat/2) // what passed during the first; on failure it stays pending
		}
	case err == nil:
		s.failures.Store(0)
	}
}

// clock estimates the time on the shared store.
func (s *Store) clock() int64 { return time.Now().UnixMicro() + s.skew.Load() }

func (s *Store) membership() []store.Op {
	return []store.Op{{Limit: fleet, Member: []byte(s.id), Amount: 1}}
}

// count renews this instance's lease and learns the size of the fleet. A
// smaller size is believed only once the others have had time to report:
// otherwise the first instance back from an outage would think itself alone.
func (s *Store) count(ctx context.Context) error {
	ops := s.membership()
	if err := s.shared.Take(ctx, time.Now().UnixMicro(), ops); err != nil {
		return err
	}
	if s.counting.IsZero() || ops[0].Result.Added {
		s.counting = time.Now()
	}
	old := s.shares.Load()
	instances := max(fleet.Max-ops[0].Result.Remaining, 1)
	if time.Since(s.counting) < lease {
		instances = max(instances, old.instances)
	}
	if instances != old.instances {
		s.shares.Store(&shares{instances: instances})
	}
	return nil
}

// flush sends the ledger, in calls small enough to meet the timeout. What is
// left when the budget is spent stays pending.
func (s *Store) flush(ctx context.Context, budget time.Duration) (err error) {
	const perCall = 128
	ops := s.ledger.drain()
	for start := time.Now(); err == nil && len(ops) > 0 && time.Since(start) < budget; {
		n := min(len(ops), perCall)
		if err = s.shared.Adjust(context.WithoutCancel(ctx), s.clock(), ops[:n]); err != nil {
			s.ledger.postpone(ops[:n], err)
		}
		ops = ops[n:]
	}
	s.ledger.postpone(ops, ErrNotApplied)
	return err
}

func (s *Store) leave() {
	ctx := context.Background()
	if !s.degraded.Load() && s.flush(ctx, lease/2) == nil {
		ops := s.membership()
		ops[0].Delta, ops[0].Result.Added = -1, true
		_ = s.shared.Adjust(ctx, s.clock(), ops) // or else the lease runs out
	}
	if pending, _ := s.ledger.stats(); pending > 0 {
		s.log.Warn("stopping with charges that the store never received", "charges", pending)
	}
}
