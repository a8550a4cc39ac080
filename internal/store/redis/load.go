package redis

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/aforo-go/aforo/internal/store/fallback"
)

// How many waiting calls show that it is load which holds them up. An outage
// gathers a queue too, so the fewer there are, the more other evidence it takes.
const (
	queue = 32                    // if answers come, but late
	crowd = maxFlights * maxBatch // if answers come at all, or it gathered in a rush
)

// load holds the signs that tell a busy server from a silent one.
type load struct {
	waiting  atomic.Int64 // calls under way
	gathered moment       // when they last became a crowd
	// leader is, for each lane, the first lane on the same server.
	leader [lanes]atomic.Int32
	signs  [lanes]signs // of each leader's server
}

type signs struct {
	answered moment // the last answer to a batch
	swamped  moment // the last sign of overload
}

func (l *load) signsOf(lane int) *signs { return &l.signs[l.leader[lane].Load()] }

func (l *load) enter() {
	if l.waiting.Add(1) == crowd+1 {
		l.gathered.mark()
	}
}

// noteAnswer takes note of an answer to a call that had until deadline.
func (s *Store) noteAnswer(lane int, deadline time.Time) {
	server := s.signsOf(lane)
	server.answered.mark()
	if n := s.waiting.Load(); n > crowd || n > queue && time.Until(deadline) < s.timeout*3/4 {
		server.swamped.mark()
	}
}

// explain tells a timeout that load explains from one that it does not.
func (s *Store) explain(err error, lane int, deadline time.Time) error {
	if !timedOut(err) {
		return err
	}
	server, waited := s.signsOf(lane), s.timeout+time.Since(deadline)
	// In an outage at any usual rate, the first calls to time out are older than
	// the crowd, and package fallback has stopped asking before the others do.
	if s.waiting.Load() > crowd && !s.gathered.within(waited-s.timeout/4) {
		server.swamped.mark()
	}
	if starved(deadline, s.timeout) || server.answered.within(waited-s.timeout/2) || server.swamped.within(s.patience) {
		return fmt.Errorf("%w: %w", fallback.ErrBusy, err)
	}
	return fmt.Errorf("no answer within %v: %w", min(s.timeout, waited).Round(time.Millisecond), err)
}

// timedOut includes the client's own timeout, which fails a whole pipeline.
func timedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}

// starved reports whether this process is too short of CPU to have heard an
// answer in time. Yielding puts the caller behind whoever would read it.
func starved(deadline time.Time, timeout time.Duration) bool {
	runtime.Gosched()
	return time.Since(deadline) > timeout*2/5
}

// findServers learns which lanes of a Cluster share a server. On failure what
// was known stays.
func (s *Store) findServers(ctx context.Context, c *conn) {
	ranges, _ := c.Do(ctx, c.B().ClusterSlots().Build().ToPipe()).ToArray()
	leaders := map[string]int32{}
	for lane := range int32(lanes) {
		probe := c.B().Get().Key(string(s.appendStem(nil, int(lane)))).Build()
		slot := int64(probe.Slot())
		for _, r := range ranges {
			// A range is its first and last slot, then its primary's host, port and id.
			fields, _ := r.ToArray()
			if len(fields) < 3 {
				continue
			}
			first, _ := fields[0].AsInt64()
			last, _ := fields[1].AsInt64()
			if primary, _ := fields[2].ToArray(); len(primary) > 2 && first <= slot && slot <= last {
				id, _ := primary[2].ToString()
				if _, known := leaders[id]; !known {
					leaders[id] = lane
				}
				s.leader[lane].Store(leaders[id])
			}
		}
	}
}

// moment is a time on the monotonic clock. Its zero value is never.
type moment struct{ sinceStart atomic.Int64 }

var start = time.Now()

func (m *moment) mark() { m.sinceStart.Store(int64(time.Since(start))) }

func (m *moment) within(d time.Duration) bool {
	at := time.Duration(m.sinceStart.Load())
	return at != 0 && time.Since(start)-at < d
}
