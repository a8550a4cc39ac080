package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strings"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/purpose"
	"github.com/aforo-go/aforo/policy"
)

// The keys that findings use whether or not the policy declares them.
const (
	KeyAccount = "account"
	KeyAPI     = "api_key"
)

// scope is what the parts of a collector know of the policy.
type scope struct {
	policy       *policy.Policy
	refusalsOnly bool
	bits6        int
	rules        map[string]*policy.Rule
	limits       map[string]declared
	overflowed   bool // a table had to forget live records

	roles    memo[purpose.Role]
	purposes memo[policy.Purpose]
	agents   memo[string]
}

// declared is a limit with its place in the policy.
type declared struct {
	*policy.Limit
	rule  *policy.Rule
	order int
}

func newScope(o Options) *scope {
	p := cmp.Or(o.Policy, &policy.Policy{})
	s := &scope{
		policy: p, refusalsOnly: o.RefusalsOnly, bits6: cmp.Or(p.IPv6Prefix, policy.DefaultIPv6Prefix),
		rules: map[string]*policy.Rule{}, limits: map[string]declared{},
		purposes: memo[policy.Purpose]{find: func(path string) policy.Purpose { return purpose.Infer("POST", path) }},
		agents:   memo[string]{find: crawlerName},
	}
	s.roles.find = s.role
	for i := range p.Rules {
		rule := &p.Rules[i]
		s.rules[rule.Name] = rule
		for j := range rule.Limits {
			s.limits[rule.LimitID(&rule.Limits[j])] = declared{&rule.Limits[j], rule, len(s.limits)}
		}
	}
	return s
}

// role says whether a key names an account or an API key, by its name or else its declaration.
func (s *scope) role(name string) purpose.Role {
	if strings.HasPrefix(name, "aforo.") || name == policy.KeyIP {
		return purpose.Unknown
	}
	role, k := purpose.Field(name), s.policy.Key(name)
	switch {
	case role != purpose.Unknown || k == nil:
		return role
	case k.Secret:
		return purpose.APIKey
	}
	for _, source := range k.From {
		if role = purpose.Field(source[strings.LastIndexByte(source, '.')+1:]); role != purpose.Unknown {
			break
		}
	}
	return role
}

// show returns a key's value as a report may print it. The engine has already
// digested the keys declared secret; a credential that is not is digested here.
func (s *scope) show(kv aforo.KeyValue) string {
	switch s.roles.get(kv.Name) {
	case purpose.APIKey, purpose.Token, purpose.Password:
		if len(kv.Value) != len("sha256:")+2*sha256.Size || !strings.HasPrefix(kv.Value, "sha256:") {
			return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(kv.Value)))
		}
	}
	return visible(kv.Value)
}

// name returns a copy of kv that is fit to keep and to print.
func (s *scope) name(kv aforo.KeyValue) aforo.KeyValue {
	return aforo.Key(visible(kv.Name), s.show(kv))
}

// address names a client as the key ip does.
func (s *scope) address(client netip.Addr) aforo.KeyValue {
	if client.Is4() || s.bits6 == 128 {
		return aforo.Key(policy.KeyIP, client.String())
	}
	return aforo.Key(policy.KeyIP, netip.PrefixFrom(client, s.bits6).String())
}

// parseClient undoes address.
func parseClient(text string) netip.Addr {
	text, _, _ = strings.Cut(text, "/")
	addr, _ := netip.ParseAddr(text)
	return addr
}

// memo remembers the last few thousand answers of find.
type memo[V any] struct {
	find    func(string) V
	answers map[string]V
}

func (m *memo[V]) get(question string) V {
	question = question[:min(len(question), 512)]
	answer, ok := m.answers[question]
	if !ok {
		if m.answers == nil || len(m.answers) >= 8192 {
			m.answers = map[string]V{}
		}
		question = strings.Clone(question)
		answer = m.find(question)
		m.answers[question] = answer
	}
	return answer
}
