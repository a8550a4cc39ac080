package aforo_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/testkit"
)

const loginPolicy = `
keys: {email: {from: body.email, as: email}}
rules:
  login:
    route: POST /login
    protects: login
    success: [200]
    limits:
      account: {by: email, limit: 5/1m, count: failures, ban: 1h}
`

var (
	rightPassword = call{line: "POST /login", body: "email=a@x.test"}
	wrongPassword = rightPassword.with("X-Status: 401")
	account       = aforo.Key("email", "a@x.test")
)

func TestSuccessReturnsOnlyItsOwnCharge(t *testing.T) {
	s := newSite(t, loginPolicy)
	s.expect(wrongPassword, 401, 401)
	testkit.Equal(t, "logins", s.passed(rightPassword, 50), 50)
	testkit.Equal(t, "left", s.remaining("login.account", account), 3)
}

func TestSpellingEarnsNoRefundAndNoCookie(t *testing.T) {
	s := newSite(t, loginPolicy)
	w := s.expect(call{line: "POST /LOGIN/", body: "email=a@x.test"}, 200)
	testkit.Equal(t, "cookies", len(cookies(w)), 0)
	testkit.Equal(t, "left", s.remaining("login.account", account), 4)
}

func TestParallelGuessesAreCountedAndStartNoBanUntilTheyFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, loginPolicy)
		release := make(chan struct{})
		s.app = func(http.ResponseWriter, *http.Request) { <-release }
		var wg sync.WaitGroup
		for range 50 {
			wg.Go(func() { s.serve(rightPassword.request()) })
		}
		synctest.Wait()
		testkit.Equal(t, "reached", s.reached.Load(), 5)
		close(release)
		wg.Wait()
		s.expect(rightPassword, 200)
	})
}

func TestBanEndsOnTimeAndSparesKnownDevices(t *testing.T) {
	s := newSite(t, loginPolicy)
	device := cookies(s.expect(rightPassword, 200))
	other := cookies(s.expect(call{line: "POST /login", body: "email=a%2Bmine@x.test"}, 200))
	s.expect(wrongPassword, 401, 401, 401, 401, 401, 429)
	s.advance(45 * time.Minute)
	testkit.Equal(t, "Retry-After", s.expect(rightPassword, 429).Header().Get("Retry-After"), "900")
	s.expect(rightPassword.with(other...), 429)
	second := cookies(s.expect(rightPassword.with(device...), 200))
	testkit.Equal(t, "guesses with two cookies", s.passed(wrongPassword.with(device...), 3)+s.passed(wrongPassword.with(second...), 9), 5)
	s.advance(15 * time.Minute)
	s.expect(rightPassword, 200)
}

func TestLateRefundAddsNothing(t *testing.T) {
	s := newSite(t, loginPolicy)
	plain := s.app
	s.app = func(http.ResponseWriter, *http.Request) {
		s.app = plain
		s.advance(61 * time.Second)
		s.expect(wrongPassword, 401)
	}
	s.expect(rightPassword, 200)
	testkit.Equal(t, "passed", s.passed(wrongPassword, 9), 4)
}

func TestOutcomeOfAFailureLimit(t *testing.T) {
	report := func(result aforo.Result, status int) func(http.ResponseWriter, *http.Request, func()) {
		return func(w http.ResponseWriter, r *http.Request, _ func()) {
			aforo.Report(r.Context(), aforo.Outcome{Result: result})
			w.WriteHeader(status)
		}
	}
	for name, tt := range map[string]struct {
		app  func(w http.ResponseWriter, r *http.Request, hangUp func())
		left int64
	}{
		"hang-up":          {func(_ http.ResponseWriter, _ *http.Request, hangUp func()) { hangUp() }, 4},
		"panic":            {func(http.ResponseWriter, *http.Request, func()) { panic(http.ErrAbortHandler) }, 4},
		"early hints":      {func(w http.ResponseWriter, _ *http.Request, _ func()) { w.WriteHeader(103); w.WriteHeader(401) }, 4},
		"reported failure": {report(aforo.Failed, 200), 4},
		"reported success": {report(aforo.Succeeded, 302), 5},
		"unreached":        {report(aforo.Unreached, 502), 5},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, loginPolicy)
			ctx, hangUp := context.WithCancel(t.Context())
			defer hangUp()
			s.app = func(w http.ResponseWriter, r *http.Request) { tt.app(w, r, hangUp) }
			func() {
				defer func() { _ = recover() }()
				s.serve(rightPassword.request().WithContext(ctx))
			}()
			testkit.Equal(t, "left", s.remaining("login.account", account), tt.left)
		})
	}
}

func TestBackoffDoubles(t *testing.T) {
	s := newSite(t, loginPolicy+"      slow: {by: email, count: failures, backoff: {after: 2, start: 2s, max: 5s}}\n")
	s.expect(wrongPassword, 401, 401)
	for _, wait := range []int{2, 4, 5} {
		testkit.Equal(t, "Retry-After", s.expect(wrongPassword, 429, 429).Header().Get("Retry-After"), fmt.Sprint(wait))
		s.advance(time.Duration(wait) * time.Second)
		s.expect(wrongPassword, 401)
	}
}

const paidPolicy = `
rules:
  chat:
    route: POST /chat
    cost: {reserve: body.max_tokens, default: 100, settle: header.X-Cost}
    limits:
      budget: {by: all, limit: 1000/1d, count: cost}
      busy:   {by: all, concurrent: 1}
`

func TestCostIsReservedAndSettled(t *testing.T) {
	for name, tt := range map[string]struct {
		asked, reported, status string
		want                    int
		left                    int64
	}{
		"settles lower":        {"500", "40", "", 200, 960},
		"settles as debt":      {"500", "5000", "", 200, 0},
		"no figure":            {"500", "", "500", 500, 500},
		"client's error":       {"500", "", "404", 404, 1000},
		"at least the default": {"-1", "", "", 200, 900},
		"can never fit":        {"1e30", "", "", 400, 1000},
		"not a number":         {`"900 tokens"`, "", "", 400, 1000},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, paidPolicy)
			s.app = func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("X-Cost", tt.reported)
				w.WriteHeader(statuses[tt.status])
			}
			s.expect(call{line: "POST /chat", body: `{"max_tokens":` + tt.asked + `}`}, tt.want)
			testkit.Equal(t, "budget", s.remaining("chat.budget"), tt.left)
			testkit.Equal(t, "slots", s.remaining("chat.busy"), 1)
		})
	}
}

func TestCutStreamKeepsItsReservation(t *testing.T) {
	const start = `data: {"type":"message_start","message":{"usage":{"input_tokens":10,"output_tokens":1}}}` + "\n\n"
	const end = `data: {"type":"message_delta","usage":{"output_tokens":30}}` + "\n\n" + `data: {"type":"message_stop"}` + "\n\n"
	spent := func(stream string) int64 {
		s := newSite(t, "rules: {chat: {route: /chat, cost: {default: 100, settle: llm}, by: all, limit: 1000/1d, count: cost}}")
		s.app = func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, stream)
		}
		s.expect(call{line: "POST /chat"}, 200)
		return 1000 - s.remaining("chat")
	}
	testkit.Equal(t, "whole", spent(start+end), 40)
	testkit.Equal(t, "cut", spent(start), 100)
}

func TestSlotIsHeldWhileItsTicketLives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, err := aforo.New(parse(t, "rules: {job: {by: all, concurrent: 1}}"), aforo.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		allow := func() aforo.Decision {
			d, err := l.Allow(t.Context(), "job")
			if err != nil {
				t.Fatal(err)
			}
			return d
		}
		first := allow()
		time.Sleep(time.Hour)
		testkit.Equal(t, "beside a long job", allow().Allowed, false)
		testkit.Equal(t, "settle", l.Settle(t.Context(), first.Ticket, aforo.Outcome{}), nil)
		testkit.Equal(t, "settle again", l.Settle(t.Context(), first.Ticket, aforo.Outcome{}), aforo.ErrSettled)
		testkit.Equal(t, "after it", allow().Allowed, true)
		runtime.GC()
		time.Sleep(time.Minute)
		testkit.Equal(t, "after a dropped ticket", allow().Allowed, true)
	})
}

func TestTicketTravelsAndSettlesOnce(t *testing.T) {
	s := newSite(t, paidPolicy)
	issue := func() string {
		d, err := s.limiter.Decide(t.Context(), aforo.Request{Rule: "chat", Cost: 300, Door: aforo.DoorRemote})
		text, _ := d.Ticket.MarshalText()
		if err != nil || len(text) == 0 {
			t.Fatalf("no ticket: %+v, %v", d, err)
		}
		return string(text)
	}
	settle := func(text string) error {
		var ticket aforo.Ticket
		return errors.Join(ticket.UnmarshalText([]byte(text)), s.limiter.Settle(t.Context(), ticket, aforo.Outcome{Cost: new(int64(20))}))
	}
	text := issue()
	testkit.Equal(t, "forged", errors.Is(settle("x"+text), aforo.ErrTicket), true)
	testkit.Equal(t, "first", settle(text), nil)
	testkit.Equal(t, "second", errors.Is(settle(text), aforo.ErrSettled), true)
	testkit.Equal(t, "budget", s.remaining("chat.budget"), 980)
	text = issue()
	s.advance(61 * time.Minute)
	testkit.Equal(t, "expired", errors.Is(settle(text), aforo.ErrTicket), true)
}

func TestRunningTotalOfAnAbandonedStreamIsNotFinal(t *testing.T) {
	s := newSite(t, "rules: {job: {route: /job, cost: {default: 100, settle: body.spent}, by: all, limit: 1000/1d, count: cost}}")
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	s.app = func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "data: {\"spent\":1}\n\n")
		hangUp()
	}
	s.serve(call{line: "POST /job"}.request().WithContext(ctx))
	testkit.Equal(t, "left", s.remaining("job"), 900)
}
