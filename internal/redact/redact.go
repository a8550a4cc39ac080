// Package redact takes secrets out of request targets, for logs.
package redact

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/aforo-go/aforo/internal/keys"
	"github.com/aforo-go/aforo/internal/purpose"
	"github.com/aforo-go/aforo/internal/route"
	"github.com/aforo-go/aforo/policy"
)

// hidden stands for a credential that is not a key. It gets no digest, since
// that of a password or a short code is easily reversed.
const hidden = "hidden"

// digest is k's value as the engine shows it.
func digest(k *keys.Key, raw string) string {
	text, fault := k.Append(nil, raw)
	if fault != nil {
		return hidden
	}
	return string(text)
}

// Following returns a function that gives a target's path and query with each
// secret key of the current policy as its digest, which a replay takes for the
// key, and without the values of query fields that are named like credentials.
func Following(current func() *policy.Policy) func(target string) string {
	var latest atomic.Pointer[secrets]
	return func(target string) string {
		s := latest.Load()
		if p := current(); s == nil || s.policy != p {
			s = newSecrets(p)
			latest.Store(s)
		}
		if target == "" {
			return ""
		}
		path, query := route.Split(target)
		if path = s.hidePath(path); query == "" {
			return path
		}
		return path + "?" + s.hideQuery(query)
	}
}

// secrets says where a policy's secret keys may be.
type secrets struct {
	policy *policy.Policy
	fields map[string]*keys.Key // by folded name
	params map[string]*keys.Key
	routes route.Table // those with one of params
}

func newSecrets(p *policy.Policy) *secrets {
	s := &secrets{policy: p, fields: map[string]*keys.Key{}, params: map[string]*keys.Key{}}
	reader, _ := keys.NewReader(&policy.Policy{Keys: p.Keys}) // fails only over a jwt section
	for _, k := range p.Keys {
		for _, from := range k.From {
			switch place, name, _ := strings.Cut(from, "."); {
			case !k.Secret:
			case place == "param":
				s.params[name] = reader.Key(k.Name)
			default: // many servers take in the query what belongs in a body or a header
				s.fields[fold(name)] = reader.Key(k.Name)
			}
		}
	}
	for _, r := range p.Rules {
		for _, text := range slices.Concat(r.Routes, r.Except) {
			if pattern, err := route.Parse(text); err == nil && slices.ContainsFunc(pattern.Params(), s.isParam) {
				pattern.Host = "" // a secret sent to the wrong host is still one
				s.routes.Add(&pattern, 0)
			}
		}
	}
	return s
}

func (s *secrets) isParam(name string) bool { return s.params[name] != nil }

// fold keeps what the spellings of a field's name share.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

func (s *secrets) hidePath(path string) string {
	if len(s.params) == 0 {
		return path
	}
	matches := s.routes.Match(nil, "", path)
	// In a respelled path the secret could be anywhere, so the route is written
	// in its place. The doubled slash keeps it a respelling.
	var respelled string
	segments := strings.Split(path, "/")
	if i := slices.IndexFunc(matches, func(m route.Match) bool { return !m.Exact }); i >= 0 {
		respelled, segments = "/", strings.Split(strings.TrimSuffix(matches[i].Pattern.Path, "/*"), "/")
		for j, segment := range segments {
			if name, ok := param(segment); ok {
				value, _ := matches[i].Param(name)
				segments[j] = url.PathEscape(value)
			}
		}
	}
	for _, m := range matches {
		for j, segment := range strings.Split(m.Pattern.Path, "/") {
			if name, ok := param(segment); ok && s.isParam(name) && j < len(segments) {
				value, _ := m.Param(name)
				segments[j] = digest(s.params[name], value)
			}
		}
	}
	return respelled + strings.Join(segments, "/")
}

func param(segment string) (name string, ok bool) {
	return strings.Trim(segment, "{}"), strings.HasPrefix(segment, "{")
}

func (s *secrets) hideQuery(query string) string {
	fields := strings.Split(query, "&")
	for i, field := range fields {
		// Some servers also start a field at a semicolon.
		for rest, more := field, true; more; _, rest, more = strings.Cut(rest, ";") {
			part, _, _ := strings.Cut(rest, ";")
			if name, _, ok := strings.Cut(part, "="); ok {
				value := rest[len(name)+1:]
				if shown := s.hideValue(unescape(name), value); shown != value {
					fields[i] = field[:len(field)-len(value)] + shown
					break
				}
			}
		}
	}
	return strings.Join(fields, "&")
}

func (s *secrets) hideValue(name, value string) string {
	list, _, _ := strings.Cut(name, "[")
	if k := cmp.Or(s.fields[fold(name)], s.fields[fold(list)]); k != nil {
		return digest(k, unescape(value))
	}
	switch purpose.Field(name) {
	case purpose.Password, purpose.Code, purpose.Token, purpose.APIKey:
		if value != "" {
			return hidden
		}
	}
	return value
}

func unescape(s string) string { return route.Unescape(strings.ReplaceAll(s, "+", " ")) }
