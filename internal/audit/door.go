package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/policy"
)

// Door is a way for requests to reach aforo.
type Door string

// Middleware is the door that can enforce every rule.
const Middleware Door = "middleware"

const (
	gateway   Door = "gateway"
	envoyDoor Door = "envoy"
	grpcDoor  Door = "grpc"
)

var (
	// authDoors see a request's headers and nothing else.
	authDoors = []Door{"nginx", "traefik", "caddy"}
	// callDoors are told keys and outcomes, but show no page.
	callDoors = []Door{"api", grpcDoor, "go"}
)

// ParseDoor returns the door of that name.
func ParseDoor(name string) (Door, error) {
	door := Door(strings.ToLower(name))
	if !slices.Contains(slices.Concat([]Door{gateway, Middleware, envoyDoor}, authDoors, callDoors), door) {
		return "", fmt.Errorf("unknown door %q; use gateway, middleware, nginx, traefik, caddy, envoy, api, grpc or go", name)
	}
	return door, nil
}

// passage is one rule as it is reached through one door.
type passage struct {
	*auditor
	rule *policy.Rule
	door Door
}

func (a *auditor) checkDoor(r *policy.Rule, door Door) {
	p := passage{a, r, door}
	switch {
	case door == Middleware:
	case slices.Contains(callDoors, door):
		p.checkCall()
	case door == envoyDoor:
		if p.checkHeaders() {
			p.checkSupplied()
		}
	case len(r.Routes) == 0: // the other doors cannot ask by name
	case door == gateway || p.checkHeaders():
		p.checkUnsupplied()
	}
}

const useGateway = "# Send this rule's requests through aforo serve --upstream, or the Go middleware."

func (p passage) say(id string, severity Severity, line int, fix, message string) {
	p.add(p.rule, Finding{ID: id, Severity: severity, Line: line, Message: fmt.Sprintf("Through %s, %s.", p.door, message), Fix: fix})
}

// enforced returns the first enforced limit that matches, or nil.
func (p passage) enforced(match func(l *policy.Limit) bool) *policy.Limit {
	for i := range p.rule.Limits {
		if l := &p.rule.Limits[i]; !p.Shadowed(p.rule, l) && match(l) {
			return l
		}
	}
	return nil
}

// checkHeaders reports whether headers are enough to enforce the rule.
func (p passage) checkHeaders() bool {
	r := p.rule
	// A descriptor that names a rule is written for it, and can carry its keys and cost.
	if need := p.BeyondHeaders(r, func(string) bool { return len(r.Routes) == 0 }); need != "" {
		p.say(wrongDoor, Error, 0, useGateway, fmt.Sprintf("%s cannot be enforced: it needs %s", r.Name, need))
		return false
	}
	if l := p.enforced(func(l *policy.Limit) bool { return l.Count == policy.CountFailures }); l != nil {
		p.say(countsAttempts, Warning, l.Pos.Line, useGateway, r.LimitID(l)+" counts every attempt as a failure, since aforo never sees the answer")
	}
	if p.BeyondHeaders(r, func(name string) bool { return name != "cost" }) != "" {
		p.say(mustSupply, Note, 0, "# Send it as hits_addend.", r.Name+" needs its cost from the caller")
	}
	return true
}

func (p passage) checkCall() {
	r := p.rule
	if !p.Shadowed(r, nil) && (r.Form != nil || slices.Contains(r.Require, policy.Human)) {
		p.say(wrongDoor, Error, 0, useGateway, r.Name+" cannot be enforced: form and require: human need a browser and a page")
		return
	}
	if l := p.enforced(func(l *policy.Limit) bool { return l.Action == policy.Challenge }); l != nil {
		p.say(noChallenge, Warning, l.Pos.Line, useGateway, r.LimitID(l)+" refuses where it would have offered a challenge")
	}
	p.checkSupplied()
}

// checkSupplied names the keys that only the door's caller can give.
func (p passage) checkSupplied() {
	var names []string
	severity := Note
	for _, k := range p.enforcedKeys() {
		inBody := policy.InBody(k.From)
		if inBody || len(k.From) == 0 {
			names = append(names, k.Name)
		}
		if inBody && p.door == grpcDoor && len(p.rule.Routes) > 0 {
			severity = Warning // the policy reads as if the message were a body, and every call would fail
		}
	}
	if names != nil {
		p.say(mustSupply, severity, 0, "# Supply each with every call.",
			fmt.Sprintf("%s needs the caller to supply %s, which aforo cannot read there", p.rule.Name, strings.Join(names, " and ")))
	}
}

// checkUnsupplied names the keys that wait for code, at a door that has none.
func (p passage) checkUnsupplied() {
	const fix = "# Give the key a source with from, or use the Go middleware and aforo.WithKeys."
	r := p.rule
	for _, k := range p.enforcedKeys() {
		switch {
		case len(k.From) > 0:
		case !p.Shadowed(r, nil) && slices.Contains(r.Require, k.Name):
			p.say(wrongDoor, Error, 0, fix, fmt.Sprintf("%s answers every request with 401: it requires %s, which only code can supply", r.Name, k.Name))
		case r.Protects.Sensitive() && k.Missing == "":
			p.say(wrongDoor, Error, 0, fix, fmt.Sprintf("%s answers every request with 400: it counts by %s, which only code can supply", r.Name, k.Name))
		default:
			p.say(countsAddress, Warning, 0, fix, fmt.Sprintf("%s counts the client's address in place of %s, which only code can supply", r.Name, k.Name))
		}
	}
}

// enforcedKeys returns the declared keys that the rule uses outside shadow.
func (p passage) enforcedKeys() []*policy.Key {
	var names []string
	if !p.Shadowed(p.rule, nil) {
		names = slices.Clone(p.rule.Require)
	}
	for i := range p.rule.Limits {
		if l := &p.rule.Limits[i]; !p.Shadowed(p.rule, l) {
			names = append(append(names, l.By...), l.Distinct)
		}
	}
	var keys []*policy.Key
	for _, name := range names {
		if k := p.keys[name].Key; k != nil && !slices.Contains(keys, k) {
			keys = append(keys, k)
		}
	}
	return keys
}
