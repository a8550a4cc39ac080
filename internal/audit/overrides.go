package audit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/aforo-go/aforo/policy"
)

// change is what one override does to one limit or rule.
type change struct {
	policy.Change
	override *policy.Override
}

func expired(o *policy.Override, now time.Time) bool {
	return !o.Until.IsZero() && !now.Before(o.Until)
}

func liveChanges(p *policy.Policy, now time.Time) map[string][]change {
	changes := map[string][]change{}
	for i := range p.Overrides {
		if o := &p.Overrides[i]; !expired(o, now) {
			for _, c := range o.Limits {
				changes[c.Limit] = append(changes[c.Limit], change{c, o})
			}
		}
	}
	return changes
}

// changesOf returns what live overrides do to c, by its id or by its rule's name.
func (a *auditor) changesOf(c *counter) []change {
	if c.id == c.rule.Name {
		return a.changes[c.id]
	}
	return slices.Concat(a.changes[c.id], a.changes[c.rule.Name])
}

// overridden returns the subject's counters as they are for those who meet o.
func (s *subject) overridden(o *policy.Override) []counter {
	var counters []counter
	for _, c := range s.counters {
		i := slices.IndexFunc(o.Limits, func(ch policy.Change) bool { return ch.Limit == c.id || ch.Limit == c.rule.Name })
		if i >= 0 {
			ch := o.Limits[i]
			if ch.Unlimited {
				continue
			}
			c.Rate, c.Burst = cmp.Or(ch.Rate, c.Rate), cmp.Or(ch.Burst, c.Burst)
		}
		counters = append(counters, c)
	}
	return counters
}

// checkOverrides judges the subject again under each override that touches it.
func (s *subject) checkOverrides() {
	total, _ := s.dayTotal(s.counters)
	_, _, _, odds := s.odds(s.counters, botnet)
	for _, c := range s.counters {
		for _, ch := range s.changesOf(&c) {
			once := [2]string{liftedLimit + " " + ch.override.Name, s.rule.Name}
			if scope := s.scope(&c.Limit); s.said[once] || !c.caps() || scope < perTarget {
				continue
			}
			counters := s.overridden(ch.override)
			newTotal, _ := s.dayTotal(counters)
			_, perDay, _, newOdds := s.odds(counters, botnet)
			f := Finding{ID: liftedLimit, Severity: Warning, Line: ch.Pos.Line, Fix: "# Give it a number close to the limit's own, or take it out of the override."}
			costs := s.purpose == policy.Paid || s.purpose == policy.Message
			switch {
			case costs && newTotal == unbounded && total != unbounded:
				f.Message = "has no overall cap"
			case costs && newTotal > total:
				f.ID, f.Severity, f.Fix, f.Message = worstDay, Note, "", "lets through "+number(newTotal)+" on its worst day"
			case s.purpose != policy.Paid && s.guarded(s.counters) && !s.guarded(counters):
				f.Message = "has no limit on the account or recipient"
			case s.purpose == policy.OTP && newOdds >= worrying && odds < worrying:
				f.Message = fmt.Sprintf("allows %s guesses a day at one account (a %s chance)", number(perDay), percent(newOdds))
			default:
				continue
			}
			f.Message = fmt.Sprintf("Under the override %s, %s %s.", ch.override.Name, s.name, f.Message)
			s.said[once] = true
			s.add(s.rule, f)
		}
	}
}

func (a *auditor) checkExpiry() {
	for i := range a.Overrides {
		if o := &a.Overrides[i]; expired(o, a.now) {
			a.add(nil, Finding{
				ID: expiredOverride, Severity: Warning, Line: o.Pos.Line,
				Message: fmt.Sprintf("The override %s expired on %s.", o.Name, o.Until.Add(-1).UTC().Format(time.DateOnly)),
				Fix:     under("overrides", o.Name, "until: "+a.now.AddDate(1, 0, 0).Format(time.DateOnly)+"   # or delete the override"),
			})
		}
	}
}
