package policy

import (
	"cmp"
	"slices"
	"strings"
)

// LimitID returns the name that owns l's counters.
func (r *Rule) LimitID(l *Limit) string {
	if l.Name == "" {
		return r.Name
	}
	return r.Name + "." + l.Name
}

// Shadowed reports whether l only watches. With a nil l it answers for the
// rule's other checks: require and form.
func (p *Policy) Shadowed(r *Rule, l *Limit) bool {
	var own Mode
	if l != nil {
		own = l.Mode
	}
	return cmp.Or(own, r.Mode, p.Mode) == Shadow
}

// FailureOf returns what r does while the shared store is out of reach.
func (p *Policy) FailureOf(r *Rule) Failure {
	return cmp.Or(r.OnStoreFailure, p.OnStoreFailure, FailLocal)
}

// Key returns the declared key of that name, or nil.
func (p *Policy) Key(name string) *Key {
	for i := range p.Keys {
		if p.Keys[i].Name == name {
			return &p.Keys[i]
		}
	}
	return nil
}

// ByAddress reports whether l is counted by the client's address, and by
// nothing that is read from headers or a body.
func (l *Limit) ByAddress() bool {
	address := func(key string) bool { return key == KeyIP || key == KeyNetwork }
	declared := func(key string) bool { return !address(key) && key != KeyPath && key != KeyAll }
	return slices.ContainsFunc(l.By, address) && !slices.ContainsFunc(l.By, declared)
}

// InBody reports whether any of sources is in the request's body.
func InBody(sources []string) bool {
	return slices.ContainsFunc(sources, func(s string) bool { return strings.HasPrefix(s, "body.") })
}

// BeyondHeaders says what r enforces that a door cannot if it sees only a
// request's headers, never its outcome, and shows no page. It returns "" if
// there is nothing. supplied reports the keys that the door is handed; it is
// asked about "cost" for the request's cost.
func (p *Policy) BeyondHeaders(r *Rule, supplied func(key string) bool) string {
	inBody := func(names ...string) string {
		for _, name := range names {
			if k := p.Key(name); k != nil && InBody(k.From) && !supplied(name) {
				return "the request's body, for the key " + name
			}
		}
		return ""
	}
	var need string
	if !p.Shadowed(r, nil) {
		switch {
		case r.Form != nil:
			return "the request's body and a cookie, to check the form"
		case slices.Contains(r.Require, Human):
			return "a challenge page"
		}
		need = inBody(r.Require...)
	}
	for i := range r.Limits {
		l := &r.Limits[i]
		switch {
		case need != "" || p.Shadowed(r, l):
		case l.Action == Challenge:
			need = "a challenge page"
		case l.Concurrent > 0:
			need = "the end of the request, to count those in flight"
		case l.Count == CountCost && r.Cost.Settle != "" && !supplied("cost"):
			need = "the answer, to settle the cost"
		case l.Count == CountCost && InBody(r.Cost.Reserve) && !supplied("cost"):
			need = "the request's body, for the cost"
		default:
			need = cmp.Or(inBody(l.By...), inBody(l.Distinct))
		}
	}
	return need
}
