// Package policy is aforo's file format: its types, and the parsing and
// validation that report every mistake with its position and remedy.
//
// A Policy may be written in Go too. The zero value of a field is its default.
package policy

import "time"

// Policy says which requests are counted, by what, and how many may pass.
type Policy struct {
	// TrustedProxies lists who may set forwarding headers: addresses, ranges,
	// "private", or files of ranges.
	TrustedProxies []string
	// ProxiesPos is where that list starts.
	ProxiesPos Position
	// ClientIPHeader replaces X-Forwarded-For.
	ClientIPHeader string
	// IPv6Prefix is how many bits of an IPv6 address make one client.
	IPv6Prefix int
	// MaxBody caps, in bytes, a body that is read for keys; MaxUpload caps one
	// with its uploaded files.
	MaxBody, MaxUpload int64

	Mode           Mode
	OnStoreFailure Failure
	JWT            *JWT
	Turnstile      *Turnstile

	Keys      []Key
	Rules     []Rule
	Overrides []Override

	// Entrypoints lists URLs that reach the application's code, for coverage.
	Entrypoints []string
	// Accept lists audit findings about the whole file that are known and wanted.
	Accept []Acceptance

	// File is where the policy was read from. Files that it names are relative to it.
	File string
}

// Defaults for fields left at zero.
const (
	DefaultIPv6Prefix = 64
	DefaultMaxBody    = 1 << 20
	DefaultMaxUpload  = 32 << 20
	DefaultForget     = time.Hour
	DefaultPass       = 20
)

// Keys that need no declaration.
const (
	KeyIP      = "ip"
	KeyNetwork = "network"
	KeyPath    = "path"
	KeyAll     = "all"
)

const (
	// Human is the requirement of a human check, in Rule.Require.
	Human = "human"
	// Crawler is the condition on verified search engines, in Override.When.
	Crawler = "crawler"
)

// Position is a place in a policy file. It is zero in a policy written in Go.
type Position struct{ Line, Column int }

// Mode says whether limits refuse or only watch. A limit's own mode wins over
// its rule's, and that over the file's.
type Mode string

// The modes.
const (
	Enforce Mode = "enforce"
	Shadow  Mode = "shadow"
)

// Failure says what to do while the shared store is out of reach.
type Failure string

// The behaviours; FailLocal is the default.
const (
	FailLocal  Failure = "local"
	FailRefuse Failure = "refuse"
	FailAllow  Failure = "allow"
)

// JWT says how bearer tokens are verified. Exactly one of JWKS, PublicKey and
// SecretEnv is set.
type JWT struct {
	JWKS      string // URL of a key set
	PublicKey string // PEM file
	SecretEnv string // environment variable that holds an HMAC secret
	Issuer    string
	Audience  string
	// From is where the token is, as header.X or cookie.X, if not in Authorization.
	From string
	Pos  Position
}

// Turnstile replaces proof of work with Cloudflare's check.
type Turnstile struct {
	SiteKey   string
	SecretEnv string // environment variable that holds the secret key
	Pos       Position
}

// Key names something to count by.
type Key struct {
	Name string
	// From lists alternative sources: header.X, cookie.X, query.X, param.X,
	// body.a.b, basic.user, jwt.CLAIM. With none, only code supplies the key.
	From []string
	// As lists the forms that a value may take. With none it is trimmed and case-folded.
	As []Form
	// Region is the country of phone numbers written without one.
	Region string
	// Secret keeps the value's case and shows it only as a digest.
	Secret bool
	// Missing set to "address" counts a request without the key by its address,
	// even on a sensitive rule.
	Missing string
	Pos     Position
}

// Form is a way to bring the spellings of one value together.
type Form string

// The forms.
const (
	AsExact Form = "exact"
	AsEmail Form = "email"
	AsPhone Form = "phone"
)

// Rule applies limits to routes or, without routes, to an operation that code
// asks about by name.
type Rule struct {
	Name     string
	Routes   []string // [METHOD ][host]/path[?name[=value]]
	Except   []string
	Protects Purpose
	// Require lists keys that a request must carry, and Human.
	Require []string
	// Success lists the statuses that refund a limit on failures.
	Success []int
	// NoKnownDevices turns off the known-device cookie of a login rule.
	NoKnownDevices bool

	Code   *Code
	Cost   *Cost
	Form   *FormGuard
	Limits []Limit

	Mode           Mode
	OnStoreFailure Failure
	// Accept lists audit findings about this rule that are known and wanted.
	Accept []Acceptance
	Pos    Position
}

// Purpose is what a route is for.
type Purpose string

// The purposes.
const (
	Login   Purpose = "login"
	OTP     Purpose = "otp"
	Message Purpose = "message"
	Paid    Purpose = "paid"
	Signup  Purpose = "signup"
	Search  Purpose = "search"
)

// Sensitive reports whether answers must give nothing away about an account.
func (p Purpose) Sensitive() bool { return p == Login || p == OTP || p == Message }

// Code describes a one-time code, so that the odds of guessing it can be worked out.
type Code struct {
	Digits   int
	Lifetime time.Duration
}

// Cost is what a request spends of the limits that count cost. A plain number
// in the file sets Default alone.
type Cost struct {
	// Reserve lists sources of the amount to reserve; the largest counts.
	Reserve []string
	// Default is the least that a client can reserve.
	Default int64
	// Settle is where the answer reports the real cost: header.X, body.a.b or llm.
	Settle string
}

// FormGuard catches scripts that post a form.
type FormGuard struct {
	Page     string // route of the page that shows the form
	Honeypot string // field that people leave empty
	MinTime  time.Duration
}

// Limit is one counter for each value of its keys. Exactly one of Rate,
// Concurrent and Backoff is set.
type Limit struct {
	// Name is empty for a rule's only limit, whose id is then the rule's name.
	Name string
	By   []string

	Rate       Rate
	Burst      int64  // makes Rate a token bucket
	Distinct   string // makes Rate count the different values of this key
	Concurrent int64
	Backoff    *Backoff

	Count  Count
	Ban    time.Duration
	Action Action
	// Pass is how many requests one human check buys.
	Pass int64
	Mode Mode
	Pos  Position
}

// Rate is an amount in a period. It is unset while Per is zero.
type Rate struct {
	Max int64
	Per time.Duration
}

// Backoff spaces out attempts.
type Backoff struct {
	After              int64
	Start, Max, Forget time.Duration
}

// Count is what a limit counts.
type Count string

// The things to count; CountRequests is the default.
const (
	CountRequests Count = "requests"
	CountFailures Count = "failures"
	CountCost     Count = "cost"
)

// Action is what happens over a limit.
type Action string

// The actions; Refuse is the default.
const (
	Refuse    Action = "refuse"
	Challenge Action = "challenge"
)

// Override changes limits for the requests that meet all of its conditions.
type Override struct {
	Name   string
	When   []Condition
	Limits []Change
	// Until is the instant at which the override lapses; zero is never. A date in
	// the file means the end of that day in UTC.
	Until time.Time
	Pos   Position
}

// Condition holds when Key has one of Values. For ip and network these are
// addresses or ranges, and for a secret key, sha256: digests.
type Condition struct {
	Key    string
	Values []string
	Pos    Position
}

// Change gives new numbers to a limit. Those left at zero stay as they were.
type Change struct {
	// Limit is a limit's id or, with Unlimited, a rule's name.
	Limit      string
	Unlimited  bool
	Rate       Rate
	Burst      int64
	Concurrent int64
	Pos        Position
}

// Acceptance silences one kind of audit finding.
type Acceptance struct {
	Finding string
	Reason  string
	Pos     Position
}
