package storetest

import (
	"math/big"

	"github.com/aforo-go/aforo/internal/store"
)

// A model is one counter, kept in the plainest way.
type model interface {
	// room bounds what the key may spend now, counting or ignoring held charges.
	// The bounds differ only where a store may give capacity back late.
	room(now int64, ignoreHeld bool) (least, most int64)
	// add notes a charge, and returns what to call when it is adjusted.
	add(op store.Op) (adjust func(now, delta int64))
}

func newModel(l *store.Limit) model {
	period := l.Period.Microseconds()
	switch l.Kind {
	case store.Window:
		return &windowModel{limit: l, period: period}
	case store.Bucket:
		return &bucketModel{limit: l, period: period}
	case store.Set:
		return &setModel{limit: l, period: period, members: map[string]*charge{}}
	default:
		return &backoffModel{limit: l, period: period}
	}
}

type charge struct {
	at, amount int64
	held       bool
}

func heldAmount(op store.Op) int64 {
	if op.Held {
		return op.Amount
	}
	return 0
}

type windowModel struct {
	limit   *store.Limit
	period  int64
	charges []*charge
}

func (m *windowModel) room(now int64, ignoreHeld bool) (least, most int64) {
	var late int64
	if m.limit.Max > store.Slots {
		late = m.period / store.Slots
	}
	least, most = m.limit.Max, m.limit.Max
	for _, c := range m.charges {
		if c.held && ignoreHeld {
			continue
		}
		if now < c.at+m.period {
			most -= c.amount
		}
		if now < c.at+m.period+late {
			least -= c.amount
		}
	}
	return least, most
}

func (m *windowModel) add(op store.Op) func(now, delta int64) {
	c := &charge{op.Result.At, op.Amount, op.Held}
	m.charges = append(m.charges, c)
	return func(now, delta int64) {
		if now < c.at+m.period {
			c.amount, c.held = c.amount+delta, false
		}
	}
}

type bucketModel struct {
	limit    *store.Limit
	period   int64
	used     big.Rat
	at, held int64
}

func (m *bucketModel) refill(elapsed int64) *big.Rat {
	rate := big.NewRat(m.limit.Max, m.period)
	return rate.Mul(rate, big.NewRat(elapsed, 1))
}

// change adds to what is used as of now, and returns that rounded up.
func (m *bucketModel) change(now, delta, held int64) int64 {
	m.used.Sub(&m.used, m.refill(now-m.at))
	m.used.Add(&m.used, big.NewRat(delta, 1))
	if m.used.Sign() < 0 {
		m.used.SetInt64(0)
	}
	used := new(big.Int).Quo(m.used.Num(), m.used.Denom()).Int64()
	if !m.used.IsInt() {
		used++
	}
	m.at, m.held = now, min(max(m.held+held, 0), used)
	return used
}

func (m *bucketModel) room(now int64, ignoreHeld bool) (least, most int64) {
	free := m.limit.Burst - m.change(now, 0, 0)
	if ignoreHeld {
		free += m.held
	}
	return free, free
}

func (m *bucketModel) add(op store.Op) func(now, delta int64) {
	m.change(op.Result.At, op.Amount, heldAmount(op))
	return func(now, delta int64) {
		m.change(now, 0, 0)
		if age := now - op.Result.At; age < m.period || m.refill(age).Cmp(big.NewRat(m.limit.Burst, 1)) < 0 {
			m.change(now, delta, -heldAmount(op))
		}
	}
}

type setModel struct {
	limit   *store.Limit
	period  int64
	members map[string]*charge
}

func (m *setModel) live(name []byte, now int64) bool {
	c := m.members[string(name)]
	return c != nil && now < c.at+m.period
}

func (m *setModel) room(now int64, ignoreHeld bool) (least, most int64) {
	free := m.limit.Max
	for name, c := range m.members {
		if m.live([]byte(name), now) && (!ignoreHeld || !c.held) {
			free--
		}
	}
	return free, free
}

func (m *setModel) add(op store.Op) func(now, delta int64) {
	name := string(op.Member)
	if m.live(op.Member, op.Result.At) {
		m.members[name].at = op.Result.At
		return func(_, _ int64) {}
	}
	m.members[name] = &charge{op.Result.At, 1, op.Held}
	return func(_, delta int64) {
		if delta < 0 {
			delete(m.members, name)
		} else if c := m.members[name]; c != nil {
			c.held = false
		}
	}
}

type backoffModel struct {
	limit                   *store.Limit
	period                  int64
	attempts, held          int64
	latest, beforeTheLatest int64
}

func (m *backoffModel) room(now int64, ignoreHeld bool) (least, most int64) {
	if now >= m.latest+m.period {
		m.attempts, m.held = 0, 0
	}
	free := m.limit.Max - m.attempts
	if free <= 0 {
		wait := m.limit.Start
		for range -free {
			wait = min(2*wait, m.limit.Cap)
		}
		free = 0
		if now >= m.latest+wait.Microseconds() || ignoreHeld && m.held > 0 {
			free = 1
		}
	}
	return free, free
}

func (m *backoffModel) add(op store.Op) func(now, delta int64) {
	at := op.Result.At
	if m.attempts == 0 {
		m.latest = at
	}
	m.beforeTheLatest, m.latest = m.latest, at
	m.attempts, m.held = m.attempts+1, m.held+heldAmount(op)
	return func(now, delta int64) {
		if now >= at+m.period {
			return
		}
		m.attempts = max(m.attempts+delta, 0)
		m.held = min(max(m.held-heldAmount(op), 0), m.attempts)
		if delta < 0 && at == m.latest {
			m.latest = m.beforeTheLatest
		}
	}
}
