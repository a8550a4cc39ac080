package redis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/internal/store/fallback"
)

const (
	// maxFlights keeps the server at work on one batch while the next travels.
	maxFlights = 2
	// maxBatch bounds the ops in a batch, and so how long it blocks the server.
	maxBatch = 256

	grace = 5 * time.Millisecond
)

// lane gathers the calls that may share a script call. It never waits for
// more: calls queue only while maxFlights batches are under way.
type lane struct {
	mu      sync.Mutex
	flights int
	queue   []*call
	index   int
}

// call is one encoded Take or Adjust. One that failed is not used again,
// because a batch may still refer to it.
type call struct {
	names, payload []byte
	ops            int
	replySize      int
	deadline       time.Time

	reply string
	err   error
	done  chan struct{}
	timer *time.Timer

	sent, abandoned bool // guarded by the lane
}

// batch holds the buffers of one script call.
type batch struct {
	calls   []*call
	keys    []string
	payload []byte
}

var (
	callPool = sync.Pool{New: func() any {
		return &call{done: make(chan struct{}, 1), timer: time.NewTimer(time.Hour)}
	}}
	batchPool = sync.Pool{New: func() any { return new(batch) }}
)

// send runs ops, which share l, in one atomic step.
func (s *Store) send(ctx context.Context, r request, l *lane, ops []store.Op) error {
	c := callPool.Get().(*call)
	c.names, c.payload = c.names[:0], appendRequest(c.payload[:0], r, ops)
	c.ops, c.replySize, c.deadline, c.sent = len(ops), 0, r.deadline, false
	if r.verb == verbTake {
		c.replySize = len(ops) * resultSize
	}
	for i := range ops {
		c.names = s.appendName(c.names, &ops[i])
	}

	var err error
	if s.enqueue(l, c, r.inline) {
		s.flyAlone(l, c)
		err = c.err
	} else {
		err = l.await(ctx, c)
	}
	if err != nil {
		return s.explain(err, l.index, r.deadline)
	}
	if r.verb == verbTake {
		readResults(c.reply, ops)
	}
	callPool.Put(c)
	return nil
}

// enqueue hands c to a flight. If the lane is idle and inline is set, it
// leaves the flight to the caller instead, and returns true.
func (s *Store) enqueue(l *lane, c *call, inline bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if inline && l.flights == 0 {
		l.flights++
		return true
	}
	l.queue = append(l.queue, c)
	if l.flights < maxFlights {
		l.flights++
		go s.drain(l)
	}
	return false
}

func (l *lane) await(ctx context.Context, c *call) error {
	c.timer.Reset(time.Until(c.deadline))
	defer c.timer.Stop()
	err := context.DeadlineExceeded
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		err = ctx.Err()
	case <-c.timer.C:
		// If this process was held up, the answer may be waiting to be read.
		if time.Since(c.deadline) > grace {
			c.timer.Reset(grace)
			select {
			case <-c.done:
				return c.err
			case <-c.timer.C:
			}
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !c.sent {
		c.abandoned = true
		return fmt.Errorf("%w: %w", err, fallback.ErrNotApplied)
	}
	select {
	case <-c.done:
		return c.err
	default:
		return err
	}
}

func (s *Store) flyAlone(l *lane, c *call) {
	b := batchPool.Get().(*batch)
	b.calls = append(b.calls[:0], c)
	s.fly(l, b, c.deadline)
	batchPool.Put(b)
	<-c.done

	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) > 0 {
		go s.drain(l)
	} else {
		l.flights--
	}
}

// drain sends batches until the queue is empty. A batch outlasts its callers'
// timeout, so that a slow answer costs no connection and shows a live server.
func (s *Store) drain(l *lane) {
	b := batchPool.Get().(*batch)
	for l.fill(b) {
		s.fly(l, b, time.Now().Add(s.patience))
	}
	batchPool.Put(b)
}

// fill moves waiting calls into b. If there are none, it ends the flight.
func (l *lane) fill(b *batch) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	b.calls = b.calls[:0]
	taken, ops := 0, 0
	for ; taken < len(l.queue) && ops < maxBatch; taken++ {
		if c := l.queue[taken]; !c.abandoned {
			c.sent = true
			b.calls, ops = append(b.calls, c), ops+c.ops
		}
	}
	l.queue = slices.Delete(l.queue, 0, taken)
	if len(b.calls) == 0 {
		l.flights--
	}
	return len(b.calls) > 0
}

// fly makes one script call and answers each of b's calls.
func (s *Store) fly(l *lane, b *batch, deadline time.Time) {
	b.keys, b.payload = b.keys[:0], b.payload[:0]
	size := 0
	for _, c := range b.calls {
		for name := range slices.Chunk(c.names, len(c.names)/c.ops) {
			b.keys = append(b.keys, rueidis.BinaryString(name))
		}
		b.payload = append(b.payload, c.payload...)
		size += c.replySize
	}
	reply, err := s.count(b, deadline)
	if err == nil && len(reply) != size {
		err = fmt.Errorf("a reply of %d bytes where %d were due", len(reply), size)
	}
	if err != nil {
		b.payload = nil // a pipeline may have yet to write it
	} else {
		s.noteAnswer(l.index, b.calls[0].deadline)
	}
	for _, c := range b.calls {
		if c.err = err; err == nil {
			c.reply, reply = reply[:c.replySize], reply[c.replySize:]
		}
		c.done <- struct{}{}
	}
}

func (s *Store) count(b *batch, deadline time.Time) (string, error) {
	c := s.conn.Load()
	if c == nil {
		return "", errOffline
	}
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	reply, err := counters.run(ctx, c, b.keys, rueidis.BinaryString(b.payload))
	if err == nil {
		return reply, nil
	}
	if replied(err, "READONLY") {
		s.hangUp(c)
	}
	if errors.Is(err, rueidis.ErrNoSlot) || isDialError(err) ||
		replied(err, "READONLY", "OOM", "LOADING", "BUSY", "CLUSTERDOWN", "MASTERDOWN", "MISCONF", "NOREPLICAS") {
		err = fmt.Errorf("%w: %w", err, fallback.ErrNotApplied)
	}
	return "", err
}
