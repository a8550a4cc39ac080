package aforo_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"unsafe"
	"weak"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/testkit"
)

func TestCauseOfA500GoesToTheLogAndNotTheClient(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	s := newSite(t, "rules: {private: {route: /*, by: ip, limit: 9/1m}}")
	for range 3 {
		r := call{line: "GET /"}.request()
		r.RemoteAddr = "@"
		w := s.serve(r)
		testkit.Equal(t, "status", w.Code, 500)
		testkit.Equal(t, "the client is told the limit", strings.Contains(w.Body.String(), "private"), false)
	}
	testkit.Equal(t, "lines that name it", strings.Count(logged.String(), "private"), 1)
}

func TestRefusalByAnInnerLimiterIsNoFailure(t *testing.T) {
	outer, inner := newSite(t, loginPolicy), newSite(t, "rules: {all: {route: /*, by: ip, limit: 1/1m}}")
	outer.app = inner.limiter.Middleware(inner.app).ServeHTTP
	outer.expect(wrongPassword, 401, 429, 429)
	testkit.Equal(t, "left", outer.remaining("login.account", account), 4)
}

func TestFailuresAreJudgedOverRealConnections(t *testing.T) {
	for name, tt := range map[string]struct {
		app  http.HandlerFunc
		left int64
	}{
		"string":    {func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "in"); w.WriteHeader(401) }, 5},
		"hints":     {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(103); w.WriteHeader(200) }, 5},
		"hints, no": {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(103); w.WriteHeader(401) }, 4},
		"hijack": {func(w http.ResponseWriter, _ *http.Request) {
			conn, _, err := http.NewResponseController(w).Hijack()
			if err != nil {
				w.WriteHeader(401)
				return
			}
			_, _ = io.WriteString(conn, "HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n")
			_ = conn.Close()
		}, 4},
	} {
		for _, http2 := range []bool{false, true} {
			s := newSite(t, loginPolicy)
			server := httptest.NewUnstartedServer(s.limiter.Middleware(tt.app))
			server.EnableHTTP2, server.Config.ErrorLog = http2, log.New(io.Discard, "", 0)
			server.StartTLS()
			res, err := server.Client().PostForm(server.URL+"/login", map[string][]string{"email": {"a@x.test"}})
			if err != nil {
				t.Fatal(err)
			}
			_ = res.Body.Close()
			server.Close()
			testkit.Equal(t, name+" over "+res.Proto, s.remaining("login.account", account), tt.left)
		}
	}
}

// unread fails the test if it is read.
type unread struct{ t *testing.T }

func (u unread) Read([]byte) (int, error) {
	u.t.Error("the body was read")
	return 0, io.EOF
}

func TestChallengeReadsNoUploadFromAProgram(t *testing.T) {
	s := newSite(t, "rules: {signup: {route: /*, require: human}}")
	r := httptest.NewRequest(http.MethodPost, "/", unread{t})
	r.Header.Set("Content-Type", "multipart/form-data; boundary=b")
	testkit.Equal(t, "status", s.serve(r).Code, 429)
}

func TestDecisionKeepsNoLargeKeyAlive(t *testing.T) {
	s := newSite(t, "rules: {job: {by: path, limit: 9/1m}}")
	value := strings.Repeat("/x", 1<<18)
	ref := weak.Make(unsafe.StringData(value))
	if _, err := s.limiter.Allow(t.Context(), "job", aforo.Key("path", value)); err != nil {
		t.Fatal(err)
	}
	runtime.GC() // once, which a pool outlives
	testkit.Equal(t, "collected", ref.Value() == nil, true)
}
