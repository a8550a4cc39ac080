package report

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/mitchellh/go-wordwrap"
)

const (
	textWidth = 100
	// textListed is how many clients the text lists where the page and the JSON have more.
	textListed = 5
)

// WriteText prints the report for a terminal.
func (r *Report) WriteText(w io.Writer) error {
	var t text
	t.line(0, r.Summary())
	if r.Requests > 0 {
		t.line(0, period(r.From, r.To))
	}
	if len(r.Limits) > 0 {
		t.limits(r)
	}
	t.WriteString("\n")
	t.line(0, r.Verdict())
	shown := map[string]bool{}
	for _, f := range r.Findings {
		t.finding(&f, shown)
	}
	if len(r.Unread) > 0 {
		t.WriteString("\nUnread lines\n")
	}
	for _, u := range r.Unread {
		t.line(2, plural(u.Lines, "line")+": "+u.Reason)
		for _, s := range u.Samples {
			fmt.Fprintf(&t, "    %s\n", strings.TrimSuffix(fmt.Sprintf("%s:%d: %s", s.File, s.Line, s.Text), ": "))
		}
	}
	for _, note := range r.Notes {
		t.WriteString("\n")
		t.line(0, "Note: "+note)
	}
	_, err := io.WriteString(w, t.String())
	return err
}

type text struct{ strings.Builder }

func (t *text) line(indent int, s string) {
	for line := range strings.Lines(wordwrap.WrapString(s, uint(textWidth-indent)) + "\n") {
		t.WriteString(strings.Repeat(" ", indent) + line)
	}
}

func (t *text) limits(r *Report) {
	t.WriteString("\n")
	table := tabwriter.NewWriter(t, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "LIMIT\tIS\tMATCHED\tREFUSED")
	for _, l := range r.SortedLimits() {
		matched := number(l.Matched)
		if r.RefusalsOnly {
			matched = "-"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", l.ID, l.Definition, matched, l.Outcome())
	}
	table.Flush() // a strings.Builder does not fail
	for _, l := range r.SortedLimits() {
		if l.Who == nil && l.Remarks() == nil {
			continue
		}
		t.WriteString("\n" + l.ID + "\n")
		for _, remark := range l.Remarks() {
			t.line(2, remark)
		}
		if l.Who != nil {
			t.line(2, fmt.Sprintf("Refused %s:", plural(l.Clients, "client")))
			t.clients(l.Who[:min(len(l.Who), textListed)], l.Clients)
		}
	}
}

func (t *text) clients(clients []Client, of int64) {
	for _, c := range clients {
		fmt.Fprintf(t, "  %9s  %s\n", number(c.Requests), c)
	}
	if more := of - int64(len(clients)); more > 0 {
		fmt.Fprintf(t, "  %9s  and %s more\n", "", number(more))
	}
}

// finding leaves out a remedy that is in shown.
func (t *text) finding(f *Finding, shown map[string]bool) {
	fmt.Fprintf(t, "\n%s (%s), %s\n", f.Kind, f.Standing(), period(f.From, f.To))
	t.line(2, f.Message)
	for _, line := range f.Evidence {
		t.line(2, line)
	}
	if f.Kind == SharedAddress {
		t.clients(f.Involved, f.Accounts)
	} else if f.Involved != nil {
		t.clients(f.Involved[:min(len(f.Involved), textListed)], f.Addresses)
	}
	if shown[f.Remedy+f.Policy] {
		t.line(2, "Remedy: as above.")
		return
	}
	shown[f.Remedy+f.Policy] = true
	t.line(2, "Remedy: "+f.Remedy)
	if f.Policy != "" {
		t.WriteString("\n")
	}
	for line := range strings.Lines(f.Policy) {
		t.WriteString("    " + line)
	}
}
