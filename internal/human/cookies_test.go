package human

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

func (f *fixture) login(r *http.Request, accounts ...string) {
	f.run(r, func(w http.ResponseWriter, r *http.Request) {
		for _, account := range accounts {
			f.Remember(r.Context(), w, r, account)
		}
	})
}

func (f *fixture) known(account string) bool { return f.Known(f.t.Context(), f.get().Header, account) }

func TestDeviceIsKnownForExactlyItsAccounts(t *testing.T) {
	f := newFixture(t, nil)
	f.login(f.get(), "ana", "luis")
	for account, want := range map[string]bool{"ana": true, "luis": true, "Ana": false, "ana\x00": false, "": false} {
		if got := f.known(account); got != want {
			t.Errorf("known(%q) = %v", account, got)
		}
	}
}

func TestLoginExtendsOnlyItsOwnAccount(t *testing.T) {
	f := newFixture(t, nil)
	f.login(f.get(), "ana", "luis")
	f.wait(devices.life - time.Second)
	f.login(f.get(), "ana")
	f.wait(time.Second)
	if !f.known("ana") || f.known("luis") {
		t.Errorf("ana %v, luis %v", f.known("ana"), f.known("luis"))
	}
}

func TestDeviceKeepsItsLatestAccounts(t *testing.T) {
	f := newFixture(t, nil)
	for _, i := range []int{0, 1, 2, 3, 4, 0, 5, 5, 5} {
		f.login(f.get(), fmt.Sprint(i))
	}
	for i := range 6 {
		if got := f.known(fmt.Sprint(i)); got != (i != 1) {
			t.Errorf("known(%d) = %v", i, got)
		}
	}
}

func TestVersion1DeviceCookieOpens(t *testing.T) {
	f := newFixture(t, nil)
	const cookie = "aforo_device=AQAAAaMYkz6AiRORoulkPCMjQ1bXAAABoxiTPoAAAAAAAAAAACqHxKJv44LKdXyoVPl18hsY3zPFQWKe1UGdYNC97Mto"
	if !f.Known(t.Context(), http.Header{"Cookie": {"aforo_device=junk; " + cookie}}, "ana") {
		t.Error("not known")
	}
}

func TestCookieIsSecureOverTLS(t *testing.T) {
	f := newFixture(t, nil)
	for r, secure := range map[*http.Request]bool{
		f.get(): false, f.get("X-Forwarded-Proto", "HTTPS, http"): true, f.request("GET", "https://shop.test/", ""): true,
	} {
		f.login(r, "ana")
		if c := f.cookies[devices.cookie]; c.Secure != secure || !c.HttpOnly || c.Path != "/" || c.SameSite != http.SameSiteLaxMode {
			t.Errorf("got %s, want Secure=%v", c, secure)
		}
	}
}

func TestFormTimeline(t *testing.T) {
	f := newFixture(t, nil)
	load := func() {
		f.run(f.get(), func(w http.ResponseWriter, r *http.Request) { f.StampForm(r.Context(), w, r, "contact") })
	}
	send := func(rule, want string, honeypot ...string) {
		t.Helper()
		if got := f.CheckForm(t.Context(), f.get().Header, rule, honeypot); got != want {
			t.Errorf("%s: got %q, want %q", rule, got, want)
		}
	}
	send("contact", ReasonNotLoaded)
	send("untimed", "")
	send("untimed", ReasonHoneypot, "x")
	load()
	f.wait(1999 * time.Millisecond)
	send("contact", ReasonTooFast)
	f.wait(time.Millisecond)
	send("contact", "", "")
	send("contact", ReasonHoneypot, "", "https://spam.example")
	send("signup", ReasonNotLoaded)

	// A second tab neither restarts the wait nor inherits the first one's expiry.
	f.wait(23 * time.Hour)
	load()
	send("contact", "")
	f.wait(23 * time.Hour)
	send("contact", "")
	f.wait(time.Hour)
	send("contact", ReasonNotLoaded)

	f.noSecret.Store(true)
	send("contact", "")
	send("contact", ReasonHoneypot, "x")
}

func TestFormScriptNeedsNoRuleNameForTheOnlyForm(t *testing.T) {
	f := newFixture(t, nil)
	if w := f.serve("GET", Prefix+"form", ""); w.Code != 404 {
		t.Errorf("with several forms: %d", w.Code)
	}
	delete(f.config.Forms, "signup")
	delete(f.config.Forms, "untimed")
	if got := decode[struct{ Name string }](t, f.serve("GET", Prefix+"form", ""), 200); got.Name != "website" || len(f.cookies) != 1 {
		t.Errorf("got %+v and cookies %v", got, f.cookies)
	}
}
