package report

import (
	"cmp"
	"hash/maphash"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/purpose"
	"github.com/aforo-go/aforo/internal/route"
	"github.com/aforo-go/aforo/policy"
)

// request is an observation with all that findings read from it.
type request struct {
	*Observation
	count  int64
	second int64
	client netip.Addr // IPv6 cut to its prefix

	account, apiKey aforo.KeyValue
	// identity is the API key, or else an account that is not merely being tried.
	identity aforo.KeyValue
	crawler  string

	path, query string
	shape       []byte // the path with its ids as {}
	asset       bool

	// refused and shadowed are the policy's verdict; turnedAway is a 429 that was really sent.
	refused, shadowed, turnedAway bool

	attempt attempt
	// presumed is how a write in an account's name ended, if its route is not known for a login.
	presumed attempt
	purpose  policy.Purpose
	rule     *policy.Rule // that says the request is an attempt, if one does
	pattern  string       // by which it does
}

// attempt is how a try at a password or a code ended.
type attempt uint8

const (
	noAttempt attempt = iota
	succeeded
	failed
	blocked // refused before the application saw it
)

func (s *scope) read(r *request, o *Observation) {
	*r = request{
		Observation: o, count: max(o.Count, 1), second: o.Time.Unix(), client: o.Client.Unmap(), shape: r.shape[:0],
		refused: o.Verdict != aforo.Allowed && o.Verdict != aforo.Unknown, turnedAway: o.Status == http.StatusTooManyRequests,
	}
	if r.client.Is6() {
		prefix, _ := r.client.Prefix(s.bits6)
		r.client = prefix.Addr()
	}
	if o.Target != "" {
		r.path, r.query = route.Split(o.Target)
		r.shape, r.asset = appendShape(r.shape, r.path), isAsset(r.path)
	}
	reads := o.Method == http.MethodGet || o.Method == http.MethodHead
	if reads && o.UserAgent != "" {
		r.crawler = s.agents.get(o.UserAgent)
	}
	s.readKeys(r, o.Keys)
	for i := range o.Checks {
		c := &o.Checks[i]
		r.shadowed = r.shadowed || c.Shadow && c.refused()
		// A rule without a method also covers the page that shows the form.
		if r.rule == nil && (!reads || strings.HasPrefix(c.Route, http.MethodGet)) && guardsSecret(s.rules[c.Rule]) {
			r.rule, r.pattern = s.rules[c.Rule], c.Route
		}
		if s.refusalsOnly {
			s.readKeys(r, c.Keys)
		}
	}
	if r.rule != nil {
		r.purpose = cmp.Or(r.rule.Protects, policy.Login)
		if r.rule.Code != nil {
			r.purpose = policy.OTP
		}
	} else if o.Method == http.MethodPost || o.Method == http.MethodPut {
		if strings.Contains(r.query, "grant_type") {
			r.purpose = s.purposes.get(o.Target)
		} else {
			r.purpose = s.purposes.get(string(r.shape))
		}
	}
	if r.purpose == policy.Login || r.purpose == policy.OTP {
		r.attempt = r.judge()
	} else if o.Method == http.MethodPost && r.account.Value != "" && r.apiKey.Value == "" {
		if o.Status == http.StatusUnauthorized {
			r.presumed = failed
		} else if o.Status >= 200 && o.Status < 400 {
			r.presumed = succeeded
		}
	}
	if r.identity = r.apiKey; r.apiKey.Value == "" && r.attempt == noAttempt {
		r.identity = r.account
	}
}

func (s *scope) readKeys(r *request, keys []aforo.KeyValue) {
	for _, kv := range keys {
		if kv.Value == "" {
			continue
		}
		switch role := s.roles.get(kv.Name); {
		case role.NamesAccount() && r.account.Value == "":
			r.account = kv
		case role == purpose.APIKey && r.apiKey.Value == "":
			r.apiKey = kv
		}
	}
}

// guardsSecret reports whether the rule's requests try a password or a code.
func guardsSecret(rule *policy.Rule) bool {
	return rule != nil && (rule.Protects == policy.Login || rule.Protects == policy.OTP ||
		rule.Protects == "" && (rule.Code != nil || len(rule.Success) > 0))
}

func (r *request) judge() attempt {
	listed := r.rule != nil && len(r.rule.Success) > 0
	switch status := r.Status; {
	case r.Result == aforo.Succeeded:
		return succeeded
	case r.Result == aforo.Failed:
		return failed
	case r.turnedAway, status == 0 && (r.refused || r.shadowed):
		return blocked
	case r.Result == aforo.Unreached, status < 200, status >= 499:
		return noAttempt
	case listed && slices.Contains(r.rule.Success, status), !listed && status < 400:
		return succeeded
	case status == http.StatusMethodNotAllowed, status == http.StatusNotFound && r.account.Value == "":
		return noAttempt // a scanner, at a login that is not there
	}
	return failed
}

// end is the time of the last request that the observation stands for.
func (r *request) end() time.Time { return cmp.Or(r.Last, r.Time) }

func (r *request) agent() uint64 { return maphash.String(seed, r.UserAgent) }

// who identifies the client by its identity, or else its address.
func (r *request) who() uint64 {
	if r.identity.Value != "" {
		return maphash.String(seed, r.identity.Value)
	}
	return maphash.Comparable(seed, r.client.As16())
}

// whoName is the name of the client that who identifies.
func (s *scope) whoName(r *request) aforo.KeyValue {
	if r.identity.Value != "" {
		return s.name(r.identity)
	}
	return s.address(r.client)
}

// refusedBy reports whether an enforced limit of the given sort refused the request.
func (s *scope) refusedBy(r *request, sort func(*policy.Limit) bool) bool {
	return slices.ContainsFunc(r.Checks, func(c Check) bool {
		return c.refused() && !c.Shadow && s.limits[c.Limit].Limit != nil && sort(s.limits[c.Limit].Limit)
	})
}

// route returns a pattern for the request that holds none of its ids, since one may be a secret.
func (r *request) route() string {
	if r.pattern != "" && !strings.HasSuffix(r.pattern, "*") {
		return r.pattern
	}
	for _, c := range r.Checks {
		if strings.Contains(c.Route, "{") {
			return c.Route
		}
	}
	return pattern(r.Method, string(r.shape))
}

// appendShape appends path with each segment that looks like an id or a title as {}.
func appendShape(dst []byte, path string) []byte {
	path = path[:min(len(path), 256)]
	for segment := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		digits, hyphens := 0, 0
		for _, c := range []byte(segment) {
			if '0' <= c && c <= '9' {
				digits++
			} else if c == '-' {
				hyphens++
			}
		}
		// One digit is part of a name: v2, 2fa, oauth2.
		if digits > 1 || digits == 1 && len(segment) == 1 || hyphens > 2 || len(segment) > 24 {
			segment = "{}"
		}
		dst = append(append(dst, '/'), segment...)
	}
	return dst
}

func isAsset(path string) bool {
	dot := strings.LastIndexByte(path, '.')
	if dot < 0 || len(path)-dot > 6 {
		return false
	}
	switch strings.ToLower(path[dot+1:]) {
	case "css", "js", "mjs", "map", "png", "jpg", "jpeg", "gif", "webp", "avif", "svg", "ico", "woff", "woff2", "ttf", "eot", "otf",
		"ts", "m4s", "m3u8", "mpd", "pbf", "mvt":
		return true
	}
	return false
}
