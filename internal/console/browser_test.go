package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/aforo-go/aforo/internal/binarytest"
	"github.com/aforo-go/aforo/internal/browsertest"
	"github.com/aforo-go/aforo/internal/testkit"
)

func serve(t *testing.T, h http.Handler) string {
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	return s.URL
}

func TestAnOperatorFindsAndResetsAKeyByKeyboard(t *testing.T) {
	ctx, f := browsertest.New(t), newFixture(t, shop)
	admin := serve(t, f)
	do := func(steps ...chromedp.Action[chromedp.Void]) { t.Helper(); browsertest.Do(ctx, t, steps...) }
	see := func(text string) { t.Helper(); browsertest.WaitText(ctx, t, text) }
	press := func(selector, keys string) { t.Helper(); do(chromedp.SendKeys(chromedp.CSS(selector), keys)) }

	do(chromedp.Navigate(admin))
	see("Admin token")
	press("#token", "wrong\r")
	see("That is not the token.")
	browsertest.CheckLayout(ctx, t, "console-login")
	press("#token", token+"\r")
	see("No requests in the last hour")
	browsertest.CheckLayout(ctx, t, "console-empty")

	for n := range 16 {
		f.spend(1, fmt.Sprintf("198.%d.100.7", n), "POST", victim)
	}
	for n := range 90 {
		f.spend(1, "203.0.113.9", "GET", fmt.Sprintf("/catalog/%d?key=branch-%d", n, n%5))
	}
	f.spend(25, "2001:db8:1234:5678::1", "GET", "/catalog/1?key=eager")
	markup := `<img src=x onerror="document.title='ran'"></code><h1>` + "\u202e" + strings.Repeat("long", 100)
	f.spend(2, "192.0.2.1", "GET", "/names?name="+url.QueryEscape(markup))
	f.health.Troubles = []string{"The journal is not being saved."}
	do(chromedp.Navigate(admin))
	for _, text := range []string{"distributed-guessing", "shared-address", "not being saved", "<img src=x"} {
		see(text)
	}
	testkit.Equal(t, "markup and reordering from a request", browsertest.Get(ctx, t, chromedp.Evaluate[string](
		`document.querySelectorAll("img, h1").length + " " + document.body.innerText.includes("\u202e")`)), "1 false")
	testkit.Equal(t, "both stylesheets pass the CSP", browsertest.Get(ctx, t, chromedp.Evaluate[int](`document.styleSheets.length`)), 2)
	browsertest.CheckLayout(ctx, t, "console-busy")
	f.health.Troubles = nil

	press(`.now a[href*="img"]`, "\r")
	see("1 of 1 requests in 1h")
	browsertest.CheckLayout(ctx, t, "console-key-markup")

	do(chromedp.SetValue(chromedp.CSS("select"), "api_key"))
	press(".search input", "eager\r")
	see("20 of 20 requests in a burst")
	browsertest.CheckLayout(ctx, t, "console-key")

	do(chromedp.SetValue(chromedp.CSS("select"), "email"))
	press(".search input", "Ana+x@X.test\r")
	see("5 of 5 requests in 1h")
	press(".counter button", "\r")
	see("0 of 5 requests in 1h")
	testkit.Equal(t, "allowed after the reset", f.spend(1, "192.0.2.1", "POST", victim), true)

	press(".logout button", "\r")
	see("Admin token")
	do(chromedp.Navigate(admin))
	see("Admin token")
}

func TestAnotherSiteGetsNoCookieAndResetsNothing(t *testing.T) {
	ctx, f := browsertest.New(t), newFixture(t, shop)
	admin := serve(t, f)
	f.spend(5, "192.0.2.1", "POST", victim)
	var gotCookie atomic.Bool
	app := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		gotCookie.CompareAndSwap(false, len(r.Cookies()) > 0)
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprintf(w, `<form method=post action="%s"><button>Send</button></form>`, admin+resetLink([]Key{{"email", "ana@x.test"}}))
	}))
	browsertest.Do(ctx, t, chromedp.Navigate(admin+Link(token)))
	browsertest.WaitText(ctx, t, "Refused now")

	for _, site := range []string{app, strings.Replace(app, "127.0.0.1", "other.test", 1)} {
		browsertest.Do(ctx, t, chromedp.Navigate(site+"/console/"), chromedp.SendKeys(chromedp.CSS("button"), "\r"))
		browsertest.WaitText(ctx, t, "cross-origin request")
	}
	testkit.Equal(t, "the application got a cookie", gotCookie.Load(), false)
	testkit.Equal(t, "allowed", f.spend(1, "192.0.2.1", "POST", victim), false)
}

func TestTheDemosLinkOpensItsConsole(t *testing.T) {
	p := binarytest.Start(t, binarytest.Command(t, "demo", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"))
	ctx := browsertest.New(t)
	for range 30 {
		fetch(p.URL + "/catalog/1")
	}
	browsertest.Do(ctx, t, chromedp.Navigate(regexp.MustCompile(`http\S+login\?code=\S+`).FindString(p.Output())))
	browsertest.WaitText(ctx, t, "Recent refusals")
	testkit.Contains(t, browsertest.Get(ctx, t, chromedp.Evaluate[string](`document.querySelector(".now").innerText`)), "catalog.client")
}
