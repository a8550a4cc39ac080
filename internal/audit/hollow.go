package audit

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/aforo-go/aforo/internal/policytext"
	"github.com/aforo-go/aforo/internal/purpose"
	"github.com/aforo-go/aforo/internal/reach"
	"github.com/aforo-go/aforo/policy"
)

// The checks here find a limit on the right key that protects nothing all the same.

// Passwords or messages that one account may get in an hour.
const loose, hollow = 1000, 10_000

// checkRoutes finds a route that its own rule excepts, and a rule on a form's
// page in place of its submission or beside it.
func (a *auditor) checkRoutes(r *policy.Rule, subjects []*subject) {
	if len(r.Routes) == 0 || !r.Protects.Sensitive() && r.Protects != policy.Paid {
		return
	}
	excepted := map[string]bool{}
	for _, p := range reach.Patterns(r.Except) {
		excepted[p.String()] = true
	}
	onlyGets, posted := true, []string(nil)
	var page *subject // a route that a GET meets
	for _, s := range subjects {
		onlyGets = onlyGets && s.pattern.Method == http.MethodGet
		anyMethod := strings.TrimPrefix(s.name, s.pattern.Method+" ")
		if excepted[s.name] || excepted[anyMethod] {
			s.say(Finding{ID: wrongRoute, Severity: Error, Message: s.name + " is left out again by the rule's except.", Fix: "# Take it out of except."})
		}
		if s.pattern.Method != "" && s.pattern.Method != http.MethodGet {
			posted = append(posted, s.name)
			continue
		}
		posted = append(posted, "POST "+anyMethod)
		if !excepted["GET "+anyMethod] {
			page = cmp.Or(page, s)
		}
	}
	key := a.bodyKey(r)
	if page == nil || key == nil {
		return
	}
	f := Finding{ID: wrongRoute, Severity: Error, Fix: under("rules", r.Name, "route: "+policytext.List(posted))}
	switch {
	case onlyGets:
		f.Message = page.name + " is counted by a field of the body, which a GET does not have."
	case r.Protects.Sensitive() && key.Missing == "":
		f.Severity, f.Why = Warning, "A page at that address cannot be opened."
		f.Message = fmt.Sprintf("%s takes in GET too, which has no body and so gets 400 for lack of %s.", page.name, key.Name)
	default:
		return
	}
	page.say(f)
}

// bodyKey returns a key of r's limits that is found nowhere but in the body, or nil.
func (a *auditor) bodyKey(r *policy.Rule) *policy.Key {
	elsewhere := func(source string) bool { return !strings.HasPrefix(source, "body.") }
	for _, l := range r.Limits {
		for _, name := range l.By {
			if k := a.keys[name]; k.typed && !slices.ContainsFunc(k.From, elsewhere) {
				return k.Key
			}
		}
	}
	return nil
}

func (s *subject) checkLooseness() {
	what := map[policy.Purpose]string{policy.Login: "one account take %s guesses", policy.Message: "one recipient get %s messages"}[s.purpose]
	least := unbounded
	var tightest counter
	for _, c := range s.counters {
		if n := c.requests(time.Hour); c.caps() && s.scope(&c.Limit) == perTarget && n < least {
			least, tightest = n, c
		}
	}
	// A sender, unlike a recipient, may have a large allowance.
	recipient := slices.ContainsFunc(tightest.By, func(name string) bool {
		return s.keys[name].role == purpose.Email || s.keys[name].role == purpose.Phone
	})
	if what == "" || least <= loose || least == unbounded || s.purpose == policy.Message && !recipient {
		return
	}
	f := Finding{ID: looseLimit, Severity: Warning, Message: fmt.Sprintf("%s lets "+what+" an hour (%s).", s.name, number(least), tightest.id)}
	if least > hollow {
		f.Severity = Error
	}
	f.Fix = s.addLimit(policy.Limit{Name: "tight", By: tightest.By, Rate: targetRates[s.purpose], Count: s.failures()})
	s.say(f)
}

// checkSpelling finds an address or a number that is counted as it was typed.
func (s *subject) checkSpelling() {
	for _, c := range s.counters {
		if !c.caps() || s.scope(&c.Limit) != perTarget {
			continue
		}
		for _, name := range c.By {
			k := s.keys[name]
			if !k.typed || slices.Contains(k.As, policy.AsEmail) || slices.Contains(k.As, policy.AsPhone) {
				continue
			}
			fixed, example := *k.Key, ""
			switch {
			case k.role == purpose.Phone:
				fixed.As, example = []policy.Form{policy.AsPhone}, "+12025550123 and +1 202 555 0123"
			case k.role == purpose.Email && (k.Secret || slices.Contains(k.As, policy.AsExact)):
				fixed.As, example = []policy.Form{policy.AsEmail}, "ana@example.com and Ana@example.com"
			case k.role == purpose.Email && s.purpose == policy.Message:
				fixed.As, example = []policy.Form{policy.AsEmail}, "ana@example.com and ana+1@example.com"
			default:
				continue
			}
			s.say(Finding{
				ID: respelledKey, Severity: Warning, Fix: "keys:\n  " + policytext.Scalar(name) + ": " + policytext.Key(&fixed),
				Message: fmt.Sprintf("%s counts by %s as it is written, so %s are counted apart.", s.name, name, example),
			})
		}
	}
}

func (a *auditor) checkProxies() {
	for _, entry := range a.TrustedProxies {
		if prefix, err := netip.ParsePrefix(entry); err == nil && prefix.Bits() == 0 {
			a.add(nil, Finding{
				ID: forgeableAddress, Severity: Error, Line: a.ProxiesPos.Line, Fix: "trusted_proxies: [private]   # or your proxies' own ranges",
				Message: fmt.Sprintf("trusted_proxies has %s, which is everyone, so no limit by address holds.", entry),
			})
		}
	}
}
