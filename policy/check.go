package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// A checker validates one policy, read from a file or written in Go.
type checker struct {
	*report
	policy *Policy
	// scope names what is being checked, for mistakes that have no position.
	scope string

	keys     map[string]*Key
	keyNames []string
	// targets holds what an override may name: limits by id, and rules.
	targets     map[string]target
	targetNames []string
}

// fail reports a mistake in part, unless it is already known to be wrong.
func (c *checker) fail(part ref, format string, args ...any) {
	if !c.broken[part] {
		c.broken[part] = true
		c.say(part, format, args...)
	}
}

// lacks reports that something is absent from whole, unless some of whole could
// not be read and may have been that very thing.
func (c *checker) lacks(whole ref, format string, args ...any) {
	if !c.broken[whole] {
		c.say(whole, format, args...)
	}
}

func (c *checker) say(part ref, format string, args ...any) {
	pos, message := c.places[part], fmt.Sprintf(format, args...)
	if pos.Line == 0 && c.scope != "" {
		message = c.scope + ": " + message
	}
	c.add(pos, "%s", message)
}

func (c *checker) written(part ref) bool {
	_, ok := c.places[part]
	return ok
}

// given reports whether a field is set; a file can set one to zero.
func given[T comparable](c *checker, field *T) bool {
	var zero T
	return *field != zero || c.written(field)
}

func listed[T any](c *checker, field *[]T) bool { return len(*field) > 0 || c.written(field) }

func checkRange[T int | int64](c *checker, name string, field *T, least, most int64) {
	if n := int64(*field); given(c, field) && (n < least || n > most) {
		c.fail(field, "%s must be from %d to %d, not %d", name, least, most, n)
	}
}

func checkWord[T ~string](c *checker, name string, field *T, choices []string) {
	if w := string(*field); w != "" && !slices.Contains(choices, w) {
		c.fail(field, "unknown %s %s; %s", name, quote(w), suggest(w, choices))
	}
}

// checkRepeats reports the items that a list has twice.
func checkRepeats[T ~string](c *checker, items []T) {
	seen := map[T]bool{}
	for i, item := range items {
		if seen[item] {
			c.fail(&items[i], "%s is listed twice; remove one", quote(string(item)))
		}
		seen[item] = true
	}
}

func (c *checker) duration(name string, field *time.Duration) {
	if given(c, field) {
		c.span(field, name, *field)
	}
}

func (c *checker) span(part ref, name string, d time.Duration) {
	switch {
	case d < MinDuration || d > MaxDuration:
		c.fail(part, "%s must be from %s to %s, not %s", name, FormatDuration(MinDuration), FormatDuration(MaxDuration), FormatDuration(d))
	case d%time.Millisecond != 0:
		c.fail(part, "%s must be a whole number of milliseconds, not %s", name, d)
	}
}

// name checks the name of a key, rule, limit, override or finding, and adds it
// to those taken.
func (c *checker) name(kind string, name *string, taken map[string]bool) {
	stray := strings.IndexFunc(*name, func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Nd) && r != '-' && r != '_'
	})
	switch {
	case *name == "":
		c.fail(name, "the %s needs a name", kind)
	case stray >= 0:
		r, _ := utf8.DecodeRuneInString((*name)[stray:])
		c.fail(name, "the %s name %s has %q; use only letters, digits, - and _", kind, quote(*name), r)
	case utf8.RuneCountInString(*name) > maxName:
		c.fail(name, "the %s name %s is longer than %d characters; shorten it", kind, quote(*name), maxName)
	case taken[*name]:
		c.fail(name, "there is another %s named %s; rename one of them", kind, quote(*name))
	}
	taken[*name] = true
}

func (c *checker) enter(kind, name string) {
	c.scope = kind + " " + quote(cmp.Or(name, "(unnamed)"))
}
