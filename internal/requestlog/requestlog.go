// Package requestlog writes aforo's own access log, in the format of package
// accesslog. A request never waits for the file.
package requestlog

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/felixge/httpsnoop"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/accesslog"
)

const maxUserAgent = 512

// Log is safe for concurrent use.
type Log struct {
	hide    func(target string) string
	sink    *sink
	buffers sync.Pool

	mu   sync.Mutex
	held map[string]*line // by ticket
}

// Open appends to the file at path. hide takes the secrets out of a target.
func Open(path string, hide func(target string) string, log *slog.Logger) (*Log, error) {
	file, err := openFile(path)
	if err != nil {
		return nil, err
	}
	return newLog(file, hide, log), nil
}

func newLog(out io.WriteCloser, hide func(string) string, log *slog.Logger) *Log {
	return &Log{hide: hide, sink: newSink(out, log), held: map[string]*line{}, buffers: sync.Pool{New: func() any { return new([]byte) }}}
}

// Dropped counts the lines that were never written.
func (l *Log) Dropped() int64 { return l.sink.dropped.Load() }

// Close writes what is left.
func (l *Log) Close() error {
	l.releaseAll()
	return l.sink.close()
}

// line is a request whose end may be yet to come.
type line struct {
	accesslog.Entry
	decision accesslog.Decision
	settled  bool
	timer    *time.Timer // while it is held
}

type lineContext struct{}

// Gateway logs the requests for next, the limiter's middleware, as each ends.
func (l *Log) Gateway(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := &line{}
		var status int
		defer func() { // after a panic too, as when a stream is cut
			if n.Decision == nil {
				peer, _ := netip.ParseAddrPort(r.RemoteAddr)
				n.Time, n.Addr, n.Method, n.Host, n.Target = time.Now(), peer.Addr().Unmap(), r.Method, r.Host, r.RequestURI
			}
			if !n.settled {
				n.Status = status
			}
			l.write(n)
		}()
		next.ServeHTTP(watchStatus(w, &status), r.WithContext(context.WithValue(r.Context(), lineContext{}, n)))
		status = cmp.Or(status, http.StatusOK)
	})
}

// Observe suits [aforo.Options.Observe]. It logs the decisions of the doors that
// see no answer, and completes those of [Log.Gateway].
func (l *Log) Observe(ctx context.Context, ev *aforo.Event) {
	n, watched := ctx.Value(lineContext{}).(*line)
	switch {
	case ev.Outcome != nil && watched:
		n.settle(ev.Outcome)
	case ev.Outcome != nil:
		if text, err := ev.Ticket.MarshalText(); err == nil {
			l.release(string(text), ev.Outcome)
		}
	case watched:
		n.decide(ev)
	default:
		n = &line{}
		if n.decide(ev); !ev.Decision.Allowed {
			n.Status = ev.Decision.Status()
		}
		if !l.hold(ev.Decision.Ticket, n) {
			l.write(n)
		}
	}
}

func (n *line) decide(ev *aforo.Event) {
	req, d := ev.Request, &ev.Decision
	agent := req.Header.Get("User-Agent")
	n.Entry = accesslog.Entry{
		Time: ev.Time, Addr: ev.Client, Method: req.Method, Host: req.Host, Target: req.Target,
		UserAgent: agent[:min(len(agent), maxUserAgent)], Decision: &n.decision,
	}
	n.decision = accesslog.Decision{Rule: req.Rule, Verdict: d.Verdict.String(), RetryAfter: d.RetryAfter, Cost: ev.Cost}
	if !d.Allowed {
		n.decision.Limit = d.Limit
	}
	for _, also := range req.Also {
		n.decision.Also = append(n.decision.Also, accesslog.NamedRule(also))
	}
	keys := ev.Keys()
	n.Fields = make([]accesslog.Field, len(keys))
	for i, kv := range keys {
		n.Fields[i] = accesslog.Field(kv)
	}
}

var results = map[aforo.Result]accesslog.Result{
	aforo.Succeeded: accesslog.Succeeded, aforo.Failed: accesslog.Failed, aforo.Unreached: accesslog.Unreached,
}

// settle keeps the status that the limits went by, which is 0 for a client that left.
func (n *line) settle(o *aforo.Outcome) {
	n.settled, n.Status, n.decision.Result = true, o.Status, results[o.Result]
	if o.Cost != nil {
		n.decision.Settled = new(*o.Cost)
	}
}

func (l *Log) write(n *line) {
	n.Target = l.hide(n.Target)
	b := l.buffers.Get().(*[]byte)
	*b = n.Append((*b)[:0])
	l.sink.add(*b)
	l.buffers.Put(b)
}

// watchStatus notes the final status, if one is set outright.
func watchStatus(w http.ResponseWriter, status *int) http.ResponseWriter {
	return httpsnoop.Wrap(w, httpsnoop.Hooks{
		WriteHeader: func(next httpsnoop.WriteHeaderFunc) httpsnoop.WriteHeaderFunc {
			return func(code int) {
				if code >= http.StatusOK {
					*status = cmp.Or(*status, code)
				}
				next(code)
			}
		},
		Hijack: func(next httpsnoop.HijackFunc) httpsnoop.HijackFunc {
			return func() (net.Conn, *bufio.ReadWriter, error) {
				*status = http.StatusSwitchingProtocols
				return next()
			}
		},
	})
}
