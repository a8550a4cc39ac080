package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aforo-go/aforo/internal/slip"
)

// Error is one mistake in a policy.
type Error struct {
	File string
	Position
	// Message says what is wrong and how to mend it. Lines after the first,
	// if any, are YAML to add.
	Message string
}

// Error returns "file:line:column: message", less the parts that are unknown.
func (e *Error) Error() string {
	where := e.File
	if e.Line > 0 {
		where = strings.TrimPrefix(fmt.Sprintf("%s:%d:%d", e.File, e.Line, e.Column), ":")
	}
	if where == "" {
		return e.Message
	}
	return where + ": " + e.Message
}

// Errors lists the mistakes in a policy, in the order of its file.
type Errors []*Error

// Error returns the mistakes, each starting on a line of its own.
func (es Errors) Error() string {
	lines := make([]string, len(es))
	for i, e := range es {
		lines[i] = e.Error()
	}
	return strings.Join(lines, "\n")
}

// A ref is a pointer to a part of a Policy, such as &limit.Burst.
type ref any

// A report gathers mistakes, and knows where the parts of a policy were written.
type report struct {
	file   string
	errors map[Error]int // to order of discovery; an anchor repeats its mistakes at each alias
	places map[ref]Position
	// broken holds the parts that have been found wrong. Nothing more is said
	// about them, nor concluded from them.
	broken map[ref]bool
}

func newReport(file string) *report {
	return &report{file: file, errors: map[Error]int{}, places: map[ref]Position{}, broken: map[ref]bool{}}
}

func (r *report) add(pos Position, format string, args ...any) {
	e := Error{File: r.file, Position: pos, Message: strings.Map(printable, fmt.Sprintf(format, args...))}
	if _, seen := r.errors[e]; !seen && !r.full() {
		r.errors[e] = len(r.errors)
	}
}

// printable keeps from a terminal what a library's message repeats unquoted.
func printable(r rune) rune {
	if r != '\n' && !strconv.IsPrint(r) {
		return utf8.RuneError
	}
	return r
}

func (r *report) full() bool { return len(r.errors) >= maxErrors }

func (r *report) err() error {
	if len(r.errors) == 0 {
		return nil
	}
	var list Errors
	for e := range r.errors {
		list = append(list, &e)
	}
	slices.SortFunc(list, func(a, b *Error) int {
		return cmp.Or(a.Line-b.Line, a.Column-b.Column, r.errors[*a]-r.errors[*b])
	})
	if r.full() {
		list = append(list, &Error{File: r.file, Message: fmt.Sprintf("stopped after %d mistakes; there may be more", maxErrors)})
	}
	return list
}

// quote makes a user's text safe and short enough for a terminal.
func quote(text string) string {
	const most = 80
	if utf8.RuneCountInString(text) > most {
		text = fmt.Sprintf("%.*s…", most, text)
	}
	return strconv.Quote(text)
}

// suggest returns the remedy for a word that is not among choices.
func suggest(word string, choices []string) string {
	if best := slip.Closest(word, choices); best != "" {
		return "did you mean " + quote(best) + "?"
	}
	return "use " + oneOf(choices)
}

// oneOf returns "a, b or c".
func oneOf(words []string) string {
	const most = 24
	last := len(words) - 1
	switch {
	case last < 1:
		return strings.Join(words, "")
	case last >= most:
		return strings.Join(words[:most], ", ") + "…"
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
