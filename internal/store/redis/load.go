package redis

import (
	"runtime"
	"sync/atomic"
	"time"
)

// crowd is how many waiting calls are enough to explain a timeout. If it is an
// outage that gathered them, Ping finds that out.
const crowd = maxFlights * maxBatch

// load holds the signs that tell a busy store from a silent one.
type load struct {
	waiting  atomic.Int64 // calls under way
	answered moment       // the last answer to a batch
	swamped  moment       // the last one that left a crowd waiting
}

func (l *load) noteAnswer() {
	l.answered.mark()
	if l.waiting.Load() > crowd {
		l.swamped.mark()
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

// starved reports whether this process is too short of CPU to have heard an
// answer by the deadline. Yielding puts the caller behind whoever would read it.
func starved(deadline time.Time) bool {
	runtime.Gosched()
	return time.Since(deadline) > 40*time.Millisecond
}
