// Package policytext writes parts of a policy as a person would type them.
package policytext

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/aforo-go/aforo/policy"
)

var (
	plain    = regexp.MustCompile(`^[\pL/_][\pL\pN/_.*=%-]*( /[\pL\pN/_.*=%-]*)?$`)
	reserved = regexp.MustCompile(`^(?i:true|false|null)$`)
)

// Scalar returns text as YAML that is safe inside braces and brackets.
func Scalar(text string) string {
	if plain.MatchString(text) && !reserved.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// List returns one value bare, and several in brackets.
func List[S ~string](values []S) string {
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = Scalar(string(v))
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// Line returns someone else's text as one line that is safe in a comment or a terminal.
func Line(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

type fields []string

func (f *fields) add(when bool, name string, value any) {
	if when {
		*f = append(*f, fmt.Sprint(name, ": ", value))
	}
}

func (f fields) String() string { return "{" + strings.Join(f, ", ") + "}" }

// Key returns k's declaration, without its name.
func Key(k *policy.Key) string {
	var f fields
	f.add(len(k.From) > 0, "from", List(k.From))
	f.add(len(k.As) > 0, "as", List(k.As))
	f.add(k.Region != "", "region", k.Region)
	f.add(k.Secret, "secret", true)
	f.add(k.Missing != "", "missing", k.Missing)
	return f.String()
}

// Limit returns l's fields in braces, without its name.
func Limit(l *policy.Limit) string {
	var f fields
	f.add(true, "by", List(l.By))
	f.add(l.Rate.Per > 0, "limit", l.Rate)
	f.add(l.Burst > 0, "burst", l.Burst)
	f.add(l.Distinct != "", "distinct", Scalar(l.Distinct))
	f.add(l.Concurrent > 0, "concurrent", l.Concurrent)
	f.add(l.Count != "", "count", l.Count)
	if b := l.Backoff; b != nil {
		var inner fields
		inner.add(true, "after", b.After)
		inner.add(true, "start", policy.FormatDuration(b.Start))
		inner.add(true, "max", policy.FormatDuration(b.Max))
		inner.add(b.Forget > 0, "forget", policy.FormatDuration(b.Forget))
		f.add(true, "backoff", inner)
	}
	f.add(l.Ban > 0, "ban", policy.FormatDuration(l.Ban))
	f.add(l.Action != "", "action", l.Action)
	f.add(l.Pass > 0, "pass", l.Pass)
	f.add(l.Mode != "", "mode", l.Mode)
	return f.String()
}
