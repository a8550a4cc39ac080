package human

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aforo-go/aforo/policy"
)

// newTurnstileFixture stands a mock in for Cloudflare. It gives the documented
// replies, each chosen by the token, and a widget that passes at once.
func newTurnstileFixture(t *testing.T) *fixture {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /turnstile/v0/siteverify", func(w http.ResponseWriter, r *http.Request) {
		reply := `{"success":false,"error-codes":["` + r.PostFormValue("response") + `"]}`
		switch r.PostFormValue("secret") + " " + r.PostFormValue("response") {
		case "key good":
			reply = `{"success":true,"challenge_ts":"2027-01-15T08:00:00.000Z","hostname":"example.com","error-codes":[],"action":"","cdata":""}`
		case "key outage":
			reply = "<html>Bad gateway"
		}
		_, _ = io.WriteString(w, reply)
	})
	mux.HandleFunc("GET /turnstile/v0/api.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		_, _ = io.WriteString(w, `window.turnstile = {render: (_, o) => o.callback(o.sitekey === "site" ? "good" : "invalid-input-response")}`)
	})
	mock := httptest.NewServer(mux)
	t.Cleanup(mock.Close)
	t.Setenv("TURNSTILE_SECRET", "key\n")
	f := newFixture(t, &policy.Turnstile{SiteKey: "site", SecretEnv: "TURNSTILE_SECRET"})
	f.turnstile.origin = mock.URL
	return f
}

func TestTurnstileReplies(t *testing.T) {
	f := newTurnstileFixture(t)
	o := f.offered("a")
	if o.SiteKey != "site" || o.ChallengeURL != "" {
		t.Errorf("offer: %+v", o)
	}
	post := func(token string, want int) {
		t.Helper()
		clear(f.cookies)
		if w := f.serve("POST", o.PassURL, `{"token":"`+token+`"}`); w.Code != want || (f.passID("a") != "") != (want == 200) {
			t.Errorf("%.30s: %d %s, want %d", token, w.Code, w.Body, want)
		}
	}
	post("", 400)
	post(strings.Repeat("x", 2049), 400)
	post("invalid-input-response", 403)
	post("timeout-or-duplicate", 403)
	post("invalid-input-secret", 503)
	post("internal-error", 503)
	post("outage", 503)
	post("good", 200)
	post("good", 403)

	for range maxTurnstileCalls {
		f.turnstile.calls <- struct{}{}
	}
	post("invalid-input-response", 503)
}

func TestTurnstileNeedsItsSecret(t *testing.T) {
	t.Setenv("TURNSTILE_SECRET", "")
	config := newFixture(t, nil).config
	config.Turnstile = &policy.Turnstile{SiteKey: "site", SecretEnv: "TURNSTILE_SECRET"}
	if _, err := New(config); err == nil || !strings.Contains(err.Error(), "TURNSTILE_SECRET") {
		t.Errorf("New: %v", err)
	}
}
