package e2e

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/aforo-go/aforo/internal/redistest"
	"github.com/aforo-go/aforo/internal/testkit"
)

const byEmail = behindProxy + "keys: {email: {from: body.email, as: email}}\n"

// logIn accepts one password for any account but nobody's.
func logIn(w http.ResponseWriter, r *http.Request) {
	if r.PostFormValue("password") != "right" || strings.HasPrefix(r.PostFormValue("email"), "nobody") {
		w.WriteHeader(http.StatusUnauthorized)
	}
}

func loginRule(limit string) string {
	return byEmail + "rules: {login: {route: POST /login, protects: login, success: [200], limits: {" + limit + "}}}"
}

func TestGuessesFromManyAddressesShareTheAccountsLimit(t *testing.T) {
	t.Parallel()
	a := newApp(t, logIn)
	url := a.gateway(t, byEmail+"rules: {otp: {route: POST /verify, protects: otp, by: email, limit: 5/10m}}").URL + "/verify"
	testkit.Equal(t, "guesses", statuses(40, 8, func(i int) reply { return post(url, "email=victim@x.test&password=wrong", from(i)) }), "401:5 429:35")
	testkit.Equal(t, "reached", a.reached.Load(), 5)
	testkit.Equal(t, "another user's slip", post(url, "email=other@x.test&password=wrong", from(1)).status, 401)
	testkit.Equal(t, "her next try", post(url, "email=other@x.test&password=right", from(1)).status, 200)
}

func TestBranchesBehindOneAddressHaveTheirOwnLimits(t *testing.T) {
	t.Parallel()
	url := newApp(t, nil).gateway(t, `
keys: {api_key: {from: header.X-API-Key, secret: true}}
rules: {catalog: {route: GET /catalog/*, by: api_key, limit: 20/1h}}`).URL + "/catalog/1"
	branch := func(n int) reply { return get(url, fmt.Sprint("X-API-Key: branch-", n)) }
	testkit.Equal(t, "the greedy branch", statuses(100, 4, func(int) reply { return branch(0) }), "200:20 429:80")
	testkit.Equal(t, "the other four", statuses(80, 4, func(i int) reply { return branch(1 + i%4) }), "200:80")
}

func TestThreeGatewaysKeepOneCount(t *testing.T) {
	t.Parallel()
	a := newApp(t, nil)
	f := a.fleet(t, perAddress("100/1h"), redistest.Start(t).URL)
	testkit.Equal(t, "statuses", statuses(640, 64, func(i int) reply { return get(f.url(i)) }), "200:100 429:540")
	testkit.Equal(t, "reached", a.reached.Load(), 100)
}

func TestParallelGuessesStopAtTheLimitAndSpareTheOwner(t *testing.T) {
	t.Parallel()
	a := newApp(t, logIn)
	f := a.fleet(t, loginRule("account: {by: email, limit: 10/15m, count: failures}"), redistest.Start(t).URL)
	const right, wrong = "email=owner@x.test&password=right", "email=owner@x.test&password=wrong"
	testkit.Equal(t, "logins in a row", statuses(50, 1, func(i int) reply { return post(f.url(i)+"/login", right) }), "200:50")

	browser := &http.Client{Jar: testkit.Must(cookiejar.New(nil))}
	owner := func(i int) reply { return send(browser, "POST", f.url(i)+"/login", right) }
	testkit.Equal(t, "the owner's first visit", owner(0).status, 200)
	var attack sync.WaitGroup
	attack.Go(func() {
		testkit.Equal(t, "guesses", statuses(200, 200, func(i int) reply { return post(f.url(i)+"/login", wrong, from(i)) }), "401:10 429:190")
	})
	testkit.Equal(t, "the owner during the attack", statuses(6, 1, owner), "200:6")
	attack.Wait()
	testkit.Equal(t, "the owner after it", statuses(3, 1, owner), "200:3")
	testkit.Equal(t, "a strange browser", post(f.url(0)+"/login", right).status, 429)
	testkit.Equal(t, "reached", a.reached.Load(), 50+1+10+6+3)
}

func TestARefusalDoesNotTellWhetherTheAccountExists(t *testing.T) {
	t.Parallel()
	url := newApp(t, logIn).gateway(t, loginRule(
		"account: {by: email, limit: 2/15m, count: failures}, address: {by: ip, limit: 100/15m, count: failures}")).URL + "/login"
	clock := regexp.MustCompile(`(Date|Retry-After|X-Ratelimit-Reset): .*|(;t=|"retry_after":|in )\d+`)
	for n, accept := range []string{"Accept: application/json", "Accept: text/html"} {
		var refusals [2]string
		for i, name := range []string{"owner", "nobody"} {
			guess := func(int) reply { return post(url, fmt.Sprintf("email=%s%d@x.test", name, n), from(2*n+i), accept) }
			testkit.Equal(t, name, statuses(3, 1, guess), "401:2 429:1")
			var text strings.Builder
			r := guess(0)
			testkit.Check(t, r.header.Write(&text))
			refusals[i] = clock.ReplaceAllString(text.String()+r.body, "")
		}
		testkit.Equal(t, accept, refusals[0], refusals[1])
	}
}

func TestASprayIsStoppedAndAnOfficeIsNot(t *testing.T) {
	t.Parallel()
	url := newApp(t, logIn).gateway(t, loginRule("spray: {by: ip, limit: 30/1h, distinct: email}")).URL + "/login"
	testkit.Equal(t, "spray", statuses(500, 8, func(i int) reply {
		return post(url, fmt.Sprintf("email=u%d@x.test&password=123456", i), from(1))
	}), "401:30 429:470")
	testkit.Equal(t, "office", statuses(100, 8, func(i int) reply {
		return post(url, fmt.Sprintf("email=u%d@x.test&password=right", i%25), from(2))
	}), "200:100")
}
