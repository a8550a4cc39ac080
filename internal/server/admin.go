package server

import (
	"encoding/json"
	"io"
	"net/http"

	"github.com/aforo-go/aforo/internal/gateway"
)

func (s *Server) startAdmin() error {
	s.admin.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	s.admin.HandleFunc("GET /readyz", s.ready)
	s.admin.Handle("GET /metrics", s.metrics.Handler())
	return s.listen(&listener{
		name: Admin, flag: "--admin", scheme: "http", address: s.config.Admin,
		service: gateway.NewServer(s.admin, nil, s.config.Log),
	})
}

// ready answers 200 in an outage of the store too: a balancer that dropped
// every degraded instance would drop them all.
func (s *Server) ready(w http.ResponseWriter, _ *http.Request) {
	ready := !s.stopping.Load()
	w.Header().Set("Content-Type", "application/json")
	if !ready {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.NewEncoder(w).Encode(struct {
		Ready bool `json:"ready"`
		storeHealth
	}{ready, s.health()})
}
