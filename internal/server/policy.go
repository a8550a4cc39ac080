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
	s.watch("policy", s.reloadPolicy, file).unfinished = s.policyShrank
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

// policyShrank reports whether the file holds a valid policy with fewer limits
// than the one in force, as the first half of a file can.
func (s *Server) policyShrank() bool {
	p, err := loadPolicy(s.config.PolicyFile)
	if err != nil || countLimits(p) >= countLimits(s.limiter.Policy()) {
		return false
	}
	s.config.Log.Info("the policy file has lost limits and may be half written; SIGHUP loads it at once",
		"file", s.config.PolicyFile, "waiting", doubtPolls*pollEvery)
	return true
}

func countLimits(p *policy.Policy) (n int) {
	for _, rule := range p.Rules {
		n += max(len(rule.Limits), 1) // a rule may guard by other means
	}
	return n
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
