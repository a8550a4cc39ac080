// Package replay runs access logs through the engine, on the logs' own clock.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/accesslog"
	"github.com/aforo-go/aforo/internal/report"
	"github.com/aforo-go/aforo/policy"
)

// Options says what to replay the logs through, and how to read them.
type Options struct {
	// Policy may be nil, which leaves only the findings.
	Policy *policy.Policy
	// Log is completed with the fields that the policy needs.
	Log accesslog.Options
	// Progress, if set, is told now and then how many bytes have been read, of
	// a total that is -1 if unknown.
	Progress func(read, total int64)
	// Decided, if set, is told of each request and the decision on it.
	Decided func(*accesslog.Entry, aforo.Decision)
}

// Run replays the logs at paths. It fails if none of their lines is a request.
func Run(ctx context.Context, paths []string, o Options) (*report.Report, error) {
	p, err := newPlayer(o.Policy)
	if err != nil {
		return nil, err
	}
	defer p.limiter.Close()
	o.Log.Fields, o.Log.ForwardedHeader = logFields(p.policy), p.policy.ClientIPHeader
	logs, err := accesslog.Open(paths, o.Log)
	if err != nil {
		return nil, err
	}
	defer logs.Close()

	reading, stop := context.WithCancel(ctx)
	defer stop()
	batches := make(chan []*accesslog.Entry, 16)
	var readErr error
	go func() {
		defer close(batches)
		readErr = read(reading, logs, batches)
	}()
	for batch := range batches {
		for _, e := range batch {
			if err != nil {
				break // and wait for the reader to stop
			}
			var d aforo.Decision
			if d, err = p.play(ctx, e); err != nil {
				stop()
			} else if o.Decided != nil {
				o.Decided(e, d)
			}
		}
		if o.Progress != nil {
			o.Progress(logs.Progress())
		}
	}
	if err := cmp.Or(err, readErr); err != nil {
		return nil, err
	}

	r := p.collector.Report()
	r.SetLog(logs.Stats())
	if r.Requests == 0 && r.Skipped > 0 {
		return nil, unreadable(r)
	}
	r.Notes = append(p.notes(r, logs.Stats().Zoneless, o.Log.Zone), r.Notes...)
	return r, nil
}

func read(ctx context.Context, logs *accesslog.Reader, batches chan<- []*accesslog.Entry) (err error) {
	for err == nil {
		batch := make([]*accesslog.Entry, 0, 1024)
		for len(batch) < cap(batch) && err == nil {
			var e *accesslog.Entry
			if e, err = logs.Next(); err == nil {
				batch = append(batch, e)
			}
		}
		batches <- batch
		err = cmp.Or(ctx.Err(), err)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func unreadable(r *report.Report) error {
	cause := r.Unread[0]
	at := cause.Samples[0]
	if at.Text != "" {
		cause.Reason += "\n  " + at.Text
	}
	return fmt.Errorf("no request could be read\n%s:%d: %s", at.File, at.Line, cause.Reason)
}

// player decides logged requests, and hands the decisions to a collector.
type player struct {
	policy    *policy.Policy // with the keys that need no declaration
	limiter   *aforo.Limiter
	collector *report.Collector
	now       time.Time
	tally     tally
	// keysInTarget says that a line may have keys without having fields.
	keysInTarget bool

	// Scratch space for one request.
	keys      []aforo.KeyValue
	header    http.Header
	forwarded []string
	seen      report.Observation
}

func newPlayer(given *policy.Policy) (_ *player, err error) {
	p := &player{
		policy: prepare(given), collector: report.NewCollector(report.Options{Policy: given}),
		forwarded: make([]string, 1),
	}
	p.keysInTarget = inTarget(p.policy)
	p.header = http.Header{http.CanonicalHeaderKey(cmp.Or(p.policy.ClientIPHeader, "X-Forwarded-For")): p.forwarded}
	p.limiter, err = aforo.New(p.policy, aforo.Options{Now: func() time.Time { return p.now }, Observe: p.observe})
	return p, err
}

func (p *player) observe(_ context.Context, ev *aforo.Event) {
	if ev.Outcome != nil {
		return
	}
	p.seen.Client, p.seen.Cost = ev.Client, ev.Cost
	// Most lines of most logs have no keys, and are spared the search for them.
	if len(p.keys) > 0 || p.keysInTarget {
		p.seen.Keys = ev.Keys()
	}
	for i := range ev.Checks {
		p.seen.Checks = append(p.seen.Checks, report.CheckOf(&ev.Checks[i]))
	}
}

func (p *player) play(ctx context.Context, e *accesslog.Entry) (aforo.Decision, error) {
	p.now = e.Time
	req, outcome := p.question(e)
	p.seen = report.Observation{
		Time: e.Time, Client: e.Addr, Method: e.Method, Target: e.Target, UserAgent: e.UserAgent,
		Status: e.Status, Result: outcome.Result, Checks: p.seen.Checks[:0],
	}
	if req.Rule != "" && !hasRule(p.policy, req.Rule) {
		p.tally.unknownRules++
		p.collector.Add(&p.seen)
		return aforo.Decision{Allowed: true}, nil
	}
	d, err := p.limiter.Decide(ctx, req)
	if err != nil {
		return d, err
	}
	p.seen.Verdict, p.seen.RetryAfter = d.Verdict, d.RetryAfter
	p.collector.Add(&p.seen)
	p.tally.add(e, &p.seen, req.Cost > 0 || outcome.Cost != nil)
	if d.Ticket.IsZero() {
		return d, nil
	}
	if unanswered(e) {
		// Nobody knows how it would have ended. Calling it a failure would accuse
		// the innocent, so it spends its reserved cost and no failure.
		outcome = aforo.Outcome{Result: aforo.Succeeded}
		p.tally.addUnanswered(p.policy, &p.seen)
	}
	return d, p.limiter.Settle(ctx, d.Ticket, outcome)
}

var results = map[accesslog.Result]aforo.Result{
	accesslog.Succeeded: aforo.Succeeded, accesslog.Failed: aforo.Failed, accesslog.Unreached: aforo.Unreached,
}

// question returns what to ask the engine about e, and how the request ended.
func (p *player) question(e *accesslog.Entry) (aforo.Request, aforo.Outcome) {
	req := aforo.Request{Door: aforo.DoorLog, Method: e.Method, Host: e.Host, Target: e.Target, Peer: e.Addr}
	outcome := aforo.Outcome{Status: e.Status}
	if e.Forwarded != "" {
		p.forwarded[0], req.Header = e.Forwarded, p.header
	}
	p.keys = p.keys[:0]
	for _, f := range e.Fields {
		if f.Name != costField || p.policy.Key(costField) != nil {
			p.keys = append(p.keys, aforo.Key(f.Name, f.Value))
		} else if cost, err := strconv.ParseInt(f.Value, 10, 64); err == nil {
			outcome.Cost = &cost
		}
	}
	req.Keys = p.keys
	if d := e.Decision; d != nil {
		req.Rule, req.Cost, outcome.Cost, outcome.Result = d.Rule, d.Cost, d.Settled, results[d.Result]
	}
	return req, outcome
}

// unanswered reports whether a limiter or a proxy answered in the application's place.
func unanswered(e *accesslog.Entry) bool {
	if d := e.Decision; d != nil {
		return d.Verdict != "" && d.Verdict != aforo.Allowed.String()
	}
	// nginx refuses with 503 unless it is told otherwise.
	return e.Status == http.StatusTooManyRequests || e.Status == http.StatusBadGateway || e.Status == http.StatusServiceUnavailable
}
