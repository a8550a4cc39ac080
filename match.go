package aforo

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/human"
	"github.com/aforo-go/aforo/internal/route"
)

// applyNamed applies a rule whatever its routes say.
func (e *evaluation) applyNamed(name string) {
	r := e.plan.rule(name)
	if r == nil {
		e.fail(fmt.Errorf("the policy has no rule named %q", name))
		return
	}
	e.match, e.exact, e.light = nil, true, false
	e.apply(r)
}

// applyAlso applies the request's further rules, each at its own cost.
func (e *evaluation) applyAlso() {
	cost := e.req.Cost
	for i, also := range e.req.Also {
		if r := e.plan.named[also.Rule]; r != nil && e.req.Rule == "" && len(r.Routes) > 0 {
			e.fail(fmt.Errorf("the rule %q has routes, so asking by path and by its name could charge it twice", also.Rule))
		} else if also.Rule == e.req.Rule || slices.ContainsFunc(e.req.Also[:i], func(n NamedRule) bool { return n.Rule == also.Rule }) {
			e.fail(fmt.Errorf("the rule %q is named twice", also.Rule))
		}
		e.req.Cost = also.Cost
		e.applyNamed(also.Rule)
	}
	e.req.Cost = cost
}

// applyRoutes applies every rule that the request matches.
func (e *evaluation) applyRoutes() {
	if e.req.Target == "" {
		e.fail(errors.New("the request has neither a rule nor a path"))
		return
	}
	e.light = e.isPreflight() || e.isOurPage()
	e.matches = e.plan.routes.Match(e.matches[:0], e.req.Host, e.path)
	for rest := e.matches; len(rest) > 0; {
		index, n := rest[0].ID/roles, 1
		for n < len(rest) && rest[n].ID/roles == index {
			n++
		}
		if r := e.plan.rules[index]; e.choose(r, rest[:n]) {
			e.apply(r)
		}
		rest = rest[n:]
	}
}

// choose reports whether r applies, given the patterns of r that match the
// request's host and path, and sets the match to go by.
func (e *evaluation) choose(r *rule, matches []route.Match) bool {
	var chosen *route.Match
	e.exact = false
	for i := range matches {
		m := &matches[i]
		role := m.ID % roles
		if e.exact || e.light && (m.Pattern.Method != "" || role == rolePage) && role != roleExcept {
			continue
		}
		if role == rolePage {
			if e.req.http != nil && (e.req.Method == http.MethodGet || e.req.Method == http.MethodHead) {
				e.webWork().pages = append(e.webWork().pages, r.Name)
			}
			continue
		}
		met, exact := e.meetsPattern(m.Pattern, m.Exact && (role == roleExcept || r.trustsStatus()))
		exact = exact && m.Exact
		switch {
		case !met:
		case role == roleExcept && exact && (m.Pattern.Method == "" || !e.hidesMethod()):
			return false
		case role == roleRoute && (chosen == nil || exact):
			chosen, e.exact = m, exact
		}
	}
	e.match = chosen
	return chosen != nil
}

// hidesMethod reports whether a form that the door cannot see may override the method.
func (e *evaluation) hidesMethod() bool {
	if e.req.http != nil || e.req.Door == DoorLog || e.req.Method != http.MethodPost {
		return false
	}
	other, _ := e.input().Meets(&route.Pattern{Method: http.MethodDelete})
	return other
}

// trustsStatus reports whether the answer to an exact request can earn it something.
func (r *rule) trustsStatus() bool { return len(r.Success) > 0 || r.Cost != nil && r.reserves() }

// meetsPattern judges a pattern's method and query; if exactness earns something,
// it reads the body to be sure. What only the headers or the body showed is kept
// as a fact, since a log has neither.
func (e *evaluation) meetsPattern(p *route.Pattern, earns bool) (met, exact bool) {
	if p.Query == "" && p.Method == "" {
		return true, true
	}
	met, exact = e.input().Meets(p)
	if exact && earns {
		exact = e.input().MeetsExactly(p)
	}
	switch {
	case e.req.Door == DoorLog && len(e.req.Keys) > 0:
		for _, kv := range e.req.Keys {
			if name, ok := strings.CutPrefix(kv.Name, factRoute); ok && name == p.String() {
				if met, exact = true, kv.Value == "exact"; !exact {
					break
				}
			}
		}
	case met && !exact:
		e.facts = append(e.facts, Key(factRoute+p.String(), "respelled"))
	case met && p.Query != "":
		e.facts = append(e.facts, Key(factRoute+p.String(), "exact"))
	}
	return met, exact
}

func (e *evaluation) isPreflight() bool {
	return e.req.Method == http.MethodOptions && e.flag(factPreflight, func() bool { return e.input().Preflight() })
}

// isOurPage reports whether Middleware answers the request itself.
func (e *evaluation) isOurPage() bool {
	return e.plan.pages && (e.req.http != nil || e.req.Door == DoorLog) && strings.HasPrefix(e.path, human.Prefix)
}
