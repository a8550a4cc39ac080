package keys

import (
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/aforo-go/aforo/internal/keys/fold"
	"github.com/aforo-go/aforo/internal/route"
)

// value is one thing that a request gives for a name.
type value struct {
	text string
	// odd marks what applications turn into text in different ways: a list, an
	// object, a file, a broken escape. Of those, scalar marks a boolean or a fraction.
	odd, scalar bool
	// loose marks what only some applications would see under that name.
	loose bool
}

// field is a named value in a query or a body.
type field struct {
	name string
	value
	json []byte // in place of value, for a member of a JSON object
	file bool
}

// appendTo appends f's value if some framework would file it under path, such
// as user.email, or under it as a list or an object.
func (f *field) appendTo(dst []value, path string) []value {
	name, _, _ := strings.Cut(f.name, "\x00")
	if private(name) != private(path) {
		return dst
	}
	nameRest, pathRest := afterCommon(name, path)
	nameDone, pathDone := skipMarks(nameRest) == "", skipMarks(pathRest) == ""
	start := len(dst)
	switch {
	case nameDone && pathDone:
		v := f.read()
		if strings.Contains(nameRest, "[") && !strings.Contains(pathRest, "[") {
			v.odd, v.scalar = true, false
		}
		dst = append(dst, v)
	case pathDone && (nameRest[0] == '[' || nameRest[0] == ']'):
		dst = append(dst, value{text: f.read().text, odd: true})
	case nameDone && f.json != nil && (pathRest[0] == '.' || pathRest[0] == '['):
		dst = appendNested(dst, f.json, pathRest[1:])
		path = path[:len(path)-len(pathRest)]
	}
	for i := start; i < len(dst); i++ {
		dst[i].loose = dst[i].loose || f.loose || f.name != path
	}
	return dst
}

func (f *field) read() value {
	if f.json != nil {
		return jsonValue(f.json)
	}
	return f.value
}

// private reports whether a name starts with an underscore, as PHP sees it:
// _token and token are two fields of one ordinary form.
func private(name string) bool {
	name = strings.TrimLeft(name, " []")
	return name != "" && (name[0] == '_' || name[0] == '.')
}

// skipMarks drops the leading punctuation that frameworks rewrite or ignore in names.
func skipMarks(s string) string {
	for i := range len(s) {
		switch s[i] {
		case '_', '-', '.', '[', ']', ' ', '\t', '\r', '\n', '\'':
		default:
			return s[i:]
		}
	}
	return ""
}

// afterCommon returns what is left of a and b after the start that they share,
// whatever its case and punctuation.
func afterCommon(a, b string) (string, string) {
	for {
		x, y := skipMarks(a), skipMarks(b)
		r, n := utf8.DecodeRuneInString(x)
		s, m := utf8.DecodeRuneInString(y)
		if n == 0 || m == 0 || r != s && fold.Rune(r) != fold.Rune(s) {
			return a, b
		}
		a, b = x[n:], y[m:]
	}
}

// pairs yields the fields of a query or a form. Where there is a semicolon it
// also yields, as loose, those that a server splitting on it would see.
func pairs(text string, yield func(field) bool) {
	for pair := range strings.SplitSeq(text, "&") {
		if pair != "" && !yield(decodePair(pair, false)) {
			return
		}
		if !strings.Contains(pair, ";") {
			continue
		}
		for part := range strings.SplitSeq(pair, ";") {
			if part != "" && !yield(decodePair(part, true)) {
				return
			}
		}
	}
}

func decodePair(pair string, loose bool) field {
	name, text, _ := strings.Cut(strings.ReplaceAll(pair, "+", " "), "=")
	decoded := route.Unescape(text)
	broken := len(text)-len(decoded) != 2*strings.Count(text, "%")
	return field{name: route.Unescape(name), value: value{text: decoded, odd: broken, loose: loose}}
}

func appendQuery(dst []value, query, path string) []value {
	if query != "" {
		pairs(query, func(f field) bool {
			dst = f.appendTo(dst, path)
			return true
		})
	}
	return dst
}

// sameName compares the names of headers or cookies as CGI and PHP do, to which
// X-Key and x_key are one.
func sameName(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		if a[i] != b[i] && cgiByte(a[i]) != cgiByte(b[i]) {
			return false
		}
	}
	return true
}

func cgiByte(c byte) byte {
	switch {
	case c == '-' || c == '.' || c == ' ' || c == '[':
		return '_'
	case 'A' <= c && c <= 'Z':
		return c + 'a' - 'A'
	}
	return c
}

func appendHeaders(dst []value, h http.Header, names ...string) []value {
	for have, lines := range h {
		for _, name := range names {
			if sameName(have, name) {
				for _, line := range lines {
					dst = append(dst, value{text: line})
				}
			}
		}
	}
	return dst
}

// appendCookies does not use net/http's parser, which drops cookies that others accept.
func appendCookies(dst []value, h http.Header, name string) []value {
	add := func(pair string) {
		have, text, ok := strings.Cut(pair, "=")
		if ok && sameName(route.Unescape(fold.Trim(have)), name) {
			text = strings.Trim(fold.Trim(text), `"`)
			dst = append(dst, value{text: route.Unescape(text), odd: strings.Contains(text, `\`)})
		}
	}
	for _, line := range h["Cookie"] {
		for pair := range strings.SplitSeq(line, ";") {
			pair = fold.Trim(pair)
			add(pair)
			// Older parsers also start a cookie after a comma or a space.
			if i := strings.IndexAny(pair, ", \t"); i >= 0 {
				for part := range strings.FieldsFuncSeq(pair[i:], func(r rune) bool { return r == ',' || r <= ' ' }) {
					add(part)
				}
			}
		}
	}
	return dst
}
