package aforo_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/testkit"
)

func digestOf(secret string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(secret))) }

func TestOneClientHasOneAddress(t *testing.T) {
	const proxy = "10.0.0.2"
	get := func(from string, headers ...string) call { return call{line: "GET /", from: from, headers: headers} }
	for name, tt := range map[string]struct {
		first, second call
		want          int
	}{
		"forged header":    {get("203.0.113.9"), get("203.0.113.9", "X-Real-IP: 192.0.2.1", "X-Forwarded-For: 192.0.2.1"), 429},
		"victim is spared": {get("203.0.113.9", "X-Forwarded-For: 192.0.2.1"), get("192.0.2.1"), 200},
		"port":             {get(proxy, "X-Forwarded-For: 192.0.2.1:5001"), get(proxy, "X-Forwarded-For: 192.0.2.1:5002"), 429},
		"several lines":    {get(proxy, "X-Forwarded-For: 192.0.2.66", "X-Forwarded-For: 203.0.113.9"), get("203.0.113.9"), 429},
		"private client":   {get(proxy, "X-Forwarded-For: 10.8.0.7"), get("10.8.0.7"), 429},
		"private clients":  {get(proxy, "X-Forwarded-For: 10.8.0.7"), get(proxy, "X-Forwarded-For: 10.8.0.8"), 200},
		"one /64":          {get("2001:db8::1"), get("2001:db8::2"), 429},
		"two /64s":         {get("2001:db8::1"), get("2001:db8:0:1::1"), 200},
		"mapped":           {get("::ffff:192.0.2.1"), get("192.0.2.1"), 429},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "trusted_proxies: [10.0.0.2]\nrules: {all: {route: /*, by: ip, limit: 1/1m}}")
			s.expect(tt.first, 200)
			s.expect(tt.second, tt.want)
		})
	}
}

func TestNetworkGroupsNeighbours(t *testing.T) {
	s := newSite(t, "rules: {net: {route: /*, by: network, limit: 1/1m}}")
	s.expect(call{line: "GET /", from: "192.0.2.1"}, 200)
	s.expect(call{line: "GET /", from: "192.0.2.200"}, 429)
	s.expect(call{line: "GET /", from: "192.0.3.1"}, 200)
}

const otpPolicy = `
keys: {email: {from: body.email, as: email}}
rules:
  otp:
    route: POST /verify
    protects: otp
    limits:
      account: {by: email, limit: 2/10m}
      address: {by: ip, limit: 5/10m}
`

func TestSpellingsOfAnAccountShareItsCounter(t *testing.T) {
	s := newSite(t, otpPolicy)
	var bodies []string
	s.app = func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies = append(bodies, string(body))
	}
	s.expect(call{line: "POST /verify", from: "192.0.2.1", body: `{"email":"A@x.test "}`}, 200)
	s.expect(call{line: "POST /verify", from: "192.0.2.2", body: "email=a%40x.test"}, 200)
	s.expect(call{line: "POST /verify", from: "192.0.2.3", body: `{"email":"a+1@X.test"}`}, 429)
	testkit.Equal(t, "bodies at the application", fmt.Sprint(bodies), `[{"email":"A@x.test "} email=a%40x.test]`)
}

func TestEmptyKeyIsCountedByAddress(t *testing.T) {
	s := newSite(t, otpPolicy)
	s.expect(call{line: "POST /verify", from: "192.0.2.1", body: "email="}, 200, 200, 429)
	s.expect(call{line: "POST /verify", from: "192.0.2.2", body: "email="}, 200)
	s.expect(call{line: "POST /verify", from: "192.0.2.2", body: "email=192.0.2.1"}, 200)
}

func TestRejectedRequestsSpendOnlyTheirAddress(t *testing.T) {
	for name, body := range map[string]string{
		"absent": `{"code":"1"}`, "repeated": "email=a@x.test&email=b@x.test", "unreadable": `{"email":"a@x.test"`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, otpPolicy)
			s.expect(call{line: "POST /verify", body: body}, 400, 400, 400, 400, 400, 429)
			testkit.Equal(t, "reached", s.reached.Load(), 0)
			testkit.Equal(t, "account", s.remaining("otp.account", aforo.Key("email", "a@x.test")), 2)
		})
	}
}

func TestMissingAddressKeepsASensitiveRouteOpen(t *testing.T) {
	s := newSite(t, `
keys: {email: {from: body.email, missing: address}}
rules: {otp: {route: POST /verify, protects: otp, by: email, limit: 1/1m}}`)
	s.expect(call{line: "POST /verify", body: "code=1"}, 200, 429)
}

func TestPairsCannotCollide(t *testing.T) {
	s := newSite(t, `
keys: {a: {from: query.a}, b: {from: query.b}}
rules: {pair: {route: /*, by: [a, b], limit: 1/1m}}`)
	for _, query := range []string{"a=x&b=vy", "a=xv&b=y", "a=x&b=y", "a=y&b=x"} {
		s.expect(call{line: "GET /?" + query}, 200, 429)
	}
}

func TestEachRuleReadsItsOwnParameter(t *testing.T) {
	s := newSite(t, `
keys: {id: {from: param.id}}
rules:
  shop: {route: "/shops/{id}/*", by: id, limit: 2/1m}
  item: {route: "/shops/{shop}/items/{id}", by: id, limit: 1/1m}`)
	s.expect(call{line: "GET /shops/1/items/7"}, 200)
	s.expect(call{line: "GET /shops/2/items/7"}, 429)
	s.expect(call{line: "GET /shops/1/items/8"}, 200)
	s.expect(call{line: "GET /shops/1/items/9"}, 429)
}

func TestDigestDoesNotSpendTheSecretsCounter(t *testing.T) {
	s := newSite(t, `
keys: {api_key: {from: header.X-API-Key, secret: true}}
rules: {api: {route: /*, by: api_key, limit: 1/1m}}`)
	s.expect(call{line: "GET /"}.with("X-API-Key: "+digestOf("k1")), 200)
	s.expect(call{line: "GET /"}.with("X-API-Key: k1"), 200, 429)
	testkit.Equal(t, "by digest", s.remaining("api", aforo.Key("api_key", digestOf("k1"))), 0)
}

func TestOnlyAVerifiedTokenNamesAnAccount(t *testing.T) {
	const secret = "a secret of thirty-two bytes or more"
	t.Setenv("TOKEN_SECRET", secret)
	s := newSite(t, `
jwt: {secret_env: TOKEN_SECRET, issuer: shop, audience: shop}
keys: {account: {from: jwt.sub}}
rules: {api: {route: /*, require: account, by: account, limit: 1/1m}}`)
	bearer := func(key, account string) call {
		claims := jwt.MapClaims{"sub": account, "iss": "shop", "aud": "shop", "exp": epoch.Add(time.Hour).Unix()}
		token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(key))
		if err != nil {
			t.Fatal(err)
		}
		return call{line: "GET /"}.with("Authorization: Bearer " + token)
	}
	s.expect(call{line: "GET /"}, 401)
	s.expect(bearer("another secret of thirty-two bytes", "one"), 401)
	s.expect(bearer(secret, "one"), 200, 429)
	s.expect(bearer(secret, "two"), 200)
	s.advance(2 * time.Hour)
	s.expect(bearer(secret, "two"), 401)
}

func TestCodeSuppliesTheAccount(t *testing.T) {
	s := newSite(t, "keys: {account: {}}\nrules: {api: {route: /*, by: account, limit: 1/1m}}")
	as := func(account string) int {
		r := call{line: "GET /"}.request()
		return s.serve(r.WithContext(aforo.WithKeys(r.Context(), aforo.Key("account", account)))).Code
	}
	testkit.Equal(t, "statuses", fmt.Sprint(as("one"), as("two"), as("one")), "200 200 429")
}

func TestRequestWithoutAnAddressDoesNotPass(t *testing.T) {
	s := newSite(t, "rules: {all: {route: /*, by: ip, limit: 9/1m}}")
	r := call{line: "GET /"}.request()
	r.RemoteAddr = "@"
	testkit.Equal(t, "status", s.serve(r).Code, 500)
}

func TestRecordingAQueryKeyHoldsNoBodyBack(t *testing.T) {
	var recorded []aforo.KeyValue
	s := newSiteWith(t, `
keys: {id: {from: query.id}}
rules:
  flood: {route: /*, by: ip, limit: 9/1m}
  other: {route: /other, by: id, limit: 9/1m}`,
		aforo.Options{Observe: func(_ context.Context, e *aforo.Event) { recorded = e.Keys() }})
	r := call{line: "POST /upload?id=7", body: "a=1"}.request()
	body := strings.NewReader("a=1")
	r.Body = io.NopCloser(body)
	s.serve(r)
	testkit.Equal(t, "recorded", fmt.Sprint(recorded), "[{id 7}]")
	testkit.Equal(t, "unread", body.Len(), 3)
}
