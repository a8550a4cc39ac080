package policy

import (
	"cmp"
	"slices"
)

func (c *ruleChecker) limit(l *Limit) {
	c.countedBy(l)
	checkWord(c.checker, "count", &l.Count, counts)
	checkWord(c.checker, "action", &l.Action, actions)
	checkWord(c.checker, "mode", &l.Mode, modes)
	if c.oneKind(l) {
		c.combinations(l)
	}
	c.rate(&l.Rate, l)
	checkRange(c.checker, "burst", &l.Burst, 1, MaxAmount)
	checkRange(c.checker, "concurrent", &l.Concurrent, 1, MaxMembers)
	checkRange(c.checker, "pass", &l.Pass, 1, MaxAmount)
	c.duration("ban", &l.Ban)
	if l.Backoff != nil {
		c.backoff(l.Backoff)
	}
	switch {
	case c.broken[c.Rule]:
	case l.Count == CountFailures && len(c.Routes) > 0 && !listed(c.checker, &c.Success):
		c.fail(&l.Count, "count: failures needs to know what a success is; add the statuses to the rule, such as success: [200]")
	case l.Count == CountCost && !given(c.checker, &c.Cost):
		c.fail(&l.Count, "count: cost needs the rule's cost; add one, such as cost: 5")
	}
	c.fits(target{c.Rule, l}, &l.Rate, &l.Burst)
}

func (c *ruleChecker) countedBy(l *Limit) {
	if !listed(c.checker, &l.By) {
		c.lacks(l, "this limit does not say what to count by; add by: ip, another key, or by: all for one counter")
	}
	for i, name := range l.By {
		c.readKey(&l.By[i])
		if name == KeyAll && len(l.By) > 1 {
			c.fail(&l.By[i], "all is one counter for everyone, so it goes with no other key; remove it")
		}
	}
	checkRepeats(c.checker, l.By)
	switch {
	case l.Distinct == "":
	case l.Distinct == KeyAll || slices.Contains(l.By, l.Distinct):
		c.fail(&l.Distinct, "each counter would see only one value of %s; name a key that varies, such as path", quote(l.Distinct))
	default:
		c.readKey(&l.Distinct)
	}
}

func (c *ruleChecker) oneKind(l *Limit) bool {
	rate, concurrent, backoff := given(c.checker, &l.Rate), given(c.checker, &l.Concurrent), given(c.checker, &l.Backoff)
	const split = "a limit is of one kind, and this has both %s; make them two, under limits"
	switch {
	case rate && concurrent:
		c.fail(&l.Concurrent, split, "limit and concurrent")
	case rate && backoff:
		c.fail(&l.Backoff, split, "limit and backoff")
	case concurrent && backoff:
		c.fail(&l.Backoff, split, "concurrent and backoff")
	case !rate && !concurrent && !backoff:
		c.lacks(l, "this limit has no number; add limit: 100/1m, concurrent or backoff")
	default:
		return true
	}
	return false
}

// combinations reports the fields that mean nothing for l's kind.
func (c *ruleChecker) combinations(l *Limit) {
	burst, distinct := given(c.checker, &l.Burst), given(c.checker, &l.Distinct)
	concurrent, backoff := given(c.checker, &l.Concurrent), given(c.checker, &l.Backoff)
	clash := func(field ref, name string, with bool, other string) {
		if with {
			c.fail(field, "%s means nothing with %s; remove one, or make them two limits", name, other)
		}
	}
	rateOnly := func(field ref, name string) {
		clash(field, name, concurrent, "concurrent")
		clash(field, name, backoff, "backoff")
	}
	if distinct {
		rateOnly(&l.Distinct, "distinct")
	}
	if burst {
		rateOnly(&l.Burst, "burst")
		clash(&l.Burst, "burst", distinct, "distinct")
	}
	if given(c.checker, &l.Ban) {
		rateOnly(&l.Ban, "ban")
		clash(&l.Ban, "ban", burst, "burst")
		clash(&l.Ban, "ban", distinct, "distinct")
		clash(&l.Ban, "ban", l.Action == Challenge, "action: challenge")
	}
	switch l.Count {
	case CountCost:
		rateOnly(&l.Count, "count: cost")
		clash(&l.Count, "count: cost", distinct, "distinct")
	case CountFailures:
		clash(&l.Count, "count: failures", concurrent, "concurrent")
	}
	if given(c.checker, &l.Pass) && l.Action != Challenge && !c.broken[&l.Action] && !c.broken[l] {
		c.fail(&l.Pass, "pass is what a human check buys; add action: challenge, or remove it")
	}
}

// rate checks a rate for l: its own, or an override's.
func (c *checker) rate(rate *Rate, l *Limit) {
	if !given(c, rate) {
		return
	}
	c.span(rate, "the period", rate.Per)
	switch {
	case l.Distinct != "" && rate.Max > MaxMembers:
		c.fail(rate, "a distinct limit remembers each value, so it may be at most %d, not %d", MaxMembers, rate.Max)
	case rate.Max < 0 || rate.Max > MaxAmount:
		c.fail(rate, "the amount must be from 0 to %d, not %d", int64(MaxAmount), rate.Max)
	}
}

// fits reports numbers for t too small for the cheapest request. A rate of 0
// closes a route on purpose.
func (c *checker) fits(t target, rate *Rate, burst *int64) {
	cost := t.rule.Cost
	if t.limit.Count != CountCost || cost == nil || c.broken[&cost.Default] || c.broken[&t.limit.Count] || c.broken[&t.limit.Burst] {
		return
	}
	const message = "a request costs at least %d, which can never fit in %d; raise this, or lower the cost"
	switch {
	case *burst > 0 && *burst < cost.Default:
		c.fail(burst, message, cost.Default, *burst)
	case t.limit.Burst == 0 && rate.Max > 0 && rate.Max < cost.Default:
		c.fail(rate, message, cost.Default, rate.Max)
	}
}

func (c *checker) backoff(b *Backoff) {
	if !given(c, &b.Start) || !given(c, &b.Max) {
		c.lacks(b, "backoff needs both start and max, as in {after: 3, start: 2s, max: 5m}")
	}
	checkRange(c, "after", &b.After, 0, MaxAmount)
	c.duration("start", &b.Start)
	c.duration("max", &b.Max)
	c.duration("forget", &b.Forget)
	switch forget := cmp.Or(b.Forget, DefaultForget); {
	case b.Max == 0 || c.broken[b] || c.broken[&b.Start] || c.broken[&b.Forget]:
	case b.Max < b.Start:
		c.fail(&b.Max, "max is shorter than start (%s); raise it", FormatDuration(b.Start))
	case b.Max > forget:
		c.fail(&b.Max, "attempts are forgotten after %s, before a wait of %s ends; set forget to %[2]s or more", FormatDuration(forget), FormatDuration(b.Max))
	}
}
