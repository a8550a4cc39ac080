// Package usage reads what a request really cost from its answer, and
// estimates what a prompt will cost.
package usage

import (
	"io"
	"math"
	"mime"
	"net/http"
	"strconv"
	"strings"
)

// Larger figures are taken for faults: one of them would spend a whole budget.
const (
	maxCost   = 1e12
	maxTokens = 1e8
)

// Meter reads the cost from one answer. Its memory does not grow with the
// answer. It is not safe for concurrent use, and must be closed.
type Meter struct {
	header http.Header
	name   string // of the header that holds the cost, if one does

	body    io.Writer // nil if the body is not read
	decoder *decoder  // nil if the body is not compressed
	scanner scanner
	tally   tally
}

// A tally gathers a cost from the JSON documents of one answer.
type tally interface {
	visitor
	// done marks the line that ends an OpenAI stream.
	done()
	result() (cost int64, reported, final bool)
}

// NewMeter returns a Meter for an answer with header h. settle is header.X,
// body.a.b or llm.
func NewMeter(settle string, h http.Header) *Meter {
	if name, ok := strings.CutPrefix(settle, "header."); ok {
		return &Meter{header: h, name: http.CanonicalHeaderKey(name)}
	}
	m := &Meter{}
	media, _, _ := mime.ParseMediaType(h.Get("Content-Type")) // a malformed type is none
	stream := media == "text/event-stream"
	if path, ok := strings.CutPrefix(settle, "body."); ok {
		m.tally = &field{path: path}
	} else if settle == "llm" && (stream || strings.HasSuffix(media, "json")) {
		// An answer of any other type may be the model's own words.
		m.tally = &tokens{stream: stream}
	} else {
		return m
	}
	m.scanner.visitor = m.tally
	m.body = &m.scanner
	if stream {
		m.body = &events{scanner: &m.scanner, done: m.tally.done}
	}
	if coding := strings.ToLower(strings.Join(h.Values("Content-Encoding"), ",")); coding != "" && coding != "identity" {
		m.decoder = newDecoder(coding, m.body)
		m.body = m.decoder
	}
	return m
}

// Write takes the answer's next bytes, as they were sent. It does not keep p,
// waits for nothing but its own reading, and never fails.
func (m *Meter) Write(p []byte) (int, error) {
	if m.body != nil {
		if _, err := m.body.Write(p); err != nil {
			m.body = nil
		}
	}
	return len(p), nil
}

// Close returns the cost, if the answer reported one. final is false when the
// answer was cut or the figure is partial: the real cost may be higher. Only
// llm streams say when they end: for body.a.b, a cut between two events or
// lines is for the caller to notice.
func (m *Meter) Close() (cost int64, reported, final bool) {
	if m.name != "" {
		cost, reported = headerCost(m.header, m.name)
		return cost, reported, reported
	}
	if m.tally == nil {
		return 0, false, false
	}
	m.body = nil
	whole := m.decoder == nil || m.decoder.close() == nil
	cost, reported, final = m.tally.result()
	if !reported {
		return 0, false, false
	}
	return cost, true, final && whole && m.scanner.idle()
}

// Written estimates the tokens of the text that a model streamed, for an answer
// whose own figure never came. Call it after Close.
func (m *Meter) Written() int64 {
	if t, ok := m.tally.(*tokens); ok {
		return toTokens(t.written)
	}
	return 0
}

// headerCost returns the highest figure in a header or the trailer of that name.
func headerCost(h http.Header, name string) (cost int64, reported bool) {
	for _, values := range [...][]string{h[name], h[http.TrailerPrefix+name]} {
		for _, value := range values {
			if n, ok := figure(strings.TrimSpace(value), maxCost); ok {
				cost, reported = max(cost, n), true
			}
		}
	}
	return cost, reported
}

// figure reads a number from 0 to most, rounded up.
func figure(s string, most float64) (int64, bool) {
	if f, err := strconv.ParseFloat(s, 64); err == nil && f >= 0 && f <= most {
		return int64(math.Ceil(f)), true
	}
	return 0, false
}

// field tallies body.a.b. In a stream of documents the last figure holds.
type field struct {
	path           string
	next, cost     int64
	seen, reported bool
}

func (f *field) begin() { f.seen = false }

func (f *field) value(path, text []byte) {
	if string(path) == f.path {
		f.next, f.seen = figure(string(text), maxCost)
	}
}

func (f *field) end() {
	if f.seen {
		f.cost, f.reported = f.next, true
	}
}

func (f *field) weigh([]byte, int64) {}
func (f *field) done()               {}

func (f *field) result() (cost int64, reported, final bool) { return f.cost, f.reported, true }
