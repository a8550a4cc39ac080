package scaffold

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/openapi"
	"github.com/aforo-go/aforo/internal/purpose"
	"github.com/aforo-go/aforo/policy"
)

var organisation = regexp.MustCompile(`(?i)^(account|customer|cuenta)`)

// accountKey returns the key of the account or recipient, or nil if the
// description does not say. Its name is only a suggestion.
func (o *operation) accountKey(kind policy.Purpose) *policy.Key {
	var found []openapi.Field
	for _, f := range o.fields {
		if role := o.roleOf(f); role.NamesAccount() {
			found = append(found, f)
		}
	}
	// Beside a person's own name, an id in the path or an "account" is their organisation's.
	for _, broader := range []func(openapi.Field) bool{
		func(f openapi.Field) bool { return strings.HasPrefix(f.Source, "param.") },
		func(f openapi.Field) bool { return organisation.MatchString(f.Name) && o.roleOf(f) == purpose.Account },
	} {
		if narrower := slices.DeleteFunc(slices.Clone(found), broader); len(narrower) > 0 {
			found = narrower
		}
	}
	// A field that every request has is enough. The others are alternatives.
	if i := slices.IndexFunc(found, func(f openapi.Field) bool { return f.Required }); i >= 0 {
		found = found[i : i+1]
	}
	key := &policy.Key{Name: "account"}
	for _, f := range found {
		if strings.Count(f.Source, ".") == strings.Count(found[0].Source, ".") {
			key.From = append(key.From, f.Source)
			form := map[purpose.Role]policy.Form{purpose.Email: policy.AsEmail, purpose.Phone: policy.AsPhone}[o.roleOf(f)]
			if form != "" && !slices.Contains(key.As, form) {
				key.As = append(key.As, form)
			}
		}
	}
	switch {
	case len(found) == 1 && len(key.As) == 1:
		key.Name = string(key.As[0])
	case len(found) > 0:
	case kind == policy.Login && o.Basic:
		return &policy.Key{Name: "account", From: []string{"basic.user"}, Missing: "address"}
	default:
		return o.standInKey(kind)
	}
	// Until a region is given, phone alone would refuse a number without its country's code.
	if slices.Contains(key.As, policy.AsPhone) {
		key.As = []policy.Form{policy.AsEmail, policy.AsPhone}
	}
	if !found[0].Required || o.Widened {
		key.Missing = "address"
	}
	return key
}

func (o *operation) roleOf(f openapi.Field) purpose.Role {
	for _, role := range []purpose.Role{purpose.Email, purpose.Phone, purpose.Account} {
		if slices.ContainsFunc(o.byRole[role], func(g openapi.Field) bool { return g.Source == f.Source }) {
			return role
		}
	}
	return purpose.Unknown
}

// standInKey returns what stands for the account of someone who is already
// logged in: the factor in the path, or for a message the sender's token.
func (o *operation) standInKey(kind policy.Purpose) *policy.Key {
	if kind == policy.Message && o.Bearer && !purpose.Anonymous(o.Path) {
		return sessionKey()
	}
	path := strings.Split(o.Path, "/")
	for i := 1; i < len(path); i++ {
		name := strings.Trim(path[i], "{}")
		owner := purpose.Accounts(path[i-1]) || strings.HasPrefix(path[i-1], "factor")
		if owner && slices.Contains(o.Routes[0].Params(), name) {
			return &policy.Key{Name: strings.TrimSuffix(identifier(path[i-1]), "s"), From: []string{"param." + name}}
		}
	}
	return nil
}

func sessionKey() *policy.Key {
	return &policy.Key{Name: "session", From: []string{"header.Authorization"}, Secret: true, Missing: "address"}
}

// ticketKey returns what ties a code to its account for a while: a token from
// the step before, or the caller's session. It returns nil if there is neither.
func (o *operation) ticketKey() *policy.Key {
	switch {
	case o.has(purpose.Token):
		return &policy.Key{Name: "ticket", From: []string{o.byRole[purpose.Token][0].Source}, Secret: true, Missing: "address"}
	case o.Bearer:
		return sessionKey()
	}
	return nil
}

// likeliestAPIKey picks among the sources of a description's API-key schemes,
// which also serve for CSRF tokens and the like. It returns "" if none will do.
func likeliestAPIKey(sources []string) string {
	var other string
	for _, source := range sources {
		_, name, _ := strings.Cut(source, ".")
		switch role := purpose.Field(name); {
		case role == purpose.APIKey:
			return source
		case other == "" && role != purpose.Code && !purpose.Incidental(name):
			other = source
		}
	}
	return other
}
