package decide

import (
	"fmt"
	"slices"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/slip"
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

// CheckRule is nil if the policy has a rule of that name.
func CheckRule(p *policy.Policy, name string) error {
	for i := range p.Rules {
		if p.Rules[i].Name == name {
			return nil
		}
	}
	var names []string
	for _, r := range p.Rules {
		names = append(names, r.Name)
	}
	return unknown("rule", name, names)
}

// UnknownRule is [CheckRule] for each rule that req names. It goes through every
// rule of the policy, so call it only once a decision has failed.
func UnknownRule(p *policy.Policy, req *aforo.Request) error {
	if req.Rule != "" {
		if err := CheckRule(p, req.Rule); err != nil {
			return err
		}
	}
	for _, also := range req.Also {
		if err := CheckRule(p, also.Rule); err != nil {
			return err
		}
	}
	return nil
}

// unknown suggests the likeliest of choices. It does not list them, since a
// proxy shows the error to its client.
func unknown(kind, name string, choices []string) error {
	if best := slip.Closest(name, choices); best != "" {
		return fmt.Errorf("unknown %s %.64q; did you mean %q?", kind, name, best)
	}
	return fmt.Errorf("unknown %s %.64q", kind, name)
}
