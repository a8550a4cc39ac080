package fallback

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/internal/store/memory"
)

const timeout = 100 * time.Millisecond

var (
	errDown   = fmt.Errorf("connection refused: %w", ErrNotApplied)
	errSilent = errors.New("no answer")
)

// server is a shared store with a clock of its own, which fails on demand.
type server struct {
	*memory.Store
	mu    sync.Mutex
	fault error
	skew  time.Duration
	takes int // other than heartbeats
	log   strings.Builder
}

func (s *server) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = err
}

func (s *server) calls() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.takes
}

func (s *server) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(line)
}

func (s *server) enter(ctx context.Context, ops []store.Op) (now int64, err error) {
	s.mu.Lock()
	err, now = s.fault, time.Now().Add(s.skew).UnixMicro()
	if len(ops) > 0 && ops[0].Limit != fleet {
		s.takes++
	}
	s.mu.Unlock()
	if errors.Is(err, errSilent) {
		time.Sleep(timeout)
	}
	return now, errors.Join(ctx.Err(), err)
}

func (s *server) Ping(ctx context.Context) error {
	if _, err := s.enter(ctx, nil); !errors.Is(err, ErrBusy) {
		return err
	}
	return nil
}

func (s *server) Take(ctx context.Context, _ int64, ops []store.Op) error {
	now, err := s.enter(ctx, ops)
	if err != nil {
		return err
	}
	return s.Store.Take(ctx, now, ops)
}

func (s *server) Adjust(ctx context.Context, _ int64, ops []store.Op) error {
	now, err := s.enter(ctx, nil)
	if err != nil {
		return err
	}
	return s.Store.Adjust(ctx, now, ops)
}

func (s *server) Close() error { return nil }

// rig is a fleet on a fake clock.
type rig struct {
	*testing.T
	*server
	fleet []*Store
	a     *Store // the first of the fleet
}

func run(t *testing.T, instances int, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, server: &server{Store: memory.New(memory.Options{})}}
		t.Cleanup(func() { r.Store.Close() })
		for range instances {
			r.join(0)
		}
		pass(2 * heartbeat)
		test(r)
	})
}

func (r *rig) join(instances int) *Store {
	s := New(r.server, memory.New(memory.Options{}), Options{Instances: instances, Logger: slog.New(slog.NewTextHandler(r.server, nil))})
	r.Cleanup(func() { s.Close() })
	r.fleet = append(r.fleet, s)
	r.a = r.fleet[0]
	return s
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) cut()  { r.fail(errDown); pass(4 * heartbeat) }
func (r *rig) mend() { r.fail(nil); pass(heartbeat) }

func (r *rig) take(s *Store, ops ...store.Op) []store.Op {
	r.Helper()
	ops = slices.Clone(ops)
	if err := s.Take(r.Context(), time.Now().UnixMicro(), ops); err != nil {
		r.Fatal(err)
	}
	return ops
}

func (r *rig) try(s *Store, op store.Op) store.Result { return r.take(s, op)[0].Result }

func (r *rig) adjust(s *Store, op store.Op, delta int64) {
	op.Delta = delta
	if err := s.Adjust(r.Context(), time.Now().UnixMicro(), []store.Op{op}); err != nil {
		r.Fatal(err)
	}
}

var members int

// admitted counts how many of n tries pass on s, each with a new member.
func (r *rig) admitted(s *Store, op store.Op, n int) (passed int) {
	for range n {
		members++
		if op.Member = fmt.Append(nil, members); r.try(s, op).Charged {
			passed++
		}
	}
	return passed
}

// left is what the shared store has left for op.
func (r *rig) left(op store.Op) int64 {
	op.Mode = store.Peek
	ops := []store.Op{op}
	_ = r.Store.Take(r.Context(), time.Now().Add(r.skew).UnixMicro(), ops)
	return ops[0].Result.Remaining
}

func want[T comparable](r *rig, what string, got, want T) {
	r.Helper()
	if got != want {
		r.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func limit(kind store.Kind, n int64) store.Op {
	l := &store.Limit{ID: "limit", Kind: kind, Max: n, Burst: n, Period: time.Hour, Start: time.Minute, Cap: 10 * time.Minute}
	return store.Op{Limit: l, Key: []byte("key"), Amount: 1}
}

func named(id string, op store.Op) store.Op {
	op.Limit.ID = id
	return op
}

func costing(amount int64, op store.Op) store.Op {
	op.Amount = amount
	return op
}

func held(op store.Op) store.Op {
	op.Held = true
	return op
}

func onFailure(f store.Failure, op store.Op) store.Op {
	op.Limit.OnFailure = f
	return op
}

func eachKind(t *testing.T, instances int, test func(r *rig, op store.Op)) {
	for kind, name := range []string{"window", "bucket", "set", "backoff"} {
		t.Run(name, func(t *testing.T) {
			run(t, instances, func(r *rig) { test(r, limit(store.Kind(kind), 30)) })
		})
	}
}
