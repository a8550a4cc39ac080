package fallback

import (
	"hash/maphash"
	"sync"
	"time"

	"github.com/aforo-go/aforo/internal/store"
)

const (
	// freshFor is how long a refusal is repeated without asking the store.
	freshFor = int64(time.Second / time.Microsecond)
	// renewAfter sends one request ahead, so that a flood does not arrive at
	// the store all together when its refusal goes stale.
	renewAfter = freshFor * 9 / 10
	// maxDetours is how many requests of one flood may ask the store for their
	// exact wait: those with a larger amount, or with a counter not met before.
	maxDetours = 2

	refusalShards    = 64
	refusalsPerShard = 1024
)

var seed = maphash.MakeSeed()

// counterOf is a fingerprint of op's counter that no client can predict.
func counterOf(op *store.Op) uint64 {
	const odd = 0x9e3779b97f4a7c15
	return (maphash.String(seed, op.Limit.ID)+uint64(op.Limit.Kind))*odd + maphash.Bytes(seed, op.Key)
}

func memberOf(op *store.Op) uint64 {
	if op.Limit.Kind != store.Set {
		return 0
	}
	return maphash.Bytes(seed, op.Member)
}

// refusals remembers the shared store's answers to refused requests: for a
// second to spare it a flood, and for the whole wait in case it fails.
type refusals [refusalShards]struct {
	mu      sync.Mutex
	answers map[uint64]*answer
}

// answer is the result of one op of a refused request, which may itself have fitted.
type answer struct {
	limit    *store.Limit
	amount   int64
	member   uint64
	result   store.Result
	at       int64
	stale    int64 // from then on the store must be asked
	detours  int
	renewing bool
}

// ends is when the answer is of no more use.
func (a *answer) ends() int64 { return a.at + max(a.result.Wait.Microseconds(), freshFor) }

func (a *answer) live(now int64) bool { return a != nil && now > a.at-freshFor && now < a.ends() }

// speaksFor reports whether a is about op's limit as it now stands.
func (a *answer) speaksFor(now int64, op *store.Op) bool {
	return a.live(now) && (a.limit == op.Limit || *a.limit == *op.Limit)
}

// eased reports whether limit may admit what the one that a is about refused.
func (a *answer) eased(limit *store.Limit) bool {
	old := a.limit
	return limit.Max > old.Max || limit.Burst > old.Burst ||
		limit.Period < old.Period || limit.Ban < old.Ban || limit.Start < old.Start || limit.Cap < old.Cap
}

// detour reports whether one more request may ask the store.
func (a *answer) detour() bool {
	a.detours = min(a.detours+1, maxDetours+1)
	return a.detours <= maxDetours
}

// refuses reports whether op, its member aside, fits no better than what was refused.
func (a *answer) refuses(now int64, op *store.Op) bool {
	return a.result.Refused && op.Amount >= a.amount && now < a.at+a.result.Wait.Microseconds()
}

// bans reports whether a ban runs that refuses any amount. With nothing
// remaining, Reset lasts at least as long as the ban.
func (a *answer) bans(now int64) bool {
	r := &a.result
	return a.limit.Ban > 0 && r.Firm && r.Remaining == 0 && now < a.at+min(r.Reset, r.Wait).Microseconds()
}

// resultFor brings the result up to now, and up to op's amount.
func (a *answer) resultFor(now int64, op *store.Op) store.Result {
	r, elapsed := a.result, time.Duration(now-a.at)*time.Microsecond
	if r.Reset > 0 {
		r.Reset = max(r.Reset-elapsed, time.Microsecond)
	}
	if !r.Refused {
		return r
	}
	r.Wait -= elapsed
	switch limit := op.Limit; {
	case op.Amount > limit.Capacity() && limit.Kind != store.Backoff:
		r.Wait = max(r.Wait, limit.Period)
	case op.Amount > a.amount && limit.Kind == store.Bucket:
		const century = float64(100 * 365 * 24 * time.Hour)
		r.Wait += time.Duration(min(float64(op.Amount-a.amount)/float64(limit.Max)*float64(limit.Period), century)) + time.Microsecond
	case op.Amount > a.amount:
		r.Wait = max(r.Wait, limit.Period)
	}
	return r
}

// with calls f under the lock of op's counter.
func (m *refusals) with(op *store.Op, f func(answers map[uint64]*answer, counter uint64)) {
	counter := counterOf(op)
	shard := &m[counter>>32%refusalShards]
	shard.mu.Lock()
	if shard.answers == nil {
		shard.answers = map[uint64]*answer{}
	}
	f(shard.answers, counter)
	shard.mu.Unlock()
}

// answer writes every result and reports true, if the store is sure to refuse
// an Enforce op. Known reports whether anything is remembered about ops.
func (m *refusals) answer(now int64, ops []store.Op) (answered, known bool) {
	var refuser *store.Op
	renew, met := false, 0
	for i := range ops {
		op := &ops[i]
		m.with(op, func(answers map[uint64]*answer, counter uint64) {
			op.Result = store.Result{Remaining: op.Limit.Capacity()}
			a := answers[counter]
			known = known || a != nil
			if !a.speaksFor(now, op) || a.result.Refused && (!a.refuses(now, op) || a.member != memberOf(op)) {
				return
			}
			met++
			op.Result = a.resultFor(now, op)
			switch {
			case op.Mode != store.Enforce || now >= a.stale:
			case op.Amount > a.amount && a.detour():
			case now >= a.at+renewAfter && !a.renewing:
				a.renewing, renew = true, true
			default:
				refuser = op
			}
		})
	}
	answered = refuser != nil && !renew
	if answered && met < len(ops) { // another counter may refuse for longer
		m.with(refuser, func(answers map[uint64]*answer, counter uint64) {
			a := answers[counter]
			answered = a != nil && !a.detour()
		})
	}
	return answered, known
}

// standing returns the refusal that op last met, if its wait is not over.
func (m *refusals) standing(now int64, op *store.Op) (r store.Result, ok bool) {
	m.with(op, func(answers map[uint64]*answer, counter uint64) {
		if a := answers[counter]; a.live(now) && !a.eased(op.Limit) && (a.refuses(now, op) || a.bans(now)) {
			r, ok = a.resultFor(now, op), true
		}
	})
	return r, ok
}

// learn takes note of the shared store's results.
func (m *refusals) learn(now int64, ops []store.Op, known bool) {
	refused := false
	for i := range ops {
		refused = refused || ops[i].Result.Refused && ops[i].Mode == store.Enforce
	}
	if !refused && !known {
		return
	}
	for i := range ops {
		op := &ops[i]
		m.with(op, func(answers map[uint64]*answer, counter uint64) {
			a := answers[counter]
			if a.speaksFor(now, op) && a.outlasts(now, op) {
				if op.Result.Charged { // so the wait has grown
					a.stale = 0
				}
				return
			}
			if !refused {
				if !op.Result.Refused { // a look at an offender frees nobody
					delete(answers, counter)
				}
				return
			}
			next := answer{limit: op.Limit, amount: op.Amount, member: memberOf(op), result: op.Result, at: now, stale: now + freshness(op)}
			if a == nil {
				a = makeRoom(answers)
				answers[counter] = a
			} else if now < a.stale { // the flood goes on
				next.detours = a.detours
			}
			*a = next
		})
	}
}

// outlasts reports whether a is a refusal that tells more than op's result.
func (a *answer) outlasts(now int64, op *store.Op) bool {
	switch r := &op.Result; {
	case !a.result.Refused:
		return false
	case r.Refused:
		return op.Amount > a.amount && now < min(a.stale, a.at+renewAfter)
	case now < a.at: // this request began before the refused one
		return true
	case op.Limit.Kind == store.Set:
		return !r.Added && r.Remaining == 0
	default:
		return op.Amount < a.amount && r.Remaining < a.amount
	}
}

// freshness is for how long nothing but a reset can make op fit.
func freshness(op *store.Op) int64 {
	r := &op.Result
	switch {
	case !r.Firm || op.Mode == store.Peek || op.Held && op.Limit.Kind == store.Set:
		return 0
	case op.Held && r.Reset > 0:
		// Once something has expired, a refund elsewhere may be all that it lacks.
		return min(freshFor, r.Wait.Microseconds(), r.Reset.Microseconds())
	}
	return min(freshFor, r.Wait.Microseconds())
}

// makeRoom returns an answer to write to. In a full shard that is, of a few
// picked by lot, the one that ends first.
func makeRoom(answers map[uint64]*answer) *answer {
	if len(answers) < refusalsPerShard {
		return new(answer)
	}
	var victim *answer
	var name uint64
	left := 8
	for counter, a := range answers {
		if victim == nil || a.ends() < victim.ends() {
			victim, name = a, counter
		}
		if left--; left == 0 {
			break
		}
	}
	delete(answers, name)
	return victim
}

// refund takes note of a charge that comes back. A firm refusal allowed for
// every held charge, so it still stands in an outage, though its wait may shrink.
func (m *refusals) refund(op *store.Op) {
	m.with(op, func(answers map[uint64]*answer, counter uint64) {
		if a := answers[counter]; a != nil && a.result.Firm && op.Held && op.Limit.Kind != store.Set {
			a.stale = 0
		} else {
			delete(answers, counter)
		}
	})
}

func (m *refusals) forget(op *store.Op) {
	m.with(op, func(answers map[uint64]*answer, counter uint64) { delete(answers, counter) })
}
