package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/policy"
)

// Door is a way for requests to reach aforo.
type Door string

// Gateway is the door that can enforce every rule.
const Gateway Door = "gateway"

var (
	// proxyDoors see a request's headers and nothing else.
	proxyDoors = []Door{"nginx", "traefik", "caddy", "envoy"}
	// callDoors are told keys and outcomes, but show no page.
	callDoors = []Door{"api", "grpc", "go"}
)

// ParseDoor returns the door of that name.
func ParseDoor(name string) (Door, error) {
	door := Door(strings.ToLower(name))
	if door == Gateway || door == "middleware" {
		return Gateway, nil
	}
	if !slices.Contains(proxyDoors, door) && !slices.Contains(callDoors, door) {
		return "", fmt.Errorf("unknown door %q; use gateway, middleware, nginx, traefik, caddy, envoy, api, grpc or go", name)
	}
	return door, nil
}

func (a *auditor) checkDoor(r *policy.Rule, door Door) {
	say := func(id string, severity Severity, line int, message string) {
		a.add(r, Finding{
			ID: id, Severity: severity, Line: line, Message: fmt.Sprintf("Through %s, %s.", door, message),
			Fix: "# Send this rule's requests through aforo serve --upstream, or the Go middleware.",
		})
	}
	enforced := func(match func(l *policy.Limit) bool) *policy.Limit {
		for i := range r.Limits {
			if l := &r.Limits[i]; !a.Shadowed(r, l) && match(l) {
				return l
			}
		}
		return nil
	}
	switch {
	case slices.Contains(proxyDoors, door) && len(r.Routes) > 0:
		if need := a.BeyondHeaders(r, func(string) bool { return false }); need != "" {
			say(wrongDoor, Error, 0, fmt.Sprintf("%s cannot be enforced: it needs %s", r.Name, need))
		} else if l := enforced(func(l *policy.Limit) bool { return l.Count == policy.CountFailures }); l != nil {
			say(countsAttempts, Warning, l.Pos.Line, r.LimitID(l)+" counts every attempt as a failure, since aforo never sees the answer")
		}
	case slices.Contains(callDoors, door):
		if !a.Shadowed(r, nil) && (r.Form != nil || slices.Contains(r.Require, policy.Human)) {
			say(wrongDoor, Error, 0, r.Name+" cannot be enforced: form and require: human need a browser and a page")
		} else if l := enforced(func(l *policy.Limit) bool { return l.Action == policy.Challenge }); l != nil {
			say(noChallenge, Warning, l.Pos.Line, r.LimitID(l)+" refuses where it would have offered a challenge")
		}
	}
}
