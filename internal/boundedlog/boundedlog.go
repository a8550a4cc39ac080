// Package boundedlog is for errors that a client can cause at will.
package boundedlog

import (
	"log"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// New returns a log that passes five lines at once and then one every ten
// seconds, as warnings under message, and counts those that it leaves out.
func New(logger *slog.Logger, message string) *log.Logger {
	return log.New(&writer{logger: logger, message: message, pace: rate.NewLimiter(rate.Every(10*time.Second), 5)}, "", 0)
}

type writer struct {
	logger  *slog.Logger
	message string
	pace    *rate.Limiter
	skipped atomic.Int64
}

func (w *writer) Write(line []byte) (int, error) {
	if !w.pace.Allow() {
		w.skipped.Add(1)
		return len(line), nil
	}
	logger := w.logger
	if n := w.skipped.Swap(0); n > 0 {
		logger = logger.With("not_logged", n)
	}
	logger.Warn(w.message, "error", strings.TrimSpace(string(line)))
	return len(line), nil
}
