package audit

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/aforo-go/aforo/internal/policytext"
	"github.com/aforo-go/aforo/internal/purpose"
	"github.com/aforo-go/aforo/internal/reach"
	"github.com/aforo-go/aforo/policy"
)

const (
	// botnet is how many addresses an attacker is taken to have.
	botnet = 1000
	// Chances of guessing one account's code within a day.
	worrying, alarming = 0.01, 0.1
	// sprayRoom is how many accounts one address may try in an hour.
	sprayRoom = 1000
)

var (
	usualCode = policy.Code{Digits: 6, Lifetime: 10 * time.Minute}
	// targetRates are for a limit on the account or recipient that is missing.
	targetRates = map[policy.Purpose]policy.Rate{
		policy.Login:   {Max: 10, Per: 15 * time.Minute},
		policy.OTP:     {Max: 5, Per: 10 * time.Minute},
		policy.Message: {Max: 5, Per: time.Hour},
		policy.Paid:    {Max: 1000, Per: day},
	}
)

func (s *subject) contactForm() bool {
	return s.purpose == policy.Message && !s.anonymous() && purpose.FixedRecipient(s.rule.Name+" "+s.pattern.Path)
}

// guarded reports whether counters hold the limit that the subject's purpose calls for.
func (s *subject) guarded(counters []counter) bool {
	if s.contactForm() {
		return s.has(counters, overall)
	}
	// A form whose words do not say that it writes to a user is taken for a contact form too.
	form := s.purpose == policy.Message && s.rule.Form != nil && purpose.Infer("", s.pattern.Path) != policy.Message
	return s.has(counters, perTarget) || form && s.has(counters, overall)
}

func (s *subject) checkKey() {
	if s.guarded(s.counters) {
		return
	}
	f := Finding{ID: wrongKey, Severity: Error}
	if s.purpose == policy.Message || s.purpose == policy.Paid {
		f.Why = "Addresses are cheap, so an attacker spreads requests over many, and each one costs you (OWASP API4:2023)."
	}
	if s.contactForm() {
		f.Message = s.name + " is a contact form, whose recipient is fixed, and has no overall cap."
		f.Fix = s.addLimit(policy.Limit{Name: "total", By: []string{policy.KeyAll}, Rate: policy.Rate{Max: 200, Per: day}})
	} else {
		name := "account"
		if s.purpose == policy.Message {
			name = "recipient"
		}
		f.Message = fmt.Sprintf("%s has no enforced limit on the %s.%s", s.name, name, s.nearMiss())
		f.Fix = s.addTargetLimit(func(key string) policy.Limit {
			return policy.Limit{Name: name, By: []string{key}, Rate: targetRates[s.purpose], Count: s.failures()}
		})
	}
	if i := slices.IndexFunc(s.watchers, func(c counter) bool { return s.guarded([]counter{c}) }); i >= 0 {
		f.Message += fmt.Sprintf(" %s would do, but is in shadow.", s.watchers[i].id)
		f.Fix = enforce(s.watchers[i])
	}
	s.say(f)
}

// nearMiss explains a limit that its author may have taken for one on the account.
func (s *subject) nearMiss() string {
	for _, c := range s.counters {
		named := slices.ContainsFunc(c.By, func(name string) bool { return s.keys[name].Key != nil })
		switch scope := s.scope(&c.Limit); {
		case !named:
		case scope == perAddress:
			return fmt.Sprintf(" %s counts the pair %s, which starts afresh at each address.", c.id, policytext.List(c.By))
		case scope == anyone:
			return fmt.Sprintf(" %s counts by %s, which an attacker can change and still aim at the same account.", c.id, policytext.List(c.By))
		case c.refunded && s.purpose != policy.Login && s.purpose != policy.OTP:
			return fmt.Sprintf(" %s counts only failures, and here it is the successes that cost you.", c.id)
		case c.refunded:
			return fmt.Sprintf(" %s counts failures, but success lists 401, so wrong guesses are given back.", c.id)
		case c.Action == policy.Challenge:
			return fmt.Sprintf(" %s offers a challenge, which is a price and not a cap.", c.id)
		default:
			return fmt.Sprintf(" %s does not bound the number of attempts.", c.id)
		}
	}
	return ""
}

func (s *subject) code() policy.Code {
	for _, c := range s.covers {
		if c.Rule.Code != nil {
			return *c.Rule.Code
		}
	}
	return usualCode
}

// odds returns the guesses that one account can receive in a code's life and in
// a day, and the chance of a hit in each.
func (s *subject) odds(counters []counter, addresses float64) (perCode, perDay, codeChance, dayChance float64) {
	code := s.code()
	perCode, perDay = s.guesses(counters, addresses, code.Lifetime), s.guesses(counters, addresses, day)
	return perCode, perDay, chance(code.Digits, perCode, perCode), chance(code.Digits, perCode, perDay)
}

func (s *subject) checkCode() {
	if s.purpose != policy.OTP && s.rule.Code == nil {
		return
	}
	code := s.code()
	f := Finding{ID: guessableCode, Severity: Note}
	f.Message = fmt.Sprintf("%s checks a code of %d digits that lasts %s", s.name, code.Digits, policy.FormatDuration(code.Lifetime))
	if !slices.ContainsFunc(s.covers, func(c reach.Cover) bool { return c.Rule.Code != nil }) {
		f.Message += " (assumed, since the rule has no code)"
	}
	f.Message += ". One account can receive at most:"
	var worst float64
	for _, from := range []struct {
		addresses float64
		name      string
	}{{1, "1 address"}, {botnet, number(botnet) + " addresses"}} {
		perCode, perDay, codeChance, dayChance := s.odds(s.counters, from.addresses)
		f.Message += fmt.Sprintf("\nfrom %s, %s guesses at each code (a %s chance) and %s in a day (%s)",
			from.name, number(perCode), percent(codeChance), number(perDay), percent(dayChance))
		worst = dayChance
	}
	if slices.ContainsFunc(s.counters, func(c counter) bool { return c.twinned() && s.scope(&c.Limit) == perTarget }) {
		f.Message += "\nThat counts the second allowance of known devices, which a stolen password earns."
	}
	if key := s.optionalTarget(); key != "" {
		f.Message += fmt.Sprintf("\nThat holds only if the application tries no code without %s: such requests are counted by address.", key)
	}
	if worst >= worrying {
		f.Severity = Warning
		if worst >= alarming {
			f.Severity = Error
		}
		f.Fix = "# Use a longer code."
		// Room is left for known devices, which double the figure.
		if daily := int64(min(20, math.Pow10(code.Digits)*worrying/2.5)); daily > 0 {
			f.Fix = s.addTargetLimit(func(key string) policy.Limit {
				return policy.Limit{Name: "daily", By: []string{key}, Rate: policy.Rate{Max: daily, Per: day}}
			})
		}
	}
	s.say(f)
}

// optionalTarget returns a key of the account that a request may leave out, or "".
func (s *subject) optionalTarget() string {
	for _, c := range s.counters {
		for _, name := range c.By {
			if k := s.keys[name]; c.caps() && s.namesTarget(k) && k.typed && k.Missing != "" {
				return name
			}
		}
	}
	return ""
}

func (s *subject) checkSpraying() {
	if s.purpose != policy.Login {
		return
	}
	accounts := unbounded
	for _, c := range s.counters {
		if c.ByAddress() && !c.refunded && s.inventable(&c.Limit) == "" && (c.Distinct == "" || s.namesTarget(s.keys[c.Distinct])) {
			accounts = min(accounts, c.requests(time.Hour))
		}
	}
	if accounts <= sprayRoom || slices.ContainsFunc(s.covers, func(c reach.Cover) bool { return slices.Contains(c.Rule.Require, policy.Human) }) {
		return
	}
	s.say(Finding{
		ID: openToSpraying, Severity: Warning,
		Message: fmt.Sprintf("%s lets one address try a password on %s accounts an hour.", s.name, number(accounts)),
		Fix: s.addTargetLimit(func(key string) policy.Limit {
			return policy.Limit{Name: "spray", By: []string{policy.KeyIP}, Rate: policy.Rate{Max: 50, Per: time.Hour}, Distinct: key, Count: s.failures()}
		}),
	})
}

// dayTotal returns the most that everyone together can spend in a day, and the limit that says so.
func (s *subject) dayTotal(counters []counter) (total float64, by counter) {
	requests := unbounded
	total = unbounded
	for _, c := range counters {
		if c.caps() && s.scope(&c.Limit) == overall && c.requests(day) < requests {
			requests, total, by = c.requests(day), most(&c.Limit, day), c
		}
	}
	return total, by
}

func (s *subject) checkCost() {
	if s.purpose != policy.Message && s.purpose != policy.Paid {
		return
	}
	total, by := s.dayTotal(s.counters)
	if total != unbounded {
		unit := "requests"
		if by.Count == policy.CountCost {
			unit = "units of cost"
			if by.rule.Cost.Settle != "" {
				unit += ", plus what the last calls spend above their reservations"
			}
		}
		s.say(Finding{ID: worstDay, Severity: Note, Message: fmt.Sprintf("On its worst day %s lets through %s %s (%s).", s.name, number(total), unit, by.id)})
		return
	}
	if s.contactForm() {
		return // wrong-key has said so
	}
	l := policy.Limit{Name: "total", By: []string{policy.KeyAll}, Rate: policy.Rate{Max: 10_000, Per: day}}
	if cost := s.rule.Cost; cost != nil {
		l.Count, l.Rate.Max = policy.CountCost, min(l.Rate.Max*cost.Default, policy.MaxAmount)
	}
	s.say(Finding{
		ID: unboundedCost, Severity: Warning, Fix: s.addLimit(l) + "   # the most that you would pay for",
		Message: s.name + " has no overall cap, so nothing bounds what it can cost in a day.",
	})
}

func (s *subject) checkShadow() {
	if !s.rehearsal {
		return
	}
	// The limit that matters most is the one to enforce first.
	written := slices.DeleteFunc(slices.Clone(s.counters), func(c counter) bool { return !c.specific && c.rule != s.rule })
	first := max(0, slices.IndexFunc(written, func(c counter) bool { return s.guarded([]counter{c}) }))
	s.say(Finding{
		ID: shadowOnly, Severity: Warning, Fix: enforce(written[first]),
		Message: s.name + " has its limits only in shadow. Other findings judge them as if they were enforced.",
	})
}

func (s *subject) checkFailure() {
	open := func(c counter) bool { return s.FailureOf(c.rule) == policy.FailAllow }
	i := slices.IndexFunc(s.counters, func(c counter) bool { return open(c) && s.guarded([]counter{c}) })
	if i < 0 {
		i = slices.IndexFunc(s.counters, func(c counter) bool { return open(c) && c.rule == s.rule })
	}
	if i < 0 || s.guarded(slices.DeleteFunc(slices.Clone(s.counters), open)) {
		return
	}
	s.say(Finding{
		ID: failsOpen, Severity: Warning, Fix: under("rules", s.counters[i].rule.Name, "on_store_failure: local"),
		Message: fmt.Sprintf("%s loses %s while the store is out of reach, since on_store_failure is allow.", s.name, s.counters[i].id),
	})
}

func (s *subject) checkCatchAll() {
	if slices.ContainsFunc(s.counters, func(c counter) bool { return !c.refunded && (c.specific || c.rule == s.rule && !s.pattern.CatchAll()) }) || slices.Contains(s.rule.Require, policy.Human) {
		return
	}
	l := policy.Limit{Name: "address", By: []string{policy.KeyIP}, Rate: policy.Rate{Max: 120, Per: time.Minute}}
	if s.purpose == policy.Signup {
		l.Rate = policy.Rate{Max: 20, Per: time.Hour}
	}
	f := Finding{ID: catchAllOnly, Severity: Warning, Fix: s.addLimit(l)}
	f.Message = fmt.Sprintf("%s is for %s and has no limit of its own.", s.name, s.purpose)
	if s.pattern.CatchAll() {
		f.Fix = fmt.Sprintf("# Move protects: %s to a rule that names the route.", s.purpose)
	}
	s.say(f)
}
