package memory

import (
	"slices"
	"time"
	"unsafe"

	"github.com/aforo-go/aforo/internal/store"
)

const (
	slack = int64(store.ClockSlack / time.Microsecond)
	// maxDebt and maxWait keep the arithmetic from overflowing.
	maxDebt = 1000 * store.MaxAmount
	maxWait = int64(100 * 365 * 24 * time.Hour / time.Microsecond)
)

// A counter is an entry unpacked. The file of each kind says what used and part
// mean to it. Methods that take a time t need it to be no earlier than at.
type counter struct {
	at, used, part int64
	spill          *spill
	index          uint16 // of the numbers it was written under
	refused        bool   // since its last charge
}

// A spill is what does not fit in an entry.
type spill struct {
	part   int64
	weight int64  // as last accounted
	held   int64  // of a window, in older
	used   int64  // in older
	ban    int64  // its end
	guests uint64 // of an overflow counter, a bit for each key charged to it
	older  []slot
	set    *set
}

func (c *counter) spilled() *spill {
	if c.spill == nil {
		c.spill = new(spill)
	}
	return c.spill
}

func (c *counter) held() int64 {
	if c.spill == nil {
		return 0
	}
	return c.spill.held
}

// hold sets how much of a bucket or backoff is held, within what is used.
func (c *counter) hold(amount int64) {
	if amount = min(max(amount, 0), c.used); amount != c.held() {
		c.spilled().held = amount
	}
}

func (x *spill) weigh() int64 {
	const pointer = 16 // in shard.spills, with that slice's slack
	size := int64(pointer+unsafe.Sizeof(*x)) + int64(cap(x.older))*int64(unsafe.Sizeof(slot{}))
	if x.set != nil {
		size += setSize + memberSize*x.set.len()
	}
	return (size + KeySize - 1) / KeySize
}

func (x *spill) clone() *spill {
	if x == nil {
		return nil
	}
	y := *x
	y.older = slices.Clone(x.older)
	if x.set != nil {
		y.set = x.set.clone()
	}
	return &y
}

func (c *counter) clear() {
	c.at, c.used, c.part, c.refused = 0, 0, 0, false
	if x := c.spill; x != nil {
		*x = spill{weight: x.weight}
	}
}

// rewind moves the counter back to now, after the clock was reset.
func (c *counter) rewind(now int64) {
	by := c.at - now
	c.at = now
	if x := c.spill; x != nil {
		for i := range x.older {
			x.older[i].At -= by
		}
		if x.ban != 0 {
			x.ban -= by
		}
		if x.set != nil {
			x.set.lag += by
		}
	}
}

// advance lets the time up to t pass.
func (c *counter) advance(n *numbers, t int64) {
	switch n.Kind {
	case store.Bucket:
		c.refill(n, t)
	case store.Set:
		c.expireMembers(t)
	case store.Backoff:
		if c.at+n.Period <= t {
			c.used, c.part = 0, 0
			c.hold(0)
		}
	}
}

// room returns what the key can spend, bans aside, which is negative in debt,
// and how much more it could if every held charge came back.
func (c *counter) room(n *numbers, t int64) (free, held int64) {
	switch n.Kind {
	case store.Window:
		used, held := c.tally(n, t)
		return n.Capacity - used, held
	case store.Backoff:
		return c.attemptsLeft(n, t), c.held()
	default:
		return n.Capacity - c.used, c.held()
	}
}

// freeAt returns when room will have grown from free to want, which is above
// free and within capacity.
func (c *counter) freeAt(n *numbers, t, free, want int64) int64 {
	switch n.Kind {
	case store.Window:
		return c.slotsFreeAt(n, t, want-free)
	case store.Bucket:
		return t + c.refillTime(n, want-free)
	case store.Set:
		return c.spill.set.expiry(want - free - 1)
	default:
		if want == 1 {
			return c.nextAttempt(n)
		}
		return c.at + n.Period
	}
}

// judge writes whether op fits and, if not, how long it must wait.
func (c *counter) judge(n *numbers, now, t int64, op *store.Op, member uint64) {
	r := &op.Result
	*r = store.Result{}
	free, held := c.room(n, t)
	ban := c.banEnd(n, t)
	if ban == t && (op.Amount <= free || n.Max > 0 && c.hasMember(member)) {
		return
	}
	r.Refused, r.Firm = true, ban > t || op.Amount > free+held
	if r.Firm && ban == t && n.Kind == store.Window && n.Ban > 0 && op.Mode != store.Peek {
		ban = t + n.Ban
		c.spilled().ban = ban
	}
	fits := t
	if op.Amount > n.Capacity {
		fits, r.Firm = now+n.Period, true
	} else if op.Amount > free {
		fits = c.freeAt(n, t, free, op.Amount)
	}
	r.Wait = duration(max(fits, ban) - now)
	c.refused = true
}

func (c *counter) charge(n *numbers, t int64, op *store.Op, member uint64) {
	var held int64
	if op.Held {
		held = op.Amount
	}
	switch n.Kind {
	case store.Window:
		c.addSlot(n, t, slot{t, op.Amount, held})
	case store.Bucket:
		c.used += op.Amount
		c.hold(c.held() + held)
	case store.Set:
		op.Result.Added = c.putMember(t, member, t+n.Period, op.Held)
	case store.Backoff:
		c.addAttempts(t, op.Amount)
		c.hold(c.held() + held)
	}
	op.Result.Charged, op.Result.At, c.refused = true, t, false
}

// gauge writes Remaining and Reset.
func (c *counter) gauge(n *numbers, now, t int64, r *store.Result) {
	free, _ := c.room(n, t)
	if ban := c.banEnd(n, t); ban > t {
		if free < 1 && n.Capacity > 0 {
			ban = max(ban, c.freeAt(n, t, free, 1))
		}
		r.Reset = duration(ban - now)
		return
	}
	r.Remaining = max(free, 0)
	if r.Remaining < n.Capacity {
		r.Reset = duration(c.freeAt(n, t, free, r.Remaining+1) - now)
	}
}

func (c *counter) adjust(n *numbers, t int64, op *store.Op, member uint64) {
	at := op.Result.At
	if op.Amount == 0 {
		at = min(at, t)
	}
	var released int64
	if op.Held {
		released = op.Amount
	}
	switch n.Kind {
	case store.Window:
		c.adjustSlot(n, t, at, op, released)
	case store.Bucket:
		c.adjustBucket(n, t-at, op.Delta, released)
	case store.Set:
		c.adjustMember(n, t, at, op, member)
	case store.Backoff:
		c.adjustAttempts(n, t, at, op.Delta, released)
	}
}

// idle reports, without changing c, whether it is as good as new at t.
func (c *counter) idle(n *numbers, t int64) bool {
	switch {
	case c.spill != nil && c.spill.ban > t:
		return false
	case c.used == 0:
		return true
	case n.Kind == store.Set:
		return c.spill.set.expiry(c.used-1) <= t
	case n.Kind == store.Bucket && n.Max > 0:
		return t > c.at && refills(n, t-c.at, c.part, c.used)
	default:
		return c.at+n.Period <= t
	}
}

func duration(micros int64) time.Duration {
	return time.Duration(min(micros, maxWait)) * time.Microsecond
}
