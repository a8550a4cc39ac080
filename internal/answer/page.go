package answer

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // the style sheet
	"encoding/base64"
	"html"
	"html/template"
	"net/http"
)

//go:embed page.css
var style string

// basePolicy allows our style sheet and nothing else. It leaves style-src last
// and open, for Page.Allow to continue. It has no form-action, which browsers
// also apply to the application's redirects.
var basePolicy = func() string {
	sum := sha256.Sum256([]byte(style))
	return "default-src 'none'; base-uri 'none'; img-src data:; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}()

// Page is what goes into the layout that all our pages share.
type Page struct {
	Language   Language
	Title      string
	Head, Body template.HTML
	// Allow continues the Content-Security-Policy: further style sources, then
	// further directives, each after a semicolon.
	Allow string
}

const (
	clockIcon  = `<circle cx="12" cy="12" r="10"/><path d="M12 6.5V12l3.5 2"/>`
	noticeIcon = `<circle cx="12" cy="12" r="10"/><path d="M12 7v6m0 4v.01"/>`
	shieldIcon = `<path d="M12 2l8.5 3v7c0 4.5-3.5 8-8.5 10-5-2-8.5-5.5-8.5-10V5z"/><path d="M8.5 12l2.5 2.5 4.5-5"/>`
)

// WritePage answers r with a page, under the status and headers of p.
func WritePage(w http.ResponseWriter, r *http.Request, p Problem, page Page) {
	icon := noticeIcon
	switch p.Kind {
	case Refused, Unavailable:
		icon = clockIcon
	case Challenged:
		icon = shieldIcon
	}
	title := html.EscapeString(page.Title)
	var b bytes.Buffer
	b.Grow(1024 + len(style) + len(page.Head) + len(page.Body))
	for _, s := range [...]string{
		`<!doctype html><html lang="`, string(page.Language), `"><head><meta charset="utf-8">`,
		`<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">`,
		`<title>`, title, `</title><style>`, style, `</style>`, string(page.Head), `</head><body><main>`,
		`<svg viewBox="0 0 24 24" aria-hidden="true">`, icon, `</svg><h1>`, title, `</h1>`,
		string(page.Body), "</main></body></html>\n",
	} {
		b.WriteString(s)
	}
	h := w.Header()
	h.Set("Content-Security-Policy", basePolicy+page.Allow)
	h.Set("Content-Language", string(page.Language))
	send(w, r, p, "text/html; charset=utf-8", b.Bytes())
}
