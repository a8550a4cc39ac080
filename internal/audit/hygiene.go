package audit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/aforo-go/aforo/internal/purpose"
	"github.com/aforo-go/aforo/internal/reach"
	"github.com/aforo-go/aforo/policy"
)

func (s *subject) checkForgeable() {
	var key string
	for _, c := range s.counters {
		name := s.inventable(&c.Limit)
		if name == "" && c.Concurrent == 0 && (c.Distinct == "" || s.keys[c.Distinct].typed) {
			return
		}
		key = cmp.Or(key, name)
	}
	if key == "" {
		return
	}
	rate := policy.Rate{Max: 600, Per: time.Minute}
	if s.purpose.Sensitive() {
		rate = policy.Rate{Max: 100, Per: 15 * time.Minute}
	}
	s.say(Finding{
		ID: forgeableKey, Severity: Warning,
		Message: fmt.Sprintf("%s counts by %s, which a client can invent, and has no address limit beneath.", s.name, key),
		Fix:     s.addLimit(policy.Limit{Name: "address", By: []string{policy.KeyIP}, Rate: rate}),
	})
}

func (s *subject) checkSharedAddress() {
	all := slices.Concat(s.counters, s.watchers)
	// Callers of these routes have no key yet, and a paid route is judged by wrong-key.
	if s.purpose != "" && s.purpose != policy.Search || s.inferred && s.purpose == "" || len(s.rule.Limits) == 0 ||
		slices.ContainsFunc(s.covers, func(c reach.Cover) bool { return c.Rule.Protects != "" && c.Rule.Protects != policy.Search }) ||
		slices.ContainsFunc(all, func(c counter) bool { return !c.ByAddress() && c.By[0] != policy.KeyAll }) {
		return
	}
	own := slices.IndexFunc(all, func(c counter) bool { return c.rule == s.rule && c.ByAddress() && c.caps() && c.Rate.Per > 0 })
	for i := 0; i < len(s.Keys) && own >= 0; i++ {
		k := s.keys[s.Keys[i].Name]
		// A catch-all by address is the right floor beneath limits by key elsewhere.
		if k.role != purpose.APIKey || s.covers[0].General() && k.counted {
			continue
		}
		s.say(Finding{
			ID: sharedAddress, Severity: Warning,
			Message: fmt.Sprintf("Clients have a key, %s, but %s counts only their addresses.", k.Name, s.name),
			Fix:     s.addLimit(policy.Limit{Name: "client", By: []string{k.Name}, Rate: all[own].Rate}) + "   # then raise the address limit",
		})
		return
	}
}

// checkInference notes a purpose that all of a rule's routes seem to share.
func (a *auditor) checkInference(r *policy.Rule, subjects []*subject) {
	first := subjects[0]
	if accepted := find(r.Accept, InferredPurpose); accepted != nil {
		if slices.ContainsFunc(subjects, func(s *subject) bool { return s.inferred }) {
			a.add(r, Finding{ID: InferredPurpose, Severity: Note, Message: "The rule is not judged by its words."})
		}
		return
	}
	if slices.ContainsFunc(subjects, func(s *subject) bool { return !s.inferred || s.purpose != first.purpose }) {
		return
	}
	a.add(r, Finding{
		ID: InferredPurpose, Severity: Note, Inferred: true, Fix: under("rules", r.Name, "protects: "+string(first.purpose)),
		Message: fmt.Sprintf("%s has no protects; %s was inferred. If that is wrong, accept this finding.", first.name, first.purpose),
	})
}

// checkFiring finds limits that, on every route of r, another keeps from being reached.
func (a *auditor) checkFiring(r *policy.Rule, subjects []*subject) {
	for _, l := range r.Limits {
		c := counter{Limit: l, rule: r, id: r.LimitID(&l)}
		// The other limit must be one and the same on each route, since l adds the routes up.
		i := slices.IndexFunc(subjects[0].counters, func(other counter) bool {
			return a.forestalls(&other, &c) && !slices.ContainsFunc(subjects, func(s *subject) bool {
				return !slices.ContainsFunc(s.counters, func(met counter) bool { return met.id == other.id })
			})
		})
		if l.Rate.Max == 0 || i < 0 {
			continue
		}
		tighter := subjects[0].counters[i]
		room := int64(most(&tighter.Limit, l.Rate.Per))
		f := Finding{ID: neverFires, Severity: Warning, Line: l.Pos.Line, Fix: "# Delete the limit."}
		f.Message = fmt.Sprintf("%s (%s) can never fire: %s lets only %s through in that time.", c.id, l.Rate, tighter.id, number(float64(room)))
		if l.Rate.Max = room / 2; l.Rate.Max > 0 && l.Burst == 0 && l.Count != policy.CountCost {
			f.Fix = changeLimit(r, &l, "limit: "+l.Rate.String()) + "   # or delete it"
		}
		a.add(r, f)
	}
}

// forestalls reports whether b refuses every request that could take c over its limit.
func (a *auditor) forestalls(b, c *counter) bool {
	coarser := !slices.ContainsFunc(b.By, func(name string) bool {
		return name != policy.KeyAll && !slices.Contains(c.By, name) && (name != policy.KeyNetwork || !slices.Contains(c.By, policy.KeyIP))
	})
	sameCount := b.Count == c.Count && b.rule == c.rule
	countsAll := cmp.Or(b.Count, policy.CountRequests) == policy.CountRequests && c.Count != policy.CountCost
	settled := c.Count == policy.CountCost && c.rule.Cost.Settle != ""
	overridden := len(a.changes[b.id])+len(a.changes[b.rule.Name])+len(a.changes[c.id]) > 0
	if b.id == c.id || c.Rate.Per == 0 || !b.caps() || b.Rate.Max == 0 || !coarser || !sameCount && !countsAll || settled || overridden ||
		b.twinned() && (b.rule != c.rule || !slices.Equal(b.By, c.By)) {
		return false
	}
	if c.Burst > 0 {
		slower := float64(b.Rate.Max)/b.Rate.Per.Seconds() <= float64(c.Rate.Max)/c.Rate.Per.Seconds()
		return slower && cmp.Or(b.Burst, b.Rate.Max) < c.Burst
	}
	// Two limits that fill together are both in force, unless the longer is just the shorter multiplied.
	room, allowed := most(&b.Limit, c.Rate.Per), float64(c.Rate.Max)
	return room < allowed || room == allowed && b.Rate.Per < c.Rate.Per && c.Ban == 0
}
