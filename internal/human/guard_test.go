package human

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aforo-go/aforo/policy"
)

// fixture is a Guard with a clock and a store that the test controls, and a client's cookies.
type fixture struct {
	*Guard
	t                   *testing.T
	elapsed             atomic.Int64
	noSecret, storeDown atomic.Bool
	cookies             map[string]*http.Cookie
}

func newFixture(t *testing.T, turnstile *policy.Turnstile) *fixture {
	f := &fixture{t: t, cookies: map[string]*http.Cookie{}}
	var spent sync.Map
	failIf := func(b *atomic.Bool) error {
		if b.Load() {
			return errors.New("store is down")
		}
		return nil
	}
	var err error
	f.Guard, err = New(Config{
		Turnstile: turnstile,
		Secret:    func(context.Context) ([]byte, error) { return []byte("secret"), failIf(&f.noSecret) },
		Once: func(_ context.Context, id string) (bool, error) {
			_, seen := spent.LoadOrStore(id, true)
			return !seen, failIf(&f.storeDown)
		},
		Now: func() time.Time { return time.Unix(1_800_000_000, f.elapsed.Load()) },
		Forms: map[string]*policy.FormGuard{
			"contact": {Honeypot: "website", MinTime: 2 * time.Second},
			"signup":  {MinTime: 2 * time.Second},
			"untimed": {Honeypot: "fax"},
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	f.puzzleRange = 10
	return f
}

func (f *fixture) wait(d time.Duration) { f.elapsed.Add(int64(d)) }

// request returns a request with the client's cookies, and headers given as name and value.
func (f *fixture) request(method, target, body string, headers ...string) *http.Request {
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	for _, c := range f.cookies {
		r.AddCookie(c)
	}
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return r
}

func (f *fixture) get(headers ...string) *http.Request { return f.request("GET", "/", "", headers...) }

// run calls a handler and keeps the cookies that it sets.
func (f *fixture) run(r *http.Request, handler http.HandlerFunc) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	handler(w, r)
	for _, line := range w.Header()["Set-Cookie"] {
		c, err := http.ParseSetCookie(line)
		if err != nil {
			f.t.Fatal(err)
		}
		f.cookies[c.Name] = c
	}
	return w
}

func (f *fixture) serve(method, target, body string, headers ...string) *httptest.ResponseRecorder {
	return f.run(f.request(method, target, body, headers...), f.ServeHTTP)
}

func decode[T any](t *testing.T, w *httptest.ResponseRecorder, status int) (v T) {
	t.Helper()
	if err := json.Unmarshal(w.Body.Bytes(), &v); err != nil || w.Code != status {
		t.Fatalf("got %d %s (%v), want %d", w.Code, w.Body, err, status)
	}
	return v
}

func TestAssetsAreCompressedAndCached(t *testing.T) {
	f := newFixture(t, nil)
	target := assetURL("altcha/altcha.min.js")
	plain, packed := f.serve("GET", target, "", "Accept-Encoding", "gzip;q=0"), f.serve("GET", target, "", "Accept-Encoding", "br, gzip")
	if plain.Header().Get("Content-Encoding") != "" || packed.Header().Get("Content-Encoding") != "gzip" || packed.Body.Len() > plain.Body.Len()/2 {
		t.Errorf("plain %v, packed %v", plain.Header(), packed.Header())
	}
	if got := plain.Header().Get("Cache-Control"); !strings.Contains(got, "immutable") {
		t.Errorf("Cache-Control = %q", got)
	}
	if w := f.serve("GET", target, "", "If-None-Match", plain.Header().Get("Etag")); w.Code != 304 {
		t.Errorf("revalidation: %d", w.Code)
	}
	for name, want := range map[string]int{"altcha/LICENSE.txt": 200, "form.js": 200, "": 404, "altcha": 404, "../guard.go": 404, "challenge?for=x": 400, "form?rule=x": 404} {
		if w := f.serve("GET", Prefix+name, ""); w.Code != want {
			t.Errorf("%q: %d, want %d", name, w.Code, want)
		}
	}
}
