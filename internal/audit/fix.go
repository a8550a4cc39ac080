package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/policytext"
	"github.com/aforo-go/aforo/policy"
)

// unused returns name, with a number after it if it is taken.
func unused(name string, taken func(string) bool) string {
	free := name
	for n := 2; taken(free); n++ {
		free = fmt.Sprint(name, n)
	}
	return free
}

// under returns lines as the fields of one entry in a section of the policy.
func under(section, name string, lines ...string) string {
	return section + ":\n  " + policytext.Scalar(name) + ":\n    " + strings.Join(lines, "\n    ")
}

func limitLine(l *policy.Limit) string {
	return "  " + policytext.Scalar(l.Name) + ": " + policytext.Limit(l)
}

// changeLimit returns the lines that make one of r's limits l. A rule in short
// form needs only the fields that changed.
func changeLimit(r *policy.Rule, l *policy.Limit, changed ...string) string {
	if l.Name == "" {
		return under("rules", r.Name, changed...)
	}
	return under("rules", r.Name, "limits:", limitLine(l))
}

// addLimit returns the lines that put one more limit on the subject.
func (s *subject) addLimit(l policy.Limit) string {
	r := s.rule
	short := len(r.Limits) == 1 && r.Limits[0].Name == ""
	// An inferred purpose may be that of just one of the rule's routes.
	apart := len(r.Routes) > 0 && short || len(r.Routes) > 1 && s.inferred
	if apart && l.Count != policy.CountCost {
		l.Count = ""
		return s.addRule(l)
	}
	if s.Shadowed(r, nil) && !s.rehearsal {
		l.Mode = policy.Enforce
	}
	l.Name = unused(l.Name, func(name string) bool {
		return slices.ContainsFunc(r.Limits, func(other policy.Limit) bool { return other.Name == name })
	})
	if !short {
		return under("rules", r.Name, "limits:", limitLine(&l))
	}
	first := r.Limits[0]
	first.Name = unused("first", func(name string) bool { return name == l.Name })
	return under("rules", r.Name, "limits:   # in place of the rule's own by and limit", limitLine(&first), limitLine(&l))
}

// addRule returns a second rule on the subject's routes, which leaves the first
// its form, and so its counters and overrides.
func (s *subject) addRule(l policy.Limit) string {
	routes := s.rule.Routes
	if s.inferred {
		routes = []string{s.name}
	}
	if s.Mode == policy.Shadow && !s.rehearsal {
		l.Mode = policy.Enforce
	}
	name := unused(fmt.Sprintf("%.48s-%s", s.rule.Name, l.Name), func(name string) bool {
		return slices.ContainsFunc(s.Rules, func(r policy.Rule) bool { return r.Name == name })
	})
	fields := "route: " + policytext.List(routes)
	if len(s.rule.Except) > 0 {
		fields += ", except: " + policytext.List(s.rule.Except)
	}
	if s.purpose != "" {
		fields += ", protects: " + string(s.purpose)
	}
	return fmt.Sprintf("rules:\n  %s: {%s, %s", policytext.Scalar(name), fields, policytext.Limit(&l)[1:])
}

// addTargetLimit is addLimit for a limit that needs the key of the account.
func (s *subject) addTargetLimit(build func(key string) policy.Limit) string {
	key, isNew := s.targetKey()
	fix := s.addLimit(build(key.Name))
	if !isNew {
		return fix
	}
	hint := "say where your requests name the account"
	if len(key.From) == 0 {
		hint = "your code supplies it"
	}
	return fmt.Sprintf("keys:\n  %s: %s   # %s\n%s", key.Name, policytext.Key(key), hint, fix)
}

// enforce returns the lines that bring c out of shadow.
func enforce(c counter) string {
	if c.Mode != policy.Shadow {
		return under("rules", c.rule.Name, "mode: enforce")
	}
	c.Mode = policy.Enforce
	return changeLimit(c.rule, &c.Limit, "mode: enforce")
}

// failures is what a new limit on a login should count.
func (s *subject) failures() policy.Count {
	if s.purpose == policy.Login && len(s.rule.Success) > 0 && !s.refunds(s.rule, &policy.Limit{Count: policy.CountFailures}) {
		return policy.CountFailures
	}
	return ""
}
