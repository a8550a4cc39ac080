package aforo_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/testkit"
)

func observe(f func(*aforo.Event)) func(context.Context, *aforo.Event) {
	return func(_ context.Context, e *aforo.Event) { f(e) }
}

func TestEventNamesCountersAndHidesSecrets(t *testing.T) {
	var got string
	s := newSiteWith(t, `
keys: {api_key: {from: header.X-API-Key, secret: true}, user: {from: query.user}, email: {from: body.email}}
rules: {api: {route: /*, limits: {pair: {by: [user, network], limit: 9/1m}, site: {by: all, limit: 9/1m}}}}`,
		aforo.Options{Observe: observe(func(e *aforo.Event) { got = fmt.Sprint(e.Checks[0].Keys(), e.Checks[1].Keys(), e.Keys()) })})
	s.expect(call{line: "GET /", from: "2001:db8::1"}.with("X-API-Key: k1"), 200)
	testkit.Equal(t, "keys", got, "[{ip 2001:db8::/64} {network 2001:db8::/48}] [] [{api_key "+digestOf("k1")+"} {user }]")
}

func TestEventKeysReplayToTheSameVerdicts(t *testing.T) {
	const text = loginPolicy + `
      address: {by: ip, limit: 10/1m}
  token: {route: "POST /token?grant_type=password", by: ip, limit: 1/1m}
  post:  {route: POST /post, require: human}
  form:  {route: POST /contact, form: {page: /contact, honeypot: website}}
`
	replay := newSite(t, text)
	var live, replayed []aforo.Verdict
	var ticket aforo.Ticket
	s := newSiteWith(t, text, aforo.Options{Observe: observe(func(e *aforo.Event) {
		if e.Outcome != nil {
			testkit.Equal(t, "settle", replay.limiter.Settle(t.Context(), ticket, *e.Outcome), nil)
			return
		}
		d, err := replay.limiter.Decide(t.Context(), aforo.Request{
			Method: e.Request.Method, Target: e.Request.Target, Peer: e.Client, Keys: e.Keys(), Door: aforo.DoorLog,
		})
		testkit.Equal(t, "decide", err, nil)
		live, replayed, ticket = append(live, e.Decision.Verdict), append(replayed, d.Verdict), d.Ticket
	})})
	device := cookies(s.expect(rightPassword, 200))
	s.expect(wrongPassword, 401, 401, 401, 401, 401, 429)
	s.expect(rightPassword.with(device...), 200)
	s.expect(call{line: "POST /login", body: "email=a&email=b"}, 400, 400, 400, 429)
	s.expect(call{line: "POST /token", body: "grant_type=password"}, 200, 429)
	s.expect(call{line: "POST /post"}, 429)
	s.expect(call{line: "POST /contact", body: "website=x"}, 403)
	if !slices.Equal(replayed, live) {
		t.Errorf("replayed %v, live %v", replayed, live)
	}
}

func TestLogWithoutAKeyLeavesItsLimitOut(t *testing.T) {
	var got string
	s := newSiteWith(t, otpPolicy, aforo.Options{Observe: observe(func(e *aforo.Event) {
		for _, c := range e.Checks {
			got += fmt.Sprintln(c.Limit, c.Verdict)
		}
	})})
	req := aforo.Request{Method: "POST", Target: "/verify", Keys: []aforo.KeyValue{aforo.Key("ip", "192.0.2.1")}, Door: aforo.DoorLog}
	if d, err := s.limiter.Decide(t.Context(), req); err != nil || !d.Allowed {
		t.Fatal(d, err)
	}
	testkit.Equal(t, "checks", got, "otp.account unknown\notp.address allowed\n")
}

func TestEventKeysLeaveOutAKeyWhoseAbsenceWasRejected(t *testing.T) {
	var got []aforo.KeyValue
	s := newSiteWith(t, loginPolicy, aforo.Options{Observe: observe(func(e *aforo.Event) { got = append(got, e.Keys()...) })})
	s.expect(call{line: "POST /login", body: "password=x"}, 400)
	testkit.Equal(t, "absent", slices.Contains(got, aforo.Key("email", "")), false)
	s.expect(call{line: "POST /login", body: "email=&password=x"}, 200)
	testkit.Equal(t, "empty", slices.Contains(got, aforo.Key("email", "")), true)
}

func TestASettlementNamesItsTicket(t *testing.T) {
	var settled []byte
	s := newSiteWith(t, `rules: {job: {by: all, concurrent: 1}}`, aforo.Options{Observe: observe(func(e *aforo.Event) {
		settled, _ = e.Ticket.MarshalText()
	})})
	d, err := s.limiter.Decide(t.Context(), aforo.Request{Rule: "job", Door: aforo.DoorRemote})
	testkit.Equal(t, "decide", err, nil)
	issued, _ := d.Ticket.MarshalText()
	testkit.Equal(t, "settle", s.limiter.Settle(t.Context(), d.Ticket, aforo.Outcome{}), nil)
	if len(issued) == 0 || string(settled) != string(issued) {
		t.Errorf("settled %q, issued %q", settled, issued)
	}
}

func TestAnEventDoesNotGiveOneRulesCostToAnother(t *testing.T) {
	var costs []int64
	s := newSiteWith(t, `
rules:
  site:   {route: /*, cost: 2, by: ip, limit: 100/1h, count: cost}
  export: {route: /export, cost: 50, by: ip, limit: 100/1h, count: cost}`,
		aforo.Options{Observe: observe(func(e *aforo.Event) {
			if e.Outcome == nil {
				costs = append(costs, e.Cost)
			}
		})})
	s.expect(call{line: "GET /"}, 200)
	s.expect(call{line: "GET /export"}, 200)
	testkit.Equal(t, "costs", fmt.Sprint(costs), "[2 0]")
}
