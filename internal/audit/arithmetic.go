package audit

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/aforo-go/aforo/policy"
)

const day = 24 * time.Hour

var unbounded = math.Inf(1)

// most returns how much one of l's counters can admit in any span, in l's own
// units. A ban changes nothing: an attacker who keeps to the limit starts none.
func most(l *policy.Limit, span time.Duration) float64 {
	switch {
	case l.Backoff != nil:
		return mostAttempts(l.Backoff, span)
	case l.Rate.Per == 0:
		return unbounded
	case l.Burst > 0 && l.Rate.Max > 0:
		// What would refill at the span's very end comes too late.
		return float64(l.Burst) + math.Ceil(float64(l.Rate.Max)*float64(span.Milliseconds())/float64(l.Rate.Per.Milliseconds())) - 1
	}
	return float64(l.Rate.Max) * float64((span+l.Rate.Per-1)/l.Rate.Per)
}

// mostAttempts tries every number of pauses that make a backoff forget. The
// time that is left buys the cheapest waits first.
func mostAttempts(b *policy.Backoff, span time.Duration) float64 {
	best := 0.0
	for runs, left := int64(1), span-1; left >= 0; runs, left = runs+1, left-cmp.Or(b.Forget, policy.DefaultForget) {
		attempts, spare := float64(runs)*float64(max(b.After, 1)), left
		for wait := b.Start; wait < b.Max && spare >= wait; wait *= 2 {
			n := min(runs, int64(spare/wait))
			attempts, spare = attempts+float64(n), spare-time.Duration(n)*wait
		}
		best = max(best, attempts+float64(spare/b.Max))
	}
	return best
}

// requests returns how many requests one of c's counters can admit in any span.
func (c *counter) requests(span time.Duration) float64 {
	n := most(&c.Limit, span)
	if c.Count == policy.CountCost {
		return math.Floor(n / float64(c.rule.Cost.Default))
	}
	return n
}

// twinned reports whether known devices have a second set of c's counters.
func (c *counter) twinned() bool {
	declared := slices.ContainsFunc(c.By, func(name string) bool { return builtinKeys[name] == "" })
	return declared && c.rule.Protects == policy.Login && !c.rule.NoKnownDevices && len(c.rule.Routes) > 0
}

// guesses returns how many requests aimed at one account get past counters in
// span, from addresses in as many networks.
func (s *subject) guesses(counters []counter, addresses float64, span time.Duration) float64 {
	least := unbounded
	for _, c := range counters {
		n := c.requests(span)
		if c.twinned() {
			n *= 2
		}
		switch scope := s.scope(&c.Limit); {
		case !c.caps(), scope == anyone:
		case scope == perAddress:
			least = min(least, n*addresses)
		default:
			least = min(least, n)
		}
	}
	return least
}

// chance returns the odds of a hit with guesses, of which each code can take perCode.
func chance(digits int, perCode, guesses float64) float64 {
	codes := math.Pow10(digits)
	switch {
	case guesses == 0:
		return 0
	case min(perCode, guesses) >= codes:
		return 1
	}
	perCode = min(perCode, guesses)
	whole := math.Floor(guesses / perCode)
	return -math.Expm1(whole*math.Log1p(-perCode/codes) + math.Log1p(-(guesses-whole*perCode)/codes))
}

var english = message.NewPrinter(language.English)

func number(n float64) string {
	if n == unbounded {
		return "unlimited"
	}
	return english.Sprintf("%.0f", n)
}

// percent keeps two significant digits.
func percent(p float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(100*p, 'e', 1, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
}
