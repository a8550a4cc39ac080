package audit

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/purpose"
	"github.com/aforo-go/aforo/internal/reach"
	"github.com/aforo-go/aforo/internal/route"
	"github.com/aforo-go/aforo/policy"
)

// subject is one route of a rule, or a rule without routes, with every limit
// that its requests meet.
type subject struct {
	*auditor
	rule     *policy.Rule
	pattern  route.Pattern
	name     string
	purpose  policy.Purpose
	inferred bool
	covers   []reach.Cover

	// counters are the limits that are enforced and watchers those in shadow.
	counters, watchers []counter
	// rehearsal says that nothing written for this route is enforced. Its shadow
	// limits are then among the counters, to be judged as they will be once they are.
	rehearsal bool
}

// counter is a limit as it bears on a subject.
type counter struct {
	policy.Limit
	rule     *policy.Rule
	id       string
	specific bool // not from a catch-all
	// refunded says that the requests which do the harm get their charge back.
	refunded bool
}

// caps reports whether c bounds a number of requests over time.
func (c *counter) caps() bool {
	return c.Action != policy.Challenge && c.Concurrent == 0 && c.Distinct == "" && !c.refunded
}

func (a *auditor) subjects(r *policy.Rule) []*subject {
	own := reach.Cover{Rule: r, Pattern: &route.Pattern{}}
	if len(r.Routes) == 0 {
		s := &subject{auditor: a, rule: r, name: "The operation " + r.Name, covers: []reach.Cover{own}}
		s.gather("/" + r.Name)
		return []*subject{s}
	}
	var subjects []*subject
	for _, pattern := range reach.Patterns(r.Routes) {
		s := &subject{auditor: a, rule: r, pattern: pattern, name: pattern.String()}
		_, words, _ := strings.Cut(s.name, "/")
		// Of all the methods of a sensitive route, POST is the one that matters.
		target := pattern
		if p := cmp.Or(r.Protects, purpose.Infer(pattern.Method, "/"+words)); p == policy.Search {
			target.Method = cmp.Or(target.Method, http.MethodGet)
		} else if p != "" {
			target.Method = cmp.Or(target.Method, http.MethodPost)
		}
		s.covers = slices.DeleteFunc(a.index.Covering(target), func(c reach.Cover) bool { return c.Partial || c.Rule == r })
		own.Pattern = &pattern
		s.covers = slices.Insert(s.covers, 0, own)
		s.gather("/" + words)
		subjects = append(subjects, s)
	}
	return subjects
}

// gather works out the subject's purpose and limits.
func (s *subject) gather(words string) {
	s.purpose = s.rule.Protects
	declared := slices.ContainsFunc(s.covers, func(c reach.Cover) bool {
		return c.Rule.Protects != "" && c.Pattern.Path == s.pattern.Path
	})
	switch {
	case declared:
	case s.rule.Code != nil:
		s.purpose, s.inferred = policy.OTP, true
	default:
		s.purpose = purpose.Infer(s.pattern.Method, words)
		s.inferred = s.purpose != ""
	}
	if s.inferred && find(s.rule.Accept, InferredPurpose) != nil {
		s.purpose = ""
	}
	for _, cover := range s.covers {
		for i, l := range cover.Rule.Limits {
			c := counter{l, cover.Rule, cover.Rule.LimitID(&l), !cover.General(), s.refunds(cover.Rule, &l)}
			if s.Shadowed(cover.Rule, &cover.Rule.Limits[i]) {
				s.watchers = append(s.watchers, c)
			} else {
				s.counters = append(s.counters, c)
			}
		}
	}
	written := func(c counter) bool { return c.specific || c.rule == s.rule }
	if s.rehearsal = slices.ContainsFunc(s.watchers, written) && !slices.ContainsFunc(s.counters, written); s.rehearsal {
		s.counters, s.watchers = append(s.counters, s.watchers...), nil
	}
}

// refunds reports whether l gives back what an attack on the subject spends: a
// refusal where a secret is guessed, and elsewhere a success.
func (s *subject) refunds(r *policy.Rule, l *policy.Limit) bool {
	guessing := s.purpose == policy.Login || s.purpose == policy.OTP
	return l.Count == policy.CountFailures && s.purpose != "" && (!guessing || slices.Contains(r.Success, http.StatusUnauthorized))
}

// anonymous reports whether the subject's callers have no credential yet.
func (s *subject) anonymous() bool {
	return (s.purpose == policy.Login || s.purpose == policy.Message) && purpose.Anonymous(s.pattern.Path) &&
		!slices.ContainsFunc(s.covers, func(c reach.Cover) bool {
			return slices.ContainsFunc(c.Rule.Require, func(name string) bool { return name != policy.Human })
		})
}

func (s *subject) pathVaries() bool { return strings.ContainsAny(s.pattern.Path, "{*") }

// has reports whether one of counters caps requests in that scope.
func (s *subject) has(counters []counter, want scope) bool {
	return slices.ContainsFunc(counters, func(c counter) bool { return c.caps() && s.scope(&c.Limit) == want })
}

func (s *subject) closed() bool {
	return slices.ContainsFunc(s.counters, func(c counter) bool { return c.caps() && c.Rate.Per > 0 && c.Rate.Max == 0 })
}

// say records a finding, unless the same was said of this rule or this route.
func (s *subject) say(f Finding) {
	ofRule, ofRoute := [2]string{f.ID + string(f.Severity), s.rule.Name}, [2]string{f.ID, s.name + " " + string(s.purpose)}
	if s.said[ofRule] || s.said[ofRoute] {
		return
	}
	s.said[ofRule], s.said[ofRoute] = true, true
	if f.Inferred = s.inferred && s.purpose != ""; f.Inferred {
		f.Message += fmt.Sprintf(" (Its purpose, %s, was inferred.)", s.purpose)
	}
	s.add(s.rule, f)
}

func (s *subject) judge() {
	if s.closed() && !s.rehearsal {
		return
	}
	switch s.purpose {
	case policy.Login, policy.OTP, policy.Message, policy.Paid:
		s.checkShadow()
		s.checkKey()
		s.checkLooseness()
		s.checkSpelling()
		s.checkCode()
		s.checkSpraying()
		s.checkCost()
		s.checkFailure()
		s.checkOverrides()
	case policy.Signup, policy.Search:
		s.checkShadow()
		s.checkCatchAll()
	}
	if len(s.rule.Routes) > 0 {
		s.checkForgeable()
		s.checkSharedAddress()
	}
}
