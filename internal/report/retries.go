package report

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"strings"
	"time"

	"github.com/aforo-go/aforo"
)

// A loop repeats one refused request before its time, and keeps at it. Tabs
// that reload together repeat it too, but in one instant and then no more.
const (
	loopRetries = 30
	loopMoments = 15 // separate instants among them; more retries need fewer
	tightLoop   = 200
	moment      = 200 * time.Millisecond
	// assumedWait stands for a Retry-After that the log does not have.
	assumedWait = 5 * time.Second
)

// retries finds clients that ignore Retry-After. It looks only at 429s that were
// really sent: a client cannot ignore a refusal that happens only in a replay.
type retries struct {
	scope *scope
	loops *table[loop, *loop]
}

type loop struct {
	span
	who          aforo.KeyValue
	route, limit string
	wait         time.Duration // told by the last refusal
	longest      time.Duration

	run     struct{ early, moments, timely int64 }
	early   int64
	looping bool
}

func (l *loop) notable() bool { return l.looping }
func (l *loop) weight() int64 { return l.early }
func (l *loop) size() int     { return 0 }

func newRetries(s *scope) *retries { return &retries{s, newTable[loop](s, time.Hour)} }

func (d *retries) add(r *request) {
	if !r.turnedAway {
		return
	}
	l, fresh := d.loops.touch(r.who()*31+maphash.Comparable(seed, [3]string{r.Method, r.Target, r.account.Value}), r.second)
	switch gap := r.Time.Sub(l.to); {
	case fresh:
		l.who, l.route = d.scope.whoName(r), strings.Clone(r.route())
	case gap < l.wait:
		l.retry(1, min(1, int64(gap/moment)))
	case gap < l.wait+assumedWait:
		l.run.timely++
	default:
		l.run.early, l.run.moments, l.run.timely = 0, 0, 0
	}
	l.add(r)
	l.wait, l.longest = cmp.Or(r.RetryAfter, assumedWait), max(l.longest, r.RetryAfter)
	if !d.scope.refusalsOnly {
		l.wait = max(l.wait, 2*time.Second) // logs round to the second
	}
	if folded, length := r.count-1, r.end().Sub(r.Time); folded > 0 && length/time.Duration(folded) < max(l.wait, time.Second) {
		l.retry(folded, min(folded, int64(length/moment)))
	}
	for _, c := range r.Checks {
		if l.limit == "" && c.refused() && !c.Shadow {
			l.limit = visible(c.Limit)
		}
	}
}

func (l *loop) retry(n, moments int64) {
	run := &l.run
	l.early, run.early, run.moments = l.early+n, run.early+n, run.moments+moments
	l.looping = l.looping || run.early >= 3*run.timely &&
		(run.early >= tightLoop || run.early >= loopRetries && run.early*run.moments >= loopRetries*loopMoments)
}

func (d *retries) findings(known *suspects) (found []Finding) {
	// A client is named once, for its worst loop.
	worst := map[aforo.KeyValue]*loop{}
	for l := range d.loops.all {
		if w := worst[l.who]; l.looping && !known.has(l.who) && (w == nil || cmp.Or(cmp.Compare(l.early, w.early), cmp.Compare(l.route, w.route)) > 0) {
			worst[l.who] = l
		}
	}
	for who, l := range worst {
		known.names[who] = true
		f := l.finding(RetryLoop, who.Name, who.Value)
		f.Route, f.Limit = l.route, l.limit
		f.Message = fmt.Sprintf("%s retries without waiting for Retry-After.", subject(who))
		f.Evidence = []string{fmt.Sprintf("One request to %s was answered 429 %s times in %s; %s of them were retries that came too soon.",
			l.route, number(l.requests), l.length(), number(l.early))}
		if l.longest > 0 {
			f.Evidence = append(f.Evidence, fmt.Sprintf("The policy asks it to wait up to %s.", duration(l.longest)))
		}
		f.Remedy = "This looks like a bug, not an attack. Ask the client's owner to honour Retry-After and to back off. Refusals cost no quota, so the policy need not change."
		found = append(found, f)
	}
	return found
}
