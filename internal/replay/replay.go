// Package replay runs access logs through the engine, on the logs' own clock.
package replay

import (
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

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
	p, err := newPlayer(o.Policy, o.Decided)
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

	collector := report.NewCollector(report.Options{Policy: o.Policy})
	if err := p.pipe(ctx, logs, collector, o.Progress); err != nil {
		return nil, err
	}
	r := collector.Report()
	r.SetLog(logs.Stats())
	if r.Requests == 0 && r.Skipped > 0 {
		return nil, unreadable(r)
	}
	r.Notes = append(p.notes(r, logs.Stats().Zoneless, o.Log.Zone), r.Notes...)
	return r, nil
}

// batch is requests on their way from the reader, through the engine, to the collector.
type batch struct {
	entries []*accesslog.Entry
	seen    []report.Observation // one for each entry
}

const (
	batchSize = 512
	batches   = 12
)

// pipe reads, decides and collects at the same time, each in the log's order.
func (p *player) pipe(ctx context.Context, logs *accesslog.Reader, collector *report.Collector, progress func(read, total int64)) error {
	free, read, decided := make(chan *batch, batches), make(chan *batch, batches), make(chan *batch, batches)
	for range batches {
		free <- &batch{seen: make([]report.Observation, batchSize)}
	}
	stages, ctx := errgroup.WithContext(ctx)
	stages.Go(func() error {
		defer close(read)
		for {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case b := <-free:
				err := b.fill(logs)
				if read <- b; errors.Is(err, io.EOF) {
					return nil
				} else if err != nil {
					return err
				}
			}
		}
	})
	stages.Go(func() error {
		defer close(decided)
		for b := range read {
			for i, e := range b.entries {
				if err := p.play(e, &b.seen[i]); err != nil {
					return err
				}
			}
			decided <- b
		}
		return nil
	})
	for b := range decided {
		for i := range b.entries {
			collector.Add(&b.seen[i])
		}
		if free <- b; progress != nil {
			progress(logs.Progress())
		}
	}
	return stages.Wait()
}

func (b *batch) fill(logs *accesslog.Reader) error {
	for b.entries = b.entries[:0]; len(b.entries) < batchSize; {
		e, err := logs.Next()
		if err != nil {
			return err
		}
		b.entries = append(b.entries, e)
	}
	return nil
}

func unreadable(r *report.Report) error {
	cause := r.Unread[0]
	at := cause.Samples[0]
	if at.Text != "" {
		cause.Reason += "\n  " + at.Text
	}
	return fmt.Errorf("no request could be read\n%s:%d: %s", at.File, at.Line, cause.Reason)
}
