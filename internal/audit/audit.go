// Package audit reads a policy as an attacker would, and says where its limits
// do not protect what their routes are for.
package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aforo-go/aforo/internal/reach"
	"github.com/aforo-go/aforo/policy"
)

// auditor holds one run over a policy.
type auditor struct {
	*policy.Policy
	index *reach.Index
	keys  map[string]keyTraits
	now   time.Time
	// changes holds the live overrides' changes, by the limit or rule that they name.
	changes map[string][]change

	report Report
	said   map[[2]string]bool // finding, and the rule or route that it was about
	used   map[*policy.Acceptance]bool
}

// Check audits a valid policy as it stands at now, for requests that come through door.
func Check(p *policy.Policy, door Door, now time.Time) Report {
	a := newAuditor(p, now)
	for i := range p.Rules {
		r := &p.Rules[i]
		subjects := a.subjects(r)
		for _, s := range subjects {
			s.judge()
		}
		a.checkRoutes(r, subjects)
		a.checkInference(r, subjects)
		a.checkFiring(r, subjects)
		a.checkDoor(r, door)
	}
	a.checkProxies()
	a.checkExpiry()
	a.checkAcceptances()
	slices.SortStableFunc(a.report.Findings, func(x, y Finding) int { return x.Line - y.Line })
	return a.report
}

func newAuditor(p *policy.Policy, now time.Time) *auditor {
	return &auditor{
		Policy: p, index: reach.New(p), keys: traitsOf(p), now: now, changes: liveChanges(p, now),
		report: Report{Findings: []Finding{}}, said: map[[2]string]bool{}, used: map[*policy.Acceptance]bool{},
	}
}

// add records a finding about r, or about the whole file if r is nil.
func (a *auditor) add(r *policy.Rule, f Finding) {
	f.Why = cmp.Or(f.Why, why[f.ID])
	var accepted *policy.Acceptance
	if r != nil {
		f.Rule, f.Line, accepted = r.Name, cmp.Or(f.Line, r.Pos.Line), find(r.Accept, f.ID)
	}
	if accepted = cmp.Or(accepted, find(a.Accept, f.ID)); accepted != nil {
		a.used[accepted], f.Reason = true, accepted.Reason
		a.report.Accepted = append(a.report.Accepted, f)
		return
	}
	a.report.Findings = append(a.report.Findings, f)
}

func find(list []policy.Acceptance, id string) *policy.Acceptance {
	if i := slices.IndexFunc(list, func(a policy.Acceptance) bool { return a.Finding == id }); i >= 0 {
		return &list[i]
	}
	return nil
}

func (a *auditor) checkAcceptances() {
	check := func(rule string, list []policy.Acceptance) {
		for i, acc := range list {
			f := Finding{ID: staleAcceptance, Severity: Warning, Rule: rule, Line: acc.Pos.Line}
			// What one door finds, another may not.
			otherDoor := slices.Contains([]string{wrongDoor, countsAttempts, countsAddress, mustSupply, noChallenge}, acc.Finding)
			switch _, known := why[acc.Finding]; {
			case !known:
				f.Message = fmt.Sprintf("%q is not a finding that can be accepted.", acc.Finding)
				f.Fix = "# Use one of: " + strings.Join(slices.Sorted(maps.Keys(why)), ", ")
			case !a.used[&list[i]] && !otherDoor:
				f.Message = fmt.Sprintf("%s is accepted here but not found, so this line could hide it one day.", acc.Finding)
				f.Fix = "# Delete the acceptance."
			default:
				continue
			}
			a.report.Findings = append(a.report.Findings, f)
		}
	}
	check("", a.Accept)
	for i := range a.Rules {
		check(a.Rules[i].Name, a.Rules[i].Accept)
	}
}
