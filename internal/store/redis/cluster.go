package redis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/internal/store/fallback"
)

// run carries out a request in as few atomic steps as its slots allow.
func (s *Store) run(ctx context.Context, r request, ops []store.Op) error {
	if !r.cluster {
		return s.send(ctx, r, &s.lanes[0], ops)
	}
	parts := split(ops, r.apart)
	switch {
	case len(parts) > 1 && r.verb == verbTake:
		return s.takeParts(ctx, r, ops, parts)
	case len(parts) > 1:
		return s.runParts(ctx, r, ops, parts)
	case r.apart:
		return s.send(ctx, r, &lane{index: laneOf(&ops[0])}, ops)
	}
	err := s.send(ctx, r, &s.lanes[laneOf(&ops[0])], ops)
	if replied(err, "TRYAGAIN") { // the slot is moving, and nothing ran
		r.apart = true
		return s.run(ctx, r, ops)
	}
	return err
}

// split groups the indexes of ops by slot, or else by counter.
func split(ops []store.Op, byCounter bool) [][]int {
	var parts [][]int
	var partOfLane [lanes]int // plus one
	for i := range ops {
		lane := laneOf(&ops[i])
		part := partOfLane[lane] - 1
		if byCounter {
			part = slices.IndexFunc(parts, func(part []int) bool {
				a, b := &ops[part[0]], &ops[i]
				return a.Limit.ID == b.Limit.ID && a.Limit.Kind == b.Limit.Kind && slices.Equal(a.Key, b.Key)
			})
		}
		if part < 0 {
			part, parts = len(parts), append(parts, nil)
			partOfLane[lane] = len(parts)
		}
		parts[part] = append(parts[part], i)
	}
	return parts
}

// runParts runs the parts side by side.
func (s *Store) runParts(ctx context.Context, r request, ops []store.Op, parts [][]int) error {
	errs := make([]error, len(parts))
	var wg sync.WaitGroup
	for p, part := range parts {
		wg.Go(func() {
			some := make([]store.Op, len(part))
			for i, at := range part {
				some[i] = ops[at]
			}
			errs[p] = s.run(ctx, r, some)
			for i, at := range part {
				ops[at].Result = some[i].Result
			}
		})
	}
	wg.Wait()
	return outcome(errs)
}

// outcome is the error of a call whose parts ended in errs. It did nothing only
// if every part did nothing, and it is busy if any part is.
func outcome(errs []error) error {
	err := firstError(errs)
	if err == nil {
		return nil
	}
	if errors.Is(err, fallback.ErrNotApplied) &&
		slices.ContainsFunc(errs, func(err error) bool { return !errors.Is(err, fallback.ErrNotApplied) }) {
		err = errors.New("only some slots were reached: " + err.Error())
	}
	if !errors.Is(err, fallback.ErrBusy) && errors.Is(errors.Join(errs...), fallback.ErrBusy) {
		return fmt.Errorf("%w: %w", fallback.ErrBusy, err)
	}
	return err
}

// takeParts judges on every slot before it charges any, so that a refused
// client never holds capacity that others need. Only a request that loses a
// race between the two steps has to be refunded.
func (s *Store) takeParts(ctx context.Context, r request, ops []store.Op, parts [][]int) error {
	judge := r
	judge.veto = vetoEnforce
	if err := s.runParts(ctx, judge, ops, parts); err != nil {
		return err
	}
	if r.veto |= refusals(ops); r.veto&vetoEnforce != 0 {
		return nil
	}
	judged := slices.Clone(ops)
	if err := s.runParts(ctx, r, ops, parts); err != nil {
		return err
	}

	lost := refusals(ops)
	var refunds []store.Op
	for i, op := range ops {
		if op.Result.Charged && (lost&vetoEnforce != 0 || lost&vetoShadow != 0 && op.Mode == store.Shadow) {
			op.Delta = -op.Amount
			refunds, ops[i].Result = append(refunds, op), judged[i].Result
		}
	}
	if len(refunds) > 0 {
		r.verb = verbAdjust
		// The verdict stands either way: a lost refund admits less, never more.
		_ = s.run(context.WithoutCancel(ctx), r, refunds)
	}
	return nil
}

func refusals(ops []store.Op) (v veto) {
	for i := range ops {
		switch op := &ops[i]; {
		case op.Result.Refused && op.Mode == store.Enforce:
			v |= vetoEnforce
		case op.Result.Refused && op.Mode == store.Shadow:
			v |= vetoShadow
		}
	}
	return v
}
