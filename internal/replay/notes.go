package replay

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/aforo-go/aforo/internal/accesslog"
	"github.com/aforo-go/aforo/internal/report"
	"github.com/aforo-go/aforo/policy"
)

// tally counts what makes a replay less than the truth, for the report's notes.
type tally struct {
	// untrusted counts requests from a private address whose forwarding header was not believed.
	untrusted int64
	// repeated counts requests from the same private address as the one before.
	repeated     int64
	last         netip.Addr
	unanswered   int64
	unknownRules int64
	statusless   int64
	hosts, costs bool // some line has one
}

func (t *tally) add(e *accesslog.Entry, seen *report.Observation, hasCost bool) {
	t.hosts, t.costs = t.hosts || e.Host != "", t.costs || hasCost
	switch {
	case seen.Client != e.Addr || !e.Addr.IsPrivate() && !e.Addr.IsLoopback():
	case e.Forwarded != "" && e.Forwarded != e.Addr.String():
		t.untrusted++
	case e.Addr == t.last:
		t.repeated++
	}
	if t.last = seen.Client; e.Status == 0 && (e.Decision == nil || e.Decision.Result == "") {
		t.statusless++
	}
}

// addUnanswered counts a request of unknown outcome if a limit needed to know it.
func (t *tally) addUnanswered(p *policy.Policy, seen *report.Observation) {
	if slices.ContainsFunc(p.Rules, func(r policy.Rule) bool {
		return len(r.Success) > 0 && slices.ContainsFunc(seen.Checks, func(c report.Check) bool { return c.Rule == r.Name })
	}) {
		t.unanswered++
	}
}

func (p *player) notes(r *report.Report, zoneless int64, zone *time.Location) (notes []string) {
	t := &p.tally
	say := func(n int64, format string) {
		if n > 0 {
			notes = append(notes, fmt.Sprintf(format, humanize.Comma(n)))
		}
	}
	if r.Requests == 0 {
		notes = append(notes, "The logs are empty.")
	}
	if len(p.policy.Rules) == 0 {
		notes = append(notes, `No policy was replayed, so nothing is refused. Name one with --policy, or write one with "aforo init".`)
	}
	if zone == nil {
		say(zoneless, "Times without a zone (%s) were read as UTC. Name another with --zone.")
	}
	say(t.untrusted, "Requests that came through a private address (%s) were counted as that address. If it is your proxy, add it to trusted_proxies.")
	if r.Requests >= 100 && 100*t.repeated >= 95*r.Requests {
		say(t.repeated, "Nearly all requests (%s) follow one from the same private address. If it is a proxy, log X-Forwarded-For and list it in trusted_proxies.")
	}
	if 2*t.statusless > r.Requests {
		say(t.statusless, "Most requests (%s) have no status, so their failures cannot be told from their successes.")
	}
	say(t.unanswered, "The policy lets in attempts (%s) that the log shows were turned away. Their outcome is unknown, so they count as no failure, and limits on failures may refuse more than is shown.")
	say(t.unknownRules, "Questions about rules that the policy does not have (%s) were let through.")
	stats := p.store.Stats()
	say(stats.Evictions+stats.Overflows, "More counters were live at once than the memory store holds, and some (%s) were lost, as they would be in a gateway without Redis.")
	for _, rule := range p.policy.Rules {
		if !t.hosts && slices.ContainsFunc(rule.Routes, namesHost) {
			notes = append(notes, fmt.Sprintf("The rule %s names a host and the log has none, so that route matched nothing.", rule.Name))
		}
		matched := slices.ContainsFunc(rule.Limits, func(l policy.Limit) bool {
			seen := r.Limits[rule.LimitID(&l)]
			return l.Count == policy.CountCost && seen.Matched > seen.Unassessed
		})
		if matched && !t.costs && (rule.Cost.Settle != "" || rule.Cost.Reserve != nil) {
			notes = append(notes, fmt.Sprintf("The log has no cost, so the rule %s was charged its default. Name a field with --field cost=NAME.", rule.Name))
		}
	}
	return notes
}

func namesHost(route string) bool {
	target := route[strings.LastIndexByte(route, ' ')+1:]
	return !strings.HasPrefix(target, "/")
}
