package requestlog

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/DeRuina/timberjack"
	"golang.org/x/time/rate"
)

const (
	// The file is rotated at fileMegabytes, and so many old ones are kept, gzipped.
	fileMegabytes = 100
	oldFiles      = 10

	maxQueued = 8 << 20
	// gathering lets lines share one write.
	gathering = 20 * time.Millisecond
	// closeTimeout keeps a pipe that nobody reads from holding up a stop.
	closeTimeout = 5 * time.Second
)

// openFile rotates only a regular file. "-" is standard output.
func openFile(path string) (io.WriteCloser, error) {
	if path == "-" || path == "/dev/stdout" {
		return os.Stdout, nil // which cannot be opened anew if it is a socket
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && (!info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/dev/shm/")) {
		return f, nil
	}
	// A line that a crash has torn must not take the next one with it.
	if last := []byte{'\n'}; err == nil && info.Size() > 0 {
		if _, err = f.ReadAt(last, info.Size()-1); last[0] != '\n' {
			_, err = f.WriteString("\n")
		}
	}
	return &timberjack.Logger{
		Filename: path, MaxSize: fileMegabytes, MaxBackups: oldFiles, Compression: "gzip", AppendTimeAfterExt: true, FileMode: 0o600,
	}, errors.Join(err, f.Close())
}

// sink writes lines on a goroutine of its own, and drops those that it has no room for.
type sink struct {
	out     io.WriteCloser
	log     *slog.Logger
	dropped atomic.Int64
	warning rate.Sometimes

	mu     sync.Mutex
	queued []byte

	wake, stop, stopped chan struct{}
}

func newSink(out io.WriteCloser, log *slog.Logger) *sink {
	s := &sink{
		out: out, log: log, warning: rate.Sometimes{First: 1, Interval: time.Minute},
		wake: make(chan struct{}, 1), stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	go s.run()
	return s
}

func (s *sink) add(line []byte) {
	s.mu.Lock()
	first, fits := len(s.queued) == 0, len(s.queued)+len(line) <= maxQueued
	if fits {
		s.queued = append(s.queued, line...)
	}
	s.mu.Unlock()
	if !fits {
		s.drop(1, errors.New("requests come faster than the file takes them"))
	} else if first {
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}

// drop warns on another goroutine: the service's own log may be what is stuck.
func (s *sink) drop(lines int, cause error) {
	total := s.dropped.Add(int64(lines))
	s.warning.Do(func() { go s.log.Warn("the access log is dropping lines", "dropped", total, "cause", cause) })
}

func (s *sink) run() {
	defer close(s.stopped)
	var batch []byte
	for last := false; !last; {
		select {
		case <-s.wake:
			time.Sleep(gathering)
		case <-s.stop:
			last = true
		}
		s.mu.Lock()
		batch, s.queued = s.queued, batch[:0]
		s.mu.Unlock()
		if len(batch) == 0 {
			continue
		}
		if n, err := s.out.Write(batch); err != nil {
			s.drop(bytes.Count(batch[n:], []byte{'\n'}), err)
			if n > 0 {
				s.add([]byte{'\n'}) // ends the torn line
			}
		}
	}
}

func (s *sink) close() error {
	close(s.stop)
	select {
	case <-s.stopped:
	case <-time.After(closeTimeout):
		return errors.New("the access log's last lines could not be written")
	}
	if n := s.dropped.Load(); n > 0 {
		s.log.Warn("the access log lacks some requests", "dropped", n)
	}
	return s.out.Close()
}
