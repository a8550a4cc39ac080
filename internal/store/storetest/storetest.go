// Package storetest is the conformance suite for implementations of store.Store.
//
// It drives time through the now argument, which the store under test must
// honour. Where the contract leaves room, the suite settles it so:
//
//   - A counter stamped a little ahead of the clock is judged at its stamp, which
//     is also the charge's At. Wait and Reset still run from now.
//   - A window's cell is Period/Slots rounded down to a microsecond, counted from
//     the epoch. A slot that is refunded to nothing goes.
//   - A charge expires for Adjust at At plus Period. A bucket's lasts, if that is
//     longer, as long as the whole Burst takes to refill, and a set's as long as
//     its member lives.
//   - What a bucket or backoff holds never exceeds what it has used. A backoff's
//     refusal is firm when it holds nothing. Only the op that adds a member holds it.
//   - A backoff whose wait has passed has 1 remaining. Refunding its latest attempt
//     restores the time of the one before; refunding another only lowers the count.
//   - During a ban every refusal is firm, and Reset runs at least to the ban's end.
//   - Waits are rounded up to a microsecond, and may be cut off at 100 years.
//   - At is set only on a charged op.
package storetest

import (
	"bytes"
	"crypto/rand"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/store"
)

// Run tests the stores that open returns, and leaves closing them to open's
// cleanup. They may share their data, since no two tests use one limit ID.
func Run(t *testing.T, open func(t *testing.T) store.Store) {
	for _, group := range []map[string]func(*timeline){windowTests, bucketTests, setTests, backoffTests, takeTests} {
		for _, name := range slices.Sorted(maps.Keys(group)) {
			t.Run(name, func(t *testing.T) { group[name](&timeline{T: t, store: open(t), now: epoch}) })
		}
	}
	t.Run("the secret is 32 bytes that stay", func(t *testing.T) {
		s := open(t)
		first, err := s.Secret(t.Context())
		if err != nil || len(first) != 32 || bytes.Equal(first, make([]byte, 32)) {
			t.Fatalf("Secret = %x, %v", first, err)
		}
		if again, err := s.Secret(t.Context()); err != nil || !bytes.Equal(first, again) {
			t.Fatalf("Secret was %x, is now %x, %v", first, again, err)
		}
	})
	t.Run("random traffic agrees with a naive model", func(t *testing.T) { checkModel(t, open(t), 1) })
}

const (
	micro  = time.Microsecond
	milli  = time.Millisecond
	second = time.Second
	minute = time.Minute
	hour   = time.Hour
	year   = 365 * 24 * hour
)

// epoch starts every timeline. It is the start of a day, and so of a grid's cell.
var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()

// A timeline tells a story to one store, on a clock that it sets.
type timeline struct {
	*testing.T
	store store.Store
	now   int64
}

// at sets the clock, as an offset from the epoch.
func (l *timeline) at(d time.Duration) *timeline {
	l.now = epoch + d.Microseconds()
	return l
}

// opOn returns an op of 1 on a limit with a new ID.
func opOn(limit store.Limit) store.Op {
	limit.ID = rand.Text()
	return store.Op{Limit: &limit, Key: []byte("key"), Amount: 1}
}

func window(most int64, period time.Duration) store.Op {
	return opOn(store.Limit{Kind: store.Window, Max: most, Period: period})
}

func bucket(rate int64, period time.Duration, burst int64) store.Op {
	return opOn(store.Limit{Kind: store.Bucket, Max: rate, Period: period, Burst: burst})
}

func set(most int64, period time.Duration) store.Op {
	return opOn(store.Limit{Kind: store.Set, Max: most, Period: period})
}

func backoff(free int64, start, most, forget time.Duration) store.Op {
	return opOn(store.Limit{Kind: store.Backoff, Max: free, Start: start, Cap: most, Period: forget})
}

func cost(op store.Op, amount int64) store.Op  { op.Amount = amount; return op }
func key(op store.Op, key string) store.Op     { op.Key = []byte(key); return op }
func member(op store.Op, name string) store.Op { op.Member = []byte(name); return op }
func held(op store.Op) store.Op                { op.Held = true; return op }
func shadow(op store.Op) store.Op              { op.Mode = store.Shadow; return op }
func peek(op store.Op) store.Op                { op.Mode = store.Peek; return op }

// changed returns op under other numbers, as after a reload or an override.
func changed(op store.Op, change func(*store.Limit)) store.Op {
	limit := *op.Limit
	change(&limit)
	op.Limit = &limit
	return op
}

func withMax(op store.Op, most int64) store.Op {
	return changed(op, func(l *store.Limit) { l.Max = most })
}

func withPeriod(op store.Op, period time.Duration) store.Op {
	return changed(op, func(l *store.Limit) { l.Period = period })
}

func withBan(op store.Op, ban time.Duration) store.Op {
	return changed(op, func(l *store.Limit) { l.Ban = ban })
}

func (l *timeline) take(ops ...store.Op) []store.Op {
	l.Helper()
	if err := l.store.Take(l.Context(), l.now, ops); err != nil {
		l.Fatalf("Take: %v", err)
	}
	return ops
}

func (l *timeline) expect(ok bool, op store.Op, want string, args ...any) {
	l.Helper()
	if !ok {
		got := []any{time.Duration(l.now-epoch) * micro, *op.Limit, op.Amount, op.Result}
		l.Fatalf("at %v, limit %+v, amount %d:\ngot  %+v\nwant "+want, append(got, args...)...)
	}
}

// allowed expects op to be charged, leaving that much.
func (l *timeline) allowed(op store.Op, remaining int64) store.Op {
	l.Helper()
	op = l.take(op)[0]
	r := op.Result
	l.expect(r.Charged && !r.Refused && !r.Firm && r.Wait == 0 && r.Remaining == remaining, op, "a charge that leaves %d", remaining)
	return op
}

func (l *timeline) refused(op store.Op, wait time.Duration) store.Op {
	l.Helper()
	op = l.take(op)[0]
	l.expect(op.Result.Refused && !op.Result.Charged && op.Result.Wait == wait, op, "a refusal with a wait of %v", wait)
	return op
}

func (l *timeline) firm(op store.Op, want bool) {
	l.Helper()
	l.expect(op.Result.Firm == want, op, "Firm to be %v", want)
}

// left expects a Peek to find that much remaining, and to grow after reset.
func (l *timeline) left(op store.Op, remaining int64, reset time.Duration) {
	l.Helper()
	op = l.take(peek(op))[0]
	r := op.Result
	l.expect(!r.Charged && r.Remaining == remaining && r.Reset == reset, op, "%d remaining, growing in %v", remaining, reset)
}

func (l *timeline) adjust(op store.Op, delta int64) {
	l.Helper()
	op.Delta = delta
	if err := l.store.Adjust(l.Context(), l.now, []store.Op{op}); err != nil {
		l.Fatalf("Adjust: %v", err)
	}
}

func (l *timeline) refund(op store.Op) {
	l.Helper()
	l.adjust(op, -op.Amount)
}

// record tells the store of a charge made elsewhere.
func (l *timeline) record(op store.Op, at time.Duration, amount int64) {
	l.Helper()
	op.Amount, op.Result = 0, store.Result{At: epoch + at.Microseconds()}
	l.adjust(op, amount)
}

func (l *timeline) reset(ops ...store.Op) {
	l.Helper()
	if err := l.store.Reset(l.Context(), ops); err != nil {
		l.Fatalf("Reset: %v", err)
	}
}

// passes offers op that many times, and counts the charges.
func (l *timeline) passes(op store.Op, times int) (passed int) {
	l.Helper()
	for range times {
		if l.take(op)[0].Result.Charged {
			passed++
		}
	}
	return passed
}

func (l *timeline) count(what string, got, want int) {
	l.Helper()
	if got != want {
		l.Fatalf("%s: got %d, want %d", what, got, want)
	}
}
