package aforo

import (
	"net/http"
	"strconv"
	"time"

	"github.com/aforo-go/aforo/internal/answer"
)

// Decision is the answer to one request.
type Decision struct {
	Allowed bool
	Verdict Verdict

	closed  bool // by a limit of 0
	guessed bool // RetryAfter is a hint

	// RetryAfter is how long until the same request gets in, unless others spend
	// the capacity first. It is a hint for `concurrent` and during an outage, and 0
	// when waiting does not help.
	RetryAfter time.Duration
	// Limit is the id of the limit that refused, or else of the one with the
	// least left, and Remaining is what that has left. They are for the caller,
	// not the client: use SetHeaders for what the client may know.
	Limit     string
	Remaining int64
	Ticket    Ticket

	quota     quota
	rejection *rejection
}

// quota is the state of the tightest limit that may be advertised.
type quota struct {
	variant   *variant
	remaining int64
	reset     time.Duration
	now       int64
	violated  bool
}

// Verdict says what became of a request.
type Verdict uint8

const (
	// Allowed requests go on.
	Allowed Verdict = iota
	// Refused requests are over a limit.
	Refused
	// Challenged requests may go on after a human check.
	Challenged
	// Caught requests filled a form as a script would.
	Caught
	// Invalid requests have a key or cost that cannot be read with certainty.
	Invalid
	// Unauthorized requests lack a key that the rule requires.
	Unauthorized
	// Unavailable requests met a store that is out of reach.
	Unavailable
	// Unknown is the verdict of a [Check] whose key a replayed log lacks.
	Unknown
)

var verdictNames = [...]string{"allowed", "refused", "challenged", "caught", "invalid", "unauthorized", "unavailable", "unknown"}

func (v Verdict) String() string {
	if int(v) < len(verdictNames) {
		return verdictNames[v]
	}
	return "verdict " + strconv.Itoa(int(v))
}

// Status returns the HTTP status that tells the decision: 200 if it allows.
func (d Decision) Status() int { return d.problem().Status }

// Message tells the client why it was not allowed. It is "" if it was.
func (d Decision) Message() string { return d.problem().Detail }

// SetHeaders sets the RateLimit headers, Retry-After if there is a wait, and
// WWW-Authenticate if a required key is missing.
func (d Decision) SetHeaders(h http.Header) {
	if d.RetryAfter > 0 {
		h["Retry-After"] = []string{strconv.FormatInt(answer.Seconds(d.RetryAfter), 10)}
	}
	if d.rejection != nil && d.rejection.authenticate != "" {
		h.Set("WWW-Authenticate", d.rejection.authenticate)
	}
	d.quota.setHeaders(h)
}

// ServeHTTP writes the whole answer to a request that was not allowed.
func (d Decision) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d.SetHeaders(w.Header())
	answer.Write(w, r, d.problem())
}

func (d *Decision) problem() answer.Problem {
	p := answer.Problem{Status: http.StatusTooManyRequests, Kind: answer.Refused, RetryAfter: d.RetryAfter}
	switch {
	case d.Allowed:
		p.Status = http.StatusOK
	case d.rejection != nil:
		p.Status, p.Detail, p.Kind = d.rejection.status, d.rejection.message, rejectionKinds[d.Verdict]
	case d.closed:
		p.Kind, p.Detail = answer.Closed, "This route is closed."
	case d.Verdict == Refused || d.Verdict == Challenged:
		p.Detail = "Too many requests. Wait before you try again."
	default:
		p.Status, p.Kind = http.StatusServiceUnavailable, answer.Unavailable
		p.Detail = "Requests cannot be counted at the moment. Try again shortly."
	}
	if d.quota.violated {
		p.Policies = d.quota.variant.policies
	}
	return p
}

var rejectionKinds = [...]answer.Kind{Caught: answer.Caught, Invalid: answer.Invalid, Unauthorized: answer.Unauthorized}

// setHeaders writes the five headers with two allocations.
func (q *quota) setHeaders(h http.Header) {
	v := q.variant
	if v == nil {
		return
	}
	b := append(append(make([]byte, 0, 128), v.name...), ";r="...)
	remainingAt := len(b)
	b = strconv.AppendInt(b, q.remaining, 10)
	remainingEnd := len(b)
	b = strconv.AppendInt(append(b, ";t="...), answer.Seconds(q.reset), 10)
	resetAt := len(b)
	text := string(strconv.AppendInt(b, (q.now+q.reset.Microseconds()+999_999)/1_000_000, 10))

	values := []string{v.policyHeader, text[:resetAt], v.maxHeader, text[remainingAt:remainingEnd], text[resetAt:]}
	for i, name := range quotaHeaders {
		h[name] = values[i : i+1 : i+1]
	}
}

var quotaHeaders = [...]string{"Ratelimit-Policy", "Ratelimit", "X-Ratelimit-Limit", "X-Ratelimit-Remaining", "X-Ratelimit-Reset"}
