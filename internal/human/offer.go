package human

import (
	"fmt"
	"html"
	"html/template"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aforo-go/aforo/internal/answer"
)

// Challenge is a refusal that a human check can lift.
type Challenge struct {
	Limits     []string // ids that the pass will lift; the first 16 count
	RetryAfter time.Duration
	Form       url.Values
	Complete   bool // Form is the whole body
}

// Offer answers r with 429 and the way to a pass: for a browser, a page that
// earns one and repeats the request; for a program, instructions.
func (g *Guard) Offer(w http.ResponseWriter, r *http.Request, c Challenge) {
	secret, err := g.config.Secret(r.Context())
	if err != nil {
		problem := unavailable
		if c.RetryAfter > 0 {
			problem = answer.Problem{Kind: answer.Refused, RetryAfter: c.RetryAfter}
		}
		answer.Write(w, r, problem)
		return
	}
	query := "?for=" + sealScope(secret, c.Limits)
	problem := answer.Problem{Kind: answer.Challenged, RetryAfter: c.RetryAfter}
	if answer.WantsPage(r) {
		answer.WritePage(w, r, problem, g.page(r, c, query))
		return
	}
	const then = ` to pass_url. Then repeat this request with the pass from the answer in an ` + passHeader + ` header.`
	problem.Members = `"pass_url":"` + Prefix + "pass" + query + `",`
	if g.turnstile != nil {
		problem.Detail = `Get a Turnstile token for site_key, and POST {"token": …}` + then
		problem.Members += fmt.Sprintf(`"check":"turnstile","site_key":%q`, g.turnstile.siteKey)
	} else {
		problem.Detail = `GET challenge_url, solve it with an ALTCHA library, and POST {"challenge": …, "solution": …}` + then
		problem.Members += `"check":"altcha","challenge_url":"` + Prefix + "challenge" + query + `"`
	}
	answer.Write(w, r, problem)
}

// page returns the page of the check. challenge.js reads its data attributes
// and shows one of its messages at a time.
func (g *Guard) page(r *http.Request, c Challenge, query string) answer.Page {
	l := answer.LanguageOf(r)
	page := answer.Page{Language: l, Title: checkTitle.In(l)}
	head := `<script type="module" src="` + assetURL("challenge.js") + `"></script>`
	var widget string
	if t := g.turnstile; t != nil {
		page.Allow = "; connect-src 'self'; script-src 'self' " + t.origin + "; frame-src " + t.origin
		widget = `data-site-key="` + html.EscapeString(t.siteKey) + `" data-script="` + t.origin + `/turnstile/v0/api.js?render=explicit"`
	} else {
		page.Allow = " 'self'; connect-src 'self'; script-src 'self'; worker-src 'self'"
		head += `<link rel="stylesheet" href="` + assetURL("altcha/altcha.css") + `">`
		widget = `data-challenge="` + Prefix + "challenge" + query + `" data-script="` + assetURL("altcha/altcha.min.js") +
			`" data-worker="` + assetURL("altcha/pbkdf2.js") + `" data-spanish="` + assetURL("altcha/es-419.js") + `"`
	}

	then, intro, form := "back", introBack, ""
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		then, intro = "reload", introReload
		// Browsers send a script's reload as this origin's own request, so a
		// link from another site is followed only if the person says so.
		if site := r.Header.Get("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" {
			then, intro = "ask", introAsk
		}
	} else if form = repeatForm(r, c); form != "" {
		then, intro = "submit", introSubmit
	}
	var wait string
	if c.RetryAfter > 0 {
		wait = " " + orWait.In(l) + answer.Wait(c.RetryAfter, l) + "."
	}

	var b strings.Builder
	b.WriteString(`<noscript><p>` + noScript.In(l) + wait + `</p></noscript><div role="status">`)
	for _, m := range [...]struct{ id, text string }{
		{"working", intro.In(l)},
		{"passed", passed.In(l)},
		{"ask", ask.In(l)},
		{"back", goBack.In(l)},
		{"insecure", insecure.In(l) + wait},
		{"cookies", noCookies.In(l) + wait},
		{"failed", failed.In(l) + wait},
	} {
		b.WriteString(`<p id="` + m.id + `" hidden>` + m.text + `</p>`)
	}
	b.WriteString(`</div><div id="check" class="widget" hidden data-then="` + then + `" data-pass="` + Prefix + "pass" + query + `" ` + widget + `></div>`)
	b.WriteString(`<button id="retry" hidden>` + retryButton.In(l) + `</button><button id="leave" hidden>` + backButton.In(l) + `</button>`)
	b.WriteString(`<button id="continue" hidden>` + continueButton.In(l) + `</button>` + form)
	page.Head, page.Body = template.HTML(head), template.HTML(b.String())
	return page
}

// repeatForm returns a form that sends r again, or "" if a browser could not
// do so faithfully. With no action, it posts to the page's own address.
func repeatForm(r *http.Request, c Challenge) string {
	media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // a malformed type is none
	isForm := media == "application/x-www-form-urlencoded" || media == "multipart/form-data"
	if r.Method != http.MethodPost || !isForm || !c.Complete || !fromOwnPage(r) {
		return ""
	}
	var b strings.Builder
	b.WriteString(`<form id="repeat" method="post" enctype="` + media + `" hidden>`)
	for _, name := range slices.Sorted(maps.Keys(c.Form)) {
		for _, value := range c.Form[name] {
			if !survivesHTML(name) || !survivesHTML(value) {
				return ""
			}
			b.WriteString(`<input type="hidden" name="` + html.EscapeString(name) + `" value="` + html.EscapeString(value) + `">`)
		}
	}
	return b.String() + "</form>"
}

func survivesHTML(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

// fromOwnPage reports whether the browser vouches that a page of this origin
// sent r. Repeating any other request would give a forged one this origin's
// name and cookies.
func fromOwnPage(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site == "same-origin"
	}
	scheme := "http://"
	if overTLS(r) {
		scheme = "https://"
	}
	return r.Header.Get("Origin") == scheme+r.Host
}
