package policy

import (
	"testing"
	"time"
)

func TestRatesReadAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"100/1m": "100/1m", "100/m": "100/1m", "100/min": "100/1m", "100/minute": "100/1m", "100 / 60s": "100/1m",
		"100 per minute": "100/1m", "100 Per Minute": "100/1m", "5 per 15 minutes": "5/15m",
		"0/1m": "0/1m", "010/s": "10/1s", "1_000/1H": "1000/1h", "1/100ms": "1/100ms",
		"7/week": "7/7d", "2/1h30m": "2/90m", "2/1.5h": "2/90m", "3/0.25s": "3/250ms", "9/365d": "9/365d",
	} {
		if got, err := ParseRate(text); err != nil || got.String() != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestDoubtfulRatesAreRefused(t *testing.T) {
	for _, text := range []string{
		"", "100", "/1m", "100/", "100/60", "100/M", "100/month", "100/1y", "1,000/1m", "1.000/1m", "1k/1m", "1e3/1m", "0x10/1m",
		"-1/1m", "1/-1m", "1/0s", "1/1.500s", "1/1m/1h", "1/1m30", "1/999999999999999999d", "1/100000d100000d", "1/minuto",
	} {
		if got, err := ParseRate(text); err == nil {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestUntilIsTheInstantOfLapse(t *testing.T) {
	for text, want := range map[string]string{
		"2027-12-31":                "2028-01-01T00:00:00Z",
		"2027-06-30T18:00:00-05:00": "2027-06-30T23:00:00Z",
		"2027-06-30 18:00:00-05:00": "2027-06-30T23:00:00Z",
	} {
		if got, err := parseUntil(text); err != nil || got.Format(time.RFC3339) != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{
		"4096": 4096, "512KiB": 512 << 10, "2 mib": 2 << 20, "1.5MB": 1_500_000, "1GiB": 1 << 30,
		"2M": 0, "MiB": 0, "1,5MB": 0, "-1": 0, "1MiB2": 0, "999999999999999999GiB": 0,
	} {
		if got, err := parseSize(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}

func FuzzRateReadsBackAsPrinted(f *testing.F) {
	f.Add("100 per minute")
	f.Add("1_000/1.5h30s")
	f.Fuzz(func(t *testing.T, text string) {
		rate, err := ParseRate(text)
		if err != nil {
			return
		}
		if again, err := ParseRate(rate.String()); err != nil || again != rate {
			t.Fatalf("%q prints as %v, which reads as %v, %v", text, rate, again, err)
		}
	})
}
