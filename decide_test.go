package aforo_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/testkit"
)

const smsPolicy = `
keys: {phone: {as: phone, region: CO}, api_key: {secret: true}, user: {}}
rules:
  send-sms: {protects: message, by: phone, limit: 2/1h}
  closed:   {by: all, limit: 0/1h}
  api:
    limits:
      key:  {by: api_key, limit: 1000000/1s, burst: 1000000}
      pair: {by: [user, ip], limit: 1000000/1s}
`

func TestAllowNamesWhatIsWrongWithTheQuestion(t *testing.T) {
	s := newSite(t, smsPolicy)
	for rule, want := range map[string]string{"send-mail": `no rule named "send-mail"`, "api": `needs the key "api_key"`, "": "neither a rule nor a path"} {
		if d, err := s.limiter.Allow(t.Context(), rule); d.Allowed || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("rule %q: %+v, %v; want an error with %q", rule, d, err, want)
		}
	}
}

func TestAllowDoesNotAllocate(t *testing.T) {
	s := newSite(t, smsPolicy)
	ctx := t.Context()
	allocations := testing.AllocsPerRun(1000, func() {
		d, err := s.limiter.Allow(ctx, "api", aforo.Key("api_key", "k"), aforo.Key("user", "One"), aforo.Key("ip", "192.0.2.1"))
		if !d.Allowed {
			t.Fatal(d, err)
		}
	})
	if allocations > 0 && !raceDetector {
		t.Errorf("%v allocations a call", allocations)
	}
}

func TestWaitPacesAndGivesUpEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, err := aforo.New(parse(t, smsPolicy), aforo.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		start := time.Now()
		for _, number := range []string{"300 123 4567", "+57 3001234567", "3001234567", "(300) 123-4567"} {
			if _, err := l.Wait(t.Context(), "send-sms", aforo.Key("phone", number)); err != nil {
				t.Fatal(err)
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err = l.Wait(ctx, "send-sms", aforo.Key("phone", "3001234567"))
		testkit.Equal(t, "past the deadline", errors.Is(err, context.DeadlineExceeded), true)
		_, err = l.Wait(t.Context(), "closed")
		testkit.Equal(t, "closed", fmt.Sprint(err), `rule "closed": waiting cannot help: This route is closed.`)
		testkit.Equal(t, "waited", time.Since(start), time.Hour)
	})
}

func TestRefusedCostBurnsNothing(t *testing.T) {
	s := newSite(t, "rules: {job: {by: all, limit: 10/1m, count: cost, cost: 1}}")
	var got []int
	for _, cost := range []int64{100, 8, 5, 1} {
		d, err := s.limiter.Decide(t.Context(), aforo.Request{Rule: "job", Cost: cost})
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, d.Status())
	}
	testkit.Equal(t, "statuses", fmt.Sprint(got), "[400 200 429 200]")
}

func TestProxyDoorCountsAttemptsAndNamesWhatItLacks(t *testing.T) {
	s := newSite(t, loginPolicy)
	req := aforo.Request{Method: "POST", Target: "/login", Peer: netip.MustParseAddr("192.0.2.1"), Door: aforo.DoorProxy}
	if _, err := s.limiter.Decide(t.Context(), req); !errors.Is(err, aforo.ErrDoor) || !strings.Contains(err.Error(), "body") {
		t.Errorf("without the body: %v", err)
	}
	req.Keys = []aforo.KeyValue{account}
	d, err := s.limiter.Decide(t.Context(), req)
	if err != nil || !d.Ticket.IsZero() || d.Remaining != 4 {
		t.Errorf("with the key supplied: %+v, %v", d, err)
	}
}

func TestResetLiftsABan(t *testing.T) {
	s := newSite(t, loginPolicy)
	s.expect(wrongPassword, 401, 401, 401, 401, 401, 429)
	was, err := s.limiter.Reset(t.Context(), "", aforo.Key("email", "A@X.test"))
	if err != nil || len(was) != 1 || was[0].RetryAfter != time.Hour || was[0].Keys[0] != account {
		t.Fatalf("%+v, %v", was, err)
	}
	s.expect(rightPassword, 200)
}

func TestLibraryStaysLight(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	if heavy := regexp.MustCompile(`.*(redis|rueidis|grpc|prometheus|cobra|internal/cli).*`).FindAll(out, -1); heavy != nil {
		t.Errorf("the root package imports %s", heavy)
	}
}
