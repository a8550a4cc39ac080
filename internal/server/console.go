package server

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/aforo-go/aforo/internal/console"
	"github.com/aforo-go/aforo/internal/store/memory"
	"github.com/aforo-go/aforo/internal/store/shared"
)

// minToken is long enough that guesses need no limit.
const minToken = 16

// startConsole follows startAdmin, whose address it records.
func (s *Server) startConsole() error {
	token, hint := strings.TrimSpace(s.config.AdminToken), "It is the service's AFORO_ADMIN_TOKEN."
	if token != "" && len(token) < minToken {
		return fmt.Errorf("--admin-token or AFORO_ADMIN_TOKEN must have at least %d characters; make one with: openssl rand -hex 16", minToken)
	}
	// A service with a shared store runs without a state folder, so this may fail.
	if dir := s.config.State; dir != "" {
		err := s.leaveCard()
		if err == nil && token == "" {
			token, err = keepToken(dir)
			hint = "It is in the file " + tokenFile + ", in the state folder that the service names when it starts."
		}
		if err != nil {
			s.config.Log.Warn("the state folder is not writable", "cause", err)
		} else if s.config.AdminToken == "" {
			s.config.Log.Info("console", "address", Reachable(s.URL(Admin))+console.Path, "token_file", tokenPath(dir))
		}
	}
	if token == "" {
		hint = "This service has none: start it with AFORO_ADMIN_TOKEN, or with a state folder."
		s.config.Log.Info("the console is locked, with nowhere to keep a token; set AFORO_ADMIN_TOKEN")
	}
	s.admin.Handle("/", console.New(console.Options{
		Limiter: s.limiter, Journal: s.journal, Health: s.consoleHealth, Token: token, TokenHint: hint, Log: s.config.Log,
	}))
	return nil
}

// ConsoleLink returns a link that opens the console of a service started with an AdminToken.
func (s *Server) ConsoleLink() string {
	return Reachable(s.URL(Admin)) + console.Link(s.config.AdminToken)
}

func (s *Server) consoleHealth() (h console.Health) {
	switch store := s.store.(type) {
	case *shared.Store:
		now := store.State()
		h.Store, h.Detail = "Shared", english.Plural(now.Instances, "instance", "")+" at "+store.Address()
		if now.Degraded {
			h.Store = "Out of reach"
			h.Troubles = append(h.Troubles, fmt.Sprintf("The shared store went out of reach %s (%v). Until it returns, each instance counts alone, and counters cannot be looked up or reset.",
				humanize.Time(now.Since), now.LastError))
		}
	case interface{ Stats() memory.Stats }:
		stats := store.Stats()
		h.Store, h.Detail = "Memory", fmt.Sprintf("%s of %s counters", humanize.Comma(stats.Keys), humanize.Comma(stats.MaxKeys))
		if 10*stats.Used >= 9*stats.MaxKeys {
			h.Troubles = append(h.Troubles, "The memory store is nearly full, and forgets counters to make room. Raise --max-keys.")
		}
	}
	if s.journal.Failing() {
		h.Troubles = append(h.Troubles, "The journal is not being saved. It waits in memory; the service's log has the cause.")
	}
	return h
}
