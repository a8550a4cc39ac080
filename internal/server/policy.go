package server

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/aforo-go/aforo/policy"
)

// loosePolicy is for a start without a policy file. It stops one address from
// flooding, and little else.
func loosePolicy() *policy.Policy {
	return &policy.Policy{Rules: []policy.Rule{{
		Name:   "flood",
		Routes: []string{"/*"},
		Limits: []policy.Limit{{By: []string{policy.KeyIP}, Rate: policy.Rate{Max: 1200, Per: time.Minute}}},
	}}}
}

func (s *Server) firstPolicy() (*policy.Policy, error) {
	file := s.config.PolicyFile
	if file == "" {
		return s.config.Policy, nil
	}
	s.watch("policy", s.reloadPolicy, file)
	p, err := loadPolicy(file)
	switch {
	case err == nil:
		s.config.Log.Info("policy loaded", "file", file, "rules", len(p.Rules))
	case errors.Is(err, fs.ErrNotExist) && s.config.PolicyOptional:
		s.config.Log.Warn("no policy file, so the only limit is 1200 requests a minute for each address; write one with: aforo init", "file", file)
		return loosePolicy(), nil
	}
	return p, err
}

func loadPolicy(file string) (*policy.Policy, error) {
	p, err := policy.Load(file)
	if err == nil && len(p.Rules) == 0 {
		return nil, fmt.Errorf("%s has no rules, so nothing would be limited", file)
	}
	return p, err
}

func (s *Server) reloadPolicy() error {
	err := s.applyPolicy()
	s.metrics.Reloaded(err == nil)
	return err
}

func (s *Server) applyPolicy() error {
	p, err := loadPolicy(s.config.PolicyFile)
	if err != nil {
		return err
	}
	if err := s.limiter.Reload(p); err != nil {
		return err
	}
	s.metrics.Declare(p)
	if s.gateway != nil {
		return s.gateway.Follow(p)
	}
	return nil
}
