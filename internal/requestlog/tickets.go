package requestlog

import (
	"maps"
	"slices"
	"time"

	"github.com/aforo-go/aforo"
)

// The line of a request whose ticket travels waits for its settlement, but not
// for long, since the ticket may go to another instance or to none.
const (
	holdFor = 45 * time.Second // a replay can put a line back by a minute
	maxHeld = 4096
	// maxHeldTarget keeps the held lines small.
	maxHeldTarget = 4 << 10
)

func (l *Log) hold(ticket aforo.Ticket, n *line) bool {
	if ticket.IsZero() || len(n.Target) > maxHeldTarget {
		return false
	}
	text, err := ticket.MarshalText()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil || len(l.held) == maxHeld {
		return false
	}
	key := string(text)
	l.held[key], n.timer = n, time.AfterFunc(holdFor, func() { l.release(key, nil) })
	return true
}

// release writes a held line, with its outcome if there is one.
func (l *Log) release(ticket string, o *aforo.Outcome) {
	l.mu.Lock()
	n := l.held[ticket]
	delete(l.held, ticket)
	l.mu.Unlock()
	if n == nil {
		return
	}
	if n.timer.Stop(); o != nil {
		n.settle(o)
	}
	l.write(n)
}

func (l *Log) releaseAll() {
	l.mu.Lock()
	tickets := slices.Collect(maps.Keys(l.held))
	l.mu.Unlock()
	for _, ticket := range tickets {
		l.release(ticket, nil)
	}
}
