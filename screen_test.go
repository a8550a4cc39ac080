package aforo_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/testkit"
)

func TestMethodOverrideEarnsNoKnownDevice(t *testing.T) {
	for _, route := range []string{"POST /login", "/login"} {
		s := newSite(t, strings.Replace(loginPolicy, "POST /login", route, 1))
		for _, c := range []call{
			{line: "POST /login", body: "email=a@x.test&_method=GET"},
			rightPassword.with("X-HTTP-Method-Override: GET"),
			{line: "GET /login?email=a@x.test"},
		} {
			testkit.Equal(t, route+": cookies for "+c.line+" "+c.body, len(cookies(s.expect(c, 200))), 0)
		}
		testkit.Equal(t, route+": cookies for a login", len(cookies(s.expect(rightPassword, 200))), 1)
	}
}

func TestDeviceIsKnownOnlyToTheRulesThatSawItsLogin(t *testing.T) {
	s := newSite(t, loginPolicy+`
  again: {route: POST /login, protects: login, success: [200], by: email, limit: 5/1m, count: failures}
  admin: {route: POST /admin, protects: login, success: [200], by: email, limit: 1/1m, count: failures}`)
	device := cookies(s.expect(rightPassword, 200))
	admin := call{line: "POST /admin", body: "email=a@x.test"}.with("X-Status: 401")
	s.expect(admin, 401)
	s.expect(admin.with(device...), 429)
	s.expect(wrongPassword, 401, 401, 401, 401, 401, 429)
	s.expect(rightPassword.with(device...), 200)
}

func TestShadowLimitDoesNotCostTheOwnerTheirDevice(t *testing.T) {
	s := newSite(t, strings.Replace(loginPolicy, "keys: {", "keys: {app: {from: header.X-App}, ", 1)+
		"      trial: {by: app, limit: 9/1m, mode: shadow}")
	device := cookies(s.expect(rightPassword, 200))
	s.expect(wrongPassword, 401, 401, 401, 401, 401, 429)
	s.expect(rightPassword.with(device...), 200)
}

func TestMissingKeyIsAskedForInItsOwnScheme(t *testing.T) {
	for from, want := range map[string]string{
		"basic.user": `Basic realm="Restricted", charset="UTF-8"`, "header.authorization": "Bearer", "header.X-Key": `Key name="k"`,
	} {
		s := newSite(t, "keys: {k: {from: "+from+"}}\nrules: {api: {route: /*, require: k}}")
		testkit.Equal(t, from, s.expect(call{line: "GET /"}, 401).Header().Get("WWW-Authenticate"), want)
	}
}

func TestFormIsShownFreelyAndCheckedWhenSent(t *testing.T) {
	for _, route := range []string{"POST /contact", "/contact", "/contact/*"} {
		t.Run(route, func(t *testing.T) {
			s := newSite(t, "rules: {contact: {route: "+route+", form: {page: /contact, honeypot: website, min_time: 2s}}}")
			post := call{line: "POST /contact", body: "text=hi&website="}
			s.expect(post, 403)
			s.expect(call{line: "GET /contact?text=hi&_method=POST"}, 403)
			s.expect(call{line: "GET /contact/help"}, 200)
			loaded := cookies(s.expect(call{line: "GET /contact"}, 200))
			s.expect(post.with(loaded...), 403)
			s.advance(2 * time.Second)
			s.expect(post.with(loaded...), 200)
			s.expect(call{line: "POST /contact", body: "website=x"}.with(loaded...), 403)
		})
	}
}

func TestHoneypotAloneNeedsNoCookie(t *testing.T) {
	s := newSite(t, "rules: {contact: {route: /contact, form: {page: /contact, honeypot: website}}}")
	testkit.Equal(t, "cookies", len(cookies(s.expect(call{line: "GET /contact"}, 200))), 0)
	s.expect(call{line: "POST /contact", body: "text=hi&website="}, 200)
	s.expect(call{line: "POST /contact", body: `{"website":"x"}`}, 403)
	s.expect(call{line: "GET /contact?website=x"}, 403)
	testkit.Equal(t, "field", strings.Contains(string(aforo.Honeypot("website")), `name="website"`), true)
}

func TestSpamCaughtInShadowSpendsOnlyItsAddress(t *testing.T) {
	s := newSite(t, `
rules:
  site: {route: /*, by: all, limit: 9/1h}
  contact:
    route: POST /contact
    mode: shadow
    require: human
    form: {honeypot: website}
    limits: {address: {by: ip, limit: 9/1h}, total: {by: all, limit: 9/1h}}`)
	s.expect(call{line: "POST /contact", body: "website=x"}, 200, 200)
	testkit.Equal(t, "address", s.remaining("contact.address", aforo.Key("ip", "203.0.113.9")), 7)
	testkit.Equal(t, "total", s.remaining("contact.total"), 9)
	testkit.Equal(t, "site", s.remaining("site"), 7)
}

func TestFullChallengeLimitDoesNotSpareRejectedRequests(t *testing.T) {
	s := newSite(t, `
keys: {token: {from: header.X-Token}}
rules:
  api:
    route: /*
    require: token
    limits: {check: {by: ip, limit: 2/1m, action: challenge}, cap: {by: ip, limit: 4/1m}}`)
	w := s.expect(call{line: "GET /"}, 401, 401, 401, 401)
	testkit.Equal(t, "names a violated limit", strings.Contains(w.Body.String(), "violated"), false)
	s.expect(call{line: "GET /"}, 429)
}

func TestPassLiftsOneLimitForItsNumberOfRequests(t *testing.T) {
	s := newSite(t, `
rules:
  search:
    limits:
      a: {by: all, limit: 0/1m, action: challenge, pass: 5}
      b: {by: all, limit: 8/1m, action: challenge, pass: 3}`)
	allowed := func(passes ...aforo.KeyValue) int64 {
		var n atomic.Int64
		var wg sync.WaitGroup
		for range 30 {
			wg.Go(func() {
				if d, _ := s.limiter.Decide(t.Context(), aforo.Request{Rule: "search", Keys: passes, Door: aforo.DoorLog}); d.Allowed {
					n.Add(1)
				}
			})
		}
		wg.Wait()
		return n.Load()
	}
	a, b := func(id string) aforo.KeyValue { return aforo.Key("aforo.pass.search.a", id) }, aforo.Key("aforo.pass.search.b", "1")
	testkit.Equal(t, "with a pass for b alone", allowed(b), 0)
	testkit.Equal(t, "with one for a", allowed(a("1")), 5)
	testkit.Equal(t, "with another", allowed(a("2")), 3)
	testkit.Equal(t, "with both", allowed(a("3"), b), 3)
}

func TestNoWaitIsPromisedWhereNoneHelps(t *testing.T) {
	for _, never := range []string{"limit: 0/1m", "limit: 0/1m, action: challenge"} {
		action := strings.TrimPrefix(never, "limit: 0/1m")
		s := newSite(t, "rules: {slow: {route: /*, by: ip, limit: 1/1h"+action+"}, shut: {route: /shut, by: ip, "+never+"}}")
		s.expect(call{line: "GET /"}, 200)
		w := s.expect(call{line: "GET /shut"}, 429)
		testkit.Equal(t, never+": Retry-After", w.Header().Get("Retry-After"), "")
		testkit.Equal(t, never+": RateLimit", w.Header().Get("RateLimit"), `"shut";r=0;t=60`)
	}
}

func TestInspectShowsTheWaitOfKnownDevices(t *testing.T) {
	s := newSite(t, strings.Replace(loginPolicy, "limit: 5/1m, count: failures, ban: 1h", "count: failures, backoff: {start: 2s, max: 5s}", 1))
	s.expect(wrongPassword.with(cookies(s.expect(rightPassword, 200))...), 401, 429)
	counters, err := s.limiter.Inspect(t.Context(), account)
	if err != nil || len(counters) != 2 || !counters[1].KnownDevices || counters[1].RetryAfter != 2*time.Second {
		t.Errorf("got %+v, %v", counters, err)
	}
}
