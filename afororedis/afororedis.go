// Package afororedis keeps a limiter's counters in Redis or Valkey, so that
// every instance of a service counts against the same limits.
//
//	store, err := afororedis.Open("redis://:password@localhost:6379", afororedis.Options{})
//	if err != nil {
//		return err
//	}
//	limiter, err := aforo.Load("aforo.yaml", aforo.Options{Store: store})
//
// docs/redis.md describes the URLs, and docs/guarantees.md what happens when
// the server fails.
package afororedis

import (
	"log/slog"
	"time"

	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/internal/store/shared"
)

// Options configure a Store. The zero value is ready to use.
type Options struct {
	// Timeout is the longest that a request waits for the server; 0 means 100 ms.
	Timeout time.Duration
	// Instances is how many instances share the server; 0 means 1. It matters
	// only until the server can be reached, where they find their own number.
	Instances int
	// Logger gets a line when the server fails and another when it returns; nil
	// means slog.Default().
	Logger *slog.Logger
}

// Store is for aforo.Options.Store, and is closed with the limiter that it is
// given to. It is safe for concurrent use.
type Store struct{ store.Store }

// Open connects to one server, a Sentinel group or a Cluster, as url says. A
// wrong URL, password or certificate is an error. A server that cannot be
// reached is not: limits follow on_store_failure until it answers.
func Open(url string, o Options) (*Store, error) {
	s, err := shared.Open(url, shared.Options{Timeout: o.Timeout, Instances: o.Instances, Logger: o.Logger})
	if err != nil {
		return nil, err
	}
	return &Store{s}, nil
}
