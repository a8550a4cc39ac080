package server

import (
	"errors"
	"fmt"

	"github.com/aforo-go/aforo/internal/store/memory"
	"github.com/aforo-go/aforo/internal/store/memory/state"
	"github.com/aforo-go/aforo/internal/store/shared"
)

// storeHealth is the store's part of /readyz.
type storeHealth struct {
	Store     string `json:"store"` // memory, shared or degraded
	Instances int    `json:"instances"`
}

const degraded = "degraded"

func (s *Server) openStore() error {
	s.metrics.Gauge("aforo_store_degraded", "1 while the shared store is out of reach.", func() float64 {
		if s.health().Store == degraded {
			return 1
		}
		return 0
	})
	s.metrics.Gauge("aforo_instances", "Instances that share the store, as last known.", func() float64 { return float64(s.health().Instances) })
	if s.config.Store == "" || s.config.Store == "memory" {
		return s.openMemory()
	}
	return s.openShared()
}

func (s *Server) openMemory() error {
	options := memory.Options{MaxKeys: s.config.MaxKeys, Now: memory.SystemClock()}
	var counters *memory.Store
	if s.config.State == "" {
		counters = memory.New(options)
		s.store = counters
		s.config.Log.Info("counting in memory; a stop forgets the counters")
	} else {
		saved, err := state.Open(s.config.State, options, s.config.Log)
		if errors.Is(err, memory.ErrNewer) {
			return err
		} else if err != nil {
			return fmt.Errorf("%w (name one with --state DIR, or keep nothing with --state none)", err)
		}
		counters, s.store = saved.Store, saved
		s.config.Log.Info("counting in memory", "state", s.config.State, "restored_keys", counters.Stats().Keys)
	}
	s.health = func() storeHealth { return storeHealth{"memory", 1} }

	s.metrics.Gauge("aforo_memory_keys", "Counters in memory.", func() float64 { return float64(counters.Stats().Keys) })
	s.metrics.Gauge("aforo_memory_used_ratio", "How much of --max-keys is taken.", func() float64 {
		stats := counters.Stats()
		return float64(stats.Used) / float64(stats.MaxKeys)
	})
	s.metrics.Counter("aforo_memory_evictions_total", "Live counters forgotten to make room.", func() float64 { return float64(counters.Stats().Evictions) })
	s.metrics.Counter("aforo_memory_overflows_total", "Charges that found no room for a counter of their own.", func() float64 { return float64(counters.Stats().Overflows) })
	return nil
}

func (s *Server) openShared() error {
	remote, err := shared.Open(s.config.Store, shared.Options{
		Timeout: s.config.StoreTimeout, MaxKeys: s.config.MaxKeys, Instances: s.config.Instances, Logger: s.config.Log,
	})
	if err != nil {
		return fmt.Errorf("--store: %w", err)
	}
	s.store = remote
	s.config.Log.Info("counting in a shared store", "store", remote.Address())
	s.health = func() storeHealth {
		now := remote.State()
		if now.Degraded {
			return storeHealth{degraded, now.Instances}
		}
		return storeHealth{"shared", now.Instances}
	}
	s.metrics.Gauge("aforo_store_pending", "Charges that wait for the shared store's return.", func() float64 { return float64(remote.State().Pending) })
	s.metrics.Counter("aforo_store_dropped_total", "Charges that there was no room to keep in an outage.", func() float64 { return float64(remote.State().Dropped) })
	return nil
}
