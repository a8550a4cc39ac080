package aforo_test

import (
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aforo-go/aforo/internal/testkit"
)

const (
	modelBudget = 100_000
	modelPolicy = `rules: {chat: {route: /chat, cost: {reserve: body.max_tokens, default: 100, settle: llm}, by: all, limit: 100000/1d, count: cost}}`
)

func (s *site) spentBetween(least, most int64) {
	s.t.Helper()
	if spent := modelBudget - s.remaining("chat"); spent < least || spent > most {
		s.t.Errorf("spent %d, want %d to %d", spent, least, most)
	}
}

func TestReservationCoversAllThatAModelIsAsked(t *testing.T) {
	words := strings.Repeat("the ", 1000)
	prompt := `{"prompt":"` + words + `"}`
	var packed strings.Builder
	z := gzip.NewWriter(&packed)
	_, _ = io.WriteString(z, prompt)
	_ = z.Close()
	for name, tt := range map[string]struct {
		body    string
		headers http.Header
		want    int64
	}{
		"max_completion_tokens": {`{"max_tokens":1,"max_completion_tokens":5000}`, nil, 5000},
		"max_output_tokens":     {`{"max_output_tokens":5000}`, nil, 5000},
		"several answers":       {`{"max_tokens":500,"n":8}`, nil, 4000},
		"nulls":                 {`{"max_tokens":null,"n":null}`, nil, 100},
		"prompt":                {prompt, nil, 1100},
		"prompt as text":        {prompt, http.Header{"Content-Type": {"text/plain"}}, 1100},
		"prompt in gzip":        {packed.String(), http.Header{"Content-Type": {"application/json"}, "Content-Encoding": {"gzip"}}, 1100},
		"prompt in parts": {
			"--b\r\nContent-Disposition: form-data; name=\"prompt\"\r\n\r\n" + words + "\r\n--b--\r\n",
			http.Header{"Content-Type": {"multipart/form-data; boundary=b"}}, 1100,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, modelPolicy)
			r := call{line: "POST /chat", body: tt.body}.request()
			r.ContentLength = -1 // chunked
			for name, values := range tt.headers {
				r.Header[name] = values
			}
			testkit.Equal(t, "status", s.serve(r).Code, 200)
			s.spentBetween(tt.want, tt.want+20)
		})
	}
}

func TestPromptThatCannotBeWeighedIsRejected(t *testing.T) {
	s := newSite(t, strings.Replace(modelPolicy, "reserve: body.max_tokens, ", "", 1))
	s.expect(call{line: "POST /chat", body: `{"prompt":"hi"}`}.with("Content-Type: text/plain"), 400)
	s.expect(call{line: "POST /chat", body: `{"n":1e300}`}, 400)
	s.expect(call{line: "POST /chat", body: `{"n":5000}`}, 400)
}

func TestStreamWithoutUsagePaysForItsText(t *testing.T) {
	const usage = `data: {"usage":{"total_tokens":70}}` + "\n\n"
	const done = "data: [DONE]\n\n"
	for name, tt := range map[string]struct {
		words int
		end   string
		want  int64
	}{
		"not asked for":     {5000, done, 5000},
		"left just before":  {5000, "", 5000},
		"short":             {5, done, 100},
		"the figure counts": {5000, usage + done, 70},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, modelPolicy)
			ctx, hangUp := context.WithCancel(t.Context())
			defer hangUp()
			s.app = func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "text/event-stream")
				_, _ = io.WriteString(w, strings.Repeat(`data: {"choices":[{"delta":{"content":" the"}}]}`+"\n\n", tt.words)+tt.end)
				if tt.end == "" {
					hangUp()
				}
			}
			s.serve(call{line: "POST /chat"}.request().WithContext(ctx))
			s.spentBetween(tt.want, tt.want)
		})
	}
}

func TestUsageIsReadInsideMiddlewareThatCompresses(t *testing.T) {
	s := newSite(t, modelPolicy)
	w := httptest.NewRecorder()
	w.Header().Set("Content-Encoding", "gzip")
	s.limiter.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"usage":{"total_tokens":7000}}`)
	})).ServeHTTP(w, call{line: "POST /chat"}.request())
	s.spentBetween(7000, 7000)
}
