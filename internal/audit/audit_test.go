package audit_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"
	"pgregory.net/rapid"

	"github.com/aforo-go/aforo/internal/audit"
	"github.com/aforo-go/aforo/policy"
)

var now = time.Date(2027, 1, 15, 0, 0, 0, 0, time.UTC)

const (
	keys = `
keys:
  email: {from: body.email, as: email}
  device: {from: header.X-Device-Id}
  user: {}
`
	flood   = "\n  flood: {route: /*, by: ip, limit: 1200/1m}"
	address = "address: {by: ip, limit: 100/15m}"
	account = "account: {by: email, limit: 10/15m}"
	total   = "total: {by: all, limit: 500/1d}"
)

func rule(fields string, limits ...string) string {
	return fmt.Sprintf("\nrules:\n  r: {%s, limits: {%s}}", fields, strings.Join(limits, ", "))
}

func login(limits ...string) string {
	return keys + rule("route: POST /login, protects: login", limits...)
}

func check(t rapid.TB, text string, door audit.Door) audit.Report {
	t.Helper()
	p, err := policy.Parse("p.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return audit.Check(p, door, now)
}

// summary lists a report's errors, marked with "!", and warnings.
func summary(r audit.Report) string {
	var ids []string
	for _, f := range r.Findings {
		if mark, shown := map[audit.Severity]string{audit.Error: "!", audit.Warning: ""}[f.Severity]; shown {
			ids = append(ids, f.ID+mark)
		}
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func TestFindingsAndTheirFixes(t *testing.T) {
	const otp = "route: POST /verify, protects: otp, code: {digits: %d, lifetime: 10m}"
	const apiKey = "keys: {api_key: {from: header.X-API-Key, secret: true}}"
	const jwt = "jwt: {jwks: \"https://id.example/k\", issuer: i, audience: a}\nkeys: {account: {from: jwt.sub}}"
	const bySub, failures = "k: {by: account, limit: 5/15m}", "k: {by: email, limit: 5/15m, count: failures}"
	keyed := func(from, fields string) string {
		return "keys: {k: {from: " + from + "}}" + rule(fields, "k: {by: k, limit: 5/15m}", address, total)
	}
	for _, c := range []struct{ name, policy, want string }{
		{"a sound login", login(account, address), ""},
		{"login by address", login(address), "wrong-key!"},
		{"short form", "rules: {r: {route: POST /login, protects: login, by: ip, limit: 10/1m}}", "wrong-key!"},
		{"a pair is no account", login("p: {by: [ip, email], limit: 5/15m}", address), "wrong-key!"},
		{"nor is a device", login("p: {by: [device, email], limit: 5/15m}", address), "wrong-key!"},
		{"nor a challenge", login("p: {by: email, limit: 5/15m, action: challenge}", address), "wrong-key!"},
		{"nor a distinct limit", login("p: {by: email, limit: 5/15m, distinct: ip}", address), "wrong-key!"},
		{"nor an overall cap", login(total, address), "wrong-key!"},
		{"nor a limit in shadow", login("p: {by: email, limit: 5/15m, mode: shadow}", address), "wrong-key!"},
		{"a backoff will do", login("p: {by: email, backoff: {after: 3, start: 2s, max: 5m}}", address), ""},
		{"another rule will do", login(address) + "\n  s: {route: POST /login, by: email, limit: 10/15m}", ""},
		{"unless it excepts the route", login(address) + "\n  s: {route: /*, except: /login, by: user, limit: 10/15m}", "wrong-key!"},
		{"or has a condition", login(address) + "\n  s: {route: \"/login?a=b\", by: user, limit: 10/15m}", "wrong-key!"},
		{"or another method", login(address) + "\n  s: {route: GET /login, by: user, limit: 10/15m}", "wrong-key!"},
		{"a closed route", login("p: {by: all, limit: 0/1m}"), ""},
		{"inferred in Spanish", "rules: {r: {route: POST /iniciar-sesión, by: ip, limit: 10/1m}}", "wrong-key!"},
		{"inferred for one route of two", rule("route: [POST /login, POST /cart]", address), "wrong-key!"},
		{"inferred beneath a wider purpose", rule("route: POST /login", address) + "\n  s: {route: /*, protects: search, by: ip, limit: 9/1s}", "catch-all-only wrong-key!"},
		{"the login page is no login", "rules: {r: {route: GET /login, by: ip, limit: 10/1m}}", ""},
		{"a wrong inference", "rules: {r: {route: POST /login, by: ip, limit: 10/1m, accept: {inferred-purpose: a game}}}", ""},
		{"spraying", login(account) + flood, "open-to-spraying"},
		{"spraying and forging", login(account), "forgeable-key open-to-spraying"},
		{"code by address", keys + rule(fmt.Sprintf(otp, 6), "a: {by: ip, limit: 10/10m}"), "guessable-code! wrong-key!"},
		{"code by account", keys + rule(fmt.Sprintf(otp, 6), "a: {by: email, limit: 5/10m}", address), ""},
		{"a short code", keys + rule(fmt.Sprintf(otp, 4), "a: {by: email, limit: 5/10m}", address), "guessable-code"},
		{"contact form", keys + rule("route: POST /contact, protects: message", account, address), "wrong-key!"},
		{"capped contact form", rule("route: POST /contacto, protects: message", address, total), ""},
		{"recovery needs its recipient", rule("route: POST /forgot, protects: message", address, total), "wrong-key!"},
		{"no cap", keys + rule("route: POST /forgot, protects: message", account, address), "unbounded-cost"},
		{"no cap on a cost", keys + rule("route: POST /ai, protects: paid, cost: 5", "u: {by: user, limit: 100/1d, count: cost}"), "unbounded-cost"},
		{"an operation", keys + "rules: {sms: {protects: message, by: ip, limit: 3/1h}}", "unbounded-cost wrong-key!"},
		{"shared address", apiKey + rule("route: GET /v1/*", address), "shared-address"},
		{"a floor beneath keys", apiKey + rule("route: GET /v1/*", "k: {by: api_key, limit: 9/1s}") + flood, ""},
		{"a floor beneath an API", apiKey + rule("route: GET /api/items", "k: {by: api_key, limit: 9/1s}") + "\n  s: {route: /api/*, by: ip, limit: 99/1s}", ""},
		{"keys alone", apiKey + rule("route: GET /v1/*", "k: {by: api_key, limit: 9/1s}"), "forgeable-key"},
		{"keys from code", keys + rule("route: GET /v1/*", "k: {by: user, limit: 9/1s}"), ""},
		{"signup under a catch-all", "rules:\n  r: {route: POST /signup, protects: signup, form: {honeypot: x}}" + flood, "catch-all-only"},
		{"allow on failure", "on_store_failure: allow" + login(account, address), "fails-open"},
		{"all in shadow", "mode: shadow" + login(account, address), "shadow-only"},
		{"shadow under a flood limit", keys + rule("route: POST /login, protects: login, mode: shadow", account, address) + flood, "shadow-only"},
		{"an hour that a minute forestalls", rule("route: /a", "m: {by: ip, limit: 10/1m}", "h: {by: ip, limit: 600/1h}"), "never-fires"},
		{"an hour that can fire", rule("route: /a", "m: {by: ip, limit: 10/1m}", "h: {by: ip, limit: 599/1h}"), ""},
		{"above the catch-all", "rules:\n  r: {route: /a, by: ip, limit: 5000/1m}" + flood, "never-fires"},
		{"but not by another key", keys + "rules:\n  r: {route: /a, by: user, limit: 5000/1m}" + flood, ""},
		{"nor if an override makes room", "rules:\n  r: {route: /a, by: ip, limit: 5000/1m}" + flood + "\noverrides: {o: {when: {ip: 10.0.0.1}, limits: {flood: unlimited}}}", ""},
		{"expired", login(account, address) + "\noverrides: {o: {when: {ip: 10.0.0.1}, limits: {r: unlimited}, until: 2027-01-14}}", "expired-override"},
		{"lifted", login(account, address) + "\noverrides: {o: {when: {ip: 10.0.0.1}, limits: {r: unlimited}, until: 2027-01-15}}", "lifted-limit"},
		{"loosened", keys + rule(fmt.Sprintf(otp, 6), account, address) + "\noverrides: {o: {when: {ip: 10.0.0.1}, limits: {r.account: 500/15m}}}", "lifted-limit"},
		{"a token names no one at a login", jwt + rule("route: POST /login, protects: login", bySub, address), "wrong-key!"},
		{"nor at a recovery", jwt + rule("route: POST /forgot-password, protects: message", bySub, address, total), "wrong-key!"},
		{"but does for a second factor", jwt + rule("route: POST /login/2fa, protects: otp", bySub, address), ""},
		{"and for an invitation", jwt + rule("route: POST /invite, protects: message", bySub, address, total), ""},
		{"a cookie is no recipient", keyed("cookie.session", "route: POST /password/reset, protects: message"), "wrong-key!"},
		{"a CSRF token is no account", keyed("body.csrf_token", "route: POST /login, protects: login"), "wrong-key!"},
		{"a field of unknown name may be", keyed("body.matricula", "route: POST /login, protects: login"), ""},
		{"a honeypot makes no contact form", rule("route: POST /forgot, protects: message, form: {honeypot: x}", address, total), "wrong-key!"},
		{"unless the words say nothing", rule("route: POST /quote, protects: message, form: {honeypot: x}", address, total), ""},
		{"messages that are sent are refunded", keys + rule("route: POST /forgot, protects: message, success: [200]", failures, address, total), "wrong-key!"},
		{"so are accounts that are made", rule("route: POST /signup, protects: signup, success: [200]", "a: {by: ip, limit: 5/1h, count: failures}"), "catch-all-only"},
		{"a wrong password is refunded", keys + rule("route: POST /login, protects: login, success: [200, 401]", failures, address), "wrong-key!"},
		{"a right one is", keys + rule("route: POST /login, protects: login, success: [200, 302]", failures, address), ""},
		{"a loose account limit", login("p: {by: email, limit: 60/1m}", address), "loose-limit"},
		{"a hollow one", login("p: {by: email, limit: 100/1s}", address), "loose-limit!"},
		{"a sender may send much", keys + rule("route: POST /sms, protects: message", "u: {by: user, limit: 90/1m}", "t: {by: all, limit: 90000/1d}"), ""},
		{"a number as typed", keyed("body.phone", "route: POST /sms, protects: message"), "respelled-key"},
		{"an address with its case", keyed("body.email, secret: true", "route: POST /login, protects: login"), "respelled-key"},
		{"an inbox with its tags", keyed("body.email", "route: POST /forgot, protects: message"), "respelled-key"},
		{"a login's address needs no form", keyed("body.email", "route: POST /login, protects: login"), ""},
		{"the page in place of the form", keys + rule("route: GET /login, protects: login", account, address), "wrong-route!"},
		{"the page beside the form", keys + rule("route: /login, protects: login", account, address), "wrong-route"},
		{"unless it is excepted", keys + rule("route: /login, except: GET /login, protects: login", account, address), ""},
		{"a login by GET", keyed("query.user", "route: GET /login, protects: login"), ""},
		{"excepted again", keys + rule("route: POST /login, except: /login, protects: login", account, address), "wrong-route!"},
		{"everyone is a proxy", "trusted_proxies: [0.0.0.0/0]" + login(account, address), "forgeable-address!"},
		{"signup under an API's catch-all", "rules:\n  r: {route: POST /api/v1/signup, protects: signup, form: {honeypot: x}}\n  s: {route: /api/v1/*, by: ip, limit: 9/1s}", "catch-all-only"},
		{"a sound route hides no other", keys + rule("route: [POST /a, POST /b], protects: otp", address) + "\n  s: {route: POST /a, by: email, limit: 5/1h}", "guessable-code! wrong-key!"},
		{"accepted on the rule", keys + rule("route: POST /login, accept: {wrong-key: the app locks}", address), ""},
		{"accepted on the file", "accept: {wrong-key: the app locks}" + login(address), ""},
		{"accepted in vain", "accept: {wrong-key: a, wrong-kye: b}" + login(account, address), "stale-acceptance stale-acceptance"},
	} {
		t.Run(c.name, func(t *testing.T) {
			report := check(t, c.policy, audit.Middleware)
			if got := summary(report); got != c.want {
				t.Errorf("got %q, want %q\n%+v", got, c.want, report.Findings)
			}
			for _, f := range report.Findings {
				if fixed, ok := apply(t, c.policy, f.Fix); ok && found(check(t, fixed, audit.Middleware), f) {
					t.Errorf("%s is still found after its fix:\n%s", f.ID, f.Fix)
				}
			}
		})
	}
}

func TestTheOddsSayWhenTheAccountCanBeLeftOut(t *testing.T) {
	text := "keys: {email: {from: body.email, missing: address}}" + rule("route: POST /verify, protects: otp", account, address)
	if got := check(t, text, audit.Middleware).Findings[0].Message; !strings.Contains(got, "tries no code without email") {
		t.Error(got)
	}
}

func TestEveryFixClearsItsFinding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
		limit := func() string {
			return "by: " + pick("ip", "network", "email", "device", "user", "all", "[ip, email]") + ", " +
				pick("limit: 5/10m", "limit: 900/1m", "limit: 9/1s, burst: 20", "limit: 9/1h, distinct: path", "concurrent: 2",
					"limit: 5/1h, action: challenge", "limit: 5/1h, ban: 1h", "backoff: {after: 3, start: 2s, max: 5m}")
		}
		text := pick("", "", "mode: shadow", "on_store_failure: allow") + keys + "rules:\n  r: {" +
			pick("", "route: POST /login, ", "route: /a/*, ", `route: "POST /contact/{id}", `, "route: [POST /a, POST /b], ") +
			pick("", "protects: login, ", "protects: otp, ", "protects: message, ", "protects: paid, ", "protects: search, ") +
			pick("", "", "mode: shadow, ") +
			pick(limit(), fmt.Sprintf("limits: {account: {%s}, total: {%s%s}}", limit(), limit(), pick("", ", mode: shadow"))) + "}" + pick("", flood)
		for _, f := range check(t, text, audit.Middleware).Findings {
			if fixed, ok := apply(t, text, f.Fix); ok && found(check(t, fixed, audit.Middleware), f) {
				t.Fatalf("%s\nstill has %s after:\n%s", text, f.ID, f.Fix)
			}
		}
	})
}

func found(r audit.Report, f audit.Finding) bool {
	return slices.ContainsFunc(r.Findings, func(g audit.Finding) bool {
		sameLimit := f.ID != "never-fires" || strings.Fields(f.Message)[0] == strings.Fields(g.Message)[0]
		return g.ID == f.ID && g.Rule == f.Rule && g.Severity == f.Severity && sameLimit
	})
}

// apply merges a fix into a policy. It reports false for a fix that is only advice.
func apply(t rapid.TB, text, fix string) (string, bool) {
	var base, lines map[string]any
	if fix == "" || strings.HasPrefix(fix, "#") {
		return "", false
	}
	for text, tree := range map[string]*map[string]any{text: &base, fix: &lines} {
		if err := yaml.Unmarshal([]byte(text), tree); err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
	}
	merge(base, lines)
	out, err := yaml.Marshal(base)
	if err != nil {
		t.Fatal(err)
	}
	return string(out), true
}

func merge(base, lines map[string]any) {
	if lines["limits"] != nil && base["by"] != nil {
		own := strings.Fields("by limit burst distinct concurrent backoff count ban action")
		maps.DeleteFunc(base, func(field string, _ any) bool { return slices.Contains(own, field) })
	}
	for name, value := range lines {
		into, isMap := base[name].(map[string]any)
		if date, isDate := value.(time.Time); isDate {
			base[name] = date.Format(time.DateOnly)
		} else if isMap {
			merge(into, value.(map[string]any))
		} else {
			base[name] = value
		}
	}
}

func TestDoorsNameWhatTheyCannotEnforce(t *testing.T) {
	failures := keys + rule("route: POST /a, success: 200", "f: {by: ip, limit: 5/1m, count: failures}")
	challenge := rule("route: /a", "c: {by: ip, limit: 5/1m, action: challenge}")
	human := "rules: {r: {route: /a, require: human}}"
	busy := "rules: {r: {by: ip, concurrent: 2}}"
	byCode := keys + rule("route: /a", "u: {by: user, limit: 5/1m}")
	for _, c := range []struct{ door, policy, want string }{
		{"nginx", login(account, address), "wrong-door!"},
		{"envoy", challenge, "wrong-door!"},
		{"Caddy", failures, "counts-attempts"},
		{"traefik", "rules:" + flood, ""},
		{"api", login(account, address), ""},
		{"api", failures, ""},
		{"grpc", challenge, "no-challenge"},
		{"go", human, "wrong-door!"},
		{"go", "mode: shadow\n" + human, ""},
		{"middleware", human, ""},
		{"gateway", human, ""},
		{"grpc", login(account, address), "must-supply"},
		{"envoy", busy, "wrong-door!"},
		{"nginx", busy, ""},
		{"envoy", keys + "rules: {r: {by: email, limit: 5/1m}}", ""},
		{"gateway", byCode, "counts-address"},
		{"nginx", byCode, "counts-address"},
		{"middleware", byCode, ""},
		{"gateway", "mode: shadow" + byCode, ""},
		{"gateway", keys + "rules: {r: {by: user, limit: 5/1m}}", ""},
		{"gateway", keys + "rules: {r: {route: /a, require: user}}", "wrong-door!"},
		{"caddy", login("u: {by: user, limit: 10/15m}", address), "wrong-door!"},
	} {
		door, err := audit.ParseDoor(c.door)
		if err != nil {
			t.Fatal(err)
		}
		if got := summary(check(t, c.policy, door)); got != c.want {
			t.Errorf("through %s got %q, want %q, for %s", c.door, got, c.want, c.policy)
		}
	}
}

func TestDoorsNameWhatTheirCallerMustSupply(t *testing.T) {
	for _, c := range []struct {
		door         audit.Door
		policy, want string
	}{
		{"api", login(account, address), "supply email,"},
		{"go", keys + "rules: {r: {by: [user, email, device], limit: 5/1m}}", "supply user and email,"},
		{"envoy", keys + "rules: {r: {by: email, limit: 5/1m}}", "supply email,"},
		{"envoy", "rules: {r: {by: ip, limit: 500/1m, count: cost, cost: {default: 5, settle: llm}}}", "its cost"},
	} {
		got := check(t, c.policy, c.door).Findings
		if !slices.ContainsFunc(got, func(f audit.Finding) bool { return f.ID == "must-supply" && strings.Contains(f.Message, c.want) }) {
			t.Errorf("through %s got %+v, want %q", c.door, got, c.want)
		}
	}
}

func TestAForgeableAddressHasItsLine(t *testing.T) {
	got := check(t, "mode: enforce\ntrusted_proxies: [\"::/0\"]\nrules:"+flood, audit.Middleware).Findings
	if len(got) != 1 || got[0].Line != 2 {
		t.Errorf("got %+v, want one finding on line 2", got)
	}
}

func TestWorstDayAddsUpTheTightestCap(t *testing.T) {
	text := keys + rule("route: POST /sms, protects: message", account, "h: {by: all, limit: 100/1h, burst: 50}", "w: {by: all, limit: 9000/7d}")
	want := "On its worst day POST /sms lets through 2,449 requests (r.h)."
	if r := check(t, text, audit.Middleware); len(r.Findings) != 1 || r.Findings[0].Message != want {
		t.Errorf("got %+v, want %q", r.Findings, want)
	}
}
