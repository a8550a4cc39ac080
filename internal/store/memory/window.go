package memory

import (
	"slices"

	"github.com/aforo-go/aforo/internal/store"
)

// A window's newest slot is the counter's at, used and part (what is held), so
// most charges write to the entry alone. Older slots spill, oldest first.

// maxSlots is reached only by charges made elsewhere or under other numbers.
const maxSlots = 2 * store.Slots

type slot struct{ At, Amount, Held int64 }

// tally sums the live slots.
func (c *counter) tally(n *numbers, t int64) (used, held int64) {
	expired := t - n.Period
	if c.at <= expired {
		return 0, 0
	}
	used, held = c.used, c.part
	if x := c.spill; x != nil {
		used, held = used+x.used, held+x.held
		for i := 0; i < len(x.older) && x.older[i].At <= expired; i++ {
			used, held = used-x.older[i].Amount, held-x.older[i].Held
		}
	}
	return used, held
}

// slotsFreeAt returns when amount will have expired from the live slots.
func (c *counter) slotsFreeAt(n *numbers, t, amount int64) int64 {
	if c.spill != nil {
		for _, s := range c.spill.older {
			if s.At+n.Period > t {
				if amount -= s.Amount; amount <= 0 {
					return s.At + n.Period
				}
			}
		}
	}
	return c.at + n.Period
}

// banEnd returns t outside a ban.
func (c *counter) banEnd(n *numbers, t int64) int64 {
	x := c.spill
	if x == nil || x.ban == 0 {
		return t
	}
	if x.ban > t+n.Ban+slack { // the clock was reset, or the ban shortened
		return t + n.Ban
	}
	return max(x.ban, t)
}

// shareSlot reports whether charges at two times, in order, belong together.
func shareSlot(n *numbers, early, late int64) bool {
	return early == late || n.Max > store.Slots && late-late%max(n.Period/store.Slots, 1) <= early
}

func (c *counter) addSlot(n *numbers, t int64, s slot) {
	if s.At >= c.at && shareSlot(n, c.at, s.At) {
		c.at, c.used, c.part = s.At, min(c.used+s.Amount, maxDebt), c.part+s.Held
		return
	}
	if c.spill == nil && (c.used == 0 || c.at+n.Period <= t) {
		c.at, c.used, c.part = s.At, s.Amount, s.Held
		return
	}
	if c.used > 0 && s.At > c.at {
		if x := c.spilled(); len(x.older) < maxSlots-1 && x.oldest(c.at)+n.Period > t {
			x.push(slot{c.at, c.used, c.part})
			c.at, c.used, c.part = s.At, s.Amount, s.Held
			return
		}
	}
	c.insertSlot(n, t, s)
}

// oldest returns the time of the first slot, given that of the newest.
func (x *spill) oldest(newest int64) int64 {
	if len(x.older) == 0 {
		return newest
	}
	return x.older[0].At
}

func (x *spill) push(slots ...slot) {
	for _, s := range slots {
		x.used, x.held = x.used+s.Amount, x.held+s.Held
		x.older = append(x.older, s)
	}
}

func (c *counter) insertSlot(n *numbers, t int64, s slot) {
	slots := c.liveSlots(n, t, make([]slot, 0, maxSlots))
	i := firstSince(slots, s.At)
	switch {
	case i < len(slots) && shareSlot(n, s.At, slots[i].At):
	case i > 0 && shareSlot(n, slots[i-1].At, s.At):
		i--
	case len(slots) >= maxSlots:
		i = min(i, len(slots)-1)
	default:
		slots = slices.Insert(slots, i, slot{At: s.At})
	}
	into := slots[i]
	slots[i] = slot{max(into.At, s.At), min(into.Amount+s.Amount, maxDebt), into.Held + s.Held}
	c.setSlots(slots)
}

func (c *counter) adjustSlot(n *numbers, t, at int64, op *store.Op, released int64) {
	if at+n.Period <= t {
		return
	}
	if op.Amount == 0 {
		if op.Delta > 0 {
			c.insertSlot(n, t, slot{At: at, Amount: op.Delta})
		}
		return
	}
	slots := c.liveSlots(n, t, make([]slot, 0, maxSlots))
	i := firstSince(slots, at)
	if i == len(slots) || !shareSlot(n, at, slots[i].At) {
		return
	}
	s := &slots[i]
	s.Amount = min(s.Amount+op.Delta, maxDebt)
	s.Held = min(max(s.Held-released, 0), s.Amount)
	if s.Amount <= 0 {
		slots = slices.Delete(slots, i, i+1)
	}
	c.setSlots(slots)
}

func firstSince(slots []slot, at int64) int {
	i := len(slots)
	for i > 0 && slots[i-1].At >= at {
		i--
	}
	return i
}

func (c *counter) liveSlots(n *numbers, t int64, buf []slot) []slot {
	if c.used == 0 {
		return buf
	}
	if c.spill != nil {
		buf = append(buf, c.spill.older...)
	}
	buf = append(buf, slot{c.at, c.used, c.part})
	return buf[firstSince(buf, t-n.Period+1):]
}

func (c *counter) setSlots(slots []slot) {
	var newest slot
	if last := len(slots) - 1; last >= 0 {
		newest, slots = slots[last], slots[:last]
	}
	c.at, c.used, c.part = newest.At, newest.Amount, newest.Held
	if len(slots) == 0 && c.spill == nil {
		return
	}
	x := c.spilled()
	x.older, x.used, x.held = x.older[:0], 0, 0
	x.push(slots...)
}
