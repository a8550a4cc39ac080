package memory

// A backoff has admitted used attempts, the last one at at. The one before came
// part earlier, which lets a refund take back the last one's wait.

func (c *counter) attemptsLeft(n *numbers, t int64) int64 {
	switch {
	case c.used < n.Capacity:
		return n.Capacity - c.used
	case t < c.nextAttempt(n):
		return 0
	default:
		return 1
	}
}

// nextAttempt is for a key whose free attempts are spent.
func (c *counter) nextAttempt(n *numbers) int64 {
	wait := min(n.Cap, n.Period)
	if doublings := c.used - n.Capacity; n.Start <= wait>>doublings {
		wait = n.Start << doublings
	}
	return c.at + wait
}

func (c *counter) addAttempts(at, count int64) {
	if c.used == 0 {
		c.at = at
	}
	if at >= c.at {
		c.at, c.part = at, min(at-c.at, partMask)
	}
	c.used = min(c.used+count, maxDebt)
}

func (c *counter) adjustAttempts(n *numbers, t, at, delta, released int64) {
	if at+n.Period <= t {
		return
	}
	if delta > 0 {
		c.addAttempts(at, delta)
	} else if delta < 0 {
		c.used = max(c.used+delta, 0)
		if at == c.at {
			c.at, c.part = c.at-c.part, 0
		}
	}
	c.hold(c.held() - released)
}
