// Package coverage lists the ways into an application, and how far a policy limits each.
package coverage

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/openapi"
	"github.com/aforo-go/aforo/internal/purpose"
	"github.com/aforo-go/aforo/internal/reach"
	"github.com/aforo-go/aforo/internal/route"
	"github.com/aforo-go/aforo/internal/scaffold"
	"github.com/aforo-go/aforo/policy"
)

// Level says how far a way in is limited.
type Level string

// The levels, worst first.
const (
	None     Level = "none"
	CatchAll Level = "catch-all"
	Specific Level = "specific"
)

// Way is one way into the application.
type Way struct {
	// Source is openapi, webhook, log or entrypoint.
	Source string `json:"source"`
	Route  string `json:"route"`
	Level  Level  `json:"coverage"`
	// Rules enforce a limit on it. Partly do so on some of its requests, and Shadow only watch.
	Rules  []string `json:"rules"`
	Partly []string `json:"partly,omitempty"`
	Shadow []string `json:"shadow,omitempty"`
	// Purpose is what it seems to be for, if nothing specific limits it.
	Purpose  policy.Purpose `json:"inferred_purpose,omitempty"`
	Requests int64          `json:"requests,omitempty"`
	Probe    *Probe         `json:"probe,omitempty"`

	url string // of an entrypoint
}

// NeedsAction reports whether w has no limit, is sensitive and has only a
// catch-all, or answers without passing through aforo. A search is spared, since
// many a page has that word in its name.
func (w *Way) NeedsAction() bool {
	return w.Level == None || w.Purpose != "" && w.Purpose != policy.Search || w.Probe != nil && w.Probe.Result == Bypassed
}

// Report lists ways in: the policy's entrypoints, then what is added.
type Report struct {
	Ways []*Way `json:"ways"`
	Logs *Logs  `json:"logs,omitempty"`

	policy *policy.Policy
	index  *reach.Index
}

// New returns a report on the entrypoints of p, which must be valid.
func New(p *policy.Policy) *Report {
	r := &Report{Ways: []*Way{}, policy: p, index: reach.New(p)}
	seen := map[string]bool{}
	for _, address := range p.Entrypoints {
		if seen[address] {
			continue
		}
		seen[address] = true
		u, _ := url.Parse(address)
		target := route.Pattern{Host: u.Host, Path: cmp.Or(u.EscapedPath(), "/")}
		covers := r.index.Meeting(target, u.Query())
		for i, c := range covers {
			// A URL does not say its method, so a rule that names one is taken at its word.
			covers[i].Partial = c.Pattern.Query != "" && c.Partial && !u.Query().Has(c.Pattern.Query)
		}
		w := r.judge("entrypoint", u.Redacted(), purpose.Infer("", target.Path), covers)
		w.url = address
		r.Ways = append(r.Ways, w)
	}
	return r
}

// AddOperations adds the operations and webhooks of an API description.
func (r *Report) AddOperations(ops []openapi.Operation) {
	for _, op := range ops {
		source := "openapi"
		if op.Webhook {
			source = "webhook"
		}
		for _, pattern := range op.Routes {
			covers := r.index.Covering(pattern)
			for _, host := range op.Hosts {
				hosted := pattern
				hosted.Host = host
				if onHost := r.index.Covering(hosted); len(onHost) > len(covers) {
					covers = onHost
				}
			}
			r.Ways = append(r.Ways, r.judge(source, pattern.String(), scaffold.PurposeOf(&op), covers))
		}
		if len(op.Routes) == 0 {
			r.Ways = append(r.Ways, r.judge(source, op.Method+" "+op.Path, "", r.byName(op)))
		}
	}
}

// byName returns the rules for an operation without an address: the
// catch-alls, and those that bear its name or have a route that ends in it.
func (r *Report) byName(op openapi.Operation) []reach.Cover {
	plain := strings.NewReplacer("-", "", "_", "", ".", "").Replace
	same := func(name string) bool { return strings.EqualFold(plain(name), plain(op.Path)) }
	covers := r.index.Covering(route.Pattern{Method: op.Method, Path: "/*"})
	for i := range r.policy.Rules {
		rule := &r.policy.Rules[i]
		if same(rule.Name) || slices.ContainsFunc(rule.Routes, func(text string) bool { return same(path.Base(text)) }) {
			covers = append(covers, reach.Cover{Rule: rule, Pattern: &route.Pattern{}})
		}
	}
	return covers
}

// judge returns a way in that seems to be for p, and meets covers.
func (r *Report) judge(source, name string, p policy.Purpose, covers []reach.Cover) *Way {
	w := &Way{Source: source, Route: name, Level: None, Rules: []string{}}
	for _, c := range covers {
		enforced := slices.ContainsFunc(c.Rule.Limits, func(l policy.Limit) bool { return !r.policy.Shadowed(c.Rule, &l) })
		switch {
		case len(c.Rule.Limits) == 0, c.Partial && c.Pattern.CatchAll():
		case !enforced:
			w.Shadow = append(w.Shadow, c.Rule.Name)
		case c.Partial:
			w.Partly = append(w.Partly, c.Rule.Name)
		case c.General() && w.Level != Specific:
			w.Level, w.Rules = CatchAll, append(w.Rules, c.Rule.Name)
		default:
			w.Level, w.Rules = Specific, append(w.Rules, c.Rule.Name)
		}
	}
	if w.Level != Specific && w.Partly == nil {
		w.Purpose = p
	}
	return w
}

// NeedsAction counts the ways that need action.
func (r *Report) NeedsAction() int {
	n := 0
	for _, w := range r.Ways {
		if w.NeedsAction() {
			n++
		}
	}
	return n
}
