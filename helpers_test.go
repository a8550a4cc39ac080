package aforo_test

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/policy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// site is an application behind a limiter, on a clock that the test moves.
type site struct {
	t       *testing.T
	limiter *aforo.Limiter
	// app answers 200, or the status in the X-Status header, unless replaced.
	app     http.HandlerFunc
	reached atomic.Int64
	elapsed atomic.Int64
}

var epoch = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

func parse(t testing.TB, text string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse("aforo.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func newSite(t *testing.T, text string) *site { return newSiteWith(t, text, aforo.Options{}) }

func newSiteWith(t *testing.T, text string, opts aforo.Options) *site {
	t.Helper()
	s := &site{t: t, app: func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(statuses[r.Header.Get("X-Status")])
	}}
	opts.Now = func() time.Time { return epoch.Add(time.Duration(s.elapsed.Load())) }
	var err error
	if s.limiter, err = aforo.New(parse(t, text), opts); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.limiter.Close() })
	return s
}

var statuses = map[string]int{"": 200, "401": 401, "404": 404, "500": 500}

func (s *site) advance(d time.Duration) { s.elapsed.Add(int64(d)) }

// call describes a request. Its body is JSON if it starts with a brace, else a form.
type call struct {
	line    string // "POST /login"
	from    string
	body    string
	headers []string // "Name: value"
}

func (c call) with(headers ...string) call {
	c.headers = append(c.headers[:len(c.headers):len(c.headers)], headers...)
	return c
}

func (c call) request() *http.Request {
	method, target, _ := strings.Cut(c.line, " ")
	var body io.Reader
	if c.body != "" {
		body = strings.NewReader(c.body)
	}
	r := httptest.NewRequest(method, target, body)
	r.RemoteAddr = "[" + cmp.Or(c.from, "203.0.113.9") + "]:40000"
	if !strings.Contains(c.from, ":") {
		r.RemoteAddr = cmp.Or(c.from, "203.0.113.9") + ":40000"
	}
	switch {
	case strings.HasPrefix(c.body, "{"):
		r.Header.Set("Content-Type", "application/json")
	case c.body != "":
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for _, h := range c.headers {
		name, value, _ := strings.Cut(h, ": ")
		r.Header.Add(name, value)
	}
	return r
}

func (s *site) serve(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.limiter.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.reached.Add(1)
		s.app(w, r)
	})).ServeHTTP(w, r)
	return w
}

// expect sends c once for each status, and returns the last answer.
func (s *site) expect(c call, statuses ...int) (w *httptest.ResponseRecorder) {
	s.t.Helper()
	for i, want := range statuses {
		if w = s.serve(c.request()); w.Code != want {
			s.t.Fatalf("%+v, try %d: status %d, want %d\n%s", c, i+1, w.Code, want, w.Body)
		}
	}
	return w
}

// passed sends c n times and returns how many reached the application.
func (s *site) passed(c call, n int) int {
	before := s.reached.Load()
	for range n {
		s.serve(c.request())
	}
	return int(s.reached.Load() - before)
}

// remaining returns what a limit has left for keys.
func (s *site) remaining(id string, keys ...aforo.KeyValue) int64 {
	s.t.Helper()
	counters, err := s.limiter.Inspect(s.t.Context(), keys...)
	if err != nil {
		s.t.Fatal(err)
	}
	for _, c := range counters {
		if c.Limit == id {
			return c.Remaining
		}
	}
	s.t.Fatalf("no counter %s for %v among %+v", id, keys, counters)
	return 0
}

func cookies(w *httptest.ResponseRecorder) (headers []string) {
	for _, line := range w.Header()["Set-Cookie"] {
		pair, _, _ := strings.Cut(line, ";")
		headers = append(headers, "Cookie: "+pair)
	}
	return headers
}
