// Package journal remembers what the limits refused, and counts what they
// allowed. Requests are folded in memory; a goroutine saves them to a [Shelf],
// from which [Read] makes a report.
package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// MaxAge is how long the journal remembers.
	MaxAge = 30 * 24 * time.Hour
	// maxSize bounds a shelf, and maxUnsaved what an instance holds in memory.
	maxSize    = 64 << 20
	maxUnsaved = 8 << 20

	segmentLength = 10 * time.Minute
	// Refusals are saved at the next tick, and mere totals after quietDelay. A
	// segment is written whole each time, so a large one waits longer.
	tick           = time.Second
	quietDelay     = 10 * time.Second
	bytesPerSecond = 32 << 10

	saveTimeout = 3 * time.Second
	trimTimeout = time.Minute
)

// Options are a journal's surroundings.
type Options struct {
	// Shelf may be nil, which keeps the journal in memory alone.
	Shelf Shelf
	// HidePath takes the secrets out of a path that a limit counts by.
	HidePath func(string) string
	Log      *slog.Logger
}

// Journal is one instance's writer. It is safe for concurrent use.
type Journal struct {
	options  Options
	instance string
	tally    *tally
	// unsaved holds the segments that the shelf lacks, or has an earlier state of.
	unsaved *memory
	failing atomic.Bool
	trimmed time.Time // when the shelf last was

	mu      sync.Mutex
	minutes []minute  // of the open segment; the last is the one in hand
	due     time.Time // when the open segment is to be packed; zero if it is unchanged
	rested  time.Time // before which it is not

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Open starts a journal, which must be closed.
func Open(o Options) *Journal {
	j := &Journal{options: o, instance: rand.Text()[:8], tally: newTally(o.HidePath), unsaved: newMemory()}
	j.minutes = []minute{newMinute(time.Now())}
	var ctx context.Context
	ctx, j.stop = context.WithCancel(context.Background())
	j.running.Go(func() { every(ctx, tick, func() { j.pack(false); j.report(j.save(ctx)) }) })
	j.running.Go(func() {
		j.trim(ctx)
		every(ctx, time.Minute, func() { j.trim(ctx) })
	})
	return j
}

func every(ctx context.Context, period time.Duration, do func()) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			do()
		}
	}
}

// Close saves what is left. A failure is logged: it should not fail a clean stop.
func (j *Journal) Close() error {
	j.stop()
	j.running.Wait()
	j.pack(true)
	if err := j.save(context.Background()); err != nil {
		j.options.Log.Error("the unsaved part of the journal is lost", "cause", err)
	}
	return nil
}

// Failing reports whether the last attempt to save failed.
func (j *Journal) Failing() bool { return j.failing.Load() }

func newMinute(now time.Time) minute {
	return minute{Start: now.UTC().Truncate(time.Minute), Passed: map[string]int64{}}
}

// pack takes in the tally, and moves the open segment to unsaved if it is due.
func (j *Journal) pack(force bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	now := time.Now()
	current, next := &j.minutes[len(j.minutes)-1], newMinute(now)
	// If the clock steps back, the minute in hand goes on: an earlier segment
	// must not be opened again, and written over.
	minuteEnds := next.Start.After(current.Start)
	segmentEnds := minuteEnds && !next.Start.Truncate(segmentLength).Equal(current.Start.Truncate(segmentLength))
	switch objections, requests := j.tally.collect(current, minuteEnds); {
	case objections:
		j.due = now
	case requests && j.due.IsZero():
		j.due = now.Add(quietDelay)
	}
	if !j.due.IsZero() && (force || segmentEnds || !now.Before(later(j.due, j.rested))) {
		data := encode(j.minutes)
		j.unsaved.set(segmentName(current.Start, j.instance), data)
		j.due, j.rested = time.Time{}, now.Add(time.Duration(len(data)/bytesPerSecond)*time.Second)
	}
	switch {
	case segmentEnds:
		j.minutes = []minute{next}
	case minuteEnds && current.isEmpty():
		*current = next
	case minuteEnds:
		j.minutes = append(j.minutes, next)
	}
}

func (m *minute) isEmpty() bool { return m.Allowed == 0 && len(m.Passed) == 0 && len(m.Entries) == 0 }

// save replaces whole segments, so one that is sent twice is not counted twice.
func (j *Journal) save(ctx context.Context) error {
	if j.options.Shelf == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	for name, data := range j.unsaved.all() {
		if err := j.options.Shelf.put(ctx, name, data); err != nil {
			return err
		}
		j.unsaved.removeIfSame(name, data)
	}
	return nil
}

func (j *Journal) report(err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	switch was := j.failing.Swap(err != nil); {
	case err != nil && !was:
		j.options.Log.Warn("the journal is not being saved; it waits in memory", "cause", err)
	case err == nil && was:
		j.options.Log.Info("the journal is being saved again")
	}
}

func (j *Journal) trim(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, trimTimeout)
	defer cancel()
	_ = trim(ctx, j.unsaved, maxUnsaved) // memory does not fail
	// A shelf can be large, and grows by one segment an instance in ten minutes.
	if now := time.Now(); j.options.Shelf != nil && now.Sub(j.trimmed) >= segmentLength && trim(ctx, j.options.Shelf, maxSize) == nil {
		j.trimmed = now
	}
}
