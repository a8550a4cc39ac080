// Package route parses route patterns and finds those that a request could
// reach, however its path is spelt.
package route

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Pattern is a parsed [METHOD ][host]/path[?name[=value]].
type Pattern struct {
	Method string // upper case; empty is any
	Host   string // lower case; empty is any
	Path   string // as written
	// Query names a field that the request must carry, and Value is what it must
	// hold. An empty Value is any.
	Query, Value string

	segments []segment
	below    bool // the path ends in /*
	slash    bool // the path ends in a slash
}

// segment is a literal, or a parameter if param is set.
type segment struct {
	param   string
	text    string // as written
	escaped string // as a browser sends it
}

var (
	methods = []string{
		"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE", "QUERY", "PURGE",
		"PROPFIND", "PROPPATCH", "MKCOL", "MKCALENDAR", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT", "SEARCH",
	}
	hostSyntax  = regexp.MustCompile(`^([a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])$`)
	paramSyntax = regexp.MustCompile(`^\{[\pL\pN_-]+\}$`)
)

// Parse reads a pattern. Its errors say what to write instead.
func Parse(s string) (Pattern, error) {
	var p Pattern
	words := strings.Fields(s)
	switch {
	case len(words) == 0:
		return p, errors.New(`the route is empty; write a path such as "/login", or "/*" for every path`)
	case len(words) > 1 && strings.ContainsAny(words[0], ",|"):
		return p, errors.New(`a route takes one method; write a list, such as ["GET /a", "POST /a"]`)
	case len(words) > 2 || len(words) == 2 && strings.Contains(words[0], "/"):
		return p, errors.New(`a route is one method and one path, such as "POST /login"; write several as a list, and a space as %20`)
	case len(words) == 2:
		p.Method = strings.ToUpper(words[0])
		if !slices.Contains(methods, p.Method) {
			return Pattern{}, fmt.Errorf("unknown method %q; write one such as GET or POST, or leave it out for every method", words[0])
		}
	}
	target, condition, conditional := strings.Cut(words[len(words)-1], "?")
	err := p.parseTarget(target)
	if err == nil && conditional {
		err = p.parseCondition(condition)
	}
	if err != nil {
		return Pattern{}, err
	}
	return p, nil
}

func (p *Pattern) parseTarget(target string) error {
	if _, rest, ok := strings.Cut(target, "://"); ok {
		return fmt.Errorf("a route has no scheme; write %q", rest)
	}
	start := strings.IndexByte(target, '/')
	if start < 0 {
		if slices.Contains(methods, target) {
			return fmt.Errorf("the route has no path; write %q for every path", target+" /*")
		}
		return fmt.Errorf("a path starts with a slash; write %q", "/"+target)
	}
	p.Host, p.Path = strings.TrimSuffix(strings.ToLower(target[:start]), "."), target[start:]
	switch {
	case start == 0:
	case withoutPort(p.Host) != p.Host:
		return fmt.Errorf("a host matches on every port; write %q", withoutPort(p.Host)+p.Path)
	case !hostSyntax.MatchString(p.Host):
		return fmt.Errorf("%q is not a host name; write one such as api.example.com, or leave it out for every host", target[:start])
	}

	parts := strings.Split(p.Path[1:], "/")
	switch last := len(parts) - 1; parts[last] {
	case "*":
		p.below, parts = true, parts[:last]
	case "":
		p.slash, parts = true, parts[:last]
	}
	for _, part := range parts {
		seg, err := p.parseSegment(part)
		if err != nil {
			return err
		}
		p.segments = append(p.segments, seg)
	}
	return nil
}

func (p *Pattern) parseSegment(part string) (seg segment, err error) {
	text := Unescape(part)
	switch {
	case paramSyntax.MatchString(part):
		seg.param = part[1 : len(part)-1]
		if slices.Contains(p.Params(), seg.param) {
			err = fmt.Errorf("%s appears twice; give each parameter its own name", part)
		}
	case part == "":
		err = errors.New("the path has a doubled slash; write one, which matches both")
	case text == "." || text == "..":
		err = fmt.Errorf("the path has a %q segment; write the path that it leads to", part)
	case strings.ContainsAny(part, "{}"):
		err = fmt.Errorf("%q is not a parameter; write a name in braces as a whole segment, such as /users/{id}, or a final /* for all below", part)
	case strings.Contains(part, "*"):
		err = errors.New(`"*" goes only at the end, as in /api/*; write {name} for one segment`)
	case len(part) > 1 && part[0] == ':':
		err = fmt.Errorf("%q is not a parameter; write {%s}", part, part[1:])
	case strings.ContainsAny(part, `#;\`) || strings.ContainsFunc(text, unicode.IsControl):
		err = fmt.Errorf(`%q holds "#", ";", a backslash or a control character; write the path without it`, part)
	default:
		seg.text, seg.escaped = part, url.PathEscape(text)
	}
	return seg, err
}

func (p *Pattern) parseCondition(condition string) error {
	name, value, _ := strings.Cut(condition, "=")
	if name == "" || strings.Contains(condition, "&") {
		return errors.New(`a route takes one condition after "?"; write ?name or ?name=value`)
	}
	p.Query, p.Value = Unescape(name), Unescape(strings.ReplaceAll(value, "+", " "))
	return nil
}

// String returns the pattern in a form that Parse reads back.
func (p Pattern) String() string {
	s := p.Host + p.Path
	if p.Method != "" {
		s = p.Method + " " + s
	}
	if p.Query != "" {
		s += "?" + escapeField(p.Query)
	}
	if p.Value != "" {
		s += "=" + escapeField(p.Value)
	}
	return s
}

var readable = strings.NewReplacer("+", "%20", "%3A", ":", "%2F", "/", "%5B", "[", "%5D", "]")

func escapeField(s string) string { return readable.Replace(url.QueryEscape(s)) }

// Params returns the names in braces, in order.
func (p Pattern) Params() []string {
	var names []string
	for _, seg := range p.segments {
		if seg.param != "" {
			names = append(names, seg.param)
		}
	}
	return names
}

// CatchAll reports whether the path is /*, whatever the method, host and condition.
func (p Pattern) CatchAll() bool { return p.below && len(p.segments) == 0 }
