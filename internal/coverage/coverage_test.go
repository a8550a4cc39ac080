package coverage

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/accesslog"
	"github.com/aforo-go/aforo/policy"
)

func withEntrypoints(t *testing.T, urls ...string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse("p.yaml", []byte("rules: {flood: {route: /*, by: ip, limit: 100/1m}}"))
	if err != nil {
		t.Fatal(err)
	}
	p.Entrypoints = urls
	return p
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func TestProbeFindsAPortLeftOpenBesideTheLimiter(t *testing.T) {
	var mu sync.Mutex
	var requests []string
	app := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, r.Method+" "+r.URL.Path)
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/unlisted", http.StatusFound)
		case "/plain":
			http.Redirect(w, r, "https://"+r.Host+"/plain", http.StatusMovedPermanently)
		case "/own-limiter":
			w.Header().Set("RateLimit-Policy", `"default";q=5;w=60`)
		case "/envoy":
			w.Header().Set("RateLimit-Policy", `"flood";q=100;w=60`)
		}
	})
	limiter, err := aforo.New(withEntrypoints(t), aforo.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer limiter.Close()
	front, bare := serve(t, limiter.Middleware(app)), serve(t, app)

	urls := []string{front + "/front", bare + "/bare", bare + "/moved", bare + "/plain", bare + "/own-limiter", bare + "/envoy"}
	report := New(withEntrypoints(t, append(urls, urls[0])...))
	report.Probe(t.Context(), time.Minute)
	for i, want := range []Result{Through, Bypassed, Bypassed, Unclear, Bypassed, Through} {
		if w := report.Ways[i]; w.Probe.Result != want || w.NeedsAction() != (want == Bypassed) {
			t.Errorf("%s: got %+v, want %s", w.Route, w.Probe, want)
		}
	}
	slices.Sort(requests)
	if got, want := strings.Join(requests, ", "), "OPTIONS /bare, OPTIONS /envoy, OPTIONS /front, OPTIONS /moved, OPTIONS /own-limiter, OPTIONS /plain"; got != want {
		t.Errorf("sent %s, want %s", got, want)
	}
}

func TestProbeGivesUpOnASilentPort(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	report := New(withEntrypoints(t, "http://ana:hunter2@"+silent.Addr().String()))
	report.Probe(t.Context(), 50*time.Millisecond)
	var text strings.Builder
	if err := report.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	if p := report.Ways[0].Probe; p.Result != Unclear && p.Result != Unreachable || strings.Contains(text.String(), "hunter2") {
		t.Errorf("got %+v, printed as:\n%s", p, &text)
	}
}

func TestInventedPathsNeitherGrowTheReportNorHideALogin(t *testing.T) {
	var log strings.Builder
	line := func(request string) {
		fmt.Fprintf(&log, "192.0.2.1 - - [02/Jan/2027:10:00:00 +0000] \"%s HTTP/1.1\" 200 1\n", request)
	}
	for i := range maxLogRoutes + 50 {
		line(fmt.Sprint("GET /page-", i))
	}
	line("POST /login")
	file := filepath.Join(t.TempDir(), "access.log")
	if err := os.WriteFile(file, []byte(log.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	logs, err := accesslog.Open([]string{file}, accesslog.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer logs.Close()
	report := New(withEntrypoints(t))
	if err := report.AddLogs(logs); err != nil {
		t.Fatal(err)
	}
	if len(report.Ways) > maxLogRoutes+2 || report.NeedsAction() != 1 {
		t.Errorf("got %d ways, of which %d need action", len(report.Ways), report.NeedsAction())
	}
}
