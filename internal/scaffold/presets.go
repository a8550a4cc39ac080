package scaffold

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/policy"
)

// Presets names the kinds of route that FromPresets knows.
var Presets = []string{"login", "otp", "message", "paid", "signup", "search"}

// FromPresets returns a draft with a rule for each of names, on a usual route.
func FromPresets(names []string) (*Draft, error) {
	for _, name := range names {
		if !slices.Contains(Presets, strings.ToLower(strings.TrimSpace(name))) {
			return nil, fmt.Errorf("unknown preset %q; use %s", name, strings.Join(Presets, ", "))
		}
	}
	d := newDraft("presets")
	// The field's name is a guess, so a request without it must not be refused.
	email := func() string {
		return d.key(&policy.Key{Name: "email", From: []string{"body.email"}, As: []policy.Form{policy.AsEmail}, Missing: "address"}, "")
	}
	for _, preset := range Presets {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), preset) }) {
			continue
		}
		var r *rule
		var route, field string
		switch policy.Purpose(preset) {
		case policy.Login:
			r, route, field = loginRule(email(), nil), "POST /login", "email"
		case policy.OTP:
			r, route, field = codeRule(email(), ""), "POST /login/verify", "email"
		case policy.Message:
			r, route, field = messageRule(email()), "POST /forgot-password", "email"
		case policy.Paid:
			key := d.key(&policy.Key{Name: "api_key", From: []string{"header.X-API-Key"}, Secret: true}, "")
			r, route, field = paidRule(key), "POST /v1/chat/completions", key
		case policy.Signup:
			r, route = signupRule(), "POST /signup"
		case policy.Search:
			r, route = searchRule(), "GET /search"
			if d.taken["key api_key"] > 0 {
				r.lines = append(r.lines, "  client: {by: api_key, limit: 300/1m}")
			}
		}
		todo := "TODO: put your own " + preset + " route here"
		if field != "" {
			todo += ", and see that the key " + field + " is read from the right place"
		}
		r.routes, r.comments = []string{route}, append(r.comments, todo)
		d.add(r, "")
	}
	return d, nil
}
