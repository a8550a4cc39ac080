package decide

import (
	"context"
	"net/http"

	"github.com/aforo-go/aforo"
)

// DecideForProxy decides a request of which a proxy has shown only the headers.
func (s *Service) DecideForProxy(ctx context.Context, req aforo.Request) (aforo.Decision, error) {
	req.Door = aforo.DoorProxy
	return s.Limiter.Decide(ctx, req)
}

// AnswerProbe tells aforo coverage that its request passed this way.
func AnswerProbe(h http.Header, req *aforo.Request) {
	if req.Method == http.MethodOptions && req.Header.Get("Aforo-Probe") != "" {
		h.Set("Aforo-Probe", "seen")
	}
}

// Record returns a refusal's body and adds its headers to h, for a proxy that
// writes the answer itself. client has the request's headers that may shape it.
func Record(refusal http.Handler, h, client http.Header) (status int, body []byte) {
	w := &recorder{header: h}
	refusal.ServeHTTP(w, &http.Request{Header: client})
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
