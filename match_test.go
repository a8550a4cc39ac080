package aforo_test

import "testing"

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
	equal(t, "passed", s.passed(call{line: "GET /a"}, 6)+s.passed(call{line: "GET /b"}, 20), 10)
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
	equal(t, "allowed origin", w.Header().Get("Access-Control-Allow-Origin"), "https://app.test")
	s.expect(preflight, 200, 429)
}
