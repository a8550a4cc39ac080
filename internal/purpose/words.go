package purpose

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// vocabulary is a set of words, in lower case and without accents.
type vocabulary map[string]bool

func vocab(list string) vocabulary {
	v := vocabulary{}
	for word := range strings.FieldsSeq(list) {
		v[word] = true
	}
	return v
}

// in reports whether v has one of words, or two neighbours run together, so
// that sign-in, sign_in and signIn all read as signin.
func (v vocabulary) in(words []string) bool {
	for i, word := range words {
		if v[word] || i > 0 && v[words[i-1]+word] {
			return true
		}
	}
	return false
}

// is reports whether words, run together, make one word of v.
func (v vocabulary) is(words []string) bool { return v[strings.Join(words, "")] }

// all reports whether every one of words is in v.
func (v vocabulary) all(words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !v[word] })
}

// split cuts a name at punctuation and at the humps of camel case.
func split(name string) []string {
	var b strings.Builder
	runes := []rune(norm.NFD.String(name))
	for i, r := range runes {
		switch {
		case unicode.Is(unicode.Mn, r):
			continue
		case !unicode.IsLetter(r) && !unicode.IsDigit(r):
			r = ' '
		case i > 0 && unicode.IsUpper(r):
			endsAcronym := unicode.IsUpper(runes[i-1]) && i+1 < len(runes) && unicode.IsLower(runes[i+1])
			if endsAcronym || unicode.IsLower(runes[i-1]) {
				b.WriteByte(' ')
			}
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return strings.Fields(b.String())
}
