// Package fallback keeps limits in force while a shared store fails, and keeps
// floods away from it while it works. docs/guarantees.md states what it promises.
//
// Every charge that the shared store admits is mirrored in a local one, so that
// when an outage begins the instance knows how much of its share is spent.
package fallback

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aforo-go/aforo/internal/store"
)

// Shared is a store that can fail. No call to it waits longer than a timeout of
// its own, and its Secret never fails.
type Shared interface {
	store.Store
	// Ping reconnects if need be, renews the secret, and reports whether every
	// part of the store accepts charges. It may take a few seconds.
	Ping(ctx context.Context) error
}

// A Shared store wraps these in its errors where it knows them to be true.
var (
	// ErrBusy marks a timeout that load explains.
	ErrBusy = errors.New("the store is busy")
	// ErrNotApplied marks a call that changed nothing and never will.
	ErrNotApplied = errors.New("the call had no effect")
)

// Options configure a Store.
type Options struct {
	// Instances is the size of the fleet until the shared store tells it; 0 means 1.
	Instances int
	// Logger gets one line for each change of state; nil means slog.Default().
	Logger *slog.Logger
}

// Store is a store.Store whose Take fails only when its context ends, and
// whose Adjust never does.
type Store struct {
	shared Shared
	local  store.Store
	log    *slog.Logger

	refusals refusals
	ledger   ledger
	shares   atomic.Pointer[shares]
	skew     atomic.Int64 // the shared clock less the callers'

	degraded atomic.Bool
	failures atomic.Int32 // since the last success
	mu       sync.Mutex   // guards since, lastErr and changes to degraded
	since    time.Time
	lastErr  error

	id        string    // of this instance
	counting  time.Time // since when every heartbeat was answered; the monitor's
	alarm     chan struct{}
	stop      context.CancelFunc
	monitor   sync.WaitGroup
	closeOnce sync.Once
}

// New takes over both stores, and tries the shared one before it returns. If
// that fails, the Store starts degraded.
func New(shared Shared, local store.Store, o Options) *Store {
	s := &Store{
		shared: shared, local: local, log: cmp.Or(o.Logger, slog.Default()),
		since: time.Now(), id: rand.Text(), alarm: make(chan struct{}, 1),
	}
	s.shares.Store(&shares{instances: int64(max(o.Instances, 1))})
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.check(ctx, true)
	s.monitor.Go(func() { s.watch(ctx) })
	return s
}

// Take implements store.Store.
func (s *Store) Take(ctx context.Context, now int64, ops []store.Op) error {
	if len(ops) == 0 {
		return nil
	}
	if s.degraded.Load() {
		return s.takeAlone(ctx, now, ops)
	}
	answered, known := s.refusals.answer(now, ops)
	if answered {
		return nil
	}
	err := s.shared.Take(ctx, now, ops)
	s.note(ctx, err)
	switch {
	case err == nil:
		s.refusals.learn(now, ops, known)
		s.mirrorCharges(ctx, now, ops)
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, ErrBusy) && !s.degraded.Load():
		for i := range ops {
			ops[i].Result = unavailable
		}
		return nil
	}
	return s.takeAlone(ctx, now, ops)
}

// Adjust implements store.Store. What cannot reach the shared store now is
// sent when it returns.
func (s *Store) Adjust(ctx context.Context, now int64, ops []store.Op) error {
	ctx = context.WithoutCancel(ctx) // a settlement counts though its client has left
	s.mirrorAdjustments(ctx, now, ops)

	scratch := borrowOps()
	remote := scratch.ops
	for i := range ops {
		op := &ops[i]
		if op.Delta < 0 {
			s.refusals.refund(op)
		}
		if op.Result.Local {
			s.ledger.amend(op)
		} else {
			remote = append(remote, *op)
		}
	}
	defer scratch.release(remote)
	if len(remote) == 0 {
		return nil
	}
	err := ErrNotApplied
	if !s.degraded.Load() {
		err = s.shared.Adjust(ctx, now, remote)
		s.note(ctx, err)
	}
	if err != nil {
		s.ledger.postpone(remote, err)
	}
	return nil
}

// Reset implements store.Store. In an outage it fails, and frees nobody.
func (s *Store) Reset(ctx context.Context, ops []store.Op) error {
	if state := s.State(); state.Degraded {
		return fmt.Errorf("the store is out of reach: %w", state.LastError)
	}
	if err := s.shared.Reset(ctx, ops); err != nil {
		return fmt.Errorf("the store did not confirm the reset: %w", err)
	}
	s.ledger.forget(ops)
	for i := range ops {
		s.refusals.forget(&ops[i])
	}
	return s.local.Reset(ctx, ops)
}

// Secret implements store.Store.
func (s *Store) Secret(ctx context.Context) ([]byte, error) { return s.shared.Secret(ctx) }

// Close sends what is pending and leaves the fleet, if the shared store can be
// reached, and closes both stores. Later calls do nothing.
func (s *Store) Close() (err error) {
	s.closeOnce.Do(func() {
		s.stop()
		s.monitor.Wait()
		s.leave()
		err = errors.Join(s.shared.Close(), s.local.Close())
	})
	return err
}

// note takes note of how a call to the shared store ended.
func (s *Store) note(ctx context.Context, err error) {
	switch {
	case err == nil:
		if s.failures.Load() != 0 {
			s.failures.Store(0)
		}
	case ctx.Err() == nil:
		s.suspect(err)
	}
}

// scratch is a reusable list of ops.
type scratch struct{ ops []store.Op }

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

func borrowOps() *scratch { return scratchPool.Get().(*scratch) }

func (b *scratch) release(used []store.Op) {
	clear(used)
	b.ops = used[:0]
	scratchPool.Put(b)
}
