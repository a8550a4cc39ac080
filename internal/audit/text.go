package audit

import (
	"fmt"
	"io"
	"strings"

	"github.com/aforo-go/aforo/internal/policytext"
)

// WriteText prints the report for a terminal. file is the policy's name.
func (r *Report) WriteText(w io.Writer, file string) error {
	var b strings.Builder
	indented := func(label, text string) {
		for line := range strings.Lines(text) {
			fmt.Fprintf(&b, "  %-4s %s\n", label, policytext.Line(strings.TrimSuffix(line, "\n")))
			label = ""
		}
	}
	for _, f := range r.Findings {
		where := file
		for _, n := range []int{f.Line, f.Column} {
			if n > 0 {
				where += fmt.Sprint(":", n)
			}
		}
		first, rest, _ := strings.Cut(f.Message, "\n")
		fmt.Fprintf(&b, "%s: %s %s: %s\n", where, f.Severity, f.ID, policytext.Line(first))
		indented("", rest)
		if f.Severity != Note {
			indented("why:", f.Why)
		}
		indented("fix:", f.Fix)
		b.WriteByte('\n')
	}
	for _, f := range r.Accepted {
		fmt.Fprintf(&b, "%s:%d: accepted %s: %s\n\n", file, f.Line, f.ID, policytext.Line(f.Reason))
	}
	var counts []string
	for _, s := range []Severity{Error, Warning, Note} {
		count := fmt.Sprintf("%d %ss", r.Count(s), s)
		if r.Count(s) == 1 {
			count = strings.TrimSuffix(count, "s")
		}
		counts = append(counts, count)
	}
	fmt.Fprintf(&b, "%s: %s\n", file, strings.Join(counts, ", "))
	_, err := io.WriteString(w, b.String())
	return err
}
