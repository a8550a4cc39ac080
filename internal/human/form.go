package human

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"html"
	"html/template"
	"maps"
	"net/http"
	"slices"
	"time"
)

// Why CheckForm caught a form.
const (
	ReasonHoneypot  = "honeypot"
	ReasonTooFast   = "too fast"
	ReasonNotLoaded = "page not loaded"
)

// stamps is the jar that holds when a browser first loaded a rule's form. Each
// rule has its own, so that pages loaded together do not overwrite each other.
func stamps(rule string) jar {
	sum := sha256.Sum256([]byte(rule))
	return jar{cookie: "aforo_form_" + hex.EncodeToString(sum[:4]), life: 24 * time.Hour, size: 1}
}

func ruleTag(secret []byte, rule string) tag { return tagOf(secret, "rule "+rule) }

// loadedAt returns when the browser first loaded a rule's form.
func loadedAt(secret []byte, h http.Header, rule string, now time.Time) (time.Time, bool) {
	j := stamps(rule)
	e, ok := find(j.open(secret, j.tokens(h), now), ruleTag(secret, rule))
	return time.UnixMilli(int64(e.value)), ok
}

// StampForm notes in a cookie that the browser has loaded a rule's form, which
// it may then send for a day. An earlier time is kept, so a second tab or a
// form shown again does not restart the wait. Call it before the answer's
// header is written.
func (g *Guard) StampForm(ctx context.Context, w http.ResponseWriter, r *http.Request, rule string) {
	if secret, err := g.config.Secret(ctx); err == nil {
		g.stamp(w, r, secret, rule)
	}
}

func (g *Guard) stamp(w http.ResponseWriter, r *http.Request, secret []byte, rule string) {
	if form := g.config.Forms[rule]; form == nil || form.MinTime <= 0 {
		return
	}
	now := g.config.Now()
	loaded, ok := loadedAt(secret, r.Header, rule, now)
	if !ok {
		loaded = now
	}
	stamps(rule).add(w, r, secret, []tag{ruleTag(secret, rule)}, uint64(loaded.UnixMilli()), now)
}

// CheckForm returns why a submission looks like a script's, or "". honeypot
// holds the values sent for the rule's honeypot field. The time is checked only
// for a form with a minimum, and not while the secret cannot be had.
func (g *Guard) CheckForm(ctx context.Context, h http.Header, rule string, honeypot []string) (reason string) {
	form := g.config.Forms[rule]
	if form == nil {
		return ""
	}
	if slices.ContainsFunc(honeypot, func(value string) bool { return value != "" }) {
		return ReasonHoneypot
	}
	if form.MinTime <= 0 {
		return ""
	}
	secret, err := g.config.Secret(ctx)
	if err != nil {
		return ""
	}
	now := g.config.Now()
	switch loaded, ok := loadedAt(secret, h, rule, now); {
	case !ok:
		return ReasonNotLoaded
	case now.Sub(loaded) < form.MinTime:
		return ReasonTooFast
	}
	return ""
}

// describeForm serves form.js: it stamps the rule named in the address of r, or
// the policy's only form, and returns that form's honeypot.
func (g *Guard) describeForm(w http.ResponseWriter, r *http.Request, secret []byte) ([]byte, error) {
	rule := r.URL.Query().Get("rule")
	if rule == "" && len(g.config.Forms) == 1 {
		rule = slices.Collect(maps.Keys(g.config.Forms))[0]
	}
	form := g.config.Forms[rule]
	if form == nil {
		return nil, invalid(http.StatusNotFound, `Name a rule that has a form: <script src="/.aforo/form.js" data-rule="NAME" defer></script>.`)
	}
	g.stamp(w, r, secret, rule)
	return json.Marshal(struct {
		Name  string        `json:"name"`
		Field template.HTML `json:"field"`
	}{form.Honeypot, Honeypot(form.Honeypot)})
}

// Honeypot returns the HTML of a field that people never meet. It is not
// rendered, so the keyboard, screen readers and autofill all pass over it, and
// it carries the marks that password managers obey. It needs no style sheet.
func Honeypot(name string) template.HTML {
	if name == "" {
		return ""
	}
	return template.HTML(`<span hidden inert aria-hidden="true"><label>Leave this field empty <input type="text" name="` + html.EscapeString(name) +
		`" value="" tabindex="-1" autocomplete="off" data-1p-ignore data-lpignore="true" data-bwignore data-form-type="other"></label></span>`)
}
