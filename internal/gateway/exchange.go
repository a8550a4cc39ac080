package gateway

import (
	"errors"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/answer"
)

// exchange is one request's trip to the upstream. It is the proxy's transport,
// its hooks and its ResponseWriter, so that they share state without a context
// value. Exchanges are pooled.
type exchange struct {
	http.ResponseWriter
	gateway *Gateway
	proxy   httputil.ReverseProxy
	gotConn func(httptrace.GotConnInfo)

	// interim takes the headers of 1xx answers. The proxy clears the map after
	// each, which would otherwise lose the limiter's headers and cookies.
	interim   http.Header
	answered  bool
	connected bool
}

func newExchange(g *Gateway) *exchange {
	e := &exchange{gateway: g, interim: http.Header{}}
	e.gotConn = func(httptrace.GotConnInfo) { e.connected = true }
	e.proxy = httputil.ReverseProxy{
		Rewrite:        g.rewrite,
		Transport:      e,
		ModifyResponse: e.accept,
		ErrorHandler:   e.fail,
		BufferPool:     &g.buffers,
		ErrorLog:       g.failures,
	}
	return e
}

func (g *Gateway) forward(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodConnect:
		decline(w, r, http.StatusNotImplemented, "This gateway opens no tunnels.")
		return
	case r.URL.Opaque != "":
		// x:login would be sent on as login, and x:http://host/ with a host that no rule saw.
		decline(w, r, http.StatusBadRequest, "The request's target must be a path or an http URL.")
		return
	}
	e := g.exchanges.Get().(*exchange)
	e.ResponseWriter, e.answered, e.connected = w, false, false
	e.proxy.ServeHTTP(e, r)
	e.ResponseWriter = nil
	g.exchanges.Put(e)
}

func decline(w http.ResponseWriter, r *http.Request, status int, why string) {
	aforo.Report(r.Context(), aforo.Outcome{Result: aforo.Unreached})
	http.Error(w, why, status)
}

// RoundTrip notes whether any attempt had a connection. The error alone cannot
// tell: a failed dial may be the retry of a GET that was already sent once.
func (e *exchange) RoundTrip(r *http.Request) (*http.Response, error) {
	httptrace.ContextClientTrace(r.Context()).GotConn = e.gotConn // the proxy makes a trace for each request
	return e.gateway.transport.RoundTrip(r)
}

func (e *exchange) accept(res *http.Response) error {
	e.answered = true
	h := e.Header()
	mergeRateLimits(h, res.Header)
	if _, ok := res.Header["Content-Type"]; !ok {
		h["Content-Type"] = nil // or net/http would guess one
	}
	return nil
}

func (e *exchange) fail(w http.ResponseWriter, r *http.Request, err error) {
	e.answered = true
	// Whatever the client is told, an upstream that may have acted keeps the charge.
	outcome := aforo.Outcome{Result: aforo.Failed, Status: http.StatusBadGateway}
	if !e.connected {
		outcome = aforo.Outcome{Result: aforo.Unreached}
	}
	aforo.Report(r.Context(), outcome)

	bodyErr := bodyError(r.Context())
	switch {
	case isTimeout(bodyErr):
		answer.Write(w, r, answer.Problem{Status: http.StatusRequestTimeout, Kind: answer.Invalid, Detail: "The request's body came too slowly."})
	case bodyErr != nil:
		answer.Write(w, r, answer.Problem{Kind: answer.Invalid, Detail: "The request's body is cut short or badly framed."})
	case r.Context().Err() != nil:
		panic(http.ErrAbortHandler) // the client has left
	default:
		status := http.StatusBadGateway
		if isTimeout(err) {
			status = http.StatusGatewayTimeout
		}
		e.gateway.failures.Printf("no answer from the upstream %s: %v", e.gateway.upstream.Host, err)
		answer.Write(w, r, answer.Problem{Status: status, Kind: answer.BadGateway})
	}
}

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

func (e *exchange) Header() http.Header {
	if !e.answered {
		return e.interim
	}
	return e.ResponseWriter.Header()
}

func (e *exchange) WriteHeader(status int) {
	if e.answered {
		e.ResponseWriter.WriteHeader(status)
		return
	}
	h := e.ResponseWriter.Header()
	final := h.Clone()
	clear(h)
	maps.Copy(h, e.interim)
	e.ResponseWriter.WriteHeader(status)
	clear(h)
	maps.Copy(h, final)
}

// Unwrap lets [http.ResponseController] flush and hijack.
func (e *exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }
