// Package report tells who hits the limits and what abuse slips by. A
// [Collector] takes observations, from logs or from the journal, and gives a
// [Report] that prints as text, JSON or HTML.
//
// Every string in a Report is printable, and holds secrets only as digests.
package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/aforo-go/aforo/internal/accesslog"
)

// Report is the result of a replay or a review.
type Report struct {
	// Lines, Skipped and Unread account for a log. See [Report.SetLog].
	Lines    int64 `json:"lines"`
	Requests int64 `json:"requests"`
	Skipped  int64 `json:"skipped"`
	// Refused counts requests turned away or challenged, and Shadowed the others
	// that a limit in shadow would have refused.
	Refused  int64 `json:"refused"`
	Shadowed int64 `json:"shadowed"`
	// RefusalsOnly says that allowed requests were not seen, nor counted above.
	RefusalsOnly bool `json:"refusals_only,omitempty"`

	From     time.Time          `json:"from,omitzero"`
	To       time.Time          `json:"to,omitzero"`
	Series   Series             `json:"series"`
	Limits   map[string]*Limit  `json:"limits"`
	Findings []Finding          `json:"findings"`
	Unread   []accesslog.Unread `json:"unread,omitempty"`
	// Notes says what the reader must know to trust the numbers.
	Notes []string `json:"notes,omitempty"`
}

// Limit is what one limit did.
type Limit struct {
	ID string `json:"-"`
	// Definition is the limit in short, as "100/1m by ip".
	Definition string `json:"definition,omitempty"`
	// Shadow says that the refusals were not enforced.
	Shadow  bool  `json:"shadow,omitempty"`
	Matched int64 `json:"matched"`
	Refused int64 `json:"refused"`
	// Unassessed counts the matched requests that could not be judged, and
	// NotAssessable says why if that is all of them.
	Unassessed    int64  `json:"unassessed,omitempty"`
	NotAssessable string `json:"not_assessable,omitempty"`
	// Clients counts the counters that refused, and Who lists those that refused most.
	Clients  int64     `json:"refused_clients"`
	Who      []Client  `json:"who,omitempty"`
	Ordinary *Ordinary `json:"ordinary,omitempty"`
	Series   Series    `json:"series,omitzero"`

	order int
}

// Client is someone with a number of requests. For a counter of several keys,
// Key and Value list them, joined by ", ".
type Client struct {
	Key      string `json:"key"`
	Value    string `json:"value"`
	Requests int64  `json:"requests"`
	// Account is the account seen with an API key, which a digest does not tell.
	Account string `json:"account,omitempty"`
}

// Ordinary says how much of a limit was asked for, at their busiest, by the
// clients that no finding is about.
type Ordinary struct {
	Clients  int64 `json:"clients"`
	Capacity int64 `json:"capacity"`
	Median   int64 `json:"median"`
	P99      int64 `json:"p99"`
	Highest  int64 `json:"highest"`
	// Suggested is a line for the policy, or "" if there were too few clients to
	// tell. Above counts the clients that asked for more.
	Suggested string `json:"suggested,omitempty"`
	Above     int64  `json:"above_suggested"`
}

// Series counts requests in equal steps of time.
type Series struct {
	Start   time.Time `json:"start,omitzero"`
	Seconds int64     `json:"step_seconds"`
	Allowed []int64   `json:"allowed"`
	Refused []int64   `json:"refused"`
}

// Kind names a finding.
type Kind string

// The kinds, gravest first. The last three are innocent.
const (
	Guessing      Kind = "distributed-guessing"
	Spraying      Kind = "spraying"
	Flood         Kind = "distributed-flood"
	Scraping      Kind = "slow-scraping"
	SharedAddress Kind = "shared-address"
	RetryLoop     Kind = "retry-loop"
	Crawler       Kind = "crawler"
)

// Abuse reports whether the kind accuses someone.
func (k Kind) Abuse() bool { return k == Guessing || k == Spraying || k == Flood || k == Scraping }

// Finding is a pattern in the traffic of, or against, the value of one key.
type Finding struct {
	Kind  Kind   `json:"kind"`
	Key   string `json:"key"`
	Value string `json:"value"`
	// Action says that the policy, or what stands in front of it, should change.
	Action    bool      `json:"needs_action"`
	Addresses int64     `json:"addresses"`
	Requests  int64     `json:"requests"`
	Refused   int64     `json:"refused"`
	Accounts  int64     `json:"accounts,omitempty"`
	Route     string    `json:"route,omitempty"`
	Limit     string    `json:"limit,omitempty"`
	From      time.Time `json:"from"`
	To        time.Time `json:"to"`

	Message  string   `json:"message"`
	Evidence []string `json:"evidence"`
	// Involved lists the busiest of the addresses, accounts or keys counted above.
	Involved []Client `json:"involved,omitempty"`
	Remedy   string   `json:"remedy"`
	// Policy holds lines to add to the policy, if any would help.
	Policy string `json:"policy,omitempty"`
}

// NeedsAction reports whether any finding does.
func (r *Report) NeedsAction() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Action })
}

// SortedLimits returns the limits in the policy's order.
func (r *Report) SortedLimits() []*Limit {
	return slices.SortedFunc(maps.Values(r.Limits), func(a, b *Limit) int {
		return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.ID, b.ID))
	})
}

// SetLog adds the account of the lines that the requests were read from.
func (r *Report) SetLog(s accesslog.Stats) {
	r.Lines, r.Skipped, r.Unread = s.Lines, s.Skipped, nil
	for _, u := range s.Unread {
		u.Samples = slices.Clone(u.Samples)
		for i := range u.Samples {
			sample := &u.Samples[i]
			sample.File, sample.Text = visible(sample.File), visible(sample.Text)
		}
		r.Unread = append(r.Unread, u)
	}
	slices.SortStableFunc(r.Unread, func(a, b accesslog.Unread) int { return cmp.Compare(b.Lines, a.Lines) })
}
