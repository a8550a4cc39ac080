package keys

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/keys/fold"
)

type place uint8

const (
	nowhere place = iota
	inHeader
	inCookie
	inQuery
	inParam
	inBody
	inBasic
	inJWT
)

var places = map[string]struct {
	place
	label string
}{
	"header": {inHeader, "The header"},
	"cookie": {inCookie, "The cookie"},
	"query":  {inQuery, "The parameter"},
	"param":  {inParam, "The path's"},
	"body":   {inBody, "The field"},
	"basic":  {inBasic, "The Basic credentials'"},
	"jwt":    {inJWT, "The token's claim"},
}

// Source is one place in a request, such as header.X-API-Key or body.user.email.
type Source struct {
	place    place
	name     string
	verifier *verifier

	conflict, unclear *Fault
}

func newSource(from string, v *verifier) *Source {
	prefix, name, _ := strings.Cut(from, ".")
	p := places[prefix]
	if p.place == inJWT && v != nil && !slices.Contains(v.wanted, name) {
		v.wanted = append(v.wanted, name)
	}
	return &Source{
		place: p.place, name: name, verifier: v,
		conflict: badRequest(fmt.Sprintf("%s %q can be read as two different values. Send it once.", p.label, name)),
		unclear:  badRequest(fmt.Sprintf("%s %q must be one well-formed text or whole number.", p.label, name)),
	}
}

// Read returns the value as it was typed. One that is empty or null is found.
func (s *Source) Read(in *Input) (raw string, found bool, f *Fault) {
	values, f := s.appendValues(in.values(), in)
	if f != nil || len(values) == 0 {
		return "", false, f
	}
	for _, v := range values {
		if v.odd {
			return "", false, s.unclear
		}
		if v.text != values[0].text {
			return "", false, s.conflict
		}
	}
	return values[0].text, true, nil
}

func (s *Source) appendValues(dst []value, in *Input) ([]value, *Fault) {
	switch s.place {
	case inHeader:
		if (in.Host != "" || in.HTTP != nil) && sameName(s.name, "Host") {
			return append(dst, value{text: in.Host}), nil
		}
		return appendHeaders(dst, in.Header, s.name), nil
	case inCookie:
		return appendCookies(dst, in.Header, s.name), nil
	case inQuery:
		if dst = appendQuery(dst, in.Query, s.name); !in.Decided || in.body.loaded {
			return in.appendOverlay(dst, s.name)
		}
	case inBody:
		return in.appendBody(appendQuery(dst, in.Query, s.name), s.name)
	case inParam:
		if in.Match == nil {
			break
		}
		if in.Match.Ambiguous {
			return dst, s.conflict
		}
		if text, ok := in.Match.Param(s.name); ok {
			dst = append(dst, value{text: text})
		}
	case inBasic:
		for _, line := range in.Header["Authorization"] {
			if scheme, _ := cutScheme(line); strings.EqualFold(scheme, "Basic") {
				dst = append(dst, basicUser(line))
			}
		}
	case inJWT:
		if s.verifier == nil {
			break
		}
		t, f := s.verifier.tokenOf(in)
		if t == nil {
			return dst, f
		}
		if text, ok := t.claim(s.name); ok {
			dst = append(dst, value{text: text})
		}
	}
	return dst, nil
}

// cutScheme splits an Authorization value. A single word is a bare token.
func cutScheme(s string) (scheme, rest string) {
	const bearer = "Bearer"
	s = fold.Trim(s)
	if len(s) >= len(bearer) && strings.EqualFold(s[:len(bearer)], bearer) {
		return bearer, fold.Trim(s[len(bearer):]) // many applications remove the word, space or not
	}
	for i := range len(s) {
		if s[i] == ' ' || s[i] == '\t' {
			return s[:i], fold.Trim(s[i:])
		}
	}
	return "", s
}

// credential returns the token of an Authorization value, however it is dressed.
// It fails if more follows, since applications differ in where they stop.
func credential(s string) (token string, ok bool) {
	scheme, token := cutScheme(s)
	token = strings.Trim(strings.TrimPrefix(token, "token="), `"`)
	for i := range len(token) {
		if c := token[i]; c <= ' ' || c == ',' || c == ';' {
			return "", false
		}
	}
	if strings.EqualFold(scheme, "Basic") {
		// Padding and spare bits give one password many spellings.
		pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(token, "="))
		return base64.StdEncoding.EncodeToString(pair), err == nil
	}
	return token, true
}

func basicUser(line string) value {
	token, ok := credential(line)
	pair, err := base64.StdEncoding.DecodeString(token)
	user, _, _ := strings.Cut(string(pair), ":")
	return value{text: user, odd: !ok || err != nil}
}

func tokenSource(from string) *Source { return newSource(cmp.Or(from, "header.Authorization"), nil) }
