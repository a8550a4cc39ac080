package replay_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/accesslog"
	"github.com/aforo-go/aforo/internal/replay"
	"github.com/aforo-go/aforo/internal/replay/traffic"
	"github.com/aforo-go/aforo/internal/report"
	"github.com/aforo-go/aforo/policy"
)

func parse(t testing.TB, text string) *policy.Policy {
	t.Helper()
	if text == "" {
		return nil
	}
	p, err := policy.Parse("aforo.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return p
}

func save(t testing.TB, log string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "access.log")
	if err := os.WriteFile(path, []byte(log), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func run(t testing.TB, policyText, path string) *report.Report {
	t.Helper()
	r, err := replay.Run(t.Context(), []string{path}, replay.Options{Policy: parse(t, policyText)})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// at is the start of a key=value line, so many seconds into the log.
func at(second int, address string) string {
	return fmt.Sprintf("ts=%d ip=%s ", 1772442000+second, address)
}

func repeat(n int, line func(i int) string) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(line(i) + "\n")
	}
	return b.String()
}

func hasNote(r *report.Report, text string) bool { return strings.Contains(fmt.Sprint(r.Notes), text) }

const loginPolicy = `
keys: {email: {from: body.email, as: email}}
rules:
  login: {route: POST /login, protects: login, success: [200], by: email, limit: 3/1h, count: failures}
`

func TestALimitWhoseKeyTheLogLacksIsNotReplayedByAddress(t *testing.T) {
	r := run(t, loginPolicy, save(t, repeat(20, func(i int) string { return at(i, "192.0.2.1") + "method=POST path=/login status=401" })))
	if l := r.Limits["login"]; l.Matched != 20 || l.Refused != 0 || !strings.Contains(l.NotAssessable, "--field email=") {
		t.Errorf("%+v", l)
	}
}

func TestOnlyKnownFailuresAreCharged(t *testing.T) {
	for status, want := range map[int]int64{200: 0, 401: 17, 500: 17, 429: 0, 503: 0} {
		r := run(t, loginPolicy, save(t, repeat(20, func(i int) string {
			return at(i, "192.0.2.1") + fmt.Sprintf("method=POST path=/login status=%d email=Ana+%d@example.com", status, i)
		})))
		if unknown := status == 429 || status == 503; r.Refused != want || hasNote(r, "outcome is unknown") != unknown {
			t.Errorf("status %d: refused %d, want %d; notes %q", status, r.Refused, want, r.Notes)
		}
	}
}

func TestForwardedAddressesAreBelievedOnlyFromTrustedProxies(t *testing.T) {
	const rules = "rules: {all: {route: /*, by: ip, limit: 2/1m}}\n"
	log := save(t, repeat(10, func(i int) string {
		return fmt.Sprintf(`10.0.0.1 - - [02/Mar/2026:09:00:00 +0000] "GET / HTTP/1.1" 200 1 "-" "ua" "203.0.113.9, 192.0.2.%d"`, i)
	}))
	if r := run(t, rules, log); r.Refused != 8 || !hasNote(r, "trusted_proxies") {
		t.Errorf("untrusted: refused %d, notes %q", r.Refused, r.Notes)
	}
	if r := run(t, rules+"trusted_proxies: [private]", log); r.Refused != 0 || r.Notes != nil {
		t.Errorf("trusted: refused %d, notes %q", r.Refused, r.Notes)
	}
}

func TestShadowLimitsAreCountedApart(t *testing.T) {
	r := run(t, "rules: {all: {route: /*, by: ip, limit: 2/1m, mode: shadow}}", save(t, repeat(10, func(i int) string { return at(i, "192.0.2.1") + "method=GET path=/ status=200" })))
	if l := r.Limits["all"]; r.Refused != 0 || r.Shadowed != 8 || l.Refused != 8 || !l.Shadow {
		t.Errorf("%s %+v", r.Summary(), l)
	}
}

func TestCostsComeFromTheLog(t *testing.T) {
	const text = "keys: {account: {from: jwt.sub}}\njwt: {secret_env: UNSET_IN_A_REPLAY}\n" +
		"rules: {chat: {route: /chat, cost: {default: 10, settle: llm}, by: account, limit: 1000/1d, count: cost}}"
	for field, want := range map[string]int64{"": 0, "cost=400": 7} {
		r := run(t, text, save(t, repeat(10, func(i int) string {
			return at(i, "192.0.2.1") + "method=POST path=/chat status=200 account=ana " + field
		})))
		if r.Refused != want || hasNote(r, "no cost") != (field == "") {
			t.Errorf("%q: refused %d, want %d; notes %q", field, r.Refused, want, r.Notes)
		}
	}
}

func TestTheSuggestedNumberRefusesNoOrdinaryClient(t *testing.T) {
	var log string
	for client := range 60 {
		log += repeat(client+1, func(i int) string {
			return at(client*10+i/2, fmt.Sprint("192.0.2.", client)) + "method=GET path=/ status=200"
		})
	}
	path := save(t, log)
	// The limit in force hides nothing: what it refused was wanted too.
	for _, limit := range []string{"limit: 10/1m", "limit: 1000/1m"} {
		o := run(t, "rules: {all: {route: /*, by: ip, "+limit+"}}", path).Limits["all"].Ordinary
		if o.Clients != 60 || o.Median != 30 || o.Highest != 60 || o.Suggested != "limit: 150/1m" {
			t.Fatalf("%s: %+v", limit, o)
		}
		if r := run(t, "rules: {all: {route: /*, by: ip, "+o.Suggested+"}}", path); r.Refused != 0 {
			t.Errorf("%s refuses %d", o.Suggested, r.Refused)
		}
	}
}

func TestFindingsNeedNoPolicy(t *testing.T) {
	r := run(t, "", save(t, repeat(15, func(i int) string {
		return at(10*i, fmt.Sprint("198.51.100.", i%14)) + "method=POST path=/api/v2/otp/verify status=401 account=Ana"
	})))
	if len(r.Findings) != 1 {
		t.Fatalf("%+v", r.Findings)
	}
	if f := r.Findings[0]; f.Kind != report.Guessing || f.Key != "account" || f.Value != "ana" || f.Addresses != 14 || f.Requests != 15 || !r.NeedsAction() {
		t.Errorf("%+v", f)
	}
	parse(t, r.Findings[0].Policy)
}

func TestSecretsAppearOnlyAsDigests(t *testing.T) {
	const rules = "rules: {all: {route: /*, by: ip, limit: 2/1m}"
	log := save(t, repeat(400, func(i int) string {
		return at(i/4, "192.0.2.1") + fmt.Sprintf("method=GET path=/hook/sesame?k=sesame status=429 api_key=sesame%d", i%2)
	})+"ip=broken api_key=sesame")
	for _, text := range []string{
		rules + "}",
		rules + ", keyed: {route: /*, by: api_key, limit: 1/1m}}\nkeys: {api_key: {from: header.Key}}",
		rules + `, keyed: {route: "/hook/{key}", by: hook, limit: 1/1m}}` + "\nkeys: {hook: {from: param.key, secret: true}}",
	} {
		out := render(t, run(t, text, log))
		if !strings.Contains(text, "param") {
			out = strings.ReplaceAll(out, "/hook/sesame", "") // only a path here
		}
		if strings.Contains(out, "sesame") || !strings.Contains(out, "sha256:") {
			t.Errorf("%s\n%s", text, out)
		}
	}
}

// render returns the report in all of its forms.
func render(t *testing.T, r *report.Report) string {
	t.Helper()
	var out strings.Builder
	if err := errors.Join(r.WriteText(&out), json.NewEncoder(&out).Encode(r), r.WriteHTML(&out)); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestALogWithNoRequestsIsAnErrorThatNamesTheCause(t *testing.T) {
	_, err := replay.Run(t.Context(), []string{save(t, "Export\ntime;ip;method;path;status\n"+repeat(3, func(int) string { return "01/02/2026 09:00:00;192.0.2.1;GET;/;200" }))}, replay.Options{})
	if err == nil || !strings.Contains(err.Error(), "access.log:3: the date may have the day or the month first") {
		t.Errorf("got %v", err)
	}
	if out := render(t, run(t, loginPolicy, save(t, ""))); !strings.HasPrefix(out, "0 requests") {
		t.Errorf("an empty log gave %s", out)
	}
}

// A remedy is pasted into the policy section by section.
func TestRemediesParseAndRefuseTheAbuser(t *testing.T) {
	var log strings.Builder
	if err := traffic.Generate(2, 4, 100).WriteCombined(&log); err != nil {
		t.Fatal(err)
	}
	for i := range 100 {
		fmt.Fprintf(&log, "%smethod=GET path=/products/1 status=200 api_key=branch%d\n", at(i/10, "2001:db8::1"), i%5)
	}
	const base = "rules:\n  catalog: {route: GET /products/*, by: ip, limit: 1/1m, burst: 1}\n"
	path, kinds := save(t, log.String()), map[report.Kind]bool{}
	for _, f := range run(t, base, path).Findings {
		if f.Policy == "" {
			continue
		}
		mended := base + f.Policy
		if strings.Contains(f.Policy, "rules:\n") {
			mended = strings.Replace(f.Policy, "rules:\n", base, 1)
		}
		if parse(t, mended); kinds[f.Kind] {
			continue
		}
		kinds[f.Kind] = true
		if f.Kind.Abuse() {
			after := run(t, strings.ReplaceAll(mended, "mode: shadow", ""), path).Findings
			i := slices.IndexFunc(after, func(g report.Finding) bool { return g.Kind == f.Kind && g.Value == f.Value })
			if i < 0 || after[i].Refused <= f.Refused {
				t.Errorf("%s is no better under\n%s", f.Message, mended)
			}
		}
	}
	if len(kinds) != 6 {
		t.Errorf("remedies came only for %v", kinds)
	}
}

func TestMemoryFollowsLiveKeysNotLength(t *testing.T) {
	if testing.Short() {
		t.Skip("replays 260,000 lines")
	}
	// Every client is new, and is gone within days.
	const lines = 260_000
	path := save(t, repeat(lines, func(i int) string {
		return at(i*30, fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255)) + "method=GET path=/products/1 status=200"
	}))
	var n int
	var heap []uint64
	_, err := replay.Run(t.Context(), []string{path}, replay.Options{Policy: parse(t, traffic.Policy), Decided: func(*accesslog.Entry, aforo.Decision) {
		if n++; n == 40_000 || n == 150_000 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			heap = append(heap, stats.HeapAlloc>>20)
		}
	}})
	if err != nil || heap[1] > heap[0]+12 {
		t.Errorf("live heap grew from %d to %d MiB; %v", heap[0], heap[1], err)
	}
}

func TestASecretInAPathThatIsCountedStaysHidden(t *testing.T) {
	r := run(t, `
keys: {hook: {from: param.hook, secret: true}}
rules: {hooks: {route: "/hooks/{hook}", by: path, limit: 1/1h}}`,
		save(t, strings.Repeat("ts=1772442000 ip=192.0.2.1 method=POST path=/hooks/hush status=200\n", 2)))
	if who := r.Limits["hooks"].Who; len(who) != 1 || !strings.HasPrefix(who[0].Value, "/hooks/sha256:") {
		t.Error(who)
	}
}

func TestALogWithoutStatusesSaysSo(t *testing.T) {
	r := run(t, "", save(t, "time,ip,method,path,status\n2026-03-02T09:00:00Z,192.0.2.1,POST,/login,\n"))
	if !strings.Contains(fmt.Sprint(r.Notes), "have no status") {
		t.Error(r.Notes)
	}
}
