// Package aforo is a rate limiter and abuse guard. One policy says what is
// counted and by which key; a [Limiter] enforces it on HTTP handlers and on any
// other work that code asks about.
//
//	limiter, err := aforo.Load("aforo.yaml", aforo.Options{})
//	...
//	defer limiter.Close()
//	http.ListenAndServe(":8080", limiter.Middleware(mux))
//
// Use [Limiter.Middleware] for HTTP, [Limiter.Allow] for work that should be
// dropped or put off when over its limit, and [Limiter.Wait] for work that
// should be paced. All three rest on [Limiter.Decide].
package aforo

import (
	"context"
	"crypto/sha256"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/aforo-go/aforo/internal/crawler"
	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/internal/store/memory"
	"github.com/aforo-go/aforo/policy"
)

// Store keeps a limiter's counters. Package afororedis has one that instances share.
type Store = store.Store

// Options are a limiter's surroundings. The zero value is ready to use.
type Options struct {
	// Store is closed with the limiter. If nil, counters are kept in memory.
	Store Store
	// Now replaces the clock. A shared store counts on its server's clock regardless.
	Now func() time.Time
	// Observe is told of every decision and settlement, on the caller's
	// goroutine. It must be quick, and must not keep the event.
	Observe func(context.Context, *Event)
}

// Limiter enforces a policy. It is safe for concurrent use.
type Limiter struct {
	plan     atomic.Pointer[plan]
	store    Store
	observe  func(context.Context, *Event)
	crawlers *crawler.Verifier
	secret   []byte // from AFORO_SECRET; nil leaves it to the store
	// unobserved is the store if it is in memory and there is no observer.
	unobserved *memory.Store

	clock      func() time.Time // nil for the system's
	start      time.Time
	startMicro int64

	evaluations sync.Pool
	complaints  rate.Sometimes
	closed      atomic.Bool
}

// Load returns a limiter for the policy file at path.
func Load(path string, opts Options) (*Limiter, error) {
	p, err := policy.Load(path)
	if err != nil {
		return nil, err
	}
	return New(p, opts)
}

// New returns a limiter for p, which must not be changed afterwards.
func New(p *policy.Policy, opts Options) (*Limiter, error) {
	l := &Limiter{store: opts.Store, observe: opts.Observe, clock: opts.Now, start: time.Now()}
	l.startMicro = l.start.UnixMicro()
	l.complaints.Interval = time.Minute
	l.evaluations.New = func() any { return &evaluation{limiter: l} }
	if text := os.Getenv("AFORO_SECRET"); text != "" {
		sum := sha256.Sum256([]byte(text))
		l.secret = sum[:]
	}
	if err := l.Reload(p); err != nil {
		return nil, err
	}
	if l.store == nil {
		var sweep memory.Options
		if l.clock == nil { // a caller's clock may not be safe to read in the background
			sweep.Now = l.now
		}
		l.store = memory.New(sweep)
	}
	if l.observe == nil {
		l.unobserved, _ = l.store.(*memory.Store)
	}
	l.crawlers = crawler.New(net.DefaultResolver, l.wallClock)
	return l, nil
}

// Reload puts p in force for new requests. Counters stay with their limits'
// ids. On an error the running policy stays in place.
func (l *Limiter) Reload(p *policy.Policy) error {
	next, err := l.compile(p)
	if err != nil {
		return err
	}
	if old := l.plan.Swap(next); old != nil {
		old.reader.Close()
	}
	return nil
}

// Policy returns the policy in force, which must not be changed.
func (l *Limiter) Policy() *policy.Policy { return l.plan.Load().policy }

// Close ends the limiter's background work and closes its store.
func (l *Limiter) Close() error {
	if l.closed.Swap(true) {
		return nil
	}
	l.plan.Load().reader.Close()
	l.crawlers.Close()
	return l.store.Close()
}

// now is the time that counters go by, in microseconds. The system's is read
// from the monotonic clock, which is cheaper and never steps.
func (l *Limiter) now() int64 {
	if l.clock != nil {
		return l.clock().UnixMicro()
	}
	return l.startMicro + time.Since(l.start).Microseconds()
}

// wallClock is the time that dates go by: expiry of tokens and overrides.
func (l *Limiter) wallClock() time.Time {
	if l.clock != nil {
		return l.clock()
	}
	return time.Now()
}

func (l *Limiter) signingSecret(ctx context.Context) ([]byte, error) {
	if l.secret != nil {
		return l.secret, nil
	}
	return l.store.Secret(ctx)
}

// tokenLife is how long a single-use token is remembered, and so may live.
const tokenLife = time.Hour

var singleUse = &store.Limit{ID: "#once", Kind: store.Window, Max: 1, Period: tokenLife}

// once reports whether this is the first use of id on any instance.
func (l *Limiter) once(ctx context.Context, id string) (bool, error) {
	ops := []store.Op{{Limit: singleUse, Key: []byte(id), Amount: 1}}
	if err := l.store.Take(ctx, l.now(), ops); err != nil {
		return false, err
	}
	if ops[0].Result.Unavailable {
		return false, errUnavailable
	}
	return ops[0].Result.Charged, nil
}
