package memory

import (
	"math"
	"math/bits"
)

// A bucket has used whole tokens as of at, less part/Period of one that has
// come back. Products of an amount and a time need 128 bits.

// mulAdd returns a*b + c for arguments that are not negative.
func mulAdd(a, b, c int64) (hi, lo uint64) {
	hi, lo = bits.Mul64(uint64(a), uint64(b))
	lo, carry := bits.Add64(lo, uint64(c), 0)
	return hi + carry, lo
}

// mulAddDiv divides a*b + c by d. The quotient stops at math.MaxInt64.
func mulAddDiv(a, b, c, d int64) (quo, rem int64) {
	hi, lo := mulAdd(a, b, c)
	if hi >= uint64(d) {
		return math.MaxInt64, 0
	}
	q, r := bits.Div64(hi, lo, uint64(d))
	return int64(min(q, math.MaxInt64)), int64(r)
}

// refills reports whether tokens come back within elapsed, given a head start of part.
func refills(n *numbers, elapsed, part, tokens int64) bool {
	hi, lo := mulAdd(elapsed, n.Max, part)
	needHi, needLo := mulAdd(tokens, n.Period, 0)
	return hi > needHi || hi == needHi && lo >= needLo
}

// refilled returns used and part as they are after elapsed.
func refilled(n *numbers, elapsed, used, part int64) (int64, int64) {
	if refills(n, elapsed, part, used) {
		return 0, 0
	}
	tokens, part := mulAddDiv(elapsed, n.Max, part, n.Period)
	return used - tokens, part
}

func (c *counter) refill(n *numbers, t int64) {
	c.used, c.part = refilled(n, t-c.at, c.used, c.part)
	c.at = t
	if c.spill != nil {
		c.hold(c.held())
	}
}

// refillTime returns how long tokens take to come back, rounded up.
func (c *counter) refillTime(n *numbers, tokens int64) int64 {
	wait, _ := mulAddDiv(tokens-1, n.Period, max(n.Period-c.part, 1)+n.Max-1, n.Max)
	return min(wait, maxWait)
}

// adjustBucket changes a charge made age ago, which lasts for Period or for as
// long as the whole bucket takes to refill, whichever is longer.
func (c *counter) adjustBucket(n *numbers, age, delta, released int64) {
	if age >= n.Period && refills(n, age, 0, n.Capacity) {
		return
	}
	if c.used = min(c.used+delta, maxDebt); c.used <= 0 {
		c.used, c.part = 0, 0
	}
	c.hold(c.held() - released)
}
