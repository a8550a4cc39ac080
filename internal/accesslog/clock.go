package accesslog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// clock reads the times of one file. Lines mostly repeat the last time or its layout.
type clock struct {
	zone    *time.Location
	order   DateOrder
	layouts []layout

	text     string
	time     time.Time
	zoneless bool
}

type layout struct {
	text  string
	zoned bool
}

var (
	slashDate = regexp.MustCompile(`^\d\d?[/-]\d\d?[/-]\d\d(\d\d)?[ ,T]`)
	toMinute  = regexp.MustCompile(`^[^:]+[ T]\d\d?:\d\d( ?[AaPp][Mm]|Z)?$`)
)

func timeLayouts(order DateOrder) []layout {
	dates := []string{"2006-1-2", "2006/1/2", "2.1.2006", "2 Jan 2006", "2-Jan-2006", "2-Jan-06", "2/Jan/2006", "2 January 2006",
		"Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "Mon, 2 Jan 2006"}
	switch order {
	case DayFirst:
		dates = append(dates, "2/1/2006", "2-1-2006", "2/1/06", "2.1.06")
	case MonthFirst:
		dates = append(dates, "1/2/2006", "1-2-2006", "1/2/06")
	}
	stamps := []string{"2006-01-02T15:04:05", "02/Jan/2006:15:04:05", "20060102T150405", "Jan 2, 2006 @ 15:04:05", time.ANSIC}
	for _, date := range dates {
		stamps = append(stamps, date+" 15:04:05", date+", 15:04:05", date+" 3:04:05 PM", date+", 3:04:05 PM")
	}
	var layouts []layout
	for _, stamp := range stamps {
		layouts = append(layouts, layout{stamp, false})
		// Other abbreviations than UTC and GMT name several zones each.
		for _, zone := range []string{"Z07:00", " -0700", " Z07:00", "-0700", "-07", " UTC", " GMT", " -0700 MST"} {
			layouts = append(layouts, layout{stamp + zone, true})
		}
	}
	return layouts
}

// parse reads a time, and notes in c.zoneless whether it lacked a zone.
func (c *clock) parse(s string) (time.Time, problem) {
	if s == c.text && s != "" {
		return c.time, ""
	}
	if step, ok := c.sameDay(s); ok {
		c.text, c.time = s, c.time.Add(step)
		return c.time, ""
	}
	if t, ok := epoch(s); ok {
		c.text, c.time, c.zoneless = s, t, false
		return t, ""
	}
	if c.layouts == nil {
		c.layouts = timeLayouts(c.order)
	}
	for i, l := range c.layouts {
		zone := c.zone
		if l.zoned {
			zone = time.UTC
		}
		if t, err := time.ParseInLocation(l.text, s, zone); err == nil && plausible(t) {
			if i > 0 {
				c.layouts = slices.Insert(slices.Delete(c.layouts, i, i+1), 0, l)
			}
			c.text, c.time, c.zoneless = s, t.UTC(), !l.zoned
			return c.time, ""
		}
		if i == 0 && c.order == "" && slashDate.MatchString(s) && !toMinute.MatchString(s) {
			return time.Time{}, unclearDate
		}
	}
	if toMinute.MatchString(s) {
		return time.Time{}, noSeconds
	}
	return time.Time{}, badTime
}

// sameDay returns how long after the last time s is, if both are spelt as in
// 02/Jan/2006:15:04:05 -0700 and differ only in the time of day.
func (c *clock) sameDay(s string) (time.Duration, bool) {
	const from, to, length = 12, 20, 26
	if len(s) != length || len(c.text) != length || c.zoneless || s[from-1] != ':' || s[:from] != c.text[:from] || s[to:] != c.text[to:] {
		return 0, false
	}
	now, ok := timeOfDay(s[from:to])
	last, lastOK := timeOfDay(c.text[from:to])
	return now - last, ok && lastOK
}

// timeOfDay reads the eight bytes of 15:04:05.
func timeOfDay(s string) (time.Duration, bool) {
	var seconds time.Duration
	for i := 0; i < 8; i += 3 {
		tens, ones := s[i]-'0', s[i+1]-'0'
		if tens > 5 || ones > 9 || i > 0 && s[i-1] != ':' {
			return 0, false
		}
		seconds = seconds*60 + time.Duration(tens*10+ones)
	}
	return seconds * time.Second, seconds < 24*60*60
}

// epoch reads seconds, milliseconds, microseconds or nanoseconds since 1970.
func epoch(s string) (time.Time, bool) {
	n := 0
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	if n != 10 && n != 13 && n != 16 && n != 19 {
		return time.Time{}, false
	}
	digits := s[10:n]
	if n < len(s) {
		if s[n] != '.' && s[n] != ',' {
			return time.Time{}, false
		}
		digits += s[n+1:]
	}
	seconds, _ := strconv.ParseInt(s[:10], 10, 64)
	var nanos int64
	for i := range 9 {
		nanos *= 10
		if i < len(digits) {
			nanos += int64(digits[i] - '0')
		}
	}
	t := time.Unix(seconds, nanos).UTC()
	return t, strings.Trim(digits, "0123456789") == "" && plausible(t)
}

// plausible keeps out placeholders such as the zero time: 1990 to 2200.
func plausible(t time.Time) bool { return t.Unix() >= 631152000 && t.Unix() < 7258118400 }
