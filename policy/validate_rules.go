package policy

import (
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/route"
)

const (
	minStatus, maxStatus = 100, 599
	maxDigits            = 18
	settleLLM            = "llm"
)

// reservedLimits name a rule's other checks, in answers and in the journal.
var reservedLimits = []string{Human, "form", "require"}

// A ruleChecker validates one rule and its limits.
type ruleChecker struct {
	*checker
	*Rule
	// params holds the {names} of each route that could be read.
	params map[string][]string
	// placed holds the keys that have been checked against params.
	placed map[*Key]bool
}

func (c *checker) rule(r *Rule, taken map[string]bool) {
	c.enter("rule", r.Name)
	c.name("rule", &r.Name, taken)
	rc := &ruleChecker{checker: c, Rule: r, params: map[string][]string{}, placed: map[*Key]bool{}}
	rc.routes()
	rc.purpose()
	rc.requirements()
	if r.Form != nil {
		rc.form(r.Form)
	}
	if r.Cost != nil {
		rc.cost(r.Cost)
	}
	checkWord(c, "mode", &r.Mode, modes)
	checkWord(c, "on_store_failure", &r.OnStoreFailure, failures)
	c.acceptances(r.Accept)
	if len(r.Limits) == 0 && !c.broken[&r.Limits] && !listed(c, &r.Require) && !given(c, &r.Form) {
		c.lacks(r, "this rule does nothing; add by and limit, or limits, require or form")
	}
	rc.limits()
}

func (c *checker) route(field *string) (params []string, ok bool) {
	pattern, err := route.Parse(*field)
	if err != nil {
		c.fail(field, "%v", err)
		return nil, false
	}
	return pattern.Params(), true
}

func (c *ruleChecker) routes() {
	for i, text := range c.Routes {
		if params, ok := c.route(&c.Routes[i]); ok {
			c.params[text] = params
		}
	}
	checkRepeats(c.checker, c.Routes)
	for i, text := range c.Except {
		if _, same := c.params[text]; same {
			c.fail(&c.Except[i], "%s is both a route and an exception; remove one", quote(text))
		}
		c.route(&c.Except[i])
	}
	if listed(c.checker, &c.Routes) || c.broken[c.Rule] {
		return
	}
	if len(c.Except) > 0 {
		c.fail(&c.Except, "except needs a route to leave things out of; add route: /*")
	}
	if c.Form != nil {
		c.fail(&c.Form, "form needs the route that the form is posted to; add one, such as route: POST /contact")
	}
}

func (c *ruleChecker) purpose() {
	checkWord(c.checker, "purpose", &c.Protects, purposes)
	for i, status := range c.Success {
		if status < minStatus || status > maxStatus {
			c.fail(&c.Success[i], "%d is not an HTTP status; list those of a success, such as [200, 302]", status)
		}
	}
	if given(c.checker, &c.NoKnownDevices) && c.Protects != Login && !c.broken[&c.Protects] && !c.broken[c.Rule] {
		c.fail(&c.NoKnownDevices, "known_devices is for rules with protects: login; remove it")
	}
	if code := c.Code; code != nil {
		if !given(c.checker, &code.Digits) || !given(c.checker, &code.Lifetime) {
			c.lacks(code, "code needs both digits and lifetime, as in {digits: 6, lifetime: 10m}")
		}
		checkRange(c.checker, "digits", &code.Digits, 1, maxDigits)
		c.duration("lifetime", &code.Lifetime)
	}
}

func (c *ruleChecker) requirements() {
	for i, name := range c.Require {
		if slices.Contains(builtinKeys, name) {
			c.fail(&c.Require[i], "every request has %s; require a declared key, or human", quote(name))
		}
		c.readKey(&c.Require[i], Human)
	}
	checkRepeats(c.checker, c.Require)
}

// readKey checks a key that the rule reads from its requests.
func (c *ruleChecker) readKey(field *string, also ...string) {
	if k := c.useKey(field, also...); k != nil && !c.placed[k] {
		c.placed[k] = true
		c.reachable(field, k.From)
	}
}

// reachable reports a route on which none of sources can have a value.
func (c *ruleChecker) reachable(part ref, sources []string) {
	wanted := map[string]bool{}
	for i, source := range sources {
		name, ok := strings.CutPrefix(source, "param.")
		if !ok || c.broken[&sources[i]] {
			return
		}
		wanted[name] = true
	}
	if len(wanted) == 0 {
		return
	}
	for _, text := range c.Routes {
		if params, ok := c.params[text]; ok && !slices.ContainsFunc(params, func(name string) bool { return wanted[name] }) {
			segment := "{" + strings.TrimPrefix(sources[0], "param.") + "}"
			c.fail(part, "this is read from %s, but the route %s has no %s; add it to the route, or read from elsewhere", quote(sources[0]), quote(text), quote(segment))
			return
		}
	}
}

func (c *ruleChecker) form(f *FormGuard) {
	if !given(c.checker, &f.Honeypot) && !given(c.checker, &f.MinTime) {
		c.lacks(f, "this form checks nothing; add honeypot, min_time or both")
	}
	if f.Page != "" {
		c.route(&f.Page)
	}
	c.duration("min_time", &f.MinTime)
}

func (c *ruleChecker) cost(cost *Cost) {
	for i := range cost.Reserve {
		c.source(&cost.Reserve[i], "header", "cookie", "query", "param", "body", "jwt")
	}
	c.reachable(&cost.Reserve, cost.Reserve)
	if !given(c.checker, &cost.Default) {
		c.lacks(cost, "cost needs default, the least that a request reserves; add one, such as default: 1")
	}
	checkRange(c.checker, "the cost", &cost.Default, 1, MaxAmount)
	switch {
	case cost.Settle == "" || cost.Settle == settleLLM:
	case !strings.Contains(cost.Settle, "."):
		c.fail(&cost.Settle, "cannot settle from %s; use header.NAME, body.FIELD or llm", quote(cost.Settle))
	default:
		c.source(&cost.Settle, "header", "body")
	}
}

func (c *ruleChecker) limits() {
	c.addTarget(c.Name, target{rule: c.Rule})
	// spent is true too if a mistake hides whether the cost is spent.
	spent := c.broken[c.Rule] || c.broken[&c.Limits]
	taken := map[string]bool{}
	for i := range c.Limits {
		l := &c.Limits[i]
		if l.Name != "" || len(c.Limits) > 1 || c.written(&l.Name) {
			c.enter("limit", c.LimitID(l))
			c.name("limit", &l.Name, taken)
		} else if c.broken[c.Rule] {
			c.broken[l] = true
		}
		if slices.Contains(reservedLimits, l.Name) {
			c.fail(&l.Name, "the name %s is kept for the rule's own check; give this limit another", quote(l.Name))
		}
		c.limit(l)
		c.addTarget(c.LimitID(l), target{c.Rule, l})
		spent = spent || l.Count == CountCost || c.broken[l] || c.broken[&l.Count]
	}
	if c.Cost != nil && !spent {
		c.enter("rule", c.Name)
		c.fail(&c.Cost, "no limit spends this cost; add count: cost to one, or remove it")
	}
}
