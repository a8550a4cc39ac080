package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

const maxShown = 256

// visible returns a copy of s, cut to length, in which whatever could move a
// cursor, reorder text or hide is written as an escape.
func visible(s string) string {
	var b strings.Builder
	b.Grow(min(len(s), maxShown))
	for s != "" && b.Len() < maxShown {
		r, n := utf8.DecodeRuneInString(s)
		if strconv.IsPrint(r) && (r != utf8.RuneError || n > 1) {
			b.WriteString(s[:n])
		} else {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(s[:n]), `"`))
		}
		s = s[n:]
	}
	if s != "" {
		b.WriteString("…")
	}
	return b.String()
}

func number(n int64) string { return humanize.Comma(n) }

func plural(n int64, noun string) string {
	return number(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

func percent(part, whole int64) string {
	switch p := 100 * float64(part) / float64(max(whole, 1)); {
	case part > 0 && p < 0.05:
		return "<0.1%"
	case part > 0 && p < 10, part < whole && p > 99:
		return fmt.Sprintf("%.1f%%", min(p, 99.9))
	default:
		return fmt.Sprintf("%.0f%%", p)
	}
}

// duration rounds d to the largest unit of which it holds two.
func duration(d time.Duration) string {
	size, name := time.Second, "second"
	switch {
	case d >= 48*time.Hour:
		size, name = 24*time.Hour, "day"
	case d >= 2*time.Hour:
		size, name = time.Hour, "hour"
	case d >= 2*time.Minute:
		size, name = time.Minute, "minute"
	}
	return plural(max(int64(d.Round(size)/size), 1), name)
}

func period(from, to time.Time) string {
	const day, minute = "2006-01-02 ", "15:04"
	if from.Format(day+minute) == to.Format(day+minute) {
		return from.Format(day+minute) + " UTC"
	}
	if from.Format(day) == to.Format(day) {
		return from.Format(day+minute) + " to " + to.Format(minute) + " UTC"
	}
	return from.Format(day+minute) + " to " + to.Format(day+minute) + " UTC"
}

// roundUp and roundDown keep two significant digits.
func roundUp(n int64) int64   { return roundDown(n + lastDigit(n) - 1) }
func roundDown(n int64) int64 { return n - n%lastDigit(n) }

func lastDigit(n int64) (unit int64) {
	for unit = 1; n >= 100*unit; {
		unit *= 10
	}
	return unit
}

// nice returns the least number from n up that a person would write in a policy.
func nice(n int64) int64 {
	if n <= 5 {
		return n
	}
	for unit := int64(1); ; unit *= 10 {
		for _, m := range []int64{10, 15, 20, 30, 40, 50, 60, 80} {
			if m*unit >= n {
				return m * unit
			}
		}
	}
}
