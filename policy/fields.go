package policy

import (
	"slices"
	"strings"
	"time"
)

// This file is the table of every field in a policy file. The parser and the
// JSON Schema both come from it.

var (
	modes    = []string{string(Enforce), string(Shadow)}
	failures = []string{string(FailLocal), string(FailRefuse), string(FailAllow)}
	forms    = []string{string(AsExact), string(AsEmail), string(AsPhone)}
	purposes = []string{string(Login), string(OTP), string(Message), string(Paid), string(Signup), string(Search)}
	counts   = []string{string(CountRequests), string(CountFailures), string(CountCost)}
	actions  = []string{string(Refuse), string(Challenge)}
)

var (
	amountShape   = whole[int64](1, MaxAmount)
	durationShape = scalar("a duration such as 15m", schema{Type: "string", Pattern: "^[0-9].*[A-Za-z]$"}, ParseDuration)
	rateShape     = scalar("a rate such as 100/1m", schema{Type: "string", Pattern: "^[0-9_]+( */| +[Pp][Ee][Rr] )"}, ParseRate)
	sizeShape     = scalar("a size such as 2MiB", anyType("string", "integer"), parseSize)
	boolSchema    = schema{AnyOf: []schema{{Type: "boolean"}, {Enum: []string{"yes", "no", "on", "off"}}}}
	routeShape    = text("a route such as POST /login")
	keyNameShape  = text("a key such as ip")
	sourceShape   = text("a source such as header.X-API-Key")
	envShape      = text("the name of an environment variable")
)

var policyShape = withExtensions(object("a policy, with a field such as rules",
	define("trusted_proxies", list(text("an address, a range, private or a file")), func(p *Policy) *[]string { return &p.TrustedProxies },
		"Who may set forwarding headers: addresses, ranges, private, or files of ranges."),
	define("client_ip_header", text("a header's name"), func(p *Policy) *string { return &p.ClientIPHeader },
		"The header that carries the client's address, if not X-Forwarded-For."),
	define("ipv6_prefix", whole[int](minIPv6Prefix, 128), func(p *Policy) *int { return &p.IPv6Prefix },
		"How many bits of an IPv6 address make one client. Default: 64."),
	define("max_body", sizeShape, func(p *Policy) *int64 { return &p.MaxBody },
		"The largest body that is read for keys. Default: 1MiB."),
	define("max_upload", sizeShape, func(p *Policy) *int64 { return &p.MaxUpload },
		"The largest body with uploaded files that is read for keys. Default: 32MiB."),
	define("mode", word[Mode](modes), func(p *Policy) *Mode { return &p.Mode },
		"shadow counts and records, but refuses nothing. Default: enforce."),
	define("on_store_failure", word[Failure](failures), func(p *Policy) *Failure { return &p.OnStoreFailure },
		"What to do while the shared store is out of reach. Default: local."),
	define("jwt", placed(jwtShape, func(j *JWT) *Position { return &j.Pos }), func(p *Policy) **JWT { return &p.JWT },
		"How tokens are verified, for keys that come from jwt.CLAIM."),
	define("turnstile", placed(turnstileShape, func(t *Turnstile) *Position { return &t.Pos }), func(p *Policy) **Turnstile { return &p.Turnstile },
		"Use Cloudflare Turnstile as the human check, in place of proof of work."),
	define("keys", named("keys by name, such as email: {from: body.email}", keyShape, func(k *Key) (*string, *Position) { return &k.Name, &k.Pos }),
		func(p *Policy) *[]Key { return &p.Keys },
		"Things to count by, besides ip, network, path and all."),
	define("rules", named("rules by name, such as flood: {route: /*, by: ip, limit: 1200/1m}", ruleShape(), func(r *Rule) (*string, *Position) { return &r.Name, &r.Pos }),
		func(p *Policy) *[]Rule { return &p.Rules },
		"Rules by name. Every rule that matches a request applies."),
	define("overrides", named("overrides by name, such as office: {when: …, limits: …}", overrideShape, func(o *Override) (*string, *Position) { return &o.Name, &o.Pos }),
		func(p *Policy) *[]Override { return &p.Overrides },
		"Other numbers for some clients. The first override that matches wins for a limit."),
	define("entrypoints", list(text("a URL")), func(p *Policy) *[]string { return &p.Entrypoints },
		"URLs that reach the application's code, for aforo coverage."),
	define("accept", acceptShape, func(p *Policy) *[]Acceptance { return &p.Accept },
		"Findings of aforo check about the whole file that are known and wanted, each with its reason."),
))

var jwtShape = object("a mapping such as {jwks: URL}",
	define("jwks", text("a URL"), func(j *JWT) *string { return &j.JWKS }, "The URL of the issuer's key set."),
	define("public_key", text("a PEM file"), func(j *JWT) *string { return &j.PublicKey }, "A PEM file, relative to the policy."),
	define("secret_env", envShape, func(j *JWT) *string { return &j.SecretEnv }, "The environment variable that holds an HMAC secret."),
	define("issuer", text("the issuer"), func(j *JWT) *string { return &j.Issuer }, "The iss claim that a token must have."),
	define("audience", text("the audience"), func(j *JWT) *string { return &j.Audience }, "The aud claim that a token must have."),
	define("from", text("header.NAME or cookie.NAME"), func(j *JWT) *string { return &j.From }, "Where the token is, if not in Authorization: header.NAME or cookie.NAME."),
)

var turnstileShape = object("a mapping with site_key and secret_env",
	define("site_key", text("the site key"), func(t *Turnstile) *string { return &t.SiteKey }, "The widget's public site key."),
	define("secret_env", envShape, func(t *Turnstile) *string { return &t.SecretEnv }, "The environment variable that holds the secret key."),
)

var keyShape = object("a mapping such as {from: body.email}, or {} for a key that code supplies",
	define("from", list(sourceShape), func(k *Key) *[]string { return &k.From },
		"Where the value is: header.NAME, cookie.NAME, query.NAME, param.NAME, body.FIELD, basic.user or jwt.CLAIM. A list gives alternatives."),
	define("as", list(word[Form](forms)), func(k *Key) *[]Form { return &k.As },
		"How spellings of one value are brought together. Default: trimmed and case-folded."),
	define("region", scalar("a country code such as CO", schema{Type: "string"}, func(s string) (string, error) { return strings.ToUpper(s), nil }),
		func(k *Key) *string { return &k.Region },
		"The country of phone numbers written without one, such as CO."),
	define("secret", scalar("true or false", boolSchema, parseBool), func(k *Key) *bool { return &k.Secret },
		"Keep the value's case, and show it only as a sha256: digest."),
	define("missing", word[string]([]string{missingAddress}), func(k *Key) *string { return &k.Missing },
		"Count a request without this key by its address, even on a login, otp or message rule."),
)

var ruleFields = []field[Rule]{
	define("route", list(routeShape), func(r *Rule) *[]string { return &r.Routes },
		"[METHOD ][host]/path[?name[=value]], or a list. Without it, code asks about the rule by name."),
	define("except", list(routeShape), func(r *Rule) *[]string { return &r.Except }, "Routes left out."),
	define("protects", word[Purpose](purposes), func(r *Rule) *Purpose { return &r.Protects }, "What the route is for."),
	define("require", list(text("a key or human")), func(r *Rule) *[]string { return &r.Require },
		"Keys that a request must carry, or human for a human check."),
	define("success", list(whole[int](minStatus, maxStatus)), func(r *Rule) *[]int { return &r.Success },
		"The statuses that mean success, for count: failures and known devices."),
	define("known_devices", scalar("true or false", boolSchema, func(s string) (bool, error) { on, err := parseBool(s); return !on, err }),
		func(r *Rule) *bool { return &r.NoKnownDevices },
		"false turns off the known-device cookie of a login rule."),
	define("code", optional(codeShape), func(r *Rule) **Code { return &r.Code }, "The one-time code, so that aforo check can work out the odds of a guess."),
	define("cost", optional(costShape), func(r *Rule) **Cost { return &r.Cost }, "What a request spends of the limits with count: cost."),
	define("form", optional(formShape), func(r *Rule) **FormGuard { return &r.Form }, "Catch scripts that post a form."),
	define("limits", named("limits by name, such as address: {by: ip, limit: 100/1m}", limitShape, func(l *Limit) (*string, *Position) { return &l.Name, &l.Pos }),
		func(r *Rule) *[]Limit { return &r.Limits },
		"Limits by name. A request spends all of them or none."),
	define("mode", word[Mode](modes), func(r *Rule) *Mode { return &r.Mode }, "shadow counts and records, but refuses nothing. Default: the file's mode."),
	define("on_store_failure", word[Failure](failures), func(r *Rule) *Failure { return &r.OnStoreFailure },
		"What to do while the shared store is out of reach. Default: as the file says."),
	define("accept", acceptShape, func(r *Rule) *[]Acceptance { return &r.Accept },
		"Findings of aforo check about this rule that are known and wanted, each with its reason."),
}

var codeShape = object("a mapping such as {digits: 6, lifetime: 10m}",
	define("digits", whole[int](1, maxDigits), func(c *Code) *int { return &c.Digits }, "How many digits the code has."),
	define("lifetime", durationShape, func(c *Code) *time.Duration { return &c.Lifetime }, "How long a code is good for."),
)

var costShape = either(part(amountShape, func(c *Cost) *int64 { return &c.Default }), object("a mapping such as {default: 2000, settle: llm}",
	define("reserve", list(sourceShape), func(c *Cost) *[]string { return &c.Reserve }, "Where the request says how much to reserve. Of several, the largest counts."),
	define("default", amountShape, func(c *Cost) *int64 { return &c.Default }, "The least that a request reserves."),
	define("settle", text("header.NAME, body.FIELD or llm"), func(c *Cost) *string { return &c.Settle }, "Where the answer reports the real cost: header.NAME, body.FIELD or llm."),
))

var formShape = object("a mapping such as {page: /contact, honeypot: website, min_time: 2s}",
	define("page", routeShape, func(f *FormGuard) *string { return &f.Page }, "The route of the page that shows the form."),
	define("honeypot", text("a field's name"), func(f *FormGuard) *string { return &f.Honeypot }, "A hidden field that people leave empty."),
	define("min_time", durationShape, func(f *FormGuard) *time.Duration { return &f.MinTime }, "The least time that a person takes to fill in the form."),
)

// limitFields may stand on a rule too, for its only limit.
var limitFields = []field[Limit]{
	define("by", list(keyNameShape), func(l *Limit) *[]string { return &l.By }, "The key to count by. A list counts each combination."),
	define("limit", rateShape, func(l *Limit) *Rate { return &l.Rate }, "The most in any period of that length, such as 100/1m."),
	define("burst", amountShape, func(l *Limit) *int64 { return &l.Burst }, "Makes the limit a token bucket that holds this many."),
	define("distinct", keyNameShape, func(l *Limit) *string { return &l.Distinct }, "Count the different values of this key."),
	define("concurrent", whole[int64](1, MaxMembers), func(l *Limit) *int64 { return &l.Concurrent }, "The most requests in flight."),
	define("backoff", optional(backoffShape), func(l *Limit) **Backoff { return &l.Backoff }, "A wait between attempts that doubles each time."),
	define("count", word[Count](counts), func(l *Limit) *Count { return &l.Count }, "What to count. Default: requests."),
	define("ban", durationShape, func(l *Limit) *time.Duration { return &l.Ban }, "Once over the limit, refuse for this long."),
	define("action", word[Action](actions), func(l *Limit) *Action { return &l.Action }, "What happens over the limit. Default: refuse."),
	define("pass", amountShape, func(l *Limit) *int64 { return &l.Pass }, "How many requests one human check buys. Default: 20."),
}

var limitShape = object("a limit such as {by: ip, limit: 100/1m}", append(slices.Clip(limitFields),
	define("mode", word[Mode](modes), func(l *Limit) *Mode { return &l.Mode }, "shadow counts and records, but refuses nothing. Default: the rule's mode."),
)...)

var backoffShape = object("a mapping such as {after: 3, start: 2s, max: 5m}",
	define("after", whole[int64](0, MaxAmount), func(b *Backoff) *int64 { return &b.After }, "How many attempts need no wait."),
	define("start", durationShape, func(b *Backoff) *time.Duration { return &b.Start }, "The first wait."),
	define("max", durationShape, func(b *Backoff) *time.Duration { return &b.Max }, "The longest wait."),
	define("forget", durationShape, func(b *Backoff) *time.Duration { return &b.Forget }, "How much quiet clears the count. Default: 1h."),
)

var overrideShape = object("a mapping with when and limits",
	define("when", named("conditions by key, such as {ip: [203.0.113.0/24]}",
		part(list(scalar("a value", anyType("string", "number", "boolean"), func(s string) (string, error) { return s, nil })), func(c *Condition) *[]string { return &c.Values }),
		func(c *Condition) (*string, *Position) { return &c.Key, &c.Pos }),
		func(o *Override) *[]Condition { return &o.When },
		"Keys, or crawler, and the values that they must have. All conditions must hold."),
	define("limits", named("changes by limit, such as {login.address: 1000/15m}", changeShape, func(c *Change) (*string, *Position) { return &c.Limit, &c.Pos }),
		func(o *Override) *[]Change { return &o.Limits },
		"New numbers by limit id: a rate, a number for a concurrent limit, unlimited, or {limit, burst}."),
	define("until", scalar("a date such as 2027-06-30", schema{Type: "string"}, parseUntil), func(o *Override) *time.Time { return &o.Until },
		"The last day (UTC) on which the override applies, or the instant at which it lapses."),
)

var changeShape = either(
	shape[Change]{"a rate, a number, unlimited", []nodeKind{scalarNode}, readChange,
		schema{AnyOf: []schema{rateShape.schema, {Type: "integer"}, {Enum: []string{unlimited}}}}},
	object("a mapping such as {limit: 100/1m, burst: 20}",
		define("limit", rateShape, func(c *Change) *Rate { return &c.Rate }, "The new rate."),
		define("burst", amountShape, func(c *Change) *int64 { return &c.Burst }, "The new size of the bucket."),
	))

var acceptShape = named(`findings with reasons, such as {wrong-key: "why it is safe"}`,
	part(text("the reason why this finding is acceptable"), func(a *Acceptance) *string { return &a.Reason }),
	func(a *Acceptance) (*string, *Position) { return &a.Finding, &a.Pos })
