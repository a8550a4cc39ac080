// Package scaffold writes a first policy, from an API description or from presets.
// Its numbers are loose, and what it cannot know is marked TODO.
package scaffold

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/policytext"
	"github.com/aforo-go/aforo/policy"
)

// Draft is a policy being written.
type Draft struct {
	origin string
	keys   []*policy.Key
	rules  []*rule
	// remarks are comments that belong to no rule.
	remarks []string

	taken map[string]int         // how often each name was asked for
	known map[string]*policy.Key // by declaration
	said  map[string]*rule       // by all but name and routes
}

type rule struct {
	name     string
	comments []string
	routes   []string
	// lines are the rule's fields, but for its route.
	lines []string
}

func newDraft(origin string) *Draft {
	return &Draft{origin: origin, taken: map[string]int{"rule flood": 1}, known: map[string]*policy.Key{}, said: map[string]*rule{}}
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// identifier makes a short name of any text.
func identifier(text string) string {
	return strings.Trim(fmt.Sprintf("%.24s", notInName.ReplaceAllString(strings.ToLower(text), "-")), "-")
}

// claim returns the first free name for a key or a rule: name, then name-hint, then numbered.
func (d *Draft) claim(kind, name, hint string) string {
	free := name
	if hint = identifier(hint); d.taken[kind+" "+free] > 0 && hint != "" && hint != name {
		name += "-" + hint
		free = name
	}
	for d.taken[kind+" "+free] > 0 {
		d.taken[kind+" "+name]++
		free = fmt.Sprint(name, "-", d.taken[kind+" "+name])
	}
	d.taken[kind+" "+free] = 1
	return free
}

// key declares k, unless the same is declared already, and returns its name.
func (d *Draft) key(k *policy.Key, hint string) string {
	text := policytext.Key(k)
	if d.known[text] == nil {
		k.Name = d.claim("key", k.Name, hint)
		d.known[text], d.keys = k, append(d.keys, k)
	}
	return d.known[text].Name
}

// add adds r, or gives its routes to an earlier rule that says the same.
func (d *Draft) add(r *rule, hint string) {
	text := strings.Join(slices.Concat(r.comments, r.lines), "\n")
	if same := d.said[text]; same != nil {
		same.routes = append(same.routes, r.routes...)
		return
	}
	d.said[text] = r
	r.name = d.claim("rule", r.name, hint)
	d.rules = append(d.rules, r)
}

// String returns the policy's text.
func (d *Draft) String() string {
	var b strings.Builder
	line := func(indent int, text string) {
		b.WriteString(strings.TrimRight(strings.Repeat("  ", indent)+policytext.Line(text), " ") + "\n")
	}
	line(0, "# Written by aforo init from "+d.origin+".")
	line(0, "# The numbers are loose on purpose: tighten them with aforo replay and your access logs.")
	line(0, "")
	line(0, "# Behind a load balancer or a CDN, list its addresses, or every client will seem to be one:")
	line(0, "# trusted_proxies: [private]")
	if len(d.keys) > 0 {
		line(0, "")
		line(0, "# What to count by, besides the client's address (ip) and everyone together (all).")
		line(0, "keys:")
	}
	for _, k := range d.keys {
		text := k.Name + ": " + policytext.Key(k)
		if len(k.From) > 1 {
			line(1, "# TODO: a request that fills two sources of "+k.Name+" differently gets 400; if your clients do, keep only the one that the application uses")
		}
		if slices.Contains(k.As, policy.AsPhone) {
			text += "   # TODO: if numbers come without +code, add their country, such as region: CO"
		}
		line(1, text)
	}
	line(0, "")
	line(0, "# Every rule that matches a request applies to it.")
	line(0, "rules:")
	line(1, "flood: {route: /*, by: ip, limit: 1200/1m}")
	for _, r := range d.rules {
		line(0, "")
		for _, comment := range r.comments {
			line(1, "# "+comment)
		}
		line(1, r.name+":")
		routes := slices.Compact(slices.Sorted(slices.Values(r.routes)))
		if len(routes) == 1 {
			line(2, "route: "+policytext.Scalar(routes[0]))
		} else {
			line(2, "route:")
			for _, route := range routes {
				line(3, "- "+policytext.Scalar(route))
			}
		}
		for _, text := range r.lines {
			line(2, text)
		}
	}
	for _, remark := range d.remarks {
		line(0, "")
		line(0, "# "+remark)
	}
	return b.String()
}

// Todo is something left for a person to fill in.
type Todo struct {
	Line int
	Text string
}

// Todos returns the marks in a draft's text.
func Todos(text string) []Todo {
	var todos []Todo
	for i, line := range strings.Split(text, "\n") {
		if _, todo, ok := strings.Cut(line, "# TODO: "); ok {
			todos = append(todos, Todo{i + 1, todo})
		}
	}
	return todos
}
