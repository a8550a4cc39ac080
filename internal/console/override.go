package console

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aforo-go/aforo/internal/policytext"
	"github.com/aforo-go/aforo/policy"
)

const (
	overrideLife = 30 * 24 * time.Hour
	// reopened is what an override gives on a closed route.
	reopened = 10
)

// suggestOverride returns an override that doubles c's room for thirty days, or
// "" if the policy would take none: for a counter that everyone shares, say.
func suggestOverride(p *policy.Policy, l *policy.Limit, c Counter) string {
	until := time.Now().UTC().Add(overrideLife)
	change, number := doubled(inForce(p, l, c), c.Limit)
	o := policy.Override{Name: overrideName(p, c), Limits: []policy.Change{change}, Until: until}
	var when []string
	for _, k := range c.Keys {
		if !utf8.ValidString(k.Value) {
			return "" // YAML cannot say it
		}
		o.When = append(o.When, policy.Condition{Key: k.Name, Values: []string{k.Value}})
		when = append(when, fmt.Sprintf("%s: [%q]", policytext.Scalar(k.Name), k.Value))
	}
	trial := *p
	if trial.Overrides = []policy.Override{o}; trial.Validate() != nil {
		return ""
	}
	return fmt.Sprintf("overrides:\n  %s:\n    when: {%s}\n    limits: {%s: %s}\n    until: %s\n",
		o.Name, strings.Join(when, ", "), policytext.Scalar(c.Limit), number, until.Format(time.DateOnly))
}

// inForce returns l with the numbers that c's override, if it has one, gives it.
func inForce(p *policy.Policy, l *policy.Limit, c Counter) policy.Limit {
	out := *l
	for _, o := range p.Overrides {
		for _, change := range o.Limits {
			if o.Name == c.Override && change.Limit == c.Limit {
				out.Rate, out.Burst, out.Concurrent = cmp.Or(change.Rate, l.Rate), cmp.Or(change.Burst, l.Burst), cmp.Or(change.Concurrent, l.Concurrent)
			}
		}
	}
	return out
}

func doubled(l policy.Limit, id string) (_ policy.Change, text string) {
	switch {
	case l.Backoff != nil:
		return policy.Change{Limit: id, Unlimited: true}, "unlimited"
	case l.Concurrent > 0:
		return policy.Change{Limit: id, Concurrent: 2 * l.Concurrent}, fmt.Sprint(2 * l.Concurrent)
	}
	change := policy.Change{Limit: id, Rate: policy.Rate{Max: cmp.Or(2*l.Rate.Max, reopened), Per: l.Rate.Per}, Burst: 2 * l.Burst}
	if l.Burst > 0 {
		return change, fmt.Sprintf("{limit: %s, burst: %d}", change.Rate, change.Burst)
	}
	return change, change.Rate.String()
}

// overrideName is free, and differs between the keys of one limit.
func overrideName(p *policy.Policy, c Counter) string {
	for salt := 0; ; salt++ {
		sum := sha256.Sum256(fmt.Append(nil, c.Limit, c.Keys, salt))
		name := fmt.Sprintf("more-room-%x", sum[:3])
		if !slices.ContainsFunc(p.Overrides, func(o policy.Override) bool { return o.Name == name }) {
			return name
		}
	}
}
