package report

import "fmt"

// The sentences below are shared by the text and the page.

// Summary gives the totals.
func (r *Report) Summary() string {
	s := fmt.Sprintf("%s, %s refused (%s)", plural(r.Requests, "request"), number(r.Refused), percent(r.Refused, r.Requests))
	if r.RefusalsOnly {
		s = plural(r.Refused, "request") + " refused"
	}
	if r.Shadowed > 0 {
		s += fmt.Sprintf(", %s more over a limit in shadow", number(r.Shadowed))
	}
	if r.Skipped > 0 {
		s += fmt.Sprintf("; %s of %s unread", number(r.Skipped), plural(r.Lines, "line"))
	}
	return s + "."
}

// Verdict counts the findings.
func (r *Report) Verdict() string {
	var urgent int64
	for _, f := range r.Findings {
		if f.Action {
			urgent++
		}
	}
	switch all := plural(int64(len(r.Findings)), "finding"); {
	case len(r.Findings) == 0:
		return "No findings."
	case urgent == 0:
		return all + ", none that needs action."
	case urgent == 1:
		return all + ", 1 that needs action."
	default:
		return all + ", " + number(urgent) + " that need action."
	}
}

// Outcome says how many were refused, or that this cannot be told.
func (l *Limit) Outcome() string {
	switch {
	case l.NotAssessable != "":
		return "not assessable"
	case l.Shadow:
		return number(l.Refused) + " (shadow)"
	}
	return number(l.Refused)
}

// Remarks says what could not be judged, how near ordinary clients come, and what number would suit them.
func (l *Limit) Remarks() (remarks []string) {
	if l.NotAssessable != "" {
		return []string{"Not assessable: " + l.NotAssessable + "."}
	}
	if l.Unassessed > 0 {
		remarks = append(remarks, fmt.Sprintf("%s of %s lack the key in the log, and were left out.", number(l.Unassessed), plural(l.Matched, "request")))
	}
	o := l.Ordinary
	if o == nil {
		return remarks
	}
	if o.Clients < fewestOrdinary {
		remarks = append(remarks, fmt.Sprintf("Ordinary use peaked at %s of %s (%s).", number(o.Highest), number(o.Capacity), plural(o.Clients, "client")))
	} else {
		remarks = append(remarks, fmt.Sprintf("At their peak, half of %s ordinary clients needed up to %s of the %s; 99%% up to %s; the busiest %s.",
			number(o.Clients), number(o.Median), number(o.Capacity), number(o.P99), number(o.Highest)))
	}
	switch {
	case o.Suggested == "":
	case o.Above == 0:
		remarks = append(remarks, fmt.Sprintf(`Suggested: "%s", which leaves room for all of them.`, o.Suggested))
	default:
		remarks = append(remarks, fmt.Sprintf(`Suggested: "%s", which is too little for %s of them.`, o.Suggested, number(o.Above)))
	}
	return remarks
}

// Standing says whether the finding accuses, and whether it needs action.
func (f Finding) Standing() string {
	switch {
	case f.Kind.Abuse() && f.Action:
		return "abuse, needs action"
	case f.Kind.Abuse():
		return "abuse, held back"
	case f.Action:
		return "innocent, needs action"
	}
	return "innocent"
}

func (c Client) String() string {
	if c.Account != "" {
		return fmt.Sprintf("%s %s (%s)", c.Key, c.Value, c.Account)
	}
	return c.Key + " " + c.Value
}
