// Package shared opens the store of a fleet: Redis or Valkey behind the outage
// handling of package fallback.
package shared

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/aforo-go/aforo/internal/store/fallback"
	"github.com/aforo-go/aforo/internal/store/memory"
	"github.com/aforo-go/aforo/internal/store/redis"
)

// DefaultTimeout is the Timeout of zero Options.
const DefaultTimeout = redis.DefaultTimeout

// Options configure a Store. The zero value is ready to use.
type Options struct {
	// Timeout is the longest that a request waits for the store.
	Timeout time.Duration
	// MaxKeys caps the local store, which stands in during an outage.
	MaxKeys int
	// Instances and Logger are those of fallback.Options.
	Instances int
	Logger    *slog.Logger
}

// State is what Store.State returns.
type State = fallback.State

// Store is a store.Store that also reports its State.
type Store struct {
	*fallback.Store
	redis *redis.Store
}

// Open connects to the store at url. A mistake that waiting will not cure, such
// as a wrong password, is an error. A store out of reach starts degraded.
func Open(url string, o Options) (*Store, error) {
	if o.Timeout < 0 || o.Instances < 0 {
		return nil, errors.New("the store's timeout and the number of instances must not be negative")
	}
	remote, err := redis.New(url, redis.Options{Timeout: o.Timeout})
	if err != nil {
		return nil, err
	}
	mistake := func(err error) error {
		if err = redis.Misconfiguration(err); err != nil {
			return fmt.Errorf("store at %s: %w", remote.Address(), err)
		}
		return nil
	}
	if err := mistake(remote.Ping(context.Background())); err != nil {
		return nil, err
	}
	log := cmp.Or(o.Logger, slog.Default()).With("store", remote.Address())
	warnOfEviction(remote.Client(), log)
	local := memory.New(memory.Options{MaxKeys: o.MaxKeys, Now: memory.SystemClock()})
	s := &Store{fallback.New(remote, local, fallback.Options{Instances: o.Instances, Logger: log}), remote}
	// New has tried again, and may be the first to have had an answer.
	if err := mistake(s.State().LastError); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// warnOfEviction keeps quiet if the server will not say.
func warnOfEviction(client rueidis.Client, log *slog.Logger) {
	if client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	info, err := client.Do(ctx, client.B().Info().Section("memory").Build()).ToString()
	if err == nil && !strings.Contains(info, "\nmaxmemory:0\r") && !strings.Contains(info, "\nmaxmemory_policy:noeviction") {
		log.Warn("store evicts keys when it is full, which resets their counters; set maxmemory-policy to noeviction")
	}
}

// Client returns the current client, or nil while there is no connection. It is
// replaced after a fault, so ask again for each use, and do not close it.
func (s *Store) Client() rueidis.Client { return s.redis.Client() }

// Prefix returns the start of every key, as in "aforo:".
func (s *Store) Prefix() string { return s.redis.Prefix() }

// Address names the servers, without credentials.
func (s *Store) Address() string { return s.redis.Address() }
