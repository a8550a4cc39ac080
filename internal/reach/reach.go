// Package reach says which of a policy's rules stand in the way of a route.
package reach

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/purpose"
	"github.com/aforo-go/aforo/internal/route"
	"github.com/aforo-go/aforo/policy"
)

// Index holds the routes of a valid policy.
type Index struct {
	policy         *policy.Policy
	routes, except route.Table
}

// New indexes p, which must be valid.
func New(p *policy.Policy) *Index {
	x := &Index{policy: p}
	for i := range p.Rules {
		for _, pattern := range Patterns(p.Rules[i].Routes) {
			x.routes.Add(&pattern, i)
		}
		for _, pattern := range Patterns(p.Rules[i].Except) {
			x.except.Add(&pattern, i)
		}
	}
	return x
}

// Patterns parses the routes of a valid policy.
func Patterns(routes []string) []route.Pattern {
	patterns := make([]route.Pattern, len(routes))
	for i, text := range routes {
		patterns[i], _ = route.Parse(text)
	}
	return patterns
}

// Cover is a rule that applies to a route.
type Cover struct {
	Rule    *policy.Rule
	Pattern *route.Pattern
	// Partial says that the pattern has a method or a condition that only some of
	// the route's requests meet.
	Partial bool
}

// General reports whether the rule was written for everything in an application
// or an API, as on /* or /api/v1/*, and not for the route.
func (c Cover) General() bool {
	prefix, below := strings.CutSuffix(c.Pattern.Path, "/*")
	return c.Pattern.Query == "" && (c.Pattern.CatchAll() || below && c.Rule.Protects == "" && purpose.Root(prefix))
}

// Covering returns, in the policy's order, the rules that apply to requests
// for target.
func (x *Index) Covering(target route.Pattern) []Cover {
	return x.Meeting(target, url.Values{target.Query: {target.Value}})
}

// Meeting is Covering for a request's method, host and path, with the fields
// that it is known to carry. An empty value stands for any.
func (x *Index) Meeting(target route.Pattern, fields url.Values) []Cover {
	path, below := strings.CutSuffix(target.Path, "/*")
	if path == "" {
		path = "/"
	}
	spans := func(m route.Match) bool { return !below || strings.HasSuffix(m.Pattern.Path, "/*") }

	excepted := map[int]bool{}
	for _, m := range x.except.Match(nil, target.Host, path) {
		if _, always := meets(m.Pattern, target.Method, fields); always && m.Exact && spans(m) {
			excepted[m.ID] = true
		}
	}
	var covers []Cover
	for _, m := range x.routes.Match(nil, target.Host, path) {
		ever, always := meets(m.Pattern, target.Method, fields)
		if !ever || !spans(m) || excepted[m.ID] {
			continue
		}
		c := Cover{Rule: &x.policy.Rules[m.ID], Pattern: m.Pattern, Partial: !always}
		switch last := len(covers) - 1; {
		case last < 0 || covers[last].Rule != c.Rule:
			covers = append(covers, c)
		case always && (covers[last].Partial || covers[last].General()):
			covers[last] = c
		}
	}
	return covers
}

// meets reports whether some, and whether all, of such requests have p's method and condition.
func meets(p *route.Pattern, method string, fields url.Values) (ever, always bool) {
	sameMethod := p.Method == "" || p.Method == method || p.Method == http.MethodGet && method == http.MethodHead
	condition := p.Query == "" || fields.Has(p.Query) && (p.Value == "" || slices.Contains(fields[p.Query], p.Value))
	contradicted := !condition && fields.Get(p.Query) != ""
	return (sameMethod || method == "") && !contradicted, sameMethod && condition
}
