package human

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/chromedp"

	"github.com/aforo-go/aforo/internal/answer"
	"github.com/aforo-go/aforo/internal/browsertest"
)

// site is an application behind a Guard, open in a browser. /page shows the
// HTML in its query, /contact is a guarded form, and all else needs a pass.
type site struct {
	*fixture
	ctx                context.Context
	url                string
	language           atomic.Value
	dropCookies, stall atomic.Bool
}

func openSite(t *testing.T, f *fixture) *site {
	s := &site{fixture: f}
	s.language.Store(answer.English)
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url, s.ctx = server.URL, browsertest.New(t)
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Header.Set("Accept-Language", fmt.Sprint(s.language.Load()))
	if s.dropCookies.Load() {
		r.Header.Del("Cookie")
	}
	if s.stall.Load() && r.URL.Path == Prefix+"challenge" {
		<-r.Context().Done()
		return
	}
	if strings.HasPrefix(r.URL.Path, Prefix) {
		s.Guard.ServeHTTP(w, r)
		return
	}
	_ = r.ParseMultipartForm(1 << 20) // parses other forms too
	_, passed := s.Pass(r.Context(), r.Header, "limit")
	switch {
	case r.URL.Path == "/page":
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, "<!doctype html><link rel=icon href=data:,><body>"+r.FormValue("html"))
	case r.URL.Path == "/contact":
		fmt.Fprintf(w, "reason=%q %s", s.CheckForm(r.Context(), r.Header, "contact", r.PostForm["website"]), r.PostForm.Encode())
	case passed:
		fmt.Fprintf(w, "served %s %s [%s] from %s", r.Method, r.URL, r.PostForm.Encode(), r.Header.Get("Sec-Fetch-Site"))
	default:
		files := r.MultipartForm != nil && len(r.MultipartForm.File) > 0
		s.Offer(w, r, Challenge{Limits: []string{"limit"}, RetryAfter: 5 * time.Minute, Form: r.PostForm, Complete: !files})
	}
}

// other is the same server as another site, one without a secure context.
func (s *site) other() string { return strings.Replace(s.url, "127.0.0.1", "other.test", 1) }

func (s *site) do(steps ...chromedp.Action[chromedp.Void]) {
	s.t.Helper()
	browsertest.Do(s.ctx, s.t, steps...)
}

func (s *site) see(text string) {
	s.t.Helper()
	browsertest.WaitText(s.ctx, s.t, text)
}

func (s *site) show(origin, html string) {
	s.t.Helper()
	s.do(chromedp.Navigate(origin + "/page?html=" + url.QueryEscape(html)))
}

// click uses a script, because chromedp loses track of a page that history restores.
func (s *site) click(selector string) {
	s.t.Helper()
	browsertest.Get(s.ctx, s.t, chromedp.Evaluate[int](fmt.Sprintf("setTimeout(() => document.querySelector(%q).click())", selector)))
}

// forbidComplaints fails the test if the browser logs a problem, such as a breach of the page's policy.
func (s *site) forbidComplaints() {
	var complaint atomic.Value
	if err := chromedp.Listen(s.ctx, func(event any) {
		if e, ok := event.(*log.EventEntryAdded); ok && !strings.Contains(e.Entry.Text, "status of 429") {
			complaint.Store(e.Entry.Text)
		}
	}); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		if text := complaint.Load(); text != nil {
			s.t.Errorf("the browser complains: %s", text)
		}
	})
}

func TestBrowserRepeatsItsRequestAfterTheCheck(t *testing.T) {
	s := openSite(t, newFixture(t, nil))
	s.forbidComplaints()
	s.do(chromedp.Navigate(s.url + "/search?q=1#results"))
	s.see("served GET /search?q=1 []")

	typed := url.Values{
		"submit": {"Send"}, "action": {"save"}, "repeat": {"1", "2"}, "empty": {""},
		"text": {"año 😀 \"><script>&amp;\r\nsecond line"},
	}
	for _, encoding := range []string{"application/x-www-form-urlencoded", "multipart/form-data"} {
		s.wait(PassLife)
		s.show(s.url, `<form method=post action="/save?x=1" enctype="`+encoding+`"><input name=action value=save><input name=repeat value=1>
			<input name=repeat value=2><input name=empty><textarea name=text>año 😀 "&gt;&lt;script>&amp;amp;`+"\n"+`second line</textarea>
			<button id=send name=submit value=Send>Send</button></form>`)
		s.click("#send")
		s.see("served POST /save?x=1 [" + typed.Encode() + "] from same-origin")
	}
}

func TestBrowserDoesNotRepeatAnotherSitesPost(t *testing.T) {
	s := openSite(t, newFixture(t, nil))
	s.show(s.other(), `<form method=post action="`+s.url+`/pay"><input name=to value=thief><button id=send>Win</button></form>`)
	s.click("#send")
	s.see("your form has not been sent")
	if page := browsertest.Get(s.ctx, t, chromedp.OuterHTML(chromedp.CSS("html"))); strings.Contains(page, "thief") {
		t.Error("the page holds the other site's form")
	}
}

func TestBrowserAsksBeforeItRepeatsAnotherSitesLink(t *testing.T) {
	s := openSite(t, newFixture(t, nil))
	for _, l := range []answer.Language{answer.English, answer.Spanish} {
		s.language.Store(l)
		s.wait(PassLife)
		s.show(s.other(), `<a id=link href="`+s.url+`/article">Read</a>`)
		s.click("#link")
		s.see(ask.In(l))
		browsertest.CheckLayout(s.ctx, t, "check-ask-"+string(l))
		s.click("#continue")
		s.see("served GET /article")
	}
}

func TestBrowserSendsAnUploadAgainByGoingBack(t *testing.T) {
	s := openSite(t, newFixture(t, nil))
	for _, l := range []answer.Language{answer.English, answer.Spanish} {
		s.language.Store(l)
		s.wait(PassLife)
		s.show(s.url, `<form method=post action=/upload enctype=multipart/form-data><input id=note name=note><input id=file type=file name=f><button id=send>Upload</button></form>`)
		s.do(chromedp.SendKeys(chromedp.CSS("#note"), "kept"), chromedp.SetUploadFiles(chromedp.CSS("#file"), []string{writeUpload(t)}))
		s.click("#send")
		s.see(backButton.In(l))
		browsertest.CheckLayout(s.ctx, t, "check-back-"+string(l))
		s.click("#leave")
		s.see("Upload")
		s.click("#send")
		s.see("served POST /upload [note=kept]")
	}
}

func writeUpload(t *testing.T) string {
	name := filepath.Join(t.TempDir(), "photo.txt")
	if err := os.WriteFile(name, []byte("photo"), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestBrowserIsToldWhatStopsTheCheck(t *testing.T) {
	s := openSite(t, newFixture(t, nil))
	scripts := func(on bool) {
		if _, err := chromedp.Call(s.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: !on}); err != nil {
			t.Fatal(err)
		}
	}
	for _, l := range []answer.Language{answer.English, answer.Spanish} {
		s.language.Store(l)
		s.wait(PassLife)
		visit := func(origin, name string, want answer.Text) {
			t.Helper()
			s.do(chromedp.Navigate(origin + "/" + name))
			s.see(want.In(l))
			browsertest.CheckLayout(s.ctx, t, "check-"+name+"-"+string(l))
		}
		visit(s.other(), "insecure", insecure)

		scripts(false)
		visit(s.url, "noscript", noScript)
		scripts(true)

		s.stall.Store(true)
		visit(s.url, "working", answer.Text{English: "Verifying", Spanish: "Verificando"})
		s.stall.Store(false)

		s.dropCookies.Store(true)
		visit(s.url, "cookies", noCookies)
		s.dropCookies.Store(false)

		s.wait(PassLife)
		s.storeDown.Store(true)
		visit(s.url, "failed", failed)
		s.storeDown.Store(false)
		s.click("#retry")
		s.see("served GET /failed")
	}
}

func TestBrowserPassesTurnstile(t *testing.T) {
	s := openSite(t, newTurnstileFixture(t))
	s.do(chromedp.Navigate(s.url + "/"))
	s.see("served GET /")
}

func TestBrowserOnAnotherOriginReadsTheOffer(t *testing.T) {
	s := openSite(t, newFixture(t, nil))
	s.show(strings.Replace(s.url, "127.0.0.1", "localhost", 1), `<script type=module>
		const refusal = await fetch("`+s.url+`/api", {credentials: "include"});
		const {pass_url} = await refusal.json();
		const wrong = await fetch("`+s.url+`" + pass_url, {method: "POST", body: "{}", headers: {"Content-Type": "application/json", "Aforo-Pass": "x"}});
		document.body.append([refusal.status, refusal.headers.get("Retry-After"), wrong.status].join(" "));
	</script>`)
	s.see("429 300 403")
}

func TestFormScriptGuardsAStaticPage(t *testing.T) {
	s := openSite(t, newFixture(t, nil))
	const script = `<script src="/.aforo/form.js" data-rule="contact" defer></script>`
	const form = `<form method=post action=/contact><input type=hidden name=action value=a><input id=text name=text>%s<button id=send>Send</button></form>`
	load := func(html string) {
		s.show(s.url, html)
		s.do(chromedp.WaitReady(chromedp.CSS("[name=website]")))
	}

	s.show(s.url, fmt.Sprintf(form, ""))
	s.click("#send")
	s.see(`reason="page not loaded"`)

	load(fmt.Sprintf(form, script))
	s.click("#send")
	s.see(`reason="too fast"`)

	// From the text, one Tab reaches the button, past the honeypot that the page already has.
	s.wait(2 * time.Second)
	load(fmt.Sprintf(form, string(Honeypot("website"))+script))
	s.do(chromedp.SendKeys(chromedp.CSS("#text"), "hello"), chromedp.KeyEvent("\t "))
	s.see(`reason="" action=a&text=hello&website=`)

	load(script + fmt.Sprintf(form, "") + `<form method=post action="https://other.test/"></form>`)
	if n := browsertest.Get(s.ctx, t, chromedp.Evaluate[int](`[...document.querySelectorAll("[name=website]")].map(f => f.value = "spam").length`)); n != 1 {
		t.Errorf("%d honeypots, want 1", n)
	}
	s.click("#send")
	s.see(`reason="honeypot"`)
}
