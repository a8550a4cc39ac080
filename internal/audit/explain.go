package audit

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/aforo-go/aforo/internal/policytext"
	"github.com/aforo-go/aforo/internal/reach"
	"github.com/aforo-go/aforo/internal/route"
	"github.com/aforo-go/aforo/policy"
)

// Explanation lists what one request meets.
type Explanation struct {
	Request string    `json:"request"`
	Rules   []MetRule `json:"rules"`
	// Keys says where each key that those rules use comes from.
	Keys map[string]string `json:"keys"`
}

// MetRule is a rule that a request meets.
type MetRule struct {
	Name  string `json:"rule"`
	Line  int    `json:"line"`
	Route string `json:"route,omitempty"`
	// Partial says that it depends on a method or a form field that the question left out.
	Partial bool       `json:"partial,omitempty"`
	Require []string   `json:"require,omitempty"`
	Form    bool       `json:"form,omitempty"`
	Limits  []MetLimit `json:"limits"`
	// Door has what the door changes about the rule, accepted or not.
	Door []Finding `json:"door,omitempty"`
}

// MetLimit is a limit that a request meets.
type MetLimit struct {
	ID        string   `json:"id"`
	By        []string `json:"by"`
	Limit     string   `json:"limit"` // as the policy has it
	Shadow    bool     `json:"shadow,omitempty"`
	Overrides []string `json:"overrides,omitempty"`
}

var builtinKeys = map[string]string{
	policy.KeyIP:      "the client's address",
	policy.KeyNetwork: "the client's network",
	policy.KeyPath:    "the request's path",
	policy.KeyAll:     "one counter for everyone",
}

// Explain says which rules of a valid policy apply to a request, written as
// "[METHOD ][host]/path[?query]", as a URL, or as the name of a rule, and
// what becomes of each at door.
func Explain(p *policy.Policy, request string, door Door, now time.Time) (*Explanation, error) {
	a := newAuditor(p, now)
	covers, err := a.meeting(request)
	if err != nil {
		return nil, err
	}
	e := &Explanation{Request: request, Rules: []MetRule{}, Keys: map[string]string{}}
	for _, cover := range covers {
		r := cover.Rule
		met := MetRule{Name: r.Name, Line: r.Pos.Line, Route: cover.Pattern.String(), Partial: cover.Partial, Require: r.Require, Form: r.Form != nil, Limits: []MetLimit{}}
		used := slices.Clone(r.Require)
		for _, l := range r.Limits {
			limit := MetLimit{ID: r.LimitID(&l), By: l.By, Limit: policytext.Limit(&l), Shadow: p.Shadowed(r, &l)}
			for _, ch := range a.changesOf(&counter{rule: r, id: limit.ID}) {
				limit.Overrides = append(limit.Overrides, ch.override.Name)
			}
			met.Limits, used = append(met.Limits, limit), append(append(used, l.By...), l.Distinct)
		}
		for _, name := range used {
			if k := a.keys[name]; k.Key != nil {
				e.Keys[name] = cmp.Or(strings.Join(k.From, " or "), "supplied by code")
			} else if text, ok := builtinKeys[name]; ok {
				e.Keys[name] = text
			}
		}
		a.report = Report{}
		a.checkDoor(r, door)
		met.Door = slices.Concat(a.report.Findings, a.report.Accepted)
		e.Rules = append(e.Rules, met)
	}
	return e, nil
}

func (a *auditor) meeting(request string) ([]reach.Cover, error) {
	if i := slices.IndexFunc(a.Rules, func(r policy.Rule) bool { return r.Name == request }); i >= 0 {
		return []reach.Cover{{Rule: &a.Rules[i], Pattern: &route.Pattern{}}}, nil
	}
	words := strings.Fields(request)
	if len(words) == 0 || len(words) > 2 || !strings.Contains(words[len(words)-1], "/") {
		return nil, fmt.Errorf("%q is neither a request such as 'POST /login' nor the name of a rule", request)
	}
	var target route.Pattern
	if len(words) == 2 {
		target.Method = strings.ToUpper(words[0])
	}
	address := words[len(words)-1]
	if scheme, rest, ok := strings.Cut(address, "://"); ok && !strings.Contains(scheme, "/") {
		address = rest
	}
	host, path, _ := strings.Cut(address, "/")
	path, rawQuery := route.Split("/" + path)
	target.Host, target.Path = host, path

	query, _ := url.ParseQuery(rawQuery)
	return a.index.Meeting(target, query), nil
}

// WriteText prints the explanation for a terminal.
func (e *Explanation) WriteText(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(e.Rules) == 0 {
		fmt.Fprintf(w, "%s meets no rule.\n", policytext.Line(e.Request))
		return w.Flush()
	}
	fmt.Fprintf(w, "%s meets:\n", policytext.Line(e.Request))
	for _, r := range e.Rules {
		fmt.Fprintf(w, "\n%s (line %d)", r.Name, r.Line)
		if r.Partial {
			fmt.Fprintf(w, ", only if it is %s", r.Route)
		} else if r.Route != "" {
			fmt.Fprintf(w, ", by the route %s", r.Route)
		}
		fmt.Fprintln(w)
		if len(r.Require) > 0 {
			fmt.Fprintf(w, "  requires\t%s\n", strings.Join(r.Require, ", "))
		}
		if r.Form {
			fmt.Fprintln(w, "  form\tchecked for signs of a script")
		}
		for _, l := range r.Limits {
			fmt.Fprintf(w, "  %s\t%s", l.ID, l.Limit)
			if l.Shadow {
				fmt.Fprint(w, "  (in shadow)")
			}
			if len(l.Overrides) > 0 {
				fmt.Fprintf(w, "  (overridden by %s)", strings.Join(l.Overrides, ", "))
			}
			fmt.Fprintln(w)
		}
		for _, f := range r.Door {
			fmt.Fprintf(w, "  %s %s: %s\n", f.Severity, f.ID, policytext.Line(f.Message))
		}
	}
	fmt.Fprintln(w, "\nKeys")
	for _, name := range slices.Sorted(maps.Keys(e.Keys)) {
		fmt.Fprintf(w, "  %s\t%s\n", name, e.Keys[name])
	}
	return w.Flush()
}
