package coverage

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/aforo-go/aforo/internal/policytext"
)

// shownFromLogs is how many of the logs' routes are printed at each level, besides sensitive ones.
const shownFromLogs = 15

// WriteText prints the report for a terminal, worst first.
func (r *Report) WriteText(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	r.writeProbes(w)
	var counts []string
	for _, group := range []struct {
		level Level
		title string
	}{{None, "Not limited"}, {CatchAll, "Under a catch-all only"}, {Specific, "Specifically limited"}} {
		count, logged, hidden := 0, 0, 0
		for _, way := range r.Ways {
			if way.Level != group.level {
				continue
			}
			if count++; count == 1 {
				fmt.Fprintln(w, group.title)
			}
			if way.Requests > 0 && way.Purpose == "" {
				if logged++; logged > shownFromLogs {
					hidden++
					continue
				}
			}
			fmt.Fprintf(w, "  %s\t%s\t%s\n", policytext.Line(way.Route), way.origin(), way.remarks())
		}
		if hidden > 0 {
			fmt.Fprintf(w, "  and %d more from the logs, which --json lists\n", hidden)
		}
		if count > 0 {
			fmt.Fprintln(w)
		}
		counts = append(counts, fmt.Sprint(count, " ", strings.ToLower(group.title)))
	}
	if l := r.Logs; l != nil {
		fmt.Fprintf(w, "Logs: %d lines, of which %d unread and %d for no route.\n", l.Lines, l.Skipped, l.NoRoute)
	}
	fmt.Fprintf(w, "%s. Need action: %d.\n", strings.Join(counts, ", "), r.NeedsAction())
	return w.Flush()
}

func (r *Report) writeProbes(w io.Writer) {
	probed := false
	for _, way := range r.Ways {
		p := way.Probe
		if p == nil {
			continue
		}
		if !probed {
			fmt.Fprintln(w, "Probed")
		}
		probed = true
		text := map[Result]string{
			Through:     "passes through aforo",
			Bypassed:    fmt.Sprintf("ANSWERS WITHOUT AFORO (%d): close it, or put aforo in front", p.Status),
			Unreachable: "not reachable from here: " + p.Detail,
			Unclear:     "unclear: " + p.Detail,
		}[p.Result]
		fmt.Fprintf(w, "  %s\t%s\n", policytext.Line(way.Route), policytext.Line(text))
	}
	if probed {
		fmt.Fprintln(w)
	}
}

func (w *Way) origin() string {
	if w.Requests > 0 {
		return fmt.Sprintf("%d in logs", w.Requests)
	}
	return w.Source
}

func (w *Way) remarks() string {
	var parts []string
	add := func(label string, names []string) {
		if len(names) > 0 {
			parts = append(parts, label+strings.Join(names, ", "))
		}
	}
	add("", w.Rules)
	add("in part: ", w.Partly)
	add("in shadow: ", w.Shadow)
	if w.Purpose != "" {
		parts = append(parts, "seems to be for "+string(w.Purpose))
	}
	if w.Level == CatchAll && w.NeedsAction() {
		parts = append(parts, "NEEDS ACTION")
	}
	return strings.Join(parts, "; ")
}
