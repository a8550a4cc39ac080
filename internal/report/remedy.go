package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/aforo-go/aforo/internal/route"
	"github.com/aforo-go/aforo/policy"
)

// Remedies only add to a policy: a key it lacks, a rule or an override of a new
// name. So they can be pasted in whatever the policy already says.

// pattern turns a path's shape into a route that a policy accepts.
func pattern(method, shape string) string {
	for i := 1; strings.Contains(shape, "{}"); i++ {
		shape = strings.Replace(shape, "{}", strings.TrimSuffix(fmt.Sprint("{id", i), "1")+"}", 1)
	}
	for _, text := range []string{method + " " + shape, shape} {
		if _, err := route.Parse(text); err == nil && visible(text) == text {
			return text
		}
	}
	return "/*"
}

var plainRoute = regexp.MustCompile(`^([A-Z]+ )?/[\w/.*-]*$`)

// ruleLines returns a new rule, after the declaration of key if the policy lacks it.
func (s *scope) ruleLines(name, route, key string, fields ...string) string {
	var b strings.Builder
	switch {
	case s.policy.Key(key) != nil:
	case key == KeyAPI:
		b.WriteString("keys:\n  api_key: {from: header.X-API-Key, secret: true} # say where yours is\n")
	case key != policy.KeyIP && key != policy.KeyNetwork && key != policy.KeyAll:
		fmt.Fprintf(&b, "keys:\n  %s: {from: body.%[1]s} # say where yours is\n", key)
	}
	fmt.Fprintf(&b, "rules:\n  %s:\n", s.freeName(name))
	if route != "" {
		if !plainRoute.MatchString(route) {
			route = strconv.Quote(route)
		}
		fields = append([]string{"route: " + route}, fields...)
	}
	for _, field := range fields {
		fmt.Fprintf(&b, "    %s\n", field)
	}
	return b.String()
}

func (s *scope) overrideLines(name, when string, changes ...string) string {
	return fmt.Sprintf("overrides:\n  %s:\n    when: {%s}\n    limits: {%s}\n", s.freeName(name), when, strings.Join(changes, ", "))
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// freeName returns a name like the one given that no rule or override has.
func (s *scope) freeName(name string) string {
	name = notInName.ReplaceAllString(strings.ToLower(name), "-")
	name = strings.Trim(name[:min(len(name), 48)], "-")
	taken := map[string]bool{}
	for _, o := range s.policy.Overrides {
		taken[o.Name] = true
	}
	free := name
	for n := 2; taken[free] || s.rules[free] != nil; n++ {
		free = fmt.Sprint(name, "-", n)
	}
	return free
}

// target is the login or code route that attempts went to.
type target struct {
	route   string
	purpose policy.Purpose
	success []int
}

func targetOf(r *request) target {
	t := target{purpose: r.purpose}
	if r.path != "" || r.pattern != "" {
		t.route = strings.Clone(r.route())
	}
	if r.rule != nil {
		t.success = r.rule.Success
	}
	return t
}

// failureFields returns a rule's fields for counting failures.
func (t target) failureFields(by, limit string) []string {
	success := "success: [200] # the statuses of a right answer"
	if t.success != nil {
		success = "success: " + strings.ReplaceAll(fmt.Sprint(t.success), " ", ", ")
	}
	return []string{"protects: " + string(t.purpose), success, "by: " + by, "count: failures", "limit: " + limit}
}

func (t target) String() string {
	if t.route == "" {
		return "the " + string(t.purpose) + " rule"
	}
	return t.route
}

// refusals says how much of a finding's traffic the policy stops.
func (s *scope) refusals(in span) string {
	switch {
	case s.refusalsOnly:
		return "Only the requests that went over a limit are counted here."
	case len(s.policy.Rules) == 0:
		return "No policy was replayed."
	case in.refused == 0:
		return "The policy refuses none of them."
	}
	return fmt.Sprintf("The policy refuses %s of them (%s).", number(in.refused), percent(in.refused, in.requests))
}
