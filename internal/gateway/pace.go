package gateway

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// minBodyRate is the slowest upload that can go on for ever, in bytes a second.
const minBodyRate = 500

// pacedListener gives every write to a client its own deadline.
type pacedListener struct {
	net.Listener
	timeout time.Duration
}

func (l pacedListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &pacedConn{c, l.timeout}, nil
}

type pacedConn struct {
	net.Conn
	timeout time.Duration
}

func (c *pacedConn) Write(b []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(b)
}

// CloseWrite lets net/http deliver a refusal before it closes on an unread body.
func (c *pacedConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

// pacedWriter guards what a connection's deadlines cannot: a request's body,
// and the answer on an HTTP/2 stream, which a client can stall by flow control.
type pacedWriter struct {
	http.ResponseWriter
	request *http.Request
	body    pacedBody
	timeout time.Duration
}

func pace(w http.ResponseWriter, r *http.Request, p patience) *pacedWriter {
	pw := &pacedWriter{ResponseWriter: w, request: r, timeout: p.write}
	pw.body = pacedBody{
		ReadCloser: r.Body,
		control:    *http.NewResponseController(w),
		stream:     r.ProtoMajor == 2,
		credit:     p.body,
		maxCredit:  p.body,
	}
	if r.ContentLength == 0 {
		pw.body.ended = true
		return pw
	}
	// net/http goes by the type of the original's Body to decide whether the
	// connection can be used again, so that one is left as it is.
	pw.request = r.WithContext(context.WithValue(r.Context(), bodyContext{}, &pw.body))
	pw.request.Body = &pw.body
	pw.body.rest()
	return pw
}

func (w *pacedWriter) WriteHeader(status int) {
	if status >= http.StatusOK && w.body.answer(status) && !w.body.stream {
		// To keep the connection, net/http would swallow the rest of the body
		// now, from under the upstream that is reading it.
		w.Header().Set("Connection", "close")
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *pacedWriter) Write(b []byte) (int, error) {
	w.writeBy(time.Now().Add(w.timeout))
	defer w.writeBy(time.Time{})
	return w.ResponseWriter.Write(b)
}

func (w *pacedWriter) FlushError() error {
	w.writeBy(time.Now().Add(w.timeout))
	defer w.writeBy(time.Time{})
	return w.body.control.Flush()
}

func (w *pacedWriter) Flush() { _ = w.FlushError() }

// Unwrap lets [http.ResponseController] hijack.
func (w *pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *pacedWriter) writeBy(deadline time.Time) {
	if w.body.stream {
		_ = w.body.control.SetWriteDeadline(deadline) // a closed stream fails the write itself
	}
}

// finish bounds what net/http still reads and writes after the handler.
func (w *pacedWriter) finish() {
	w.writeBy(time.Now().Add(w.timeout))
	w.body.finish()
}

// pacedBody gives the client a credit of time. Waiting for the client spends
// it, and each byte earns some back; waiting for the upstream costs nothing.
// Once the upstream has accepted the request the two may talk at any pace.
type pacedBody struct {
	io.ReadCloser
	control           http.ResponseController
	stream            bool // HTTP/2
	credit, maxCredit time.Duration

	// The proxy's transport reads on a goroutine that can outlive the handler.
	mu                                 sync.Mutex
	started, ended, accepted, finished bool
	err                                error
}

type bodyContext struct{}

// bodyError returns why the body of the request of ctx could not be read, or nil.
func bodyError(ctx context.Context) error {
	b, ok := ctx.Value(bodyContext{}).(*pacedBody)
	if !ok {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}

func (b *pacedBody) Read(p []byte) (int, error) {
	start := time.Now()
	if err := b.begin(start); err != nil {
		return 0, err
	}
	n, err := b.ReadCloser.Read(p)

	b.mu.Lock()
	defer b.mu.Unlock()
	b.credit = min(b.maxCredit, b.credit-time.Since(start)+time.Duration(n)*time.Second/minBodyRate)
	b.ended = err == io.EOF
	if err == nil || b.ended {
		b.rest()
	} else {
		b.err = err
	}
	return n, err
}

func (b *pacedBody) begin(now time.Time) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.ended:
		// The transport reads once more after the last byte. By then the answer
		// may have begun and net/http closed the body, and an error would end it.
		return io.EOF
	case b.finished:
		return http.ErrBodyReadAfterClose
	}
	b.started = true
	b.readBy(now.Add(b.credit))
	return nil
}

// rest sets the deadline that holds between reads. On HTTP/2 a deadline ends
// the body even if nobody is reading. On HTTP/1 it must stay, because net/http
// reads the rest of a refused request's body by itself.
func (b *pacedBody) rest() {
	switch {
	case b.stream:
		b.readBy(time.Time{})
	case !b.ended:
		b.readBy(time.Now().Add(b.credit))
	}
}

func (b *pacedBody) readBy(deadline time.Time) {
	if !b.accepted && !b.finished {
		_ = b.control.SetReadDeadline(deadline) // a closed connection fails the read itself
	}
}

// answer notes the final status, and reports whether the rest of the body may
// still have a reader.
func (b *pacedBody) answer(status int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended {
		return false
	}
	if status < http.StatusMultipleChoices {
		b.readBy(time.Time{})
		b.accepted = true
	}
	return b.started || b.accepted
}

func (b *pacedBody) finish() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.accepted {
		b.accepted = false
		b.rest()
	}
	b.finished = true
}
