package human

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	altcha "github.com/altcha-org/altcha-lib-go/v2"
)

type offer struct {
	ChallengeURL string `json:"challenge_url"`
	PassURL      string `json:"pass_url"`
	SiteKey      string `json:"site_key"`
}

type grant struct{ Pass string }

func (f *fixture) offer(r *http.Request, c Challenge) *httptest.ResponseRecorder {
	return f.run(r, func(w http.ResponseWriter, r *http.Request) { f.Offer(w, r, c) })
}

func (f *fixture) offered(limits ...string) offer {
	return decode[offer](f.t, f.offer(f.get(), Challenge{Limits: limits}), 429)
}

// solve does what an offer tells a program to do.
func (f *fixture) solve(o offer) altcha.Payload {
	puzzle := decode[altcha.Challenge](f.t, f.serve("GET", o.ChallengeURL, ""), 200)
	solution, err := altcha.SolveChallenge(altcha.SolveChallengeOptions{Challenge: puzzle, DeriveKey: altcha.DeriveKeyPBKDF2()})
	if err != nil || solution == nil {
		f.t.Fatalf("unsolved: %v", err)
	}
	return altcha.Payload{Challenge: puzzle, Solution: *solution}
}

func (f *fixture) post(o offer, p altcha.Payload, headers ...string) *httptest.ResponseRecorder {
	body, err := json.Marshal(p)
	if err != nil {
		f.t.Fatal(err)
	}
	return f.serve("POST", o.PassURL, string(body), headers...)
}

func (f *fixture) earn(limit string, headers ...string) string {
	o := f.offered(limit)
	return decode[grant](f.t, f.post(o, f.solve(o), headers...), 200).Pass
}

// passID returns the id of the pass in header if one is given, else in the cookie.
func (f *fixture) passID(limit string, header ...string) string {
	h := f.get().Header
	if header != nil {
		h = http.Header{passHeader: header}
	}
	id, _ := f.Pass(f.t.Context(), h, limit)
	return id
}

func TestSolutionEarnsOnePassForItsLimitsAndAnHour(t *testing.T) {
	f := newFixture(t, nil)
	o := f.offered("a", "b")
	solved := f.solve(o)
	pass := decode[grant](t, f.post(f.offered("c"), solved), 200).Pass
	solved.Solution.Counter++ // another spelling of the same solution
	solved.Solution.DerivedKey = strings.ToUpper(solved.Solution.DerivedKey)
	if w := f.post(o, solved); w.Code != 403 || !strings.Contains(w.Body.String(), "already been used") {
		t.Errorf("second use: %d %s", w.Code, w.Body)
	}
	f.wait(PassLife - time.Millisecond)
	if id := f.passID("a"); id == "" || id != f.passID("a", pass) || id != f.passID("b", "junk, "+pass) || f.passID("c") != "" {
		t.Errorf("a %q, by header %q, b %q, c %q", id, f.passID("a", pass), f.passID("b"), f.passID("c"))
	}
	f.wait(time.Millisecond)
	if f.passID("a") != "" || f.passID("a", pass) != "" {
		t.Error("the pass outlives its hour")
	}
}

func TestInstancesThatCannotConferGiveOneSolutionOnePass(t *testing.T) {
	a, b := newFixture(t, nil), newFixture(t, nil)
	o := a.offered("limit")
	solved := a.solve(o)
	a.post(o, solved)
	b.post(o, solved)
	if id := a.passID("limit"); id == "" || id != b.passID("limit") {
		t.Errorf("passes %q and %q", id, b.passID("limit"))
	}
}

func TestBadSolutionsEarnNothing(t *testing.T) {
	for name, c := range map[string]struct {
		spoil  func(*fixture, *altcha.Payload)
		status int
	}{
		"wrong key":        {func(_ *fixture, p *altcha.Payload) { p.Solution.DerivedKey = p.Challenge.Parameters.KeyPrefix }, 403},
		"another nonce":    {func(_ *fixture, p *altcha.Payload) { p.Challenge.Parameters.Nonce += "00" }, 403},
		"no key signature": {func(_ *fixture, p *altcha.Payload) { p.Challenge.Parameters.KeySignature = "" }, 403},
		"empty":            {func(_ *fixture, p *altcha.Payload) { *p = altcha.Payload{} }, 403},
		"late":             {func(f *fixture, _ *altcha.Payload) { f.wait(puzzleLife) }, 403},
		"huge":             {func(_ *fixture, p *altcha.Payload) { p.Solution.DerivedKey = strings.Repeat("0", maxSolution) }, 413},
		"store down":       {func(f *fixture, _ *altcha.Payload) { f.storeDown.Store(true) }, 503},
	} {
		f := newFixture(t, nil)
		o := f.offered("a")
		p := f.solve(o)
		c.spoil(f, &p)
		if w := f.post(o, p); w.Code != c.status || f.passID("a") != "" {
			t.Errorf("%s: %d %s", name, w.Code, w.Body)
		}
	}
}

func TestPassesCoexistAndTheNewestCounts(t *testing.T) {
	f := newFixture(t, nil)
	a := f.earn("a")
	first := f.passID("a")
	b := f.earn("b")
	if f.passID("a") != first || f.passID("b") == "" {
		t.Error("one pass displaced another")
	}
	if f.passID("a", b) != "" {
		t.Error("the answer's body reveals a pass from the cookie")
	}
	if both := f.earn("c", passHeader, a); f.passID("a", both) != first || f.passID("c", both) == "" {
		t.Error("a pass sent by header was not carried over")
	}
	f.wait(time.Second)
	again := f.earn("a")
	if id := f.passID("a"); id == first || id != f.passID("a", a, again) {
		t.Error("the older pass still counts")
	}
	for i := range 2 * passes.size {
		f.earn(fmt.Sprint(i))
	}
	if n := len(f.cookies[passes.cookie].Value); n > 700 {
		t.Errorf("the cookie grew to %d bytes", n)
	}
}

func TestOfferIsTheSameEachTimeAndNamesNoLimit(t *testing.T) {
	f := newFixture(t, nil)
	c := Challenge{Limits: []string{"login.spray"}, RetryAfter: time.Minute}
	for _, accept := range []string{"*/*", "text/html"} {
		first := f.offer(f.get("Accept", accept), c)
		f.wait(time.Hour)
		second := f.offer(f.get("Accept", accept), c)
		if body := first.Body.String(); body != second.Body.String() || strings.Contains(body, "spray") || first.Code != 429 || first.Header().Get("Retry-After") != "60" {
			t.Errorf("%d %v\n%s\n%s", first.Code, first.Header(), body, second.Body)
		}
	}
}

func TestOnlyAWholeFormFromOurOwnPageIsRepeated(t *testing.T) {
	f := newFixture(t, nil)
	for name, c := range map[string]struct {
		headers  []string
		value    string
		complete bool
		want     bool
	}{
		"own page":              {[]string{"Sec-Fetch-Site", "same-origin"}, "x", true, true},
		"own page by Origin":    {[]string{"Origin", "http://example.com"}, "x", true, true},
		"own host, less secure": {[]string{"Origin", "http://example.com", "X-Forwarded-Proto", "https"}, "x", true, false},
		"a sibling":             {[]string{"Sec-Fetch-Site", "same-site", "Origin", "http://example.com"}, "x", true, false},
		"hidden origin":         {[]string{"Origin", "null"}, "x", true, false},
		"no word of its origin": {nil, "x", true, false},
		"incomplete":            {[]string{"Sec-Fetch-Site", "same-origin"}, "x", false, false},
		"Latin-1":               {[]string{"Sec-Fetch-Site", "same-origin"}, "a\xf1o", true, false},
		"not a form":            {[]string{"Sec-Fetch-Site", "same-origin", "Content-Type", "text/plain"}, "x", true, false},
	} {
		r := f.request("POST", "/", "", append([]string{"Accept", "text/html", "Content-Type", "application/x-www-form-urlencoded"}, c.headers...)...)
		body := f.offer(r, Challenge{Form: url.Values{"a": {c.value}}, Complete: c.complete}).Body.String()
		if got := strings.Contains(body, "<form"); got != c.want {
			t.Errorf("%s: repeated = %v", name, got)
		}
	}
}

func FuzzGrant(f *testing.F) {
	f.Add(`{"challenge":{"parameters":{"algorithm":"PBKDF2/SHA-256","data":{"for":1}},"signature":"00"},"solution":{"derivedKey":"00"}}`)
	f.Fuzz(func(t *testing.T, body string) {
		if w := newFixture(t, nil).serve("POST", Prefix+"pass", body); w.Code/100 != 4 {
			t.Errorf("%d %s", w.Code, w.Body)
		}
	})
}
