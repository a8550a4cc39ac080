package aforo

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/policy"
)

type override struct {
	*policy.Override
	order      int
	conditions []condition
}

// condition has one of its three kinds of value set.
type condition struct {
	key      *key
	values   map[string]bool
	ranges   []netip.Prefix
	crawlers []string
	// accounts narrows values, for a vouched key, to the accounts as they were
	// written: one whose name only folds to the same is someone else.
	accounts map[string]bool
}

// change is what one override does to one limit.
type change struct {
	override *override
	variant  *variant // nil for unlimited
}

// changes holds a limit's changes in the policy's order. Those that name values
// of a key or ranges are found by those, so that thousands of customers cost no
// more than one.
type changes struct {
	keys    []*key
	byValue map[*key]map[string][]change
	lengths []int // of the ranges
	byRange map[netip.Prefix][]change
	others  []change
	named   map[string]*variant
}

func (pl *plan) addOverride(index int) error {
	o := &override{Override: &pl.policy.Overrides[index], order: index}
	for _, src := range o.When {
		c, err := pl.newCondition(src)
		if err != nil {
			return fmt.Errorf("override %q: %w", o.Name, err)
		}
		o.conditions = append(o.conditions, c)
	}
	for _, src := range o.Limits {
		r := pl.named[src.Limit]
		if r == nil {
			r = pl.limits[src.Limit].rule
		}
		for i, lim := range r.limits {
			switch {
			case src.Limit != r.Name && src.Limit != lim.id:
			case src.Unlimited:
				lim.addChange(change{override: o})
			case i < len(r.Limits):
				changed := r.Limits[i]
				changed.Rate = cmp.Or(src.Rate, changed.Rate)
				changed.Burst = cmp.Or(src.Burst, changed.Burst)
				changed.Concurrent = cmp.Or(src.Concurrent, changed.Concurrent)
				lim.addChange(change{o, lim.newVariant(o.Name, &changed, lim.base.counters[0].OnFailure)})
			}
		}
	}
	return nil
}

func (pl *plan) newCondition(src policy.Condition) (condition, error) {
	if src.Key == policy.Crawler {
		return condition{crawlers: src.Values}, nil
	}
	k := pl.keys[src.Key]
	if k.isAddress() {
		var c condition
		for _, text := range src.Values {
			prefix, ok := parseRange(text)
			if !ok {
				return c, fmt.Errorf("%q is not an address or a range", text)
			}
			c.ranges = append(c.ranges, prefix)
		}
		return c, nil
	}
	c := condition{key: k, values: make(map[string]bool, len(src.Values))}
	if k.isDeclared() && k.declared.Vouched {
		c.accounts = make(map[string]bool, len(src.Values))
	}
	for _, text := range src.Values {
		canonical, fault := k.appendCanonical(nil, text, true)
		if fault != nil {
			return c, fmt.Errorf("%s %q: %s", k.name, text, fault.Message)
		}
		c.values[string(canonical)] = true
		switch {
		case c.accounts == nil:
		case k.declared.Secret:
			c.accounts[string(canonical)] = true
		default:
			c.accounts[k.declared.Identity(text)] = true
		}
	}
	return c, nil
}

func (lim *limit) addChange(c change) {
	if lim.changes == nil {
		lim.changes = &changes{byValue: map[*key]map[string][]change{}, byRange: map[netip.Prefix][]change{}, named: map[string]*variant{}}
	}
	cs := lim.changes
	cs.named[c.override.Name] = c.variant
	i := slices.IndexFunc(c.override.conditions, func(c condition) bool { return c.key != nil })
	if i < 0 {
		cs.addByRange(c)
		return
	}
	cond := c.override.conditions[i]
	if cs.byValue[cond.key] == nil {
		cs.keys = append(cs.keys, cond.key)
		cs.byValue[cond.key] = map[string][]change{}
	}
	for value := range cond.values {
		cs.byValue[cond.key][value] = append(cs.byValue[cond.key][value], c)
	}
}

func (cs *changes) addByRange(c change) {
	i := slices.IndexFunc(c.override.conditions, func(c condition) bool { return c.ranges != nil })
	if i < 0 {
		cs.others = append(cs.others, c)
		return
	}
	for _, p := range c.override.conditions[i].ranges {
		cs.byRange[p.Masked()] = append(cs.byRange[p.Masked()], c)
		if !slices.Contains(cs.lengths, p.Bits()) {
			cs.lengths = append(cs.lengths, p.Bits())
		}
	}
}

// overridden returns the numbers of the first override that matches, the
// limit's own if none does, or nil if the request is exempt.
func (e *evaluation) overridden(lim *limit) *variant {
	best := change{variant: lim.base}
	consider := func(candidates []change) {
		for _, c := range candidates {
			if best.override != nil && best.override.order < c.override.order {
				return
			}
			if e.meets(c.override) {
				best = c
				return
			}
		}
	}
	for _, k := range lim.changes.keys {
		if v := e.value(k); v.state == present {
			consider(lim.changes.byValue[k][string(v.text())])
		}
	}
	for _, bits := range lim.changes.lengths {
		if p, err := e.address().Prefix(bits); err == nil {
			consider(lim.changes.byRange[p])
		}
	}
	consider(lim.changes.others)
	return best.variant
}

func (e *evaluation) meets(o *override) bool {
	if !o.Until.IsZero() && !e.limiter.wallClock().Before(o.Until) {
		return false
	}
	for _, c := range o.conditions {
		var holds bool
		switch {
		case c.key != nil:
			v := e.value(c.key)
			holds = v.state == present && c.values[string(v.text())]
			if holds && c.accounts != nil && e.req.Door != DoorLog { // a log has only the folded value
				holds = c.accounts[c.key.declared.Identity(v.raw)]
			}
		case c.ranges != nil:
			addr := e.address()
			holds = slices.ContainsFunc(c.ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
		default:
			name := e.crawler()
			holds = slices.ContainsFunc(c.crawlers, func(c string) bool { return strings.EqualFold(c, name) })
		}
		if !holds {
			return false
		}
	}
	return true
}

// crawler returns the search engine that the client is verified to be, or "".
func (e *evaluation) crawler() string {
	name, _ := e.fact(factCrawler, func() string {
		return e.limiter.crawlers.Is(e.address(), e.req.Header.Get("User-Agent"))
	})
	return name
}
