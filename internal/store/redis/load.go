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
	crowd = maxFlights * maxBatch // if answers come at all, or calls came in a rush
)

// load holds the signs that tell a busy server from a silent one.
type load struct {
	waiting atomic.Int64 // calls under way
	arrived atomic.Int64 // calls ever made
	lap     moment       // when the last half of a crowd had arrived
	rushed  moment       // when that last took under an eighth of the timeout
	// leader is, for each lane, the first lane on the same server.
	leader [lanes]atomic.Int32
	signs  [lanes]signs // of each leader's server
}

type signs struct {
	answered moment // the last answer to a batch
	swamped  moment // the last sign of overload
}

func (l *load) signsOf(lane int) *signs { return &l.signs[l.leader[lane].Load()] }

// enter takes note of a call. A rush is judged here, and not by the calls that
// time out, since a failed batch wakes old and young ones in any order.
func (s *Store) enter() {
	s.waiting.Add(1)
	if s.arrived.Add(1)%(crowd/2) != 0 {
		return
	}
	if s.lap.mark() < s.timeout/8 {
		s.rushed.mark()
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
	if s.waiting.Load() > crowd && s.rushed.within(2*s.timeout) {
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

// moment is a time on the monotonic clock. Its zero value is long ago.
type moment struct{ sinceEpoch atomic.Int64 }

var epoch = time.Now().Add(-10 * 365 * 24 * time.Hour)

// mark sets m to now, and returns how long ago it was.
func (m *moment) mark() time.Duration {
	now := time.Since(epoch)
	return now - time.Duration(m.sinceEpoch.Swap(int64(now)))
}

func (m *moment) within(d time.Duration) bool {
	return time.Since(epoch)-time.Duration(m.sinceEpoch.Load()) < d
}
