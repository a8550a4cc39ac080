package aforo

import (
	"context"
	"html/template"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/aforo-go/aforo/internal/answer"
	"github.com/aforo-go/aforo/internal/human"
	"github.com/aforo-go/aforo/internal/outcome"
)

// webWork is what a decision leaves for Middleware to do.
type webWork struct {
	// pages lists the rules whose form the request shows.
	pages  []string
	logins []login
}

// A login that succeeds makes the browser a known device of account.
type login struct {
	rule    *rule
	account string
}

func (e *evaluation) webWork() *webWork {
	if e.web == nil {
		e.web = &webWork{}
	}
	return e.web
}

// Middleware enforces the policy on the requests for next, and answers those
// that it turns away. If the policy has challenges or forms, it serves what
// they need under /.aforo/, so it must see those paths.
//
// Middleware in front of it can supply keys by [WithKeys], and next can tell it
// a result or a cost by [Report]. Put it once in a request's way: a request that
// passes it twice is counted twice.
func (l *Limiter) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e := l.begin(r.Context())
		peer, _ := netip.ParseAddrPort(r.RemoteAddr)
		e.req = Request{Method: r.Method, Host: r.Host, Target: target(r), Header: r.Header, Peer: peer.Addr(), http: r}
		if !peer.IsValid() {
			e.req.Peer, _ = netip.ParseAddr(r.RemoteAddr) // as some middleware leaves it
		}
		var d Decision
		err := e.decide(&d)
		var challenge human.Challenge
		if d.Verdict == Challenged {
			challenge = e.challenge(&d)
		}
		if e.inUse {
			if cleanup := e.in.Cleanup(); cleanup != nil {
				defer cleanup()
			}
		}
		guard, web, ours := e.plan.guard, e.web, e.isOurPage()
		e.end()

		h := w.Header()
		if r.Method == http.MethodOptions && r.Header.Get("Aforo-Probe") != "" {
			h.Set("Aforo-Probe", "seen")
		}
		if !d.Allowed {
			if d.rejection == nil {
				Report(r.Context(), Outcome{Result: Unreached}) // to a limiter around this one
			}
			switch {
			case err != nil:
				l.serveError(w, r, err)
			case d.Verdict == Challenged:
				d.quota.setHeaders(h)
				guard.Offer(w, r, challenge)
			default:
				d.ServeHTTP(w, r)
			}
			return
		}

		next := next
		if ours {
			next = guard
		} else if d.quota.variant != nil {
			d.quota.setHeaders(h)
			if r.Header["Origin"] != nil {
				h.Add("Access-Control-Expose-Headers", exposedHeaders)
			}
		}
		var logins []login
		if web != nil {
			logins = web.logins
			for _, name := range web.pages {
				guard.StampForm(r.Context(), w, r, name)
			}
		}
		if logins == nil && d.Ticket.IsZero() {
			next.ServeHTTP(w, r)
			return
		}
		x := &exchange{limiter: l, guard: guard, tab: d.Ticket.tab, logins: logins, writer: w, request: r}
		x.serve(next)
	})
}

// serveError answers a request that could not be decided. The cause is for the
// operator, who alone can mend it.
func (l *Limiter) serveError(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() != nil {
		answer.Write(w, r, answer.Problem{Kind: answer.Unavailable, RetryAfter: retryHint})
		return
	}
	l.complaints.Do(func() { slog.Error("aforo answers 500 to requests that it cannot count", "error", err) })
	answer.Write(w, r, answer.Problem{
		Status: http.StatusInternalServerError, Kind: answer.Unavailable,
		Detail: "The rate limiter could not count this request. The server's log says why.",
	})
}

var exposedHeaders = strings.Join(quotaHeaders[:], ", ")

// target returns the path and query as the client sent them, so that routes are
// the same wherever in a router the middleware is mounted.
func target(r *http.Request) string {
	if r.RequestURI != "" {
		return r.RequestURI
	}
	return (&url.URL{Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery}).RequestURI()
}

func (e *evaluation) challenge(d *Decision) human.Challenge {
	c := human.Challenge{RetryAfter: d.RetryAfter}
	for i := range e.ops {
		if lim := e.charges[i].variant.limit; !lim.shadow && e.ops[i].Result.Refused {
			c.Limits = append(c.Limits, lim.id)
		}
	}
	if answer.WantsPage(e.req.http) { // only a page repeats the form
		c.Form, c.Complete = e.input().Form()
	}
	return c
}

// Honeypot returns the HTML of a form's honeypot field, for a template. People
// never meet it: the keyboard, screen readers and autofill all pass over it.
func Honeypot(name string) template.HTML { return human.Honeypot(name) }

// Report tells [Limiter.Middleware], or an interceptor of package aforogrpc, how
// the request of ctx ended, where the handler knows better than the status shows.
// Fields left at zero keep what was reported or seen before. Report a result before
// writing the answer, and a cost before returning. It does nothing if no limit
// depends on the outcome.
func Report(ctx context.Context, o Outcome) {
	outcome.Report(ctx, outcome.Facts[Result](o))
}
