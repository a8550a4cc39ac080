package policy

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// timeUnits runs from the largest to the smallest; the first name is the one printed.
var timeUnits = []struct {
	size  time.Duration
	names []string
}{
	{7 * day, []string{"w", "week", "weeks"}},
	{day, []string{"d", "day", "days"}},
	{time.Hour, []string{"h", "hr", "hrs", "hour", "hours"}},
	{time.Minute, []string{"m", "min", "mins", "minute", "minutes"}},
	{time.Second, []string{"s", "sec", "secs", "second", "seconds"}},
	{time.Millisecond, []string{"ms", "millisecond", "milliseconds"}},
}

var (
	// Three decimals are refused: 1.500 is a thousand and a half in much of the world.
	quantityPattern = regexp.MustCompile(`^([0-9]{1,18}(?:\.[0-9]{1,2})?) *([A-Za-z]*) *`)
	ratePattern     = regexp.MustCompile(`^([^/ ]+)(?: */ *| +(?i:per) +)([^/]+)$`)
	wholePattern    = regexp.MustCompile(`^-?[0-9]+(_[0-9]+)*$`)
)

// ParseDuration reads a length of time such as 500ms, 15m, 1h30m, 1.5h or
// "7 days". A day is 24 hours. The range is for Validate to check.
func ParseDuration(text string) (time.Duration, error) {
	var total time.Duration
	for rest := strings.TrimSpace(text); ; {
		m := quantityPattern.FindStringSubmatch(rest)
		if m == nil {
			return 0, fmt.Errorf("%s is not a duration; write it like 30s, 15m, 2h or 7d", quote(text))
		}
		unit, err := timeUnit(m[2])
		if err != nil {
			return 0, fmt.Errorf("%s %w", quote(text), err)
		}
		part, ok := scale(m[1], int64(unit))
		if !ok || time.Duration(part) > math.MaxInt64-total {
			return 0, fmt.Errorf("%s is too long; the most is %s", quote(text), FormatDuration(MaxDuration))
		}
		total += time.Duration(part)
		if rest = rest[len(m[0]):]; rest == "" {
			return total, nil
		}
	}
}

func timeUnit(name string) (time.Duration, error) {
	switch lower := strings.ToLower(name); {
	case name == "":
		return 0, errors.New("has no unit of time; add ms, s, m, h or d")
	case name == "M":
		return 0, errors.New("could mean minutes or months; write m for minutes, or 30d")
	case lower == "mo" || lower == "y" || strings.HasPrefix(lower, "month") || strings.HasPrefix(lower, "year"):
		return 0, errors.New("has no fixed length; write days, such as 30d or 365d")
	}
	for _, unit := range timeUnits {
		for _, known := range unit.names {
			if strings.EqualFold(name, known) {
				return unit.size, nil
			}
		}
	}
	return 0, errors.New("has an unknown unit of time; use ms, s, m, h or d")
}

// scale multiplies a decimal by unit exactly, and reports whether the result fits.
func scale(decimal string, unit int64) (int64, bool) {
	whole, fraction, _ := strings.Cut(decimal, ".")
	n, _ := new(big.Int).SetString(whole+(fraction + "00")[:2], 10)
	n.Mul(n, big.NewInt(unit)).Quo(n, big.NewInt(100))
	return n.Int64(), n.IsInt64()
}

// FormatDuration writes d in the largest unit, up to days, that holds it whole:
// 90s, 15m, 7d.
func FormatDuration(d time.Duration) string {
	for _, unit := range timeUnits[1:] {
		if d != 0 && d%unit.size == 0 {
			return strconv.FormatInt(int64(d/unit.size), 10) + unit.names[0]
		}
	}
	return d.String()
}

// ParseRate reads 100/1m, 100/min, 100/minute or "100 per minute". The range
// is for Validate to check.
func ParseRate(text string) (Rate, error) {
	m := ratePattern.FindStringSubmatch(strings.TrimSpace(text))
	if m == nil {
		return Rate{}, fmt.Errorf("%s is not a rate; write an amount and a period, such as 100/1m", quote(text))
	}
	amount, err := parseWhole(m[1])
	if err != nil {
		return Rate{}, err
	}
	per, err := ParseDuration(m[2])
	if first := m[2][0] | 0x20; 'a' <= first && first <= 'z' {
		per, err = ParseDuration("1" + m[2])
	}
	switch {
	case err != nil:
		return Rate{}, err
	case amount < 0:
		return Rate{}, fmt.Errorf("%s is negative; the least is 0, which closes the route", quote(text))
	case per == 0:
		return Rate{}, fmt.Errorf("%s has a period of zero; the least is %s", quote(text), FormatDuration(MinDuration))
	}
	return Rate{Max: amount, Per: per}, nil
}

// String returns r as a policy file would have it: 100/1m.
func (r Rate) String() string {
	return strconv.FormatInt(r.Max, 10) + "/" + FormatDuration(r.Per)
}

// parseWhole reads decimal digits only, so that 010 is ten whatever YAML makes of it.
func parseWhole(text string) (int64, error) {
	if !wholePattern.MatchString(text) {
		return 0, fmt.Errorf("%s is not a whole number; write digits only, such as 1000 or 1_000", quote(text))
	}
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is too large; no amount may pass %d", quote(text), int64(MaxAmount))
	}
	return n, nil
}

var sizeUnits = map[string]int64{
	"": 1, "b": 1,
	"kb": 1e3, "mb": 1e6, "gb": 1e9,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
}

func parseSize(text string) (int64, error) {
	if m := quantityPattern.FindStringSubmatch(text); m != nil && m[0] == text {
		unit := sizeUnits[strings.ToLower(m[2])]
		if size, ok := scale(m[1], unit); ok && unit > 0 {
			return size, nil
		}
	}
	return 0, fmt.Errorf("%s is not a size; write it like 512KiB or 2MiB", quote(text))
}

func parseUntil(text string) (time.Time, error) {
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return date.Add(day), nil
	}
	instant, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "T", 1))
	if err != nil {
		return instant, fmt.Errorf("%s is not a date; write year-month-day, such as 2027-06-30 or 2027-06-30T18:00:00-05:00", quote(text))
	}
	return instant.UTC(), nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither true nor false", quote(text))
}
