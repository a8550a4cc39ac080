// Package outcome carries what a handler reports about its work, through its
// context, to the middleware or interceptor that will settle the ticket.
package outcome

import (
	"cmp"
	"context"
	"sync"
)

// Facts converts to and from aforo.Outcome. R stands for aforo.Result, which
// cannot be imported here.
type Facts[R comparable] struct {
	Result R
	Status int
	Cost   *int64
}

// Record gathers the facts of one request. It is safe for concurrent use.
type Record[R comparable] struct {
	outer *Record[R] // of another limiter around this one

	mu    sync.Mutex
	facts Facts[R]
}

type contextKey struct{}

// Attach returns a context under which [Report] reaches r. Call it once.
func (r *Record[R]) Attach(ctx context.Context) context.Context {
	r.outer, _ = ctx.Value(contextKey{}).(*Record[R])
	return context.WithValue(ctx, contextKey{}, r)
}

// Add takes in the fields of f that are not zero, and returns all that is known.
func (r *Record[R]) Add(f Facts[R]) Facts[R] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f.Cost != nil {
		r.facts.Cost = new(*f.Cost)
	}
	r.facts.Result = cmp.Or(f.Result, r.facts.Result)
	r.facts.Status = cmp.Or(f.Status, r.facts.Status)
	return r.facts
}

// Report adds f to every record attached to ctx.
func Report[R comparable](ctx context.Context, f Facts[R]) {
	for r, _ := ctx.Value(contextKey{}).(*Record[R]); r != nil; r = r.outer {
		r.Add(f)
	}
}
