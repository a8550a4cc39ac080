// Package redis keeps counters in Redis or Valkey: one server, a Sentinel
// group or a Cluster. The arithmetic is in lua/, and runs on the server's clock.
//
// A Store reports faults and survives none by itself; package fallback does that.
package redis

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/internal/store/fallback"
)

// DefaultTimeout is the Timeout of zero Options.
const DefaultTimeout = 100 * time.Millisecond

var errOffline = fmt.Errorf("not connected: %w", fallback.ErrNotApplied)

var (
	//go:embed lua/head.lua
	headSource string
	//go:embed lua/quick.lua
	quickSource string
	//go:embed lua/window.lua
	windowSource string
	//go:embed lua/bucket.lua
	bucketSource string
	//go:embed lua/set.lua
	setSource string
	//go:embed lua/backoff.lua
	backoffSource string
	//go:embed lua/main.lua
	mainSource string

	counters = newScript(headSource + quickSource + windowSource + bucketSource + setSource + backoffSource + mainSource)
)

// Options configure a Store.
type Options struct {
	// Timeout is the longest that a Take, Adjust or Reset waits.
	Timeout time.Duration
	// CallerClock makes the store believe now rather than the server's clock,
	// and keeps keys an hour longer. It is for tests.
	CallerClock bool
}

// Store is a store.Store and a fallback.Shared.
type Store struct {
	target      target
	timeout     time.Duration
	patience    time.Duration // the timeout of work that no request waits for
	callerClock bool

	dialing sync.Mutex
	conn    atomic.Pointer[conn]
	secret  atomic.Pointer[[]byte]
	lanes   [lanes]lane

	load
}

// request is what the steps of one Take or Adjust share.
type request struct {
	verb     verb
	veto     veto
	now      int64 // the caller's plus one, or 0 for the server's clock
	deadline time.Time
	cluster  bool
	apart    bool // each counter needs a script call of its own
	inline   bool // the caller may do the I/O, during which it cannot be cancelled
}

// New reads the URL, and connects to nothing: Ping does that.
func New(url string, o Options) (*Store, error) {
	target, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("store URL: %w", err)
	}
	s := &Store{target: target, timeout: cmp.Or(o.Timeout, DefaultTimeout), callerClock: o.CallerClock}
	s.patience = max(s.timeout, time.Second)
	for i := range s.lanes {
		s.lanes[i].index = i
	}
	secret := make([]byte, 32)
	rand.Read(secret)
	s.secret.Store(&secret)
	return s, nil
}

// Take implements store.Store.
func (s *Store) Take(ctx context.Context, now int64, ops []store.Op) error {
	return s.do(ctx, verbTake, now, ops)
}

// Adjust implements store.Store. A counter may appear more than once in ops.
func (s *Store) Adjust(ctx context.Context, now int64, ops []store.Op) error {
	return s.do(ctx, verbAdjust, now, ops)
}

func (s *Store) do(ctx context.Context, v verb, now int64, ops []store.Op) error {
	if len(ops) == 0 {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%w: %w", err, fallback.ErrNotApplied)
	}
	c := s.conn.Load()
	if c == nil {
		return errOffline
	}
	r := request{verb: v, deadline: time.Now().Add(s.timeout), cluster: c.cluster}
	if s.callerClock {
		r.now = now + 1
	}
	// A Cluster's client can block past a deadline while another call dials.
	own, limited := ctx.Deadline()
	r.inline = !c.cluster && (!limited || own.After(r.deadline))

	s.enter()
	err := s.run(ctx, r, ops)
	s.waiting.Add(-1)
	return err
}

func isDialError(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

// Reset implements store.Store.
func (s *Store) Reset(ctx context.Context, ops []store.Op) error {
	c := s.conn.Load()
	if c == nil {
		return errOffline
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	commands := make(rueidis.Commands, len(ops))
	for i := range ops {
		commands[i] = c.B().Del().Key(string(s.appendName(nil, &ops[i]))).Build()
	}
	for _, reply := range c.DoMulti(ctx, commands...) {
		if err := reply.Error(); err != nil {
			return err
		}
	}
	return nil
}

// Secret returns the secret that the last Ping agreed on. Until one succeeds
// it is this instance's own. It never fails.
func (s *Store) Secret(context.Context) ([]byte, error) { return *s.secret.Load(), nil }

// Client returns the current client, or nil while there is no connection.
// It is replaced after a fault, so ask again for each use, and do not close it.
func (s *Store) Client() rueidis.Client {
	if c := s.conn.Load(); c != nil {
		return c.Client
	}
	return nil
}

// Prefix returns the start of every key, as in "aforo:".
func (s *Store) Prefix() string { return s.target.prefix }

// Address names the servers, without credentials.
func (s *Store) Address() string { return strings.Join(s.target.option.InitAddress, ",") }

// Close implements store.Store.
func (s *Store) Close() error {
	s.dialing.Lock()
	defer s.dialing.Unlock()
	if c := s.conn.Swap(nil); c != nil {
		c.Close()
	}
	return nil
}
