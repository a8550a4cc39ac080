package policy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/keys/fold"
	"github.com/aforo-go/aforo/internal/slip"
)

var digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// A target is what an override changes: a limit or, if that is nil, a whole rule.
type target struct {
	rule  *Rule
	limit *Limit
}

func (c *checker) addTarget(name string, t target) {
	if _, known := c.targets[name]; !known {
		c.targetNames = append(c.targetNames, name)
	}
	c.targets[name] = t
}

func (c *checker) override(o *Override, taken map[string]bool) {
	c.enter("override", o.Name)
	c.name("override", &o.Name, taken)
	if len(o.When) == 0 && !c.broken[&o.When] {
		c.lacks(o, "this override does not say whom it is for; add when, such as when: {ip: [203.0.113.0/24]}")
	}
	if len(o.Limits) == 0 && !c.broken[&o.Limits] {
		c.lacks(o, "this override changes nothing; add limits, such as limits: {RULE.LIMIT: 1000/1m}")
	}
	// Conditions only narrow each other, so one that cannot be forged is enough.
	typed, forgeable := map[string]bool{}, len(o.When) > 0
	for i := range o.When {
		cond := &o.When[i]
		if typed[cond.Key] {
			c.fail(&cond.Key, "there is another condition on %s; list all of its values in one", quote(cond.Key))
		}
		typed[cond.Key] = true
		forgeable = c.condition(cond) && forgeable
	}
	changed := map[string]bool{}
	for i := range o.Limits {
		change := &o.Limits[i]
		t, ok := c.target(change)
		if !ok {
			continue
		}
		if changed[change.Limit] {
			c.fail(&change.Limit, "this override already changes %s; remove one of the two", quote(change.Limit))
		}
		changed[change.Limit] = true
		c.change(change, t)
		if forgeable {
			c.ownCounters(change, t, typed, o.When[0].Key)
		}
	}
}

// condition checks cond, and reports whether any client could meet it by typing a value.
func (c *checker) condition(cond *Condition) (forgeable bool) {
	k := c.useKey(&cond.Key, Crawler)
	if cond.Key == KeyAll {
		c.fail(&cond.Key, "all is everyone; change the limit itself, or name another key")
	}
	if !listed(c, &cond.Values) {
		c.lacks(cond, "the condition on %s has no values; add one", quote(cond.Key))
	}
	for i, text := range cond.Values {
		switch value := &cond.Values[i]; {
		case text == "":
			c.fail(value, "the value is empty; remove it")
		case cond.Key == KeyIP || cond.Key == KeyNetwork:
			c.address(value)
		case cond.Key == Crawler:
			checkWord(c, "crawler", value, Crawlers)
		case cond.Key == KeyPath && !strings.HasPrefix(text, "/"):
			c.fail(value, "%s is not a path; start it with /", quote(text))
		case k != nil && k.Secret && !digestPattern.MatchString(text):
			// The value is not shown: it may be the secret.
			c.fail(value, "%s is secret, so write sha256: and all 64 lower-case hex digits of the value's digest, from: printf %%s 'VALUE' | sha256sum", quote(cond.Key))
		case k != nil && !k.Secret && !c.broken[&k.Region]:
			form := fold.Form{Email: slices.Contains(k.As, AsEmail), Phone: slices.Contains(k.As, AsPhone), Region: k.Region}
			if _, fits := form.Append(nil, fold.Trim(text)); !fits {
				c.fail(value, "%s is no value of %s; write %s", quote(text), quote(cond.Key), form.String())
			}
		}
	}
	if k == nil {
		return cond.Key == KeyPath
	}
	// An email address or a phone number is secret for privacy, and others know it.
	known := slices.Contains(k.As, AsEmail) || slices.Contains(k.As, AsPhone)
	if k.Secret && !known || c.broken[k] || c.broken[&k.Secret] {
		return false
	}
	for i, source := range k.From {
		if !strings.HasPrefix(source, "jwt.") && !c.broken[&k.From[i]] {
			return true
		}
	}
	return false
}

func (c *checker) target(change *Change) (target, bool) {
	t, ok := c.targets[change.Limit]
	if ok || c.full() || c.policy.Rules == nil || c.broken[&c.policy.Rules] {
		return t, ok
	}
	name, _, _ := strings.Cut(change.Limit, ".")
	switch r := c.targets[name].rule; {
	case r == nil:
		remedy := "write RULE.LIMIT, or a rule's name"
		if near := slip.Closest(change.Limit, c.targetNames); near != "" {
			remedy = "did you mean " + quote(near) + "?"
		}
		c.fail(&change.Limit, "unknown limit %s; %s", quote(change.Limit), remedy)
	case c.broken[r] || c.broken[&r.Limits]:
	case len(r.Limits) == 0:
		c.fail(&change.Limit, "the rule %s has no limits to change; remove this", quote(name))
	default:
		c.fail(&change.Limit, "unknown limit %s; %s", quote(change.Limit), suggest(change.Limit, limitIDs(r)))
	}
	return t, false
}

func limitIDs(r *Rule) []string {
	ids := make([]string, len(r.Limits))
	for i := range r.Limits {
		ids[i] = r.LimitID(&r.Limits[i])
	}
	return ids
}

func (c *checker) change(change *Change, t target) {
	rate, burst, concurrent := given(c, &change.Rate), given(c, &change.Burst), given(c, &change.Concurrent)
	id, l := quote(change.Limit), t.limit
	switch {
	case c.full() || c.broken[change] || c.broken[t.rule] || c.broken[&t.rule.Limits] || c.broken[l]:
	case len(t.rule.Limits) == 0:
		c.fail(&change.Limit, "the rule %s has no limits to change; remove this", id)
	case change.Unlimited:
		if rate || burst || concurrent {
			c.fail(change, "%s is unlimited, so it takes no numbers; keep one or the other", id)
		}
	case l == nil:
		c.fail(&change.Limit, "%s is a rule; to give a number, name its limit: %s", id, oneOf(limitIDs(t.rule)))
	case !rate && !burst && !concurrent:
		c.fail(change, "nothing changes for %s; give it a new number, or unlimited", id)
	case given(c, &l.Backoff):
		c.fail(change, "%s is a backoff, which an override can only lift; write unlimited", id)
	case given(c, &l.Concurrent):
		if rate || burst {
			c.fail(change, "%s counts requests in flight; give it a number, such as 10", id)
		}
		checkRange(c, "concurrent", &change.Concurrent, 1, MaxMembers)
	case concurrent:
		c.fail(&change.Concurrent, "%s is a rate; give it a period too, such as %d/1m", id, change.Concurrent)
	case burst && !given(c, &l.Burst):
		c.fail(&change.Burst, "%s has no burst, and an override cannot change a limit's kind; remove burst, or add one to the limit", id)
	default:
		c.rate(&change.Rate, l)
		checkRange(c, "burst", &change.Burst, 1, MaxAmount)
		c.fits(t, &change.Rate, &change.Burst)
	}
}

// ownCounters reports a change that a client could claim by typing a value, and
// then spend on counters other than that value's own.
func (c *checker) ownCounters(change *Change, t target, typed map[string]bool, key string) {
	check := func(l *Limit) {
		for i := range l.By {
			if typed[l.By[i]] || c.broken[&l.By[i]] {
				return
			}
		}
		if len(l.By) > 0 {
			c.fail(&change.Limit, "any client could claim this override by sending that %s, and %s is not counted by it; choose by ip, a secret key or a jwt claim",
				quote(key), quote(t.rule.LimitID(l)))
		}
	}
	if change.Unlimited && change.Limit == t.rule.Name && slices.Contains(t.rule.Require, Human) {
		c.fail(&change.Limit, "any client could skip the human check of %s by sending that %s; give its limit a number, or choose by ip, a secret key or a jwt claim",
			quote(t.rule.Name), quote(key))
		return
	}
	if t.limit != nil {
		check(t.limit)
		return
	}
	for i := range t.rule.Limits {
		check(&t.rule.Limits[i])
	}
}
