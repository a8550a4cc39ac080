package server

import (
	"fmt"
	"net/http"

	"github.com/aforo-go/aforo/internal/journal"
	"github.com/aforo-go/aforo/internal/redact"
	"github.com/aforo-go/aforo/internal/requestlog"
	"github.com/aforo-go/aforo/internal/store/shared"
)

// startRecords opens the journal and the access log. It follows startLimiter, so
// that they close while the store is still open.
func (s *Server) startRecords() error {
	hide := redact.Following(s.limiter.Policy)
	options := journal.Options{HidePath: hide, Log: s.config.Log}
	if remote, ok := s.store.(*shared.Store); ok {
		options.Shelf = journal.Redis(remote)
	} else if s.config.State != "" {
		options.Shelf = journal.Folder(s.config.State)
	}
	s.journal = journal.Open(options)
	s.observers, s.closers = append(s.observers, s.journal.Observe), append(s.closers, s.journal.Close)
	s.metrics.Gauge("aforo_journal_failing", "1 while the journal cannot be saved.", func() float64 {
		if s.journal.Failing() {
			return 1
		}
		return 0
	})

	if s.config.AccessLog == "" {
		return nil
	}
	var err error
	if s.requests, err = requestlog.Open(s.config.AccessLog, hide, s.config.Log); err != nil {
		return fmt.Errorf("--access-log: %w", err)
	}
	s.observers, s.closers = append(s.observers, s.requests.Observe), append(s.closers, s.requests.Close)
	s.metrics.Counter("aforo_access_log_dropped_total", "Requests left out of the access log.", func() float64 { return float64(s.requests.Dropped()) })
	return nil
}

// logged lets the access log, if there is one, see the gateway's answers.
func (s *Server) logged(gateway http.Handler) http.Handler {
	if s.requests == nil {
		return gateway
	}
	return s.requests.Gateway(gateway)
}
