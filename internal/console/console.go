// Package console serves what the admin address keeps behind its token: the
// pages for an operator, and the API of aforo inspect and aforo reset.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"log/slog"
	"net/http"

	"github.com/dustin/go-humanize"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/journal"
	"github.com/aforo-go/aforo/internal/policytext"
	"github.com/aforo-go/aforo/internal/report"
)

// Path is where the pages are. Browsers send a host's cookies to all its ports,
// so the session's cookie is kept to a path that no application has.
const Path = "/aforo-console/"

const maxBody = 64 << 10

// Options are what a console shows, and who may see it.
type Options struct {
	Limiter *aforo.Limiter
	Journal *journal.Journal
	Health  func() Health
	// Token lets its bearer in. With none, nobody is let in.
	Token string
	// TokenHint tells a stranger where the operator finds the token.
	TokenHint string
	Log       *slog.Logger
}

// Health is the state of the store.
type Health struct {
	// Store is a word or two, and Detail a sentence.
	Store, Detail string
	// Troubles has a sentence for each thing that needs attention.
	Troubles []string
}

type console struct {
	Options
	gate
	pages map[string]*template.Template
}

var (
	//go:embed templates/*.html
	templates embed.FS
	//go:embed templates/console.css
	style string
)

// New returns the handler for every path that needs the token.
func New(o Options) http.Handler {
	c := &console{Options: o, gate: gate{o.Token}, pages: map[string]*template.Template{}}
	for _, name := range []string{"login", "overview", "key"} {
		c.pages[name] = template.Must(report.Templates().Funcs(template.FuncMap{
			"consoleStyle": func() template.CSS { return template.CSS(style) },
			"home":         func() string { return Path },
			"printable":    policytext.Line,
			"ago":          humanize.Time,
			"keyLink":      keyLink,
			"resetLink":    resetLink,
			"clientLink":   c.clientLink,
		}).ParseFS(templates, "templates/frame.html", "templates/"+name+".html"))
	}

	pages := http.NewServeMux()
	pages.HandleFunc("GET "+Path+"{$}", c.overview)
	pages.HandleFunc("GET "+Path+"key", c.key)
	pages.HandleFunc("POST "+Path+"find", c.find)
	pages.HandleFunc("POST "+Path+"reset", c.reset)
	pages.HandleFunc("POST "+Path+"logout", c.logOut)

	api := http.NewServeMux()
	api.HandleFunc("POST "+inspectPath, c.answer)
	api.HandleFunc("POST "+resetPath, c.answer)

	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.RedirectHandler(Path, http.StatusSeeOther))
	mux.HandleFunc("GET "+Path+"login", c.followLink)
	mux.HandleFunc("POST "+Path+"login", c.logIn)
	mux.Handle(Path, c.needSession(pages))
	mux.Handle("/", c.needBearer(api))
	// This refuses writes from another port of the same host too, which SameSite does not.
	return withHeaders(http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, maxBody)))
}

func withHeaders(next http.Handler) http.Handler {
	sum := sha256.Sum256([]byte(style))
	csp := "default-src 'none'; style-src " + report.StyleSource + " 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
		"'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", csp)
		h.Set("Cache-Control", "no-store")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		next.ServeHTTP(w, r)
	})
}

func (c *console) render(w http.ResponseWriter, status int, page string, data any) {
	var out bytes.Buffer
	if err := c.pages[page].ExecuteTemplate(&out, "layout", data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w) // the browser has left
}
