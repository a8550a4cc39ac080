package policy

import (
	"slices"
	"strings"
)

const unlimited = "unlimited"

func readChange(r *report, n *node, c *Change) {
	switch {
	case n.text == unlimited:
		c.Unlimited = true
	case wholePattern.MatchString(n.text):
		amountShape.decode(r, n, &c.Concurrent)
	case strings.ContainsAny(n.text, "0123456789"):
		rateShape.decode(r, n, &c.Rate)
	default:
		r.add(n.pos, "%s is not a change; write a rate such as 6000/1m, a number for a concurrent limit, or unlimited", quote(n.text))
		r.broken[c] = true
	}
}

// ruleShape is a rule in its long form, with limits, or its short one, with
// the fields of its only limit.
func ruleShape() shape[Rule] {
	fields := slices.Clone(ruleFields)
	for _, f := range limitFields {
		fields = append(fields, field[Rule]{f.name, func(r *report, n *node, rule *Rule) {
			if _, long := r.places[&rule.Limits]; long {
				r.add(n.pos, "%s stands beside limits; move it into one of them", f.name)
				r.broken[rule] = true
				return
			}
			if rule.Limits == nil {
				rule.Limits = []Limit{{Pos: rule.Pos}}
				r.places[&rule.Limits[0]] = rule.Pos
			}
			f.read(r, n, &rule.Limits[0])
		}, f.schema})
	}
	s := object("a rule such as {route: /*, by: ip, limit: 100/1m}", fields...)
	read := s.read
	s.read = func(r *report, n *node, rule *Rule) {
		// The short form's fields must know of limits that come after them.
		if i := slices.IndexFunc(n.entries, func(e entry) bool { return e.name == "limits" }); i >= 0 {
			r.places[&rule.Limits] = n.entries[i].value.pos
		}
		read(r, n, rule)
	}
	return s
}

// withExtensions lets a file hold fields named x-…, as a home for anchors.
func withExtensions(s shape[Policy]) shape[Policy] {
	const prefix = "x-"
	read := s.read
	s.read = func(r *report, n *node, p *Policy) {
		own := *n
		own.entries = slices.DeleteFunc(slices.Clone(n.entries), func(e entry) bool { return strings.HasPrefix(e.name, prefix) })
		read(r, &own, p)
	}
	s.schema.Patterns = map[string]schema{"^" + prefix: {Description: "Ignored: a place for YAML anchors."}}
	return s
}
