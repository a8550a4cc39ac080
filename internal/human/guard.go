// Package human tells people from scripts: a check that earns a pass, traps in
// forms, and a cookie for browsers that have logged in before.
package human

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/aforo-go/aforo/internal/answer"
	"github.com/aforo-go/aforo/policy"
)

// Prefix is the path under which a Guard serves its own files and endpoints.
const Prefix = "/.aforo/"

// Config is what a Guard needs from the engine.
type Config struct {
	// Turnstile is nil for ALTCHA's proof of work.
	Turnstile *policy.Turnstile
	// Secret returns the key that every instance signs with. It is called often.
	Secret func(context.Context) ([]byte, error)
	// Once reports whether no instance has seen id within the last hour.
	Once func(ctx context.Context, id string) (first bool, err error)
	// Now is time.Now if nil.
	Now func() time.Time
	// Forms holds the guarded forms, by the name of their rule.
	Forms map[string]*policy.FormGuard
}

// Guard keeps no state about clients, so it can be replaced at any time. It is
// safe for concurrent use.
type Guard struct {
	config      Config
	turnstile   *turnstile // nil for proof of work
	puzzleRange int64
}

// New returns a Guard. It fails if Turnstile's secret key is not in the environment.
func New(c Config) (*Guard, error) {
	if c.Secret == nil || c.Once == nil {
		return nil, errors.New("human: Config needs Secret and Once")
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	g := &Guard{config: c, puzzleRange: puzzleRange}
	if c.Turnstile != nil {
		var err error
		if g.turnstile, err = newTurnstile(c.Turnstile); err != nil {
			return nil, err
		}
	}
	return g, nil
}

// ServeHTTP serves everything under Prefix.
func (g *Guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, Prefix)
	switch {
	case r.Method == http.MethodOptions:
		h := w.Header()
		answer.AllowOrigin(h, r)
		h.Set("Access-Control-Allow-Headers", "Content-Type, "+passHeader)
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodPost && name == "pass":
		g.serveJSON(w, r, g.grantPass)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD, OPTIONS")
		answer.Write(w, r, invalid(http.StatusMethodNotAllowed, "This address does not take that method.").Problem)
	case name == "pass":
		g.serveJSON(w, r, g.confirmPass)
	case name == "challenge" && g.turnstile == nil:
		g.serveJSON(w, r, g.newPuzzle)
	case name == "form":
		g.serveJSON(w, r, g.describeForm)
	default:
		serveAsset(w, r, name)
	}
}

// A refusal is an error that the client is told about. Any other is a 503.
type refusal struct{ answer.Problem }

func (r refusal) Error() string { return r.Detail }

func invalid(status int, detail string) refusal {
	return refusal{answer.Problem{Status: status, Kind: answer.Invalid, Detail: detail}}
}

var unavailable = answer.Problem{Kind: answer.Unavailable, RetryAfter: 5 * time.Second}

// An endpoint returns the JSON that answers r.
type endpoint func(w http.ResponseWriter, r *http.Request, secret []byte) ([]byte, error)

func (g *Guard) serveJSON(w http.ResponseWriter, r *http.Request, serve endpoint) {
	var body []byte
	secret, err := g.config.Secret(r.Context())
	if err == nil {
		body, err = serve(w, r, secret)
	}
	if err != nil {
		problem := unavailable
		if refused, ok := errors.AsType[refusal](err); ok {
			problem = refused.Problem
		}
		answer.Write(w, r, problem)
		return
	}
	h := w.Header()
	h.Set("Content-Type", "application/json")
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	answer.AllowOrigin(h, r)
	_, _ = w.Write(body) // a client that has left needs no answer
}
