// Package metrics counts what a running service does, for Prometheus. Every
// label comes from the policy or from a fixed list, never from a client.
package metrics

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/store"
)

// Metrics is safe for concurrent use.
type Metrics struct {
	registry  *prometheus.Registry
	decisions *decisions
	reloads   *prometheus.CounterVec
	current   prometheus.Gauge
	latency   prometheus.Histogram
}

// New returns metrics with the Go runtime's and the process's among them.
func New() *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry(), decisions: newDecisions()}
	m.registry.MustRegister(m.decisions, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(m.registry)
	m.reloads = add.NewCounterVec(prometheus.CounterOpts{
		Name: "aforo_reloads_total", Help: "Reloads of the policy, by result.",
	}, []string{"result"})
	m.reloads.WithLabelValues("ok")
	m.reloads.WithLabelValues("failed")
	m.current = add.NewGauge(prometheus.GaugeOpts{
		Name: "aforo_policy_current", Help: "0 while the policy file cannot be loaded and an earlier policy is in force.",
	})
	m.current.Set(1)
	m.latency = add.NewHistogram(prometheus.HistogramOpts{
		Name: "aforo_store_duration_seconds", Help: "Time that a decision waited for the store.",
		Buckets: []float64{1e-5, 1e-4, 25e-5, 5e-4, .001, .0025, .005, .01, .025, .05, .1, .25, 1},
	})
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Gauge adds a figure that is read at each scrape.
func (m *Metrics) Gauge(name, help string, read func() float64) {
	promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
}

// Counter is Gauge for a figure that only grows.
func (m *Metrics) Counter(name, help string, read func() float64) {
	promauto.With(m.registry).NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, read)
}

// Reloaded counts an attempt to reload the policy.
func (m *Metrics) Reloaded(ok bool) {
	result, current := "failed", 0.0
	if ok {
		result, current = "ok", 1
	}
	m.reloads.WithLabelValues(result).Inc()
	m.current.Set(current)
}

// Timed returns s with the latency of its decisions measured.
func (m *Metrics) Timed(s aforo.Store) aforo.Store { return timedStore{s, m.latency} }

type timedStore struct {
	aforo.Store
	latency prometheus.Histogram
}

func (s timedStore) Take(ctx context.Context, now int64, ops []store.Op) error {
	start := time.Now()
	err := s.Store.Take(ctx, now, ops)
	s.latency.Observe(time.Since(start).Seconds())
	return err
}
