package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aforo-go/aforo/internal/sign"
)

const (
	sessionLife    = 12 * time.Hour
	sessionPurpose = "console session 1"
	linkPurpose    = "console link 1"
)

// gate knows who holds the token. A session is signed with it, and does not reveal it.
type gate struct{ token string }

// Link returns the path and query of a link that logs a browser in, for twelve hours.
func Link(token string) string {
	return Path + "login?code=" + sign.Seal([]byte(token), linkPurpose, nil, time.Now().Add(sessionLife))
}

// isToken compares digests, so that its time tells nothing of the token's length.
func (g gate) isToken(given string) bool {
	a, b := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(g.token))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && g.token != ""
}

func (g gate) hasBearer(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && g.isToken(token)
}

func (g gate) opens(purpose, sealed string) bool {
	_, ok := sign.Open([]byte(g.token), purpose, sealed, time.Now())
	return ok
}

// cookieName differs by token, so that the consoles of one host keep their sessions.
func (g gate) cookieName() string {
	return fmt.Sprintf("aforo_console_%x", sign.Sum([]byte(g.token), "console cookie", nil)[:4])
}

func (g gate) hasSession(r *http.Request) bool {
	for _, cookie := range r.CookiesNamed(g.cookieName()) {
		if g.opens(sessionPurpose, cookie.Value) {
			return true
		}
	}
	return false
}

// setSession ends the session if life is negative.
func (g gate) setSession(w http.ResponseWriter, r *http.Request, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: g.cookieName(), Value: sign.Seal([]byte(g.token), sessionPurpose, nil, time.Now().Add(life)),
		Path: Path, MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https:"), // behind a proxy that has TLS
	})
}

func (c *console) needBearer(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !c.hasBearer(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeJSON(w, http.StatusUnauthorized, problem{"the admin token is missing or wrong. " + c.TokenHint})
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (c *console) needSession(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case c.hasSession(r) || c.hasBearer(r):
			next.ServeHTTP(w, r)
		case r.Method == http.MethodGet:
			c.askToken(w, r.URL.RequestURI(), "")
		default:
			c.askToken(w, Path, "The session has ended, so nothing was done.")
		}
	})
}

func (c *console) askToken(w http.ResponseWriter, next, mistake string) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	c.render(w, http.StatusUnauthorized, "login", struct{ Next, Mistake, Hint string }{next, mistake, c.TokenHint})
}

func (c *console) logIn(w http.ResponseWriter, r *http.Request) {
	next := r.PostFormValue("next")
	if page, _, _ := strings.Cut(next, "?"); page != Path && page != Path+"key" {
		next = Path
	}
	if !c.isToken(r.PostFormValue("token")) {
		c.askToken(w, next, "That is not the token.")
		return
	}
	c.setSession(w, r, sessionLife)
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (c *console) followLink(w http.ResponseWriter, r *http.Request) {
	if c.opens(linkPurpose, r.FormValue("code")) {
		c.setSession(w, r, sessionLife)
	}
	http.Redirect(w, r, Path, http.StatusSeeOther)
}

func (c *console) logOut(w http.ResponseWriter, r *http.Request) {
	c.setSession(w, r, -time.Second)
	http.Redirect(w, r, Path, http.StatusSeeOther)
}
