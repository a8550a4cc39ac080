package replay

import (
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/accesslog"
	"github.com/aforo-go/aforo/internal/report"
	"github.com/aforo-go/aforo/policy"
)

// costField holds a request's real cost, in a log that is not aforo's own.
const costField = "cost"

// prepare returns a copy of p that declares the keys that findings use, and
// verifies no tokens: a log has none, and a replay needs no secret or network.
func prepare(p *policy.Policy) *policy.Policy {
	out := policy.Policy{Rules: []policy.Rule{}}
	if p != nil {
		out = *p
	}
	out.JWT, out.Turnstile, out.Keys = nil, nil, slices.Clone(out.Keys)
	for i := range out.Keys {
		k := &out.Keys[i]
		if slices.ContainsFunc(k.From, func(source string) bool { return strings.HasPrefix(source, "jwt.") }) {
			k.From = nil
		}
	}
	for _, k := range []policy.Key{{Name: report.KeyAccount}, {Name: report.KeyAPI, Secret: true}} {
		if out.Key(k.Name) == nil {
			out.Keys = append(out.Keys, k)
		}
	}
	return &out
}

// logFields lists the fields that supply p's keys, and their other names.
func logFields(p *policy.Policy) map[string][]string {
	fields := map[string][]string{costField: nil}
	user := report.KeyAccount
	for _, k := range p.Keys {
		var names []string
		for _, source := range k.From {
			if header, ok := strings.CutPrefix(source, "header."); ok {
				names = append(names, accesslog.HeaderNames(header)...)
			} else if source == "basic.user" {
				user = k.Name
			}
		}
		if k.Name == report.KeyAPI && k.From == nil {
			names = accesslog.HeaderNames("X-API-Key")
		}
		fields[k.Name] = names
	}
	fields[user] = append(fields[user], "remote_user", "ClientUsername")
	if user == report.KeyAccount {
		fields[user] = append(fields[user], "account_id", "username", "user", "user_id")
		if p.Key("email") == nil {
			fields[user] = append(fields[user], "email")
		}
	}
	return fields
}

// inTarget reports whether any of p's keys can be read from a path or a query.
func inTarget(p *policy.Policy) bool {
	return slices.ContainsFunc(p.Keys, func(k policy.Key) bool {
		return slices.ContainsFunc(k.From, func(source string) bool {
			return strings.HasPrefix(source, "query.") || strings.HasPrefix(source, "param.")
		})
	})
}

func hasRule(p *policy.Policy, name string) bool {
	return slices.ContainsFunc(p.Rules, func(r policy.Rule) bool { return r.Name == name })
}
