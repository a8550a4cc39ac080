package decide

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/keys"
)

// A proxy passes on its client's headers along with its own. Each proxy has its
// own path, which reads only the headers that its configuration overwrites.
// Those also keep web pages out: to send them, a page needs a preflight, which
// gets 404.
func (s *Service) forwardAuth(read func(http.Header) (aforo.Request, error), refuse refuser) http.Handler {
	decide := func(r *http.Request) (aforo.Request, aforo.Decision, error) {
		if s.rebound(r) {
			return aforo.Request{}, aforo.Decision{}, errBrowser
		}
		if err := s.checkToken(r.Header.Get("Aforo-Token")); err != nil {
			return aforo.Request{}, aforo.Decision{}, fmt.Errorf("%w; the proxy must send it as Aforo-Token", err)
		}
		r.Header.Del("Aforo-Token")
		if length := r.Header.Get("Aforo-Length"); length != "" {
			r.Header.Set("Content-Length", length)
		}
		req, err := read(r.Header)
		if err != nil {
			return req, aforo.Decision{}, err
		}
		d, err := s.DecideForProxy(r.Context(), req)
		return req, d, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req, d, err := decide(r)
		h := w.Header()
		AnswerProbe(h, &req)
		switch {
		case r.Context().Err() != nil:
			panic(http.ErrAbortHandler) // the proxy has left; an empty answer would be a 200
		case err != nil:
			refuse(w, r, s.Fault(err))
		case !d.Allowed:
			refuse(w, r, d)
		default:
			d.SetHeaders(h)
			h.Set("Aforo-Allowed", "1")
			h.Set("X-Forwarded-Host", req.Host) // Traefik's configuration clears it, and takes this one
			w.WriteHeader(http.StatusNoContent)
		}
	})
}

// readAforoHeaders reads what the configurations for nginx and Caddy send.
func readAforoHeaders(h http.Header) (aforo.Request, error) {
	req := aforo.Request{Method: h.Get("Aforo-Method"), Target: h.Get("Aforo-Target"), Host: h.Get("Aforo-Host"), Header: h}
	peer := h.Get("Aforo-Peer")
	if req.Method == "" || req.Target == "" || peer == "" {
		return req, errors.New("the proxy must send Aforo-Method, Aforo-Target and Aforo-Peer, as the configurations under deploy/ do")
	}
	req.Peer, _ = keys.ParseAddr(peer) // a client on a Unix socket has no address
	return req, nil
}

// readForwardedHeaders reads what Traefik sends. It appends its peer to X-Forwarded-For.
func readForwardedHeaders(h http.Header) (aforo.Request, error) {
	req := aforo.Request{Method: h.Get("X-Forwarded-Method"), Target: h.Get("X-Forwarded-Uri"), Host: h.Get("X-Forwarded-Host"), Header: h}
	chain := strings.Join(h["X-Forwarded-For"], ",")
	last := strings.LastIndexByte(chain, ',')
	var ok bool
	if req.Peer, ok = keys.ParseAddr(chain[last+1:]); !ok || req.Method == "" || req.Target == "" {
		return req, errors.New("the proxy must send X-Forwarded-Method, X-Forwarded-Uri and X-Forwarded-For, as Traefik's forwardAuth does")
	}
	h.Set("X-Forwarded-For", chain[:max(last, 0)])
	return req, nil
}

// refuser sends a refusal in the form that a proxy can pass to its client.
type refuser func(w http.ResponseWriter, r *http.Request, refusal http.Handler)

func refuseWhole(w http.ResponseWriter, r *http.Request, refusal http.Handler) {
	refusal.ServeHTTP(w, r)
}

// refuseForNginx puts the status and the body in headers of a 403. auth_request
// drops the body, and turns any status but 401 and 403 into 500.
func refuseForNginx(w http.ResponseWriter, r *http.Request, refusal http.Handler) {
	h := w.Header()
	status, body := Record(refusal, h, http.Header{"Accept": r.Header["Accept"], "Accept-Language": r.Header["Accept-Language"]})
	h.Set("Aforo-Status", strconv.Itoa(status))
	h.Set("Aforo-Problem", string(body)) // net/http turns line ends into spaces
	w.WriteHeader(http.StatusForbidden)
}
