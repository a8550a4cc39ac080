package aforo_test

import (
	"net/http"
	"testing"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/testkit"
)

func TestEverySpellingOfARouteCounts(t *testing.T) {
	s := newSite(t, "rules: {login: {route: POST /login, by: ip, limit: 1/1m}}")
	s.expect(call{line: "POST /login"}, 200)
	for _, path := range []string{"//login", "/%6cogin", "/login?x=1", "/LOGIN/", "/a/../login", "/login;x", "/login.json", "http://shop.test/login"} {
		s.expect(call{line: "POST " + path}, 429)
	}
	s.expect(call{line: "GET /login"}.with("X-HTTP-Method-Override: POST"), 429)
	s.expect(call{line: "GET /login"}, 200)
	s.expect(call{line: "POST /logins"}, 200)
}

func TestHeadSpendsTheLimitOfGet(t *testing.T) {
	s := newSite(t, "rules: {report: {route: GET /report, by: ip, limit: 1/1m}}")
	s.expect(call{line: "GET /report"}, 200)
	s.expect(call{line: "HEAD /report"}, 429)
}

func TestSpellingEarnsNoException(t *testing.T) {
	s := newSite(t, "rules: {closed: {route: /*, except: [/static/*, GET /health], by: ip, limit: 0/1m}}")
	for line, want := range map[string]int{
		"GET /static/app.js": 200, "GET /health": 200,
		"POST /health": 429, "GET /static/../admin": 429, "GET /static/%2e%2e/admin": 429, "GET /x/../health": 429, "GET /STATIC/a": 429,
	} {
		s.expect(call{line: line}, want)
	}
}

func TestQueryConditionLooksInTheForm(t *testing.T) {
	s := newSite(t, `rules: {token: {route: "POST /token?grant_type=password", by: ip, limit: 1/1m}}`)
	s.expect(call{line: "POST /token?grant_type=password"}, 200)
	s.expect(call{line: "POST /token", body: "grant_type=password"}, 429)
	s.expect(call{line: "POST /token", body: "grant_type=refresh_token"}, 200)
}

func TestOverlappingRulesCountApart(t *testing.T) {
	s := newSite(t, `
rules:
  site: {route: /*, by: ip, limit: 1000/min}
  a:    {route: [/a, /a/*, /b], by: ip, limit: 10/min}`)
	testkit.Equal(t, "passed", s.passed(call{line: "GET /a"}, 6)+s.passed(call{line: "GET /b"}, 20), 10)
}

func TestPreflightSpendsOnlyAddressLimitsOfRulesWithoutAMethod(t *testing.T) {
	s := newSite(t, `
keys: {api_key: {from: header.X-API-Key, secret: true}}
rules:
  flood: {route: /*, require: api_key, by: ip, limit: 3/1m}
  post:  {route: POST /orders, by: ip, limit: 1/1m}`)
	preflight := call{line: "OPTIONS /orders"}.with("Origin: https://app.test", "Access-Control-Request-Method: POST")
	s.expect(preflight, 200)
	w := s.expect(call{line: "POST /orders"}.with("Origin: https://app.test", "X-API-Key: k"), 200, 429)
	testkit.Equal(t, "allowed origin", w.Header().Get("Access-Control-Allow-Origin"), "https://app.test")
	s.expect(preflight, 200, 429)
}

func TestOverrideInTheBodyEarnsNoException(t *testing.T) {
	s := newSite(t, "rules: {closed: {route: /*, except: POST /x, by: ip, limit: 0/1m}}")
	for body, want := range map[string]int{
		"a=1": 200, `{"a":1}`: 200, "_method=post": 200, "_method=DELETE": 429, `{"_method":"DELETE"}`: 429,
	} {
		s.expect(call{line: "POST /x", body: body}, want)
	}
}

func TestOverrideInTheBodyEarnsNoRefund(t *testing.T) {
	s := newSite(t, "rules: {pin: {route: POST /pin, success: [200], by: ip, limit: 2/1m, count: failures}}")
	s.expect(call{line: "POST /pin", body: "pin=1"}, 200, 200, 200)
	s.expect(call{line: "POST /pin", body: "pin=1&_method=GET"}, 200)
	s.expect(call{line: "POST /pin", body: `{"pin":1,"_method":"GET"}`}, 200, 429)
}

func TestOverrideInJSONReachesItsRule(t *testing.T) {
	s := newSite(t, "rules: {closed: {route: DELETE /x, by: ip, limit: 0/1m}}")
	s.expect(call{line: "POST /x", body: `{"method":"DELETE"}`}, 200)
	s.expect(call{line: "POST /x", body: `{"_method":"DELETE"}`}, 429)
}

func TestAFormThatTheDoorCannotSeeMayHaveAnyMethod(t *testing.T) {
	s := newSite(t, `
rules:
  rest:   {route: /*, except: [POST /hook, /open, /x], by: ip, limit: 0/1m}
  delete: {route: DELETE /x, by: ip, limit: 0/1m}`)
	const form = "application/x-www-form-urlencoded"
	for _, c := range []struct{ path, contentType, want string }{
		{"/x", "application/json", ""},
		{"/x", form, "delete"},
		{"/hook", "application/json", ""},
		{"/hook", form, "rest"},
		{"/open", form, ""},
	} {
		d, err := s.limiter.Decide(t.Context(), aforo.Request{
			Method: "POST", Target: c.path, Header: http.Header{"Content-Type": {c.contentType}},
			Keys: []aforo.KeyValue{aforo.Key("ip", "192.0.2.1")}, Door: aforo.DoorProxy,
		})
		if err != nil || d.Limit != c.want {
			t.Errorf("%+v: refused by %q, %v", c, d.Limit, err)
		}
	}
}

func TestSeveralNamedRulesAreAllOrNothing(t *testing.T) {
	s := newSite(t, `
rules:
  page:  {route: /page, by: all, limit: 3/1h}
  small: {cost: 1, by: all, limit: 10/1h, count: cost}
  large: {cost: 1, by: all, limit: 100/1h, count: cost}`)
	ask := func(rule string, also ...aforo.NamedRule) (aforo.Decision, error) {
		return s.limiter.Decide(t.Context(), aforo.Request{Rule: rule, Method: "GET", Target: "/page", Also: also})
	}
	small, large := aforo.NamedRule{Rule: "small", Cost: 2}, aforo.NamedRule{Rule: "large", Cost: 60}
	for _, want := range []bool{true, false, false} {
		if d, err := ask("", small, large); err != nil || d.Allowed != want {
			t.Fatalf("%+v, %v", d, err)
		}
	}
	for rule, also := range map[string][]aforo.NamedRule{"": {{Rule: "page"}}, "small": {small}, "page": {small, small}, "large": {{Rule: "none"}}} {
		if _, err := ask(rule, also...); err == nil {
			t.Errorf("%q with %v gave no error", rule, also)
		}
	}
	for rule, left := range map[string]int64{"page": 1, "small": 7, "large": 39} {
		if d, err := ask(rule); err != nil || d.Remaining != left {
			t.Errorf("%s has %d left, want %d: %v", rule, d.Remaining, left, err)
		}
	}
}

func TestEverySpellingOfARouteIsOnePath(t *testing.T) {
	s := newSite(t, `
rules:
  flood: {route: /*, by: [ip, path], limit: 100/1m}
  each:  {route: [/login, /files/*], by: path, limit: 1/1m}`)
	s.expect(call{line: "GET /login"}, 200)
	for _, path := range []string{"/login.foo", "/login.bar", "/login%20", "//a.test/login", "/login;a/b", "/x//../../login"} {
		s.expect(call{line: "GET " + path}, 429)
	}
	s.expect(call{line: "GET /files/a.js"}, 200)
	s.expect(call{line: "GET /files/a.css"}, 200)
	s.expect(call{line: "GET /files%20/a.css"}, 429)
}
