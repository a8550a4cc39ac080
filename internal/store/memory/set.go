package memory

import (
	"github.com/tidwall/btree"

	"github.com/aforo-go/aforo/internal/store"
)

// A set's counter has used members, and at is when one was last named.

// Upper bounds in bytes, for the cap.
const setSize, memberSize = 384, 96

// A set keeps its members in two trees, which shrink as members leave and copy
// in constant time for a snapshot.
type set struct {
	byID     *btree.Map[uint64, life]
	byExpiry *btree.BTreeG[member]
	lag      int64 // how far the clock was set back; expiries are stored that much ahead
}

// life is a member's expiry, doubled, plus one if the member is held.
type life int64

func (l life) expiry() int64 { return int64(l >> 1) }
func (l life) held() int64   { return int64(l & 1) }

type member struct {
	Life life
	ID   uint64
}

func newSet() *set {
	return &set{
		byID: new(btree.Map[uint64, life]),
		byExpiry: btree.NewBTreeGOptions(func(a, b member) bool {
			return a.Life < b.Life || a.Life == b.Life && a.ID < b.ID
		}, btree.Options{NoLocks: true}),
	}
}

func (s *set) len() int64 { return int64(s.byID.Len()) }

func (s *set) clone() *set {
	return &set{s.byID.Copy(), s.byExpiry.Copy(), s.lag}
}

// expiry returns when the member of that rank leaves, 0 being the soonest.
func (s *set) expiry(rank int64) int64 {
	m, _ := s.byExpiry.GetAt(int(rank))
	return m.Life.expiry() - s.lag
}

func (s *set) add(m member) {
	s.byID.Set(m.ID, m.Life)
	s.byExpiry.Set(m)
}

func (c *counter) hasMember(id uint64) bool {
	if c.spill == nil || c.spill.set == nil {
		return false
	}
	_, ok := c.spill.set.byID.Get(id)
	return ok
}

func (c *counter) addMember(m member) {
	x := c.spilled()
	if x.set == nil {
		x.set = newSet()
	}
	x.set.add(m)
	c.used, x.held = c.used+1, x.held+m.Life.held()
}

func (c *counter) removeMember(id uint64) (l life, found bool) {
	if c.used == 0 {
		return 0, false
	}
	x := c.spill
	if l, found = x.set.byID.Delete(id); found {
		x.set.byExpiry.Delete(member{l, id})
		c.used, x.held = c.used-1, x.held-l.held()
	}
	return l, found
}

func (c *counter) expireMembers(t int64) {
	if c.used > 0 && c.spill.set.expiry(c.used-1) <= t {
		c.used, c.spill.held, c.spill.set = 0, 0, nil
	}
	for c.used > 0 && c.spill.set.expiry(0) <= t {
		m, _ := c.spill.set.byExpiry.Min()
		c.removeMember(m.ID)
	}
}

// putMember adds or renews a member. Only the op that adds one can hold it.
func (c *counter) putMember(t int64, id uint64, expiry int64, hold bool) (added bool) {
	if s := c.spilled().set; s != nil {
		expiry += s.lag
	}
	l := life(expiry << 1)
	old, found := c.removeMember(id)
	if old.held() == 1 || !found && hold {
		l |= 1
	}
	c.addMember(member{l, id})
	c.at = t
	return !found
}

// adjustMember goes by the member's life, which renewals stretch past that of
// the op which added it.
func (c *counter) adjustMember(n *numbers, t, at int64, op *store.Op, id uint64) {
	switch {
	case op.Amount == 0 && op.Delta > 0:
		expiry := at + n.Period
		if c.hasMember(id) {
			l, _ := c.spill.set.byID.Get(id)
			expiry = max(expiry, l.expiry()-c.spill.set.lag)
		}
		if expiry > t {
			c.putMember(t, id, expiry, false)
		}
	case op.Result.Added:
		if l, found := c.removeMember(id); found && op.Delta >= 0 {
			c.addMember(member{l &^ 1, id})
		}
	}
}
