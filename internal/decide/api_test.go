package decide

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/policy"
)

func testPolicy(t testing.TB) *policy.Policy {
	t.Helper()
	p, err := policy.Parse("aforo.yaml", []byte(`
trusted_proxies: [10.0.0.0/8]
keys:
  user:    {}
  api_key: {from: header.X-API-Key, secret: true}
  coupon:  {from: body.coupon}
  tenant:  {from: header.Host}
rules:
  redeem: {route: POST /redeem, by: coupon, limit: 1/1h}
  tenant: {route: /tenant, by: tenant, limit: 1/1h}
  sms:    {by: user, limit: 1/1h}
  search: {route: GET shop.test/search, by: ip, limit: 1/1h}
  api:    {route: /api, require: api_key, by: api_key, limit: 1/1h}
  login:  {success: [204], by: user, limit: 1/1h, count: failures}
  model:  {cost: 10, by: user, limit: 100/1h, count: cost}
  human:  {route: /human, require: human, by: ip, limit: 5/1h}
`))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

var description = sync.OnceValues(func() (*openapi3.T, error) {
	loader := openapi3.NewLoader()
	doc, err := loader.LoadFromFile("../../docs/openapi.yaml")
	if err != nil {
		return nil, err
	}
	return doc, doc.Validate(loader.Context)
})

type caller struct {
	*testing.T
	handler http.Handler
}

func newCaller(t *testing.T, token string) caller {
	limiter, err := aforo.New(testPolicy(t), aforo.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { limiter.Close() })
	return caller{t, New(limiter, token, slog.New(slog.DiscardHandler)).Handler()}
}

func (c caller) send(method, path, body string, headers ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, "http://127.0.0.1:9281"+path, strings.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	c.handler.ServeHTTP(w, r)
	return w
}

// post makes a call, and holds it and its answer to docs/openapi.yaml.
func (c caller) post(verb, body string, status int, headers ...string) (result map[string]any) {
	c.Helper()
	w := c.send("POST", "/v1/"+verb, body, headers...)
	if err := json.Unmarshal(w.Body.Bytes(), &result); err != nil || w.Code != status {
		c.Fatalf("%.200s: status %d, want %d: %s", body, w.Code, status, w.Body)
	}
	doc, err := description()
	if err != nil {
		c.Fatal(err)
	}
	op := doc.Paths.Value("/v1/" + verb).Post
	if err := op.Responses.Status(status).Value.Content[w.Header().Get("Content-Type")].Schema.Value.VisitJSON(result); err != nil {
		c.Error(err)
	}
	var sent any
	if status == http.StatusOK && json.Unmarshal([]byte(body), &sent) == nil {
		if err := op.RequestBody.Value.Content["application/json"].Schema.Value.VisitJSON(sent); err != nil {
			c.Error(err)
		}
	}
	return result
}

func (c caller) verdicts(body string, want ...string) (result map[string]any) {
	c.Helper()
	for _, verdict := range want {
		if result = c.post("check", body, 200); result["verdict"] != verdict || result["allowed"] != (verdict == "allowed") {
			c.Errorf("%s: got %v, want %s", body, result, verdict)
		}
	}
	return result
}

func TestARefusalHasAllThatTheClientNeeds(t *testing.T) {
	got := newCaller(t, "").verdicts("\ufeff"+`{"rule":"sms","keys":{"user":"ana"},"cost":null}`+"\r\n", "allowed", "refused")
	headers := got["headers"].(map[string]any)
	if got["status"] != 429.0 || got["limit"] != "sms" || got["remaining"] != 0.0 || got["retry_after"].(float64) < 3500 || got["message"] == nil ||
		headers["RateLimit-Policy"] != `"sms";q=1;w=3600` || headers["X-RateLimit-Remaining"] != "0" || headers["Retry-After"] == nil {
		t.Error(got)
	}
}

func TestCheckReadsRoutesAddressesAndHeaders(t *testing.T) {
	c := newCaller(t, "")
	const search = `{"method":"get","path":"/search?q=1","host":"shop.test",`
	c.verdicts(search+`"ip":"192.0.2.1"}`, "allowed", "refused")
	c.verdicts(search+`"ip":"192.0.2.1:99","headers":{"x-forwarded-for":"192.0.2.2"}}`, "refused")
	c.verdicts(search+`"ip":"10.0.0.1","headers":{"x-forwarded-for":["192.0.2.2","192.0.2.1"]}}`, "refused")
	c.post("check", search+`"headers":{"x-forwarded-for":"192.0.2.2"}}`, 422)
	c.verdicts(`{"method":"GET","path":"/api","ip":"192.0.2.1"}`, "unauthorized")
	c.verdicts(`{"method":"GET","path":"/api","headers":{"x-api-key":"k"}}`, "allowed", "refused")
	c.verdicts(`{"method":"GET","path":"/free"}`, "allowed")
	c.verdicts(`{"rule":"model","keys":{"user":"ana"},"cost":101}`, "invalid")
	c.post("check", `{"rule":"human","ip":"192.0.2.1"}`, 422)
}

func TestARouteWithAKeyInTheBodyNeedsItSupplied(t *testing.T) {
	c := newCaller(t, "")
	const redeem = `{"method":"POST","path":"/redeem?coupon=decoy","ip":"192.0.2.1"`
	if detail := c.post("check", redeem+`}`, 422)["detail"].(string); !strings.Contains(detail, `the key "coupon" is in the request's body`) {
		t.Error(detail)
	}
	c.verdicts(redeem+`,"keys":{"coupon":"a"}}`, "allowed", "refused")
	c.verdicts(redeem+`,"keys":{"coupon":""}}`, "allowed", "refused")
}

func TestTheHostCanBeAKey(t *testing.T) {
	c := newCaller(t, "")
	for _, host := range []string{"a.test", "b.test"} {
		c.verdicts(`{"method":"GET","path":"/tenant","ip":"192.0.2.1","host":"`+host+`"}`, "allowed", "refused")
	}
}

func TestSettlingGivesBackWhatTheOutcomeEarns(t *testing.T) {
	for _, tc := range []struct {
		rule, outcome string
		left          float64 // after another check
		verdict       string
	}{
		{"login", `"success":true`, 0, "allowed"},
		{"login", `"status":204`, 0, "allowed"},
		{"login", `"unreached":true`, 0, "allowed"},
		{"login", `"status":200`, 0, "refused"},
		{"login", `"status":204,"success":false`, 0, "refused"},
		{"model", `"cost":3.0`, 87, "allowed"},
		{"model", `"cost":0`, 90, "allowed"},
		{"model", `"success":true`, 80, "allowed"},
		{"model", `"unreached":true`, 90, "allowed"},
	} {
		c, check := newCaller(t, ""), `{"rule":"`+tc.rule+`","keys":{"user":"ana"}}`
		settle := `{"ticket":"` + c.verdicts(check, "allowed")["ticket"].(string) + `",` + tc.outcome + `}`
		c.post("settle", settle, 200)
		c.post("settle", settle, 409)
		if got := c.verdicts(check, tc.verdict); got["remaining"] != tc.left {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
	newCaller(t, "").post("settle", `{"ticket":""}`, 200)
	newCaller(t, "").post("settle", `{"ticket":"made-up"}`, 422)
}

var mistakes = []struct{ verb, body, cause string }{
	{"check", ``, "must be a JSON object"},
	{"check", `[1]`, "must be a JSON object"},
	{"check", `{"rule":"sms"} {}`, "not valid JSON"},
	{"check", `{"rule":"sms","rule":"api"}`, "duplicate"},
	{"check", `{"rule":"sms","key":{}}`, `unknown field "key"; did you mean "keys"?`},
	{"check", `{"rule":"smss"}`, `unknown rule "smss"; did you mean "sms"?`},
	{"check", `{"rule":"sms","keys":{"usr":"a"}}`, `unknown key "usr"; did you mean "user"?`},
	{"check", `{"rule":"sms","keys":{"aforo.preflight":"1"}}`, `unknown key "aforo.preflight"`},
	{"check", `{"rule":"sms","keys":{"user":42}}`, `"user" is a number; send it as a string`},
	{"check", `{"rule":"sms","keys":{"user":["a"]}}`, `"user" must be a string`},
	{"check", `{"rule":"sms","headers":{"a":1}}`, `header "a" must be a string`},
	{"check", `{"rule":"sms","cost":-1}`, `"cost" is -1; it must be a whole number from 1`},
	{"check", `{"rule":"sms","cost":1.5}`, `whole number`},
	{"check", `{"rule":"sms","cost":"1"}`, `"cost" must be a number`},
	{"check", `{"rule":"sms","ip":"here"}`, `not an address`},
	{"check", `{"path":"/a"}`, `give "rule", or "method" and "path"`},
	{"check", `{"method":"GET","path":"http://a/b"}`, `must start with /`},
	{"settle", `{"success":true}`, `give the "ticket"`},
	{"settle", `{"ticket":"","cost":-5}`, `"cost" is -5`},
	{"settle", `{"ticket":"","success":"yes"}`, `true or false`},
	{"settle", `{"ticket":"","success":true,"unreached":true}`, `"unreached" has no`},
}

func TestMistakesAreNamed(t *testing.T) {
	c := newCaller(t, "")
	for _, m := range mistakes {
		if detail := c.post(m.verb, m.body, 400)["detail"].(string); !strings.Contains(detail, m.cause) {
			t.Errorf("%s: %q lacks %q", m.body, detail, m.cause)
		}
	}
	c.post("check", `{"rule":"`+strings.Repeat("a", maxBody)+`"}`, 413)
	c.post("check", `{"rule":"sms"}`, 422)
}

func FuzzBodies(f *testing.F) {
	for _, m := range mistakes {
		f.Add([]byte(m.body))
	}
	p := testPolicy(f)
	f.Fuzz(func(t *testing.T, body []byte) {
		if req, err := parseCheck(p, body); err == nil && (req.Cost < 0 || req.Rule == "" && req.Target == "") {
			t.Errorf("accepted %+v", req)
		}
		if _, o, err := parseSettle(body); err == nil && o.Cost != nil && *o.Cost < 0 {
			t.Errorf("accepted %+v", o)
		}
	})
}

func TestOnlyTheTokenOpensTheAPI(t *testing.T) {
	c, body := newCaller(t, "secret"), `{"rule":"sms","keys":{"user":"ana"}}`
	for _, authorization := range []string{"", "Bearer", "Bearer secre", "Bearer secrets", "Basic secret"} {
		c.post("check", body, 401, "Authorization", authorization)
		c.post("settle", `{"ticket":""}`, 401, "Authorization", authorization)
	}
	if got := c.post("check", body, 200, "Authorization", "bearer secret", "Host", "aforo.internal"); got["allowed"] != true {
		t.Errorf("calls without the token were counted: %v", got)
	}
}

func TestWithoutATokenNoWebPageGetsIn(t *testing.T) {
	c, body := newCaller(t, ""), `{"method":"GET","path":"/free"}`
	proxy := []string{"Aforo-Method", "GET", "Aforo-Target", "/free", "Aforo-Peer", "192.0.2.1"}
	for _, host := range []string{"localhost", "LOCALHOST:1", "[::1]:9281", "127.0.0.1"} {
		c.post("check", body, 200, "Host", host)
	}
	c.post("check", body, 403, "Origin", "null")
	for _, host := range []string{"rebound.test:9281", "localhost.rebound.test", "127.0.0.1.rebound.test"} {
		c.post("check", body, 403, "Host", host)
		if w := c.send("GET", "/v1/auth/caddy", "", append(proxy, "Host", host)...); w.Code != 500 {
			t.Errorf("forward-auth as %s: status %d", host, w.Code)
		}
	}
	for _, path := range []string{"/v1/check", "/v1/auth/nginx", "/v1/auth/caddy", "/v1/auth/traefik"} {
		for _, method := range []string{"OPTIONS", "GET"} {
			if w := c.send(method, path, "", "Origin", "https://page.test"); w.Code < 400 || w.Header().Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s %s from a page: %d %v", method, path, w.Code, w.Header())
			}
		}
	}
}

func TestFewFaultsAreLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		s := New(nil, "", slog.New(slog.NewTextHandler(&log, nil)))
		for range 150 {
			s.Fault(errors.New("the cause"))
			time.Sleep(100 * time.Millisecond)
		}
		if n := strings.Count(log.String(), "the cause"); n != 6 {
			t.Errorf("logged %d times in 15 s", n)
		}
	})
}
