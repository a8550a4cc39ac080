// Package decide answers other programs' questions over HTTP: the decision API,
// and forward-auth for nginx, Traefik and Caddy.
package decide

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"log"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/answer"
	"github.com/aforo-go/aforo/internal/boundedlog"
	"github.com/aforo-go/aforo/internal/keys"
)

// Service is what the doors for other programs have in common: a limiter, who
// may ask it, and a log for the questions that a proxy gets wrong.
type Service struct {
	Limiter *aforo.Limiter

	digest *[sha256.Size]byte // of the token; nil if there is none
	faults *log.Logger
}

// New returns a service for callers that know token. With no token it must
// listen on loopback only.
func New(limiter *aforo.Limiter, token string, logger *slog.Logger) *Service {
	s := &Service{Limiter: limiter, faults: boundedlog.New(logger, "a proxy's request was turned away undecided")}
	if token != "" {
		s.digest = new(sha256.Sum256([]byte(token)))
	}
	return s
}

// Handler serves the decision API and forward-auth.
func (s *Service) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/v1/check", s.api(s.check))
	mux.Handle("/v1/settle", s.api(s.settle))
	mux.Handle("GET /v1/auth/nginx", s.forwardAuth(readAforoHeaders, refuseForNginx))
	mux.Handle("GET /v1/auth/caddy", s.forwardAuth(readAforoHeaders, refuseWhole))
	mux.Handle("GET /v1/auth/traefik", s.forwardAuth(readForwardedHeaders, refuseWhole))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		writeProblem(w, http.StatusNotFound, "this address serves POST /v1/check, POST /v1/settle, and GET /v1/auth/nginx, /v1/auth/traefik and /v1/auth/caddy")
	})
	return mux
}

var (
	errToken   = errors.New("the token is missing or is not the one given to --decide-token")
	errBrowser = errors.New("without --decide-token, this address answers only programs that call it as localhost or by a loopback address, and no web page")
)

// NeedsToken reports whether callers must give a token.
func (s *Service) NeedsToken() bool { return s.digest != nil }

// CheckBearer is nil if an Authorization value has the token, or none is needed.
func (s *Service) CheckBearer(authorization string) error {
	scheme, token, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		token = ""
	}
	return s.checkToken(token)
}

// checkToken compares digests, so that its time tells nothing of the token's length.
func (s *Service) checkToken(token string) error {
	if s.digest == nil {
		return nil
	}
	if given := sha256.Sum256([]byte(strings.TrimSpace(token))); subtle.ConstantTimeCompare(given[:], s.digest[:]) != 1 {
		return errToken
	}
	return nil
}

// rebound reports whether r could come from a page whose own name was made to
// resolve to this machine.
func (s *Service) rebound(r *http.Request) bool {
	if s.NeedsToken() {
		return false
	}
	if addr, ok := keys.ParseAddr(r.Host); ok {
		return !addr.IsLoopback()
	}
	return !strings.EqualFold((&url.URL{Host: r.Host}).Hostname(), "localhost")
}

// Fault logs why a proxy's question got no decision, and returns the answer for
// its client. Clients can cause faults at will, so few are logged.
func (s *Service) Fault(err error) http.Handler {
	s.faults.Print(err)
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		writeProblem(w, http.StatusInternalServerError, "aforo: "+err.Error())
	})
}

func writeProblem(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", answer.ProblemType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(answer.JSON(answer.Problem{Status: status, Kind: answer.Invalid, Detail: detail}))
}
