package gateway

import (
	"log"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// boundedLog is for errors that a client can cause at will. It passes five at
// once and then one every ten seconds, and counts those that it leaves out.
func boundedLog(logger *slog.Logger) *log.Logger {
	return log.New(&boundedWriter{logger: logger, pace: rate.NewLimiter(rate.Every(10*time.Second), 5)}, "", 0)
}

type boundedWriter struct {
	logger  *slog.Logger
	pace    *rate.Limiter
	skipped atomic.Int64
}

func (w *boundedWriter) Write(line []byte) (int, error) {
	if !w.pace.Allow() {
		w.skipped.Add(1)
		return len(line), nil
	}
	logger := w.logger
	if n := w.skipped.Swap(0); n > 0 {
		logger = logger.With("not_logged", n)
	}
	logger.Warn("request failed", "error", strings.TrimSpace(string(line)))
	return len(line), nil
}
