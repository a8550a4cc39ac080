package audit_test

import (
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/audit"
	"github.com/aforo-go/aforo/policy"
)

func codePolicy(limits ...string) string {
	return keys + rule("route: POST /verify, protects: otp, success: 200, code: {digits: 6, lifetime: 10m}", limits...)
}

func codeMessage(t *testing.T, text string) string {
	t.Helper()
	for _, f := range check(t, text, audit.Middleware).Findings {
		if f.ID == "guessable-code" {
			return f.Message
		}
	}
	t.Fatal("no guessable-code finding")
	return ""
}

func TestOddsOfGuessingACode(t *testing.T) {
	for text, want := range map[string]string{
		codePolicy("a: {by: ip, limit: 10/10m}"):   "from 1,000 addresses, 10,000 guesses at each code (a 1% chance) and 1,440,000 in a day (76%)",
		codePolicy("a: {by: email, limit: 5/10m}"): "from 1,000 addresses, 5 guesses at each code (a 0.0005% chance) and 720 in a day (0.072%)",
		codePolicy("a: {by: device, limit: 5/1m}"): "from 1 address, unlimited guesses at each code (a 100% chance) and unlimited in a day (100%)",
		codePolicy("a: {by: ip, limit: 99/1m}") + "\n  s: {route: /verify/*, protects: login, by: email, limit: 5/10m}": "from 1 address, 10 guesses",
	} {
		if got := codeMessage(t, text); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// attack returns how many guesses at one account the engine admits in span. Each
// address tries as soon as it may, but all rest for an hour after every run guesses.
func attack(t *testing.T, text string, addresses, run int, span time.Duration) int {
	t.Helper()
	p, err := policy.Parse("p.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	var clock time.Duration
	limiter, err := aforo.New(p, aforo.Options{Now: func() time.Time { return now.Add(clock) }})
	if err != nil {
		t.Fatal(err)
	}
	defer limiter.Close()

	admitted, ready := 0, make([]time.Duration, addresses)
	for clock < span {
		next := span
		for i := range ready {
			for ready[i] <= clock {
				d, err := limiter.Decide(t.Context(), aforo.Request{
					Method: "POST", Target: "/verify", Keys: []aforo.KeyValue{aforo.Key("email", "ana@example.com")},
					Peer: netip.AddrFrom4([4]byte{10, byte(i >> 8), byte(i), 1}),
				})
				if err != nil || !d.Allowed && d.RetryAfter == 0 {
					t.Fatalf("%+v, %v", d, err)
				}
				if ready[i] = clock + d.RetryAfter; d.Allowed {
					if admitted++; admitted%run == 0 {
						ready[i] = clock + time.Hour
					}
				}
			}
			next = min(next, ready[i])
		}
		clock = next
	}
	return admitted
}

var figures = regexp.MustCompile(`([\d,]+) guesses at each code .* and ([\d,]+) in a day`)

func TestGuessesAgreeWithTheEngine(t *testing.T) {
	const flatOut = math.MaxInt
	for _, c := range []struct {
		limits []string
		run    int // of the best attack over a day
	}{
		{[]string{"a: {by: ip, limit: 10/10m}"}, flatOut},
		{[]string{"a: {by: email, limit: 5/10m}"}, flatOut},
		{[]string{"a: {by: [ip, email], limit: 3/7m, count: failures}"}, flatOut},
		{[]string{"a: {by: email, limit: 7/1h, burst: 4}"}, flatOut},
		{[]string{"a: {by: email, limit: 60/1h, burst: 5}", "b: {by: network, limit: 2/10m}"}, flatOut},
		{[]string{"a: {by: email, limit: 5/10m}", "b: {by: email, limit: 20/1d}"}, flatOut},
		{[]string{"a: {by: email, limit: 5/10m}", "b: {by: email, limit: 1/1d, mode: shadow}"}, flatOut},
		{[]string{"a: {by: email, backoff: {after: 3, start: 2s, max: 5m}}"}, flatOut},
		{[]string{"a: {by: email, backoff: {after: 0, start: 1m, max: 5m}}"}, flatOut},
		{[]string{"a: {by: email, backoff: {after: 20, start: 1h, max: 1h}}"}, 20},
	} {
		t.Run(fmt.Sprint(c.limits), func(t *testing.T) {
			text := codePolicy(c.limits...)
			said := figures.FindAllStringSubmatch(strings.ReplaceAll(codeMessage(t, text), ",", ""), -1)
			for _, run := range []struct {
				said           string
				addresses, run int
				span           time.Duration
			}{
				{said[0][1], 1, flatOut, 10 * time.Minute},
				{said[0][2], 1, c.run, 24 * time.Hour},
				{said[1][1], 1000, flatOut, 10 * time.Minute},
			} {
				if got := attack(t, text, run.addresses, run.run, run.span); strconv.Itoa(got) != run.said {
					t.Errorf("from %d addresses in %s the engine admits %d, and the audit says %s", run.addresses, run.span, got, run.said)
				}
			}
		})
	}
}

func TestABanAddsNoGuesses(t *testing.T) {
	banned := codePolicy("a: {by: email, limit: 5/10m, ban: 1h}")
	if got := attack(t, banned, 1, math.MaxInt, 24*time.Hour); got > 720 || !strings.Contains(codeMessage(t, banned), " 720 in a day") {
		t.Errorf("the engine admits %d; the audit says %s", got, codeMessage(t, banned))
	}
}
