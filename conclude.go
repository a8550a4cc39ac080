package aforo

import (
	"cmp"
	"time"

	"github.com/aforo-go/aforo/internal/store"
)

// retryHint is the wait told where the true one cannot be known.
const retryHint = time.Second

func (lim *limit) verdict(r *store.Result) Verdict {
	switch {
	case r.Unavailable:
		return Unavailable
	case !r.Refused:
		return Allowed
	case lim.pass != nil:
		return Challenged
	}
	return Refused
}

// admitsNothing reports whether a limit's number is 0, so that no wait helps.
func admitsNothing(l *store.Limit) bool { return l.Max == 0 && l.Kind != store.Backoff }

func (lim *limit) wait(op *store.Op) time.Duration {
	switch r := &op.Result; {
	case r.Unavailable:
		return max(r.Wait, retryHint)
	case !r.Refused || admitsNothing(op.Limit):
		return 0
	case lim.concurrent:
		return retryHint
	}
	return op.Result.Wait
}

// severity orders the verdicts of limits: a challenge is offered only when
// nothing refuses, and a known wait says more than an outage.
var severity = [...]int{Allowed: 0, Challenged: 1, Unavailable: 2, Refused: 3}

// conclude makes the decision from the store's results.
func (e *evaluation) conclude(d *Decision) {
	tightest, advertised := -1, -1
	for i := range e.ops {
		op, c := &e.ops[i], &e.charges[i]
		lim := c.variant.limit
		if lim.shadow {
			continue
		}
		if verdict := lim.verdict(&op.Result); verdict != Allowed {
			d.RetryAfter = max(d.RetryAfter, lim.wait(op))
			if severity[verdict] > severity[d.Verdict] {
				d.Verdict = verdict
			}
		}
		if tightest < 0 || e.tighter(i, tightest) {
			tightest = i
		}
		if lim.advertised && c.lifted == nil && !op.Result.Unavailable && (advertised < 0 || e.tighter(i, advertised)) {
			advertised = i
		}
	}
	if tightest >= 0 {
		lim := e.charges[tightest].variant.limit
		d.Limit, d.Remaining = lim.id, e.ops[tightest].Result.Remaining
		d.guessed = lim.concurrent || d.Verdict == Unavailable
		if (d.Verdict == Refused || d.Verdict == Challenged) && admitsNothing(e.ops[tightest].Limit) {
			d.RetryAfter, d.closed = 0, d.Verdict == Refused
		}
	}
	if advertised >= 0 {
		v, r := e.charges[advertised].variant, &e.ops[advertised].Result
		d.quota = quota{variant: v, remaining: r.Remaining, reset: r.Reset, now: e.now, violated: r.Refused}
		switch {
		case r.Refused || v.limit.concurrent:
			d.quota.reset = cmp.Or(v.limit.wait(&e.ops[advertised]), r.Wait) // a closed route invites no quick retry
		case d.RetryAfter > 0:
			d.quota.reset = min(r.Reset, d.RetryAfter) // Retry-After may not point earlier
		}
	}
	if why := e.rejection; why != nil && d.Verdict != Refused {
		d.Verdict, d.Limit, d.RetryAfter, d.rejection = why.verdict, why.id, 0, why
		d.quota.violated = false
	}
	d.Allowed = d.Verdict == Allowed
}

// tighter reports whether op i stops the client sooner, or for longer, than op j.
func (e *evaluation) tighter(i, j int) bool {
	a, b := &e.ops[i], &e.ops[j]
	limA, limB := e.charges[i].variant.limit, e.charges[j].variant.limit
	if x, y := severity[limA.verdict(&a.Result)], severity[limB.verdict(&b.Result)]; x != y {
		return x > y
	} else if x > 0 {
		return !admitsNothing(b.Limit) && (admitsNothing(a.Limit) || limA.wait(a) > limB.wait(b))
	}
	if x, y := a.Result.Remaining/a.Amount, b.Result.Remaining/b.Amount; x != y {
		return x < y
	}
	return a.Result.Reset > b.Result.Reset
}
