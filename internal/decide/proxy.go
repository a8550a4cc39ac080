package decide

import (
	"context"
	"net/http"

	"github.com/aforo-go/aforo"
)

// DecideForProxy decides a request of which a proxy has shown only the headers.
func (s *Service) DecideForProxy(ctx context.Context, req aforo.Request) (aforo.Decision, error) {
	req.Door = aforo.DoorProxy
	if req.Method == http.MethodOptions && req.Header.Get("Content-Type") != "" {
		// Proxies drop the length, and a request with a body is no preflight.
		req.Header.Set("Transfer-Encoding", "chunked")
	}
	return s.Limiter.Decide(ctx, req)
}

// AnswerProbe tells aforo coverage that its request passed this way.
func AnswerProbe(h http.Header, req *aforo.Request) {
	if req.Method == http.MethodOptions && req.Header.Get("Aforo-Probe") != "" {
		h.Set("Aforo-Probe", "seen")
	}
}

// Record returns a refusal as problem+json and adds its headers to h, for a
// proxy that writes the answer itself. A page at origin may read it.
func Record(refusal http.Handler, h http.Header, origin string) (status int, body []byte) {
	w, r := &recorder{header: h}, &http.Request{}
	if origin != "" {
		r.Header = http.Header{"Origin": {origin}}
	}
	refusal.ServeHTTP(w, r)
	h.Del("Content-Length")
	return w.status, w.body
}

type recorder struct {
	header http.Header
	status int
	body   []byte
}

func (w *recorder) Header() http.Header    { return w.header }
func (w *recorder) WriteHeader(status int) { w.status = status }

func (w *recorder) Write(p []byte) (int, error) {
	w.body = append(w.body, p...)
	return len(p), nil
}
