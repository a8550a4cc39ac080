package policy

import (
	"encoding/json"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

var update = flag.Bool("update", false, "rewrite the expected errors and the JSON Schema")

func fixtures(t testing.TB, dir string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join("testdata", dir, "*.yaml"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no fixtures in %s: %v", dir, err)
	}
	return paths
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func mustParse(t testing.TB, text string) *Policy {
	t.Helper()
	p, err := Parse("", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func golden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if want := read(t, path); got != want {
		t.Errorf("%s differs; if the change is meant, run go test ./policy -update\ngot:\n%s\nwant:\n%s", path, got, want)
	}
}

var positions = regexp.MustCompile(`"\w*Pos":\{.*?\}`)

// meaning is what a policy says, without where it says it.
func meaning(t testing.TB, p *Policy) string {
	t.Helper()
	data, err := json.Marshal(p)
	if err != nil {
		t.Fatal(err)
	}
	return positions.ReplaceAllString(string(data), "")
}

func TestGoodFilesLoadAndStayValid(t *testing.T) {
	for _, path := range fixtures(t, "good") {
		p, err := Load(path)
		if err == nil {
			err = p.Validate()
		}
		if err != nil {
			t.Error(err)
		}
	}
}

func TestBadFilesGetExactErrors(t *testing.T) {
	for _, path := range fixtures(t, "bad") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			p, err := Parse("aforo.yaml", []byte(read(t, path)))
			if _, ok := errors.AsType[Errors](err); !ok || p != nil {
				t.Fatalf("got %v, %v; want only Errors", p, err)
			}
			golden(t, strings.TrimSuffix(path, ".yaml")+".errors", err.Error()+"\n")
		})
	}
}

func TestEveryFieldIsRead(t *testing.T) {
	ip, user := []string{"ip"}, []string{"user"}
	want := &Policy{
		TrustedProxies: []string{"private", "198.51.100.0/24", "2001:db8::/32", "cdn-ranges.txt"},
		ClientIPHeader: "CF-Connecting-IP", IPv6Prefix: 56, MaxBody: 2 << 20, MaxUpload: 50e6,
		Mode: Enforce, OnStoreFailure: FailRefuse,
		JWT:         &JWT{JWKS: "https://id.example.com/keys", Issuer: "https://id.example.com", Audience: "store", From: "cookie.token"},
		Turnstile:   &Turnstile{SiteKey: "0x4AAAz", SecretEnv: "TURNSTILE_SECRET"},
		Entrypoints: []string{"https://app.example.com/hook"},
		Accept:      []Acceptance{{Finding: "unbounded-cost", Reason: "The provider caps the bill."}},
		Keys: []Key{
			{Name: "contact", From: []string{"body.email", "body.phone"}, As: []Form{AsEmail, AsPhone}, Region: "NO", Missing: "address"},
			{Name: "token", From: []string{"header.X-Token"}, Secret: true},
			{Name: "user", From: []string{"jwt.sub"}, As: []Form{AsExact}},
			{Name: "pedido", From: []string{"param.id"}},
			{Name: "job"},
		},
		Rules: []Rule{{
			Name: "todo", Routes: []string{"/*"}, Except: []string{"/health", "GET /static/*"}, Mode: Shadow,
			Limits: []Limit{{By: []string{"network"}, Rate: Rate{10000, time.Minute}, Ban: 10 * time.Minute}},
		}, {
			Name: "sesión", Routes: []string{"POST /login", "POST /token?grant_type=password"}, Protects: Login,
			Success: []int{200, 302}, NoKnownDevices: true, OnStoreFailure: FailLocal,
			Accept: []Acceptance{{Finding: "wrong-key", Reason: "Staff only."}},
			Limits: []Limit{
				{Name: "slow", By: []string{"contact"}, Count: CountFailures, Backoff: &Backoff{3, time.Second / 2, 90 * time.Minute, day}},
				{Name: "spray", By: ip, Rate: Rate{30, time.Hour}, Distinct: "contact", Action: Challenge, Pass: 5, Mode: Enforce},
			},
		}, {
			Name: "code", Routes: []string{"POST /orders/{id}/code"}, Protects: OTP, Code: &Code{6, 10 * time.Minute},
			Limits: []Limit{{Name: "order", By: []string{"pedido", "ip"}, Rate: Rate{5, 10 * time.Minute}}},
		}, {
			Name: "chat", Routes: []string{"POST /chat"}, Require: []string{"user", Human},
			Cost: &Cost{[]string{"body.max_tokens", "query.n"}, 2000, "llm"},
			Limits: []Limit{
				{Name: "tokens", By: user, Rate: Rate{200000, day}, Burst: 50000, Count: CountCost},
				{Name: "busy", By: user, Concurrent: 2},
			},
		}, {
			Name: "export", Cost: &Cost{Default: 5},
			Limits: []Limit{{By: []string{"job"}, Rate: Rate{100, 7 * day}, Count: CountCost}},
		}, {
			Name: "feedback", Routes: []string{"POST /feedback"}, Form: &FormGuard{"/feedback", "website", 2 * time.Second},
		}},
		Overrides: []Override{{
			Name: "partner", Until: time.Date(2027, 7, 1, 0, 0, 0, 0, time.UTC),
			When: []Condition{
				{Key: "token", Values: []string{"sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"}},
				{Key: "ip", Values: []string{"203.0.113.0/24", "192.0.2.1"}},
			},
			Limits: []Change{
				{Limit: "chat.tokens", Rate: Rate{900000, day}, Burst: 90000},
				{Limit: "chat.busy", Concurrent: 8},
				{Limit: "code.order", Rate: Rate{50, 10 * time.Minute}},
				{Limit: "sesión", Unlimited: true},
			},
		}, {
			Name: "engines", Until: time.Date(2027, 1, 31, 23, 0, 0, 0, time.UTC),
			When:   []Condition{{Key: Crawler, Values: []string{"google", "apple"}}},
			Limits: []Change{{Limit: "todo", Rate: Rate{0, time.Minute}}},
		}},
	}
	got := mustParse(t, read(t, "testdata/good/everything.yaml"))
	if got, want := meaning(t, got), meaning(t, want); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if rule, limit := got.Rules[1].Pos, got.Rules[1].Limits[1].Pos; rule != (Position{23, 3}) || limit != (Position{32, 7}) {
		t.Errorf("rule at %v and limit at %v", rule, limit)
	}
}

func TestOwnFieldsAndEarlierMergesWin(t *testing.T) {
	got := meaning(t, mustParse(t, read(t, "testdata/good/anchors.yaml")))
	want := meaning(t, mustParse(t, `rules:
  same: {by: ip, limit: 100/1m}
  tighter: {by: ip, limit: 10/1m}
  both: {route: /both, by: ip, limit: 100/1m, mode: shadow}`))
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestValidateNamesThePartInPlaceOfAPosition(t *testing.T) {
	ip := []string{KeyIP}
	p := &Policy{
		MaxBody: -1,
		Keys:    []Key{{Name: "job"}, {Name: "job"}},
		Rules: []Rule{
			{Name: "a", Limits: []Limit{{By: ip, Rate: Rate{Max: 5}}}},
			{Name: "b", Accept: []Acceptance{{Finding: "wrong-key"}}, Limits: []Limit{
				{By: ip, Concurrent: -1},
				{Name: "odd", By: []string{"jbo"}, Rate: Rate{1, time.Second + 1}, Count: CountCost},
			}},
			{Name: "a"},
		},
		Overrides: []Override{{Name: "o", When: []Condition{{Key: "job"}}, Limits: []Change{{Limit: "b.odd"}}}},
	}
	want := `max_body, in bytes, must be from 1 to 1073741824, not -1
key "job": there is another key named "job"; rename one of them
rule "a": the period must be from 100ms to 365d, not 0s
rule "b": accepting "wrong-key" needs a reason
limit "b": the limit needs a name
limit "b": concurrent must be from 1 to 1000000, not -1
limit "b.odd": unknown key "jbo"; did you mean "job"?
limit "b.odd": the period must be a whole number of milliseconds, not 1.000000001s
limit "b.odd": count: cost needs the rule's cost; add one, such as cost: 5
rule "a": there is another rule named "a"; rename one of them
rule "a": this rule does nothing; add by and limit, or limits, require or form
override "o": the condition on "job" has no values; add one
override "o": nothing changes for "b.odd"; give it a new number, or unlimited`
	if err := p.Validate(); err == nil || err.Error() != want {
		t.Errorf("got:\n%v\nwant:\n%s", err, want)
	}
}

func TestLoadKeepsTheReasonAFileCannotBeRead(t *testing.T) {
	if _, err := Load(filepath.Join(t.TempDir(), "aforo.yaml")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestFilesAreRelativeToThePolicy(t *testing.T) {
	absolute := filepath.Join(t.TempDir(), "key.pem")
	for _, c := range []struct{ policy, file, want string }{
		{"etc/aforo.yaml", "key.pem", filepath.Join("etc", "key.pem")},
		{"etc/aforo.yaml", absolute, absolute},
		{"", "key.pem", "key.pem"},
	} {
		if got := (&Policy{File: c.policy}).Resolve(c.file); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, path := range append(fixtures(f, "good"), fixtures(f, "bad")...) {
		f.Add([]byte(read(f, path)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := Parse("", data)
		if err == nil {
			if err := p.Validate(); err != nil {
				t.Fatalf("parsed, but is not valid: %v", err)
			}
			return
		}
		if list, ok := errors.AsType[Errors](err); !ok || strings.ContainsAny(list.Error(), "\x1b\r\x00") {
			t.Fatalf("got %q", err)
		}
	})
}

func TestOverrideOfOtherCountersNeedsAConditionThatCannotBeTyped(t *testing.T) {
	for when, valid := range map[string]bool{
		"plan: pro": false, "email: DIGEST": false, "plan: pro, email: DIGEST": false,
		"token: DIGEST": true, "job: import": true, "plan: pro, ip: 192.0.2.1": true,
	} {
		_, err := Parse("", []byte(`
keys:
  plan: {from: header.X-Plan}
  email: {from: body.email, as: email, secret: true}
  token: {from: header.X-Token, secret: true}
  job: {}
rules: {flood: {route: /*, by: ip, limit: 1/1m}}
overrides: {o: {limits: {flood: unlimited}, when: {`+strings.ReplaceAll(when, "DIGEST", `"sha256:`+strings.Repeat("0", 64)+`"`)+`}}}`))
		if valid != (err == nil) || !valid && !strings.Contains(err.Error(), "any client could claim") {
			t.Errorf("%s: %v", when, err)
		}
	}
}
