package audit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/purpose"
	"github.com/aforo-go/aforo/policy"
)

// keyTraits is what a declared key stands for, going by its name and sources.
type keyTraits struct {
	*policy.Key
	role purpose.Role
	// typed says that the client writes the value, and nothing vouches for it.
	typed bool
	// ambient says that it comes only from headers and cookies.
	ambient bool
	// incidental says that it is read from a field such as csrf_token.
	incidental bool
	// counted says that some limit is counted by it.
	counted bool
}

func traitsOf(p *policy.Policy) map[string]keyTraits {
	all := make(map[string]keyTraits, len(p.Keys))
	counted := map[string]bool{}
	for _, r := range p.Rules {
		for _, l := range r.Limits {
			for _, name := range l.By {
				counted[name] = true
			}
		}
	}
	for i := range p.Keys {
		k := keyTraits{Key: &p.Keys[i], ambient: len(p.Keys[i].From) > 0, counted: counted[p.Keys[i].Name]}
		for _, source := range k.From {
			kind, _, _ := strings.Cut(source, ".")
			field := source[strings.LastIndexByte(source, '.')+1:]
			k.role, k.incidental = cmp.Or(k.role, purpose.Field(field)), k.incidental || kind != "jwt" && purpose.Incidental(field)
			k.typed = k.typed || kind != "jwt"
			k.ambient = k.ambient && (kind == "header" || kind == "cookie")
		}
		named := purpose.Field(k.Name)
		k.role = cmp.Or(k.role, named)
		k.incidental = k.incidental && k.role == purpose.Unknown
		secretHeader := k.Secret && k.ambient && strings.HasPrefix(k.From[0], "header.")
		if named == purpose.APIKey || k.role == purpose.Unknown && secretHeader {
			k.role = purpose.APIKey
		}
		all[k.Name] = k
	}
	return all
}

// namesTarget reports whether an attacker, to go on with the same attack, must
// keep the key's value. On a login that is the victim's account; where the harm
// is a bill, the attacker's own account will do.
func (s *subject) namesTarget(k keyTraits) bool {
	credential := k.role == purpose.APIKey || k.role == purpose.Token
	switch {
	case k.Key == nil, k.incidental && s.purpose != policy.Paid:
		return false
	case len(k.From) > 0 && (!k.typed || k.role == purpose.Token) && s.anonymous():
		return false // a token says who is calling, not whom they are after
	case credential:
		return s.purpose == policy.Paid || s.purpose == policy.Message
	case k.role == purpose.Unknown:
		return !k.ambient || s.purpose == policy.Paid
	}
	return k.role.NamesAccount()
}

// A scope says whose requests share one of a limit's counters.
type scope uint8

const (
	// anyone can have a fresh counter for the asking.
	anyone scope = iota
	// perAddress counters are one for each address that an attacker has.
	perAddress
	perTarget
	overall
)

func (s *subject) scope(l *policy.Limit) scope {
	found := overall
	for _, name := range l.By {
		switch {
		case name == policy.KeyAll, name == policy.KeyPath && !s.pathVaries():
		case name == policy.KeyIP, name == policy.KeyNetwork:
			found = min(found, perAddress)
		case name == policy.KeyPath && len(s.pattern.Params()) > 0, s.namesTarget(s.keys[name]):
			found = min(found, perTarget)
		default:
			found = anyone
		}
	}
	return found
}

// inventable returns a key of l that a client can give new values at will, or "".
func (s *subject) inventable(l *policy.Limit) string {
	if i := slices.IndexFunc(l.By, func(name string) bool {
		return s.keys[name].typed || name == policy.KeyPath && s.pathVaries()
	}); i >= 0 {
		return l.By[i]
	}
	return ""
}

// targetKey returns the key that a new limit on the subject's account should
// count by, and whether it has yet to be declared.
func (s *subject) targetKey() (key *policy.Key, isNew bool) {
	usable := func(k keyTraits) bool {
		return s.namesTarget(k) && !slices.ContainsFunc(k.From, func(source string) bool {
			name, inRoute := strings.CutPrefix(source, "param.")
			return inRoute && (len(s.rule.Routes) != 1 || !slices.Contains(s.pattern.Params(), name))
		})
	}
	for _, c := range s.counters {
		for _, name := range append(slices.Clip(c.By), c.Distinct) {
			if k := s.keys[name]; usable(k) && c.specific {
				return k.Key, false
			}
		}
	}
	for i := range s.Keys {
		k := s.keys[s.Keys[i].Name]
		caller := !k.typed || k.role == purpose.APIKey
		if usable(k) && k.role != purpose.Unknown && caller == (s.purpose == policy.Paid) {
			return k.Key, false
		}
	}
	key = &policy.Key{Name: "email", From: []string{"body.email"}, As: []policy.Form{policy.AsEmail}}
	switch {
	case len(s.rule.Routes) == 0:
		key = &policy.Key{Name: "account"}
	case s.purpose == policy.Paid:
		key = &policy.Key{Name: "api_key", From: []string{"header.X-API-Key"}, Secret: true}
	}
	key.Name = unused(key.Name, func(name string) bool { return s.keys[name].Key != nil })
	return key, true
}
