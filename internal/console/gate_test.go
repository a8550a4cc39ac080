package console

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aforo-go/aforo/internal/testkit"
)

const victim = "/verify?email=ana@x.test"

func TestNothingIsGivenOrDoneWithoutTheToken(t *testing.T) {
	f := newFixture(t, shop)
	f.spend(6, "192.0.2.1", "POST", victim)
	session := f.logIn()
	_, code, _ := strings.Cut(Link(token), "=")
	for name, headers := range map[string][]string{
		"nothing":               nil,
		"an empty token":        {"Authorization", "Bearer "},
		"a wrong token":         {"Authorization", "Bearer " + token + "x"},
		"a session as a token":  {"Authorization", "Bearer " + session.Value},
		"the token as a cookie": {"Cookie", session.Name + "=" + token},
		"a link as a cookie":    {"Cookie", session.Name + "=" + code},
	} {
		for _, request := range []string{
			"GET " + Path, "GET " + Path + "key", "POST " + Path + "find", "POST " + Path + "reset?k=email=ana@x.test",
			"POST " + inspectPath, "POST " + resetPath, "GET /anything",
		} {
			method, target, _ := strings.Cut(request, " ")
			w := f.call(method, target, `{"keys":[{"name":"email","value":"ana@x.test"}]}`, headers...)
			if w.Code != http.StatusUnauthorized || strings.Contains(w.Body.String(), "otp") {
				t.Errorf("%s with %s: %d %s", request, name, w.Code, w.Body)
			}
		}
	}
	testkit.Equal(t, "the API by a session", f.call("POST", inspectPath, "{}", "Cookie", session.Name+"="+session.Value).Code, 401)
	testkit.Equal(t, "a link of another token", f.call("GET", Link("another"), "").Header().Get("Set-Cookie"), "")
	testkit.Equal(t, "allowed", f.spend(1, "192.0.2.1", "POST", victim), false)
}

func TestAConsoleWithoutATokenLetsNobodyIn(t *testing.T) {
	f := &fixture{Handler: New(Options{})}
	testkit.Equal(t, "API", f.call("POST", inspectPath, "{}", "Authorization", "Bearer ").Code, 401)
	testkit.Equal(t, "form", f.call("POST", Path+"login", "token=").Code, 401)
	testkit.Equal(t, "link", f.call("GET", Link(""), "").Header().Get("Set-Cookie"), "")
}

func TestASessionIsNotTheTokenAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, link := newFixture(t, shop), Link(token)
		c := f.logIn()
		if strings.Contains(c.String(), token) || !c.HttpOnly || c.Path != Path || c.SameSite != http.SameSiteLaxMode {
			t.Error(c)
		}
		testkit.Equal(t, "at first", f.call("GET", Path, "", "Cookie", c.Name+"="+c.Value).Code, 200)
		time.Sleep(sessionLife + time.Second)
		testkit.Equal(t, "later", f.call("GET", Path, "", "Cookie", c.Name+"="+c.Value).Code, 401)
		testkit.Equal(t, "an old link", f.call("GET", link, "").Header().Get("Set-Cookie"), "")
	})
}

func TestLoggingInLeadsOnlyToTheConsole(t *testing.T) {
	f := newFixture(t, shop)
	for next, want := range map[string]string{
		Path + "key?k=ip%3D192.0.2.1": Path + "key?k=ip%3D192.0.2.1",
		"https://other.test/":         Path, "//other.test" + Path: Path, Path + `../\other.test`: Path,
	} {
		testkit.Equal(t, next, f.call("POST", Path+"login", "token="+token+"&next="+url.QueryEscape(next)).Header().Get("Location"), want)
	}
}

func TestASecretGetsIntoNoURL(t *testing.T) {
	f := newFixture(t, shop)
	f.spend(3, "192.0.2.1", "GET", "/catalog/1?key=Hush")
	page := f.call("POST", Path+"find", "name=api_key&value=+Hush", "Authorization", "Bearer "+token).Header().Get("Location")
	testkit.Equal(t, "secret in "+page, strings.Contains(page, "Hush"), false)
	testkit.Contains(t, f.call("GET", page, "", "Authorization", "Bearer "+token).Body.String(), "3 of 20 requests in a burst")
}

func TestAMisspeltLimitResetsNothing(t *testing.T) {
	f := newFixture(t, shop)
	f.spend(5, "192.0.2.1", "POST", victim)
	for body, want := range map[string]int{
		`{"keys":[{"name":"email","value":"ana@x.test"}],"limits":"otp.total"}`: 400,
		`{"keys":[{"name":"email","value":"ana@x.test"}],"limit":"otp.acount"}`: 422,
		`{}`: 422,
	} {
		testkit.Equal(t, body, f.call("POST", resetPath, body, "Authorization", "Bearer "+token).Code, want)
	}
	testkit.Equal(t, "allowed", f.spend(1, "192.0.2.1", "POST", victim), false)
}
