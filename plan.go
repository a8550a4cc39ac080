package aforo

import (
	"cmp"
	"errors"
	"slices"

	"github.com/aforo-go/aforo/internal/human"
	"github.com/aforo-go/aforo/internal/keys"
	"github.com/aforo-go/aforo/internal/route"
	"github.com/aforo-go/aforo/policy"
)

// plan is a policy compiled for deciding. It never changes.
type plan struct {
	policy  *policy.Policy
	rules   []*rule
	named   map[string]*rule
	limits  map[string]*limit
	routes  route.Table // a pattern's id is its rule's index times roles, plus its role
	keys    map[string]*key
	sourced []*key // the declared keys, in the policy's order
	proxies *keys.Proxies
	reader  *keys.Reader
	guard   *human.Guard
	// pages reports that some rule needs what is served under human.Prefix.
	pages bool

	ipv6Prefix         int
	maxBody, maxUpload int64
}

// The roles of a pattern, in the order in which a rule's matches are read.
const (
	rolePage = iota
	roleExcept
	roleRoute
	roles
)

type rule struct {
	*policy.Rule
	limits  []*limit
	require []*key
	// A request reserves the largest of reserve, times the largest of copies.
	reserve, copies []amount
	// account lists the keys that a known-device cookie is bound to, if the rule gives one.
	account []*key
	// direct is set if Allow can take its short cut.
	direct *limit
	// shadow is for require and form; each limit has its own.
	shadow    bool
	sensitive bool
}

func (l *Limiter) compile(p *policy.Policy) (*plan, error) {
	if p == nil {
		return nil, errors.New("the policy is nil")
	}
	if err := p.Validate(); err != nil {
		return nil, err
	}
	pl := &plan{
		policy:     p,
		named:      make(map[string]*rule, len(p.Rules)),
		limits:     make(map[string]*limit, len(p.Rules)),
		ipv6Prefix: cmp.Or(p.IPv6Prefix, policy.DefaultIPv6Prefix),
		maxBody:    cmp.Or(p.MaxBody, policy.DefaultMaxBody),
		maxUpload:  cmp.Or(p.MaxUpload, policy.DefaultMaxUpload),
	}
	forms := map[string]*policy.FormGuard{}
	for _, r := range p.Rules {
		if r.Form != nil {
			forms[r.Name] = r.Form
		}
	}
	var err error
	pl.guard, err = human.New(human.Config{
		Turnstile: p.Turnstile, Secret: l.signingSecret, Once: l.once, Now: l.wallClock, Forms: forms,
	})
	if err != nil {
		return nil, err
	}
	if pl.proxies, err = keys.NewProxies(p); err != nil {
		return nil, err
	}
	if pl.reader, err = keys.NewReader(p); err != nil {
		return nil, err
	}
	pl.addKeys()
	for i := range p.Rules {
		err = errors.Join(err, pl.addRule(&p.Rules[i]))
	}
	for i := range p.Overrides {
		err = errors.Join(err, pl.addOverride(i))
	}
	if err != nil {
		pl.reader.Close()
		return nil, err
	}
	for _, r := range pl.rules {
		r.direct = r.directLimit()
	}
	return pl, nil
}

// rule returns the rule of that name, or nil.
func (pl *plan) rule(name string) *rule {
	const few = 8 // up to which a scan beats a hash
	if len(pl.rules) > few {
		return pl.named[name]
	}
	for _, r := range pl.rules {
		if r.Name == name {
			return r
		}
	}
	return nil
}

func (pl *plan) addRule(src *policy.Rule) error {
	r := &rule{Rule: src, shadow: pl.policy.Shadowed(src, nil), sensitive: src.Protects.Sensitive()}
	for i := range src.Limits {
		pl.addLimit(r, &src.Limits[i])
	}
	for _, name := range src.Require {
		if name != policy.Human {
			r.require = append(r.require, pl.keys[name])
			continue
		}
		// To require a human is to challenge from the first request.
		pl.addLimit(r, &policy.Limit{
			Name: policy.Human, By: []string{policy.KeyAll}, Rate: policy.Rate{Per: human.PassLife}, Action: policy.Challenge,
		})
	}
	if src.Cost != nil {
		pl.addCost(r)
	}
	if src.Protects == policy.Login && !src.NoKnownDevices && len(src.Success) > 0 {
		// A key that only a shadow limit reads must not decide who is let in.
		if r.account = r.declaredKeys(false); r.account == nil {
			r.account = r.declaredKeys(true)
		}
	}

	patterns := [roles][]string{roleExcept: src.Except, roleRoute: src.Routes}
	if src.Form != nil {
		pl.pages = true
		if src.Form.Page != "" {
			patterns[rolePage] = []string{src.Form.Page}
		}
	}
	for role, texts := range patterns {
		for _, text := range texts {
			pattern, err := route.Parse(text)
			if err != nil {
				return err
			}
			pl.routes.Add(&pattern, len(pl.rules)*roles+role)
		}
	}
	pl.rules = append(pl.rules, r)
	pl.named[src.Name] = r
	return nil
}

// declaredKeys returns those that the rule's limits count by, in shadow or else enforced.
func (r *rule) declaredKeys(shadow bool) (found []*key) {
	for _, lim := range r.limits {
		for _, k := range lim.by {
			if lim.shadow == shadow && k.isDeclared() && !slices.Contains(found, k) {
				found = append(found, k)
			}
		}
	}
	// Their order in the file must not void the cookies.
	slices.SortFunc(found, func(a, b *key) int { return cmp.Compare(a.name, b.name) })
	return found
}
