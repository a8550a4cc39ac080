package fallback

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/store"
)

func TestEachInstanceAdmitsItsShareAndReportsIt(t *testing.T) {
	eachKind(t, 3, func(r *rig, op store.Op) {
		r.cut()
		want(r, "first", r.admitted(r.a, op, 50), 10)
		want(r, "second", r.admitted(r.fleet[1], op, 50), 10)
		r.mend()
		want(r, "left on return", r.left(op), 10)
		want(r, "shared again", r.admitted(r.fleet[2], op, 50), 10)
	})
}

func TestShareIncludesWhatPassedJustBefore(t *testing.T) {
	eachKind(t, 3, func(r *rig, op store.Op) {
		r.admitted(r.a, op, 6)
		r.cut()
		want(r, "admitted", r.admitted(r.a, op, 50), 4)
	})
}

func TestFlappingStoreGivesNoSecondShare(t *testing.T) {
	eachKind(t, 3, func(r *rig, op store.Op) {
		passed := 0
		for range 3 {
			r.cut()
			pass(lease)
			passed += r.admitted(r.a, op, 50)
			r.mend()
		}
		want(r, "admitted", passed, 10)
	})
}

func TestShareIsAtLeastOneOfAnOpenLimit(t *testing.T) {
	run(t, 3, func(r *rig) {
		r.cut()
		want(r, "of 2", r.admitted(r.a, limit(store.Window, 2), 5), 1)
		want(r, "of 0", r.admitted(r.a, onFailure(store.FailAllow, limit(store.Bucket, 0)), 5), 0)
	})
}

func TestClientOfOneInstanceOwesNoDebtInAnOutage(t *testing.T) {
	run(t, 3, func(r *rig) {
		op := limit(store.Bucket, 30)
		op.Limit.Period = 10 * time.Second
		for range 10 {
			pass(op.Limit.Period)
			want(r, "shared", r.admitted(r.a, op, 30), 30)
		}
		r.cut()
		pass(op.Limit.Period)
		want(r, "alone", r.admitted(r.a, op, 30), 10)
	})
}

func TestRefuseAndAllow(t *testing.T) {
	eachKind(t, 3, func(r *rig, op store.Op) {
		r.cut()
		local, shadow := named("local", limit(store.Window, 30)), named("shadow", onFailure(store.FailRefuse, limit(store.Window, 30)))
		shadow.Mode = store.Shadow
		ops := r.take(r.a, local, named("refuse", onFailure(store.FailRefuse, limit(op.Limit.Kind, 30))))
		want(r, "refuse", ops[1].Result, unavailable)
		want(r, "beside a refusal", ops[0].Result.Charged, false)
		want(r, "beside a shadow", r.take(r.a, local, shadow)[0].Result.Remaining, 9)

		op = onFailure(store.FailAllow, op)
		op.Limit.Period = time.Minute
		want(r, "allow", r.admitted(r.a, op, 100), 100)
		want(r, "allow beside a refusal", r.take(r.a, op, costing(10, local))[0].Result.Charged, false)
		r.mend()
		want(r, "left on return", r.left(op), 0)
		pass(time.Minute)
		want(r, "left a period later", r.left(op), 30)
	})
}

func TestRefusedClientStaysRefusedForItsWait(t *testing.T) {
	eachKind(t, 3, func(r *rig, op store.Op) {
		op.Limit.Period = 3 * time.Minute
		r.admitted(r.fleet[1], op, 30)
		wait := r.try(r.a, op).Wait
		start := time.Now()
		r.cut()
		want(r, "admitted", r.admitted(r.a, op, 5), 0)
		want(r, "wait", r.try(r.a, op).Wait, wait-time.Since(start))
		pass(wait - time.Since(start))
		want(r, "after the wait", r.try(r.a, op).Charged, true)
	})
}

func TestFullSetStillAdmitsItsMembersInAnOutage(t *testing.T) {
	run(t, 3, func(r *rig) {
		op := limit(store.Set, 30)
		r.try(r.a, op)
		r.admitted(r.fleet[1], op, 29)
		r.admitted(r.a, op, 1)
		r.try(r.a, op)
		r.cut()
		want(r, "member", r.try(r.a, op).Charged, true)
		want(r, "strangers", r.admitted(r.a, op, 5), 0)
	})
}

func TestRefundsReachTheChargeOnEitherSide(t *testing.T) {
	for _, skew := range []time.Duration{0, 3 * time.Hour, -3 * time.Hour} {
		t.Run(skew.String(), func(t *testing.T) {
			eachKind(t, 1, func(r *rig, op store.Op) {
				r.mu.Lock()
				r.skew = skew
				r.mu.Unlock()
				charge := func(member string) store.Op {
					op.Member = []byte(member)
					pass(time.Millisecond)
					return r.take(r.a, held(op))[0]
				}
				before := charge("before")
				r.cut()
				during, late := charge("during"), charge("late")
				charge("kept")
				r.adjust(r.a, before, -1)
				r.adjust(r.a, during, -1)
				want(r, "left here", charge("also kept").Result.Remaining, 27)
				r.mend()
				want(r, "left on return", r.left(op), 27)
				r.adjust(r.a, late, -1)
				pass(heartbeat)
				want(r, "left after a late refund", r.left(op), 28)
			})
		})
	}
}

func TestCostAboveItsReservationArrivesAsDebt(t *testing.T) {
	run(t, 1, func(r *rig) {
		op := limit(store.Bucket, 100)
		op.Limit.Period = time.Minute
		r.cut()
		r.adjust(r.a, r.take(r.a, held(costing(50, op)))[0], 150)
		r.mend()
		pass(time.Minute - heartbeat)
		want(r, "left", r.left(op), 0)
	})
}

func TestRefundOfUnknownFateIsNotRepeated(t *testing.T) {
	run(t, 1, func(r *rig) {
		op := limit(store.Window, 100)
		charged := r.take(r.a, held(costing(10, op)), held(costing(10, named("other", limit(store.Window, 100)))))
		r.fail(errSilent)
		r.adjust(r.a, charged[0], -10)
		r.adjust(r.a, charged[1], 5)
		r.mend()
		want(r, "refunded", r.left(op), 90)
		want(r, "surcharged", r.left(charged[1]), 85)
	})
}

func TestOnlyTheFirstFewWait(t *testing.T) {
	run(t, 1, func(r *rig) {
		r.fail(errSilent)
		start := time.Now()
		want(r, "admitted", r.admitted(r.a, limit(store.Window, 30), 100), 30)
		want(r, "waited", time.Since(start), maxFailures*timeout)
		pass(time.Minute)
		want(r, "degraded", r.a.State().Degraded && errors.Is(r.a.State().LastError, errSilent), true)
		r.mend()
		want(r, "degraded after a second", r.a.State().Degraded, false)
		lines := strings.Split(strings.TrimSpace(r.log.String()), "\n")
		if len(lines) != 2 || !strings.Contains(lines[0], "no answer") || !strings.Contains(lines[1], "is back") {
			r.Errorf("log: %q", lines)
		}
	})
}

func TestBusyStoreAndImpatientCallersAreNoOutage(t *testing.T) {
	run(t, 1, func(r *rig) {
		op := limit(store.Window, 30)
		gone, cancel := context.WithCancel(r.Context())
		cancel()
		for range 10 {
			want(r, "cancelled", r.a.Take(gone, 0, []store.Op{op}), context.Canceled)
		}
		r.fail(ErrBusy)
		for range 10 {
			want(r, "busy", r.try(r.a, op), unavailable)
			pass(heartbeat)
		}
		want(r, "log", r.log.String(), "")
	})
}

func TestFleetFindsItsSize(t *testing.T) {
	run(t, 3, func(r *rig) {
		want(r, "at first", r.a.State().Instances, 3)
		r.cut()
		pass(time.Minute)
		late := r.join(5)
		want(r, "started in an outage", late.State().Degraded && late.State().Instances == 5, true)
		r.mend()
		want(r, "just back", r.a.State().Instances >= 3, true)
		pass(lease + heartbeat)
		want(r, "settled", late.State().Instances, 4)
		late.Close()
		pass(heartbeat)
		want(r, "after one left", r.a.State().Instances, 3)
	})
}

func TestLookAndResetFailInAnOutage(t *testing.T) {
	run(t, 3, func(r *rig) {
		op := limit(store.Window, 30)
		r.cut()
		r.admitted(r.a, op, 20)
		for _, look := range []store.Op{op, onFailure(store.FailAllow, limit(store.Window, 30))} {
			look.Mode = store.Peek
			want(r, "look", r.try(r.a, look), unavailable)
		}
		want(r, "error", errors.Is(r.a.Reset(r.Context(), []store.Op{op}), errDown), true)
		want(r, "admitted", r.admitted(r.a, op, 1), 0)
		r.mend()
		want(r, "left", r.left(op), 20)
	})
}

func TestLedgerIsBoundedAndRefundsNothingItDropped(t *testing.T) {
	run(t, 1, func(r *rig) {
		op := limit(store.Window, 100)
		op.Limit.Period = time.Minute
		r.try(r.a, costing(10, op))
		r.cut()
		spray := op
		for i := range maxLedger>>12 + maxLedger>>16 {
			spray.Key = fmt.Appendf(nil, "%*d", 1<<12-entrySize, i)
			r.try(r.a, spray)
		}
		dropped := r.take(r.a, held(costing(10, op)))[0]
		state := r.a.State()
		want(r, "pending", state.Pending, maxLedger>>12)
		want(r, "dropped", state.Dropped, maxLedger>>16+1)
		r.mend()
		r.adjust(r.a, dropped, -10)
		pass(heartbeat)
		want(r, "left", r.left(op), 90)

		r.cut()
		r.try(r.a, op)
		pass(time.Minute + heartbeat)
		want(r, "pending a period later", r.a.State().Pending, 0)
	})
}

func TestLoadDoesNotProlongAnOutage(t *testing.T) {
	run(t, 1, func(r *rig) {
		r.cut()
		r.fail(ErrBusy)
		pass(heartbeat)
		want(r, "result", r.try(r.a, limit(store.Window, 30)), unavailable)
	})
}

func TestHeartbeatFromBeforeAnOutageDoesNotEndIt(t *testing.T) {
	run(t, 1, func(r *rig) {
		r.fail(errors.Join(ErrBusy, errSilent))
		pass(heartbeat + timeout*3/2) // past a Ping, and into the heartbeat after it
		r.fail(errDown)
		r.admitted(r.a, limit(store.Window, 30), maxFailures)
		pass(timeout)
		want(r, "degraded", r.a.State().Degraded, true)
	})
}
