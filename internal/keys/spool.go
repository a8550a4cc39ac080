package keys

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"sync/atomic"
)

// maxOnDisk bounds the uploads that the whole process holds in temporary files.
const maxOnDisk = 2 << 30

var onDisk atomic.Int64

// spool holds what was read of a body: in file, then in tail.
type spool struct {
	file   *os.File
	inFile int64
	tail   bytes.Buffer
}

// takeIn reads r's body, up to limit bytes, of which inMemory at most stay in
// memory. It leaves r with a body that gives all that the first would have.
func takeIn(r *http.Request, inMemory, limit int64) (*spool, *Fault) {
	s := new(spool)
	s.tail.Grow(int(min(max(r.ContentLength, 0), 32<<10)) + bytes.MinRead)
	f, err := s.fill(r.Body, inMemory, limit)
	putBack(r, s.reader(), err)
	return s, f
}

// putBack restores what was read of r's body, and the error that ended it, if any.
func putBack(r *http.Request, read io.Reader, err error) {
	var rest io.Reader = r.Body
	if err != nil {
		rest = failed{err}
	}
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(read, rest), r.Body}
}

// fill returns the error that ended body, which is io.EOF if it is whole and nil
// if some is left.
func (s *spool) fill(body io.Reader, inMemory, limit int64) (*Fault, error) {
	for {
		_, err := io.CopyN(&s.tail, body, min(inMemory, limit-s.inFile)+1)
		var tooLarge *http.MaxBytesError
		var timeout interface{ Timeout() bool }
		switch {
		case err == io.EOF: //nolint:errorlint // CopyN returns it bare; a wrapped one is a failure
			return nil, err
		case errors.As(err, &tooLarge):
			return errTooLarge, err
		case errors.As(err, &timeout) && timeout.Timeout():
			return errTimeout, err
		case err != nil:
			return errBroken, err
		case s.size() > limit:
			return errTooLarge, nil
		case !s.spill():
			return errNoRoom, nil
		}
	}
}

// spill moves the tail to the file. What cannot be written stays in the tail.
func (s *spool) spill() bool {
	if onDisk.Load()+int64(s.tail.Len()) > maxOnDisk {
		return false
	}
	if s.file == nil {
		file, err := os.CreateTemp("", "aforo-upload-")
		if err != nil {
			return false
		}
		s.file = file
		_ = os.Remove(file.Name()) // Windows refuses while it is open; close tries again
	}
	n, err := s.tail.WriteTo(s.file)
	s.inFile += n
	onDisk.Add(n)
	return err == nil
}

func (s *spool) size() int64 { return s.inFile + int64(s.tail.Len()) }

func (s *spool) reader() io.Reader {
	tail := bytes.NewReader(s.tail.Bytes())
	if s.file == nil {
		return tail
	}
	return io.MultiReader(io.NewSectionReader(s.file, 0, s.inFile), tail)
}

func (s *spool) close() {
	if !errors.Is(s.file.Close(), os.ErrClosed) {
		onDisk.Add(-s.inFile)
		_ = os.Remove(s.file.Name())
	}
}

// failed repeats the error that ended a body.
type failed struct{ err error }

func (f failed) Read([]byte) (int, error) { return 0, f.err }
