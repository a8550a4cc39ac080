// Package accesslog reads the access logs of common servers as one stream of
// requests in time order, and defines the log that aforo itself writes.
package accesslog

import (
	"net/netip"
	"time"
)

// Entry is one logged request. Its strings share memory with the lines around
// it, so clone any that is kept for long.
type Entry struct {
	Time time.Time
	// Addr is who connected. It is invalid only in aforo's own log, for a
	// question that had no address.
	Addr netip.Addr
	// Forwarded is the forwarding header as logged. It is not yet known to be true.
	Forwarded string
	Method    string
	Host      string
	// Target is the path and query.
	Target string
	// Status is 0 if no answer was sent.
	Status    int
	UserAgent string
	// Fields holds those of Options.Fields that the line has, with "" for one
	// that is there but empty. In aforo's own log it holds every key.
	Fields []Field
	// Decision is set only in aforo's own log.
	Decision *Decision

	line int // within its file
}

// Field is a named value of a log line.
type Field struct{ Name, Value string }

// Options says how to read logs. The zero value reads every known format.
type Options struct {
	// Fields lists the further values to pick up, each with the names that it
	// may have in a log besides its own. Names are compared by their letters
	// and digits alone, and nested ones are joined by dots. The user of a
	// common or combined line is named remote_user.
	Fields map[string][]string
	// Rename gives the log's name for one of Fields or of [Standard], in place
	// of the usual names.
	Rename map[string]string
	// ForwardedHeader replaces X-Forwarded-For.
	ForwardedHeader string
	// Zone is that of times written without one. The default is UTC.
	Zone *time.Location
	// Dates says how to read 01/02/2027. Without it such lines are not read.
	Dates DateOrder
}

// DateOrder says which of day and month comes first.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// Stats accounts for the lines read. Blank lines and column headers aside,
// each is a request or is skipped.
type Stats struct {
	Lines, Skipped int64
	// Zoneless counts requests whose time was read in Options.Zone.
	Zoneless int64
	// Unread groups the skipped lines by cause.
	Unread []Unread
}

// Unread is the lines skipped for one reason.
type Unread struct {
	Reason  string   `json:"reason"`
	Lines   int64    `json:"lines"`
	Samples []Sample `json:"samples"`
}

// Sample is a skipped line. Text is its start, cut short of anything that may be a secret.
type Sample struct {
	File string `json:"file"`
	Line int    `json:"line"`
	Text string `json:"text,omitempty"`
}

const maxSamples = 3

// skip counts a line. sample is called only if the line is to be shown.
func (s *Stats) skip(why problem, sample func() Sample) {
	s.Skipped++
	i := 0
	for i < len(s.Unread) && s.Unread[i].Reason != string(why) {
		i++
	}
	if i == len(s.Unread) {
		s.Unread = append(s.Unread, Unread{Reason: string(why)})
	}
	u := &s.Unread[i]
	u.Lines++
	if len(u.Samples) < maxSamples {
		u.Samples = append(u.Samples, sample())
	}
}

// problem is why a line was not read, or "" if it was. The set is fixed, so
// that no log can grow Stats.
type problem string

const (
	unknownFormat problem = "not a request in a known format"
	notRequest    problem = "the client sent no HTTP request line"
	tooLong       problem = "longer than 1 MiB"
	badJSON       problem = "not a whole JSON object; a log has one on each line, as from jq -c"
	badRow        problem = "the row's columns do not match the header's"
	badAddress    problem = "the client is not an IP address"
	badMethod     problem = "the method is not an HTTP method"
	badStatus     problem = "the status is not an HTTP status"
	badTime       problem = "the time is in no known spelling; write it as 2027-01-31T15:04:05Z"
	noSeconds     problem = "the time has no seconds, so rates cannot be told; export it as 2027-01-31T15:04:05Z"
	unclearDate   problem = "the date may have the day or the month first; say which with --dates dmy or --dates mdy"
	noTime        problem = "no time; name its field with --field time=NAME"
	noAddress     problem = "no client address; name its field with --field address=NAME"
	noMethod      problem = "no method; name its field with --field method=NAME"
	noPath        problem = "no path; name its field with --field path=NAME"
	noStatus      problem = "no status; name its field with --field status=NAME"
	newerRecord   problem = "written by a newer aforo"
	cutShort      problem = "the compressed file ends too early, and the rest of it is lost"
	outOfOrder    problem = "too far out of time order; name each file instead of joining them, and sort exports oldest first"

	// notData marks a line that is part of a table's frame and is not counted.
	notData problem = "-"
)
