package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/aforo-go/aforo/policy"
)

var suppliableBuiltins = []string{policy.KeyIP, policy.KeyNetwork, policy.KeyPath}

// CheckKey is nil if a caller may supply the key of that name. The engine
// ignores any other, so a slip would be counted by address in silence.
func CheckKey(p *policy.Policy, name string) error {
	if p.Key(name) != nil || slices.Contains(suppliableBuiltins, name) {
		return nil
	}
	var names []string
	for _, k := range p.Keys {
		names = append(names, k.Name)
	}
	return unknown("key", name, append(names, suppliableBuiltins...))
}

// FindRule returns the rule of that name.
func FindRule(p *policy.Policy, name string) (*policy.Rule, error) {
	for i := range p.Rules {
		if p.Rules[i].Name == name {
			return &p.Rules[i], nil
		}
	}
	var names []string
	for _, r := range p.Rules {
		names = append(names, r.Name)
	}
	return nil, unknown("rule", name, names)
}

// unknown suggests the likeliest of choices. It does not list them, since a
// proxy shows the error to its client.
func unknown(kind, name string, choices []string) error {
	name = fmt.Sprintf("%.64s", name)
	best, least := "", min(3, 1+len(name)/2)
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(choice)); d < least {
			best, least = choice, d
		}
	}
	if best == "" {
		return fmt.Errorf("unknown %s %q", kind, name)
	}
	return fmt.Errorf("unknown %s %q; did you mean %q?", kind, name, best)
}
