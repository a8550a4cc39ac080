package fallback

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/internal/store/memory"
)

func TestFloodCostsACallASecondAndIsToldTheTruth(t *testing.T) {
	eachKind(t, 1, func(r *rig, op store.Op) {
		other := named("other", limit(store.Window, 100))
		r.try(r.a, other)
		r.admitted(r.a, op, 30)
		first, start, calls := r.take(r.a, op, other)[0].Result, time.Now(), r.calls()
		for range 1000 {
			time.Sleep(10 * time.Millisecond)
			ops := r.take(r.a, op, other)
			want(r, "wait", ops[0].Result.Wait, first.Wait-time.Since(start))
			want(r, "other limit", ops[1].Result.Charged, false)
		}
		want(r, "calls in 10 s", r.calls()-calls, 11)
		want(r, "other limit's remainder", r.take(r.a, op, other)[1].Result.Remaining, 99)
	})
}

func TestFloodOfVaryingCostsIsCheapToo(t *testing.T) {
	run(t, 1, func(r *rig) {
		op := limit(store.Window, 1000)
		r.try(r.a, costing(1000, op))
		calls := r.calls()
		for cost := range int64(500) {
			want(r, "wait", r.try(r.a, costing(cost+1, op)).Wait, time.Hour)
		}
		want(r, "calls", r.calls()-calls, 1+maxDetours)
	})
}

func TestRememberedRefusalTellsAnotherLimitsLongerWait(t *testing.T) {
	run(t, 2, func(r *rig) {
		address, account := limit(store.Window, 1), named("account", limit(store.Window, 1))
		address.Limit.Period = time.Minute
		r.try(r.fleet[1], account)
		r.admitted(r.a, address, 5)
		for range 5 {
			want(r, "wait", r.take(r.a, address, account)[1].Result.Wait, time.Hour)
		}
	})
}

func TestFloodOfVaryingAccountsIsCheapToo(t *testing.T) {
	run(t, 1, func(r *rig) {
		address, account := limit(store.Window, 1), named("account", limit(store.Window, 1))
		r.admitted(r.a, address, 2)
		calls := r.calls()
		for i := range 1000 {
			time.Sleep(10 * time.Millisecond)
			account.Key = fmt.Append(nil, i)
			want(r, "refused", r.take(r.a, address, account)[0].Result.Refused, true)
		}
		want(r, "calls in 10 s", r.calls()-calls, 11+maxDetours)
	})
}

func TestLookAtAnOffenderAsksTheStoreAndFreesNobody(t *testing.T) {
	eachKind(t, 2, func(r *rig, op store.Op) {
		r.admitted(r.fleet[1], op, 30)
		r.admitted(r.a, op, 1)
		look, calls := op, r.calls()
		look.Mode = store.Peek
		want(r, "refused", r.try(r.a, look).Refused, true)
		want(r, "calls", r.calls()-calls, 1)
		r.cut()
		want(r, "admitted in an outage", r.admitted(r.a, op, 5), 0)
	})
}

func TestOnlyAnEasedLimitFreesAnOffenderInAnOutage(t *testing.T) {
	eachKind(t, 2, func(r *rig, op store.Op) {
		r.admitted(r.fleet[1], op, 30)
		r.admitted(r.a, op, 1)
		r.cut()
		want(r, "under a lower limit", r.admitted(r.a, limit(op.Limit.Kind, 20), 5), 0)
		want(r, "under a higher one", r.admitted(r.a, limit(op.Limit.Kind, 60), 5), 5)
	})
}

func TestRefundLiftsNoBanInAnOutage(t *testing.T) {
	run(t, 2, func(r *rig) {
		op := limit(store.Window, 30)
		op.Limit.Ban = 24 * time.Hour
		running := r.take(r.a, held(op))[0]
		r.admitted(r.fleet[1], op, 29)
		want(r, "wait", r.try(r.a, costing(2, op)).Wait, op.Limit.Ban)
		r.cut()
		r.adjust(r.a, running, -1)
		want(r, "admitted", r.admitted(r.a, costing(2, op), 5), 0)
		want(r, "admitted at a smaller cost", r.admitted(r.a, op, 5), 0)
	})
}

func TestResetsTakeEffect(t *testing.T) {
	run(t, 2, func(r *rig) {
		op := limit(store.Window, 1)
		r.admitted(r.a, op, 2)
		want(r, "error", r.a.Reset(r.Context(), []store.Op{op}), nil)
		want(r, "after a reset here", r.admitted(r.a, op, 2), 1)
		want(r, "error", r.fleet[1].Reset(r.Context(), []store.Op{op}), nil)
		pass(time.Second)
		want(r, "a second after a reset elsewhere", r.admitted(r.a, op, 2), 1)
		want(r, "under a raised limit", r.admitted(r.a, limit(store.Window, 2), 2), 1)
	})
}

func TestSlotFreedElsewhereIsTakenAtOnce(t *testing.T) {
	run(t, 2, func(r *rig) {
		op := held(limit(store.Set, 1))
		slot := r.take(r.fleet[1], op)[0]
		r.adjust(r.fleet[1], slot, 0)
		op.Member = []byte("waiting")
		want(r, "refused", r.try(r.a, op).Refused, true)
		r.adjust(r.fleet[1], slot, -1)
		want(r, "admitted", r.try(r.a, op).Charged, true)
	})
}

// Two instances get random traffic. Each verdict must be the shared store's own.
func TestMemoryNeverRefusesWhatTheStoreWouldAllow(t *testing.T) {
	eachKind(t, 2, func(r *rig, op store.Op) {
		random := rand.New(rand.NewPCG(1, 2))
		*op.Limit = store.Limit{Kind: op.Limit.Kind, Max: 4, Burst: 4, Period: 3 * time.Second, Start: time.Second, Cap: 2 * time.Second}
		op.Held = true
		var open []store.Op
		remembered, lastCharge := 0, [2]time.Time{}
		for range 5000 {
			time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond)
			i := random.IntN(2)
			s := r.fleet[i]
			if len(open) > 0 && random.IntN(8) == 0 {
				r.adjust(s, open[0], -open[0].Amount*random.Int64N(2))
				open = open[1:]
			}
			if op.Member = fmt.Append(nil, random.IntN(7)); op.Limit.Kind <= store.Bucket {
				op.Amount = 1 + random.Int64N(3)
			}
			truth := []store.Op{op}
			truth[0].Mode = store.Peek
			_ = r.Store.Take(r.Context(), time.Now().UnixMicro(), truth)
			calls := r.calls()
			got := r.take(s, op)[0]
			undisturbed := time.Since(lastCharge[1-i]) > time.Second
			if got.Result.Refused != truth[0].Result.Refused || undisturbed && got.Result.Wait < truth[0].Result.Wait {
				r.Fatalf("got %+v, the store says %+v", got.Result, truth[0].Result)
			}
			if got.Result.Charged {
				open, lastCharge[i] = append(open, got), time.Now()
			} else if r.calls() == calls {
				remembered++
			}
		}
		want(r, "anything remembered", remembered > 0, op.Limit.Kind != store.Set)
	})
}

func TestMemoryIsBoundedAndKeepsLongWaits(t *testing.T) {
	var m refusals
	offender := limit(store.Window, 1)
	offender.Result = store.Result{Refused: true, Firm: true, Wait: time.Hour}
	m.learn(0, []store.Op{offender}, false)
	spray := []store.Op{offender}
	spray[0].Result.Wait = time.Minute
	for i := range 2 * refusalShards * refusalsPerShard {
		spray[0].Key = fmt.Append(nil, i)
		m.learn(0, spray, false)
	}
	for i := range m {
		if n := len(m[i].answers); n > refusalsPerShard {
			t.Errorf("a shard holds %d", n)
		}
	}
	if _, ok := m.standing(1, &offender); !ok {
		t.Error("the offender was forgotten")
	}
}

func BenchmarkHealthyTake(b *testing.B) {
	shared := &server{Store: memory.New(memory.Options{})}
	defer shared.Store.Close()
	s := New(shared, memory.New(memory.Options{}), Options{Instances: 3, Logger: slog.New(slog.DiscardHandler)})
	defer s.Close()
	ops := []store.Op{limit(store.Window, store.MaxAmount)}
	b.ReportAllocs()
	for b.Loop() {
		_ = s.Take(b.Context(), time.Now().UnixMicro(), ops)
	}
}
