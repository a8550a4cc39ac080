package aforo

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/felixge/httpsnoop"

	"github.com/aforo-go/aforo/internal/human"
	"github.com/aforo-go/aforo/internal/outcome"
	"github.com/aforo-go/aforo/internal/usage"
	"github.com/aforo-go/aforo/policy"
)

// exchange watches the answer to a request whose limits depend on it.
type exchange struct {
	limiter *Limiter
	guard   *human.Guard
	tab     *tab // nil if only a known device is at stake
	logins  []login
	writer  http.ResponseWriter
	request *http.Request

	// packedLater reports that middleware around this one will compress the
	// answer, and has already said so in its header.
	packedLater bool

	answered bool
	whole    bool                    // the handler returned, with the client still there
	meters   map[string]*usage.Meter // by the rule's `settle`

	record outcome.Record[Result]
}

func (x *exchange) serve(next http.Handler) {
	ctx := x.request.Context()
	x.packedLater = x.writer.Header().Get("Content-Encoding") != ""
	defer x.finish() // after a panic too, as when the proxy's stream is cut
	next.ServeHTTP(x.wrap(), x.request.WithContext(x.record.Attach(ctx)))
	x.answer(http.StatusOK)
	x.whole = ctx.Err() == nil
}

func (x *exchange) wrap() http.ResponseWriter {
	write := func(p []byte) (int, error) {
		x.answer(http.StatusOK)
		n, err := x.writer.Write(p)
		for _, m := range x.meters {
			_, _ = m.Write(p) // a meter never fails
		}
		return n, err
	}
	return httpsnoop.Wrap(x.writer, httpsnoop.Hooks{
		WriteHeader: func(next httpsnoop.WriteHeaderFunc) httpsnoop.WriteHeaderFunc {
			return func(status int) {
				if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
					x.answer(status)
				}
				next(status)
			}
		},
		Write: func(httpsnoop.WriteFunc) httpsnoop.WriteFunc { return write },
		ReadFrom: func(httpsnoop.ReadFromFunc) httpsnoop.ReadFromFunc {
			return func(src io.Reader) (int64, error) { return io.Copy(writerFunc(write), src) }
		},
		Flush: func(next httpsnoop.FlushFunc) httpsnoop.FlushFunc {
			return func() { x.answer(http.StatusOK); next() }
		},
		Hijack: func(next httpsnoop.HijackFunc) httpsnoop.HijackFunc {
			return func() (net.Conn, *bufio.ReadWriter, error) {
				x.answer(http.StatusSwitchingProtocols)
				return next()
			}
		},
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// report adds to what is known of the outcome, and returns all of it.
func (x *exchange) report(o Outcome) Outcome {
	return Outcome(x.record.Add(outcome.Facts[Result](o)))
}

// answer runs once, before the status is sent.
func (x *exchange) answer(status int) {
	if x.answered {
		return
	}
	x.answered = true
	ctx := x.request.Context()
	o := x.report(Outcome{})
	switch {
	case ctx.Err() != nil:
		// What a handler writes for a client that has left says nothing of the work.
		o = x.report(Outcome{Result: cmp.Or(o.Result, Failed)})
	case o.Status == 0:
		o = x.report(Outcome{Status: status})
	}
	for _, login := range x.logins {
		if login.rule.succeeded(o, true) {
			x.guard.Remember(ctx, x.writer, x.request, login.account)
		}
	}
	if x.tab == nil {
		return
	}
	// If the store fails the charge stands, which errs on the safe side.
	_ = x.limiter.settleFailures(context.WithoutCancel(ctx), x.tab, o)
	for i := range x.tab.items {
		if from := x.tab.items[i].settledFrom(); from != "" && x.meters[from] == nil {
			if x.meters == nil {
				x.meters = map[string]*usage.Meter{}
			}
			x.meters[from] = x.newMeter(from)
		}
	}
}

func (x *exchange) newMeter(from string) *usage.Meter {
	h := x.writer.Header()
	if x.packedLater && !strings.HasPrefix(from, "header.") {
		h = http.Header{"Content-Type": h["Content-Type"]}
	}
	return usage.NewMeter(from, h)
}

func (x *exchange) finish() {
	if x.tab == nil {
		return
	}
	o := x.report(Outcome{})
	for from, m := range x.meters {
		cost, found, final := m.Close()
		if written := m.Written(); written > 0 && !final {
			// The client may have asked for no figure, or left before it came.
			cost, found = max(cost, x.tab.prompt+written), true
		}
		if found && o.Cost == nil {
			// A model's stream marks its own end. Any other, cut between events, looks complete.
			x.tab.measure(from, cost, final && (x.whole || from == settleLLM || strings.HasPrefix(from, "header.")))
		}
	}
	_ = x.limiter.Settle(x.request.Context(), Ticket{x.tab}, o)
}

// measure notes the figure that the answer reported at from.
func (t *tab) measure(from string, cost int64, final bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range t.items {
		if it := &t.items[i]; it.settledFrom() == from {
			if it.cost = new(cost); !final {
				it.cost = new(max(cost, it.op.Amount)) // a cut stream costs at least its reservation
			}
		}
	}
}

// settledFrom returns where the answer reports the item's cost, or "".
func (it *item) settledFrom() string {
	if lim := it.variant.limit; lim.count == policy.CountCost {
		return lim.rule.Cost.Settle
	}
	return ""
}
