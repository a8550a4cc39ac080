package aforo_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/testkit"
)

func TestWindowHasNoEdge(t *testing.T) {
	s := newSite(t, "rules: {api: {route: /*, by: ip, limit: 100/1m}}")
	s.advance(59 * time.Second)
	before := s.passed(call{line: "GET /"}, 100)
	s.advance(2 * time.Second)
	testkit.Equal(t, "passed around the minute", before+s.passed(call{line: "GET /"}, 100), 100)
}

func TestRetryAfterIsTrue(t *testing.T) {
	for left, want := range map[time.Duration]int{900 * time.Millisecond: 1, 4200 * time.Millisecond: 5} {
		s := newSite(t, `rules: {api: {route: /*, limits: {short: {by: ip, limit: 1/9500ms}, long: {by: ip, limit: 1/10s}}}}`)
		s.expect(call{line: "GET /"}, 200)
		s.advance(10*time.Second - left)
		w := s.expect(call{line: "GET /"}, 429)
		testkit.Equal(t, "Retry-After", w.Header().Get("Retry-After"), fmt.Sprint(want))
		testkit.Equal(t, "Cache-Control", w.Header().Get("Cache-Control"), "no-store")
		s.advance(time.Duration(want) * time.Second)
		s.expect(call{line: "GET /"}, 200)
	}
}

func TestHeadersTellOfTheTightestLimit(t *testing.T) {
	s := newSite(t, `rules: {api: {route: /*, limits: {day: {by: ip, limit: 1000/1d}, minute: {by: ip, limit: 2/1m}}}}`)
	s.expect(call{line: "GET /"}, 200)
	s.advance(10 * time.Second)
	for _, status := range []int{200, 429} {
		h := s.expect(call{line: "GET /"}, status).Header()
		for name, want := range map[string]string{
			"RateLimit-Policy": `"api.minute";q=2;w=60`, "RateLimit": `"api.minute";r=0;t=50`,
			"X-RateLimit-Limit": "2", "X-RateLimit-Remaining": "0", "X-RateLimit-Reset": fmt.Sprint(epoch.Unix() + 60),
		} {
			testkit.Equal(t, name, h.Get(name), want)
		}
	}
}

func TestSensitiveRulesAdvertiseOnlyTheAddress(t *testing.T) {
	s := newSite(t, otpPolicy)
	w := s.expect(call{line: "POST /verify", body: "email=a@x.test"}, 200, 200, 429)
	testkit.Equal(t, "RateLimit", w.Header().Get("RateLimit"), `"otp.address";r=3;t=600`)
	if answer := fmt.Sprint(w.Header(), w.Body); strings.Contains(answer, "account") || strings.Contains(answer, "a@x") {
		t.Errorf("the refusal tells of the account: %s", answer)
	}
}

func TestRefusalSpendsNoOtherLimit(t *testing.T) {
	s := newSite(t, `rules: {api: {route: /*, limits: {user: {by: ip, limit: 2/1m}, site: {by: all, limit: 10/1m}}}}`)
	testkit.Equal(t, "passed", s.passed(call{line: "GET /"}, 20), 2)
	testkit.Equal(t, "left for the site", s.remaining("api.site"), 8)
}

func TestShadowNeverRejectsOrAdvertises(t *testing.T) {
	var seen []string
	s := newSiteWith(t, "mode: shadow\n"+otpPolicy+"    require: email\n", aforo.Options{Observe: observe(func(e *aforo.Event) {
		for _, c := range e.Checks {
			if c.Verdict != aforo.Allowed {
				seen = append(seen, fmt.Sprint(c.Limit, " ", c.Verdict, " ", c.Shadow))
			}
		}
	})})
	w := s.expect(call{line: "POST /verify", body: "email=a@x.test"}, 200, 200, 200)
	testkit.Equal(t, "headers", len(w.Header()), 0)
	s.expect(call{line: "POST /verify", body: "code=1"}, 200)
	testkit.Equal(t, "observed", strings.Join(seen, ", "), "otp.account refused true, otp.require unauthorized true, otp.account invalid true")
}

func TestReloadKeepsCounters(t *testing.T) {
	rule := func(limit string) string { return "rules: {api: {route: /*, by: ip, limit: " + limit + "}}" }
	s := newSite(t, rule("5/1m"))
	testkit.Equal(t, "passed", s.passed(call{line: "GET /"}, 9), 5)
	for _, step := range []struct {
		limit string
		want  int
	}{{"5/1m", 0}, {"10/1m", 5}} {
		if err := s.limiter.Reload(parse(t, rule(step.limit))); err != nil {
			t.Fatal(err)
		}
		testkit.Equal(t, "passed at "+step.limit, s.passed(call{line: "GET /"}, 9), step.want)
	}
	if err := s.limiter.Reload(parse(t, "trusted_proxies: [missing.txt]\n"+rule("99/1m"))); err == nil {
		t.Error("a policy that names a missing file was put in force")
	}
	s.expect(call{line: "GET /"}, 429)
}
