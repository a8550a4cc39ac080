package memory

import "github.com/aforo-go/aforo/internal/store"

// quick charges op in the commonest case, a known key with room in a window's
// newest slot or in a bucket, without unpacking the entry. Otherwise it reports
// false, having changed nothing. It is a short cut only: it must give what
// judge and conclude would.
func (b *binding) quick(e *entry, spills []*spill, now int64, op *store.Op) bool {
	if op.Held || op.Mode == store.Peek || e.word>>indexShift != uint64(b.index) || e.word&refusedBit != 0 || e.at > now+slack {
		return false
	}
	t, used := max(now, e.at), e.used
	var free, grows int64
	switch {
	case b.Kind == store.Window && shareSlot(&b.numbers, e.at, t):
		free, grows = b.Capacity-used-op.Amount, t+b.Period
		if e.word&spilledBit != 0 {
			x := spills[e.word&partMask]
			free, grows = free-x.used, x.oldest(t)+b.Period
			if grows <= t || x.ban > t {
				return false
			}
		}
		if free < 0 || free == 0 && b.Ban > 0 { // conclude makes room for the ban
			return false
		}
	case b.Kind == store.Bucket && e.word&spilledBit == 0:
		var part int64
		used, part = refilled(&b.numbers, t-e.at, used, int64(e.word&partMask))
		if free = b.Capacity - used - op.Amount; free < 0 {
			return false
		}
		grows = t + (b.Period-part+b.Max-1)/b.Max
		e.word = e.word&^partMask | uint64(part)
	default:
		return false
	}
	e.at, e.used = t, used+op.Amount
	r := &op.Result
	*r = store.Result{}
	r.Charged, r.At, r.Remaining, r.Reset = true, t, free, duration(grows-now)
	return true
}
