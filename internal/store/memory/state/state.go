// Package state keeps a memory store in a folder, so that its counters and its
// secret survive a restart.
package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/aforo-go/aforo/internal/store/memory"
)

// Interval is the time between snapshots, and so about what a crash can lose.
const Interval = 10 * time.Second

// ErrInUse reports that another store has the folder open.
var ErrInUse = errors.New("another aforo process is using it; give each instance a folder of its own")

// Store is a memory store that saves itself every Interval and at Close.
type Store struct {
	*memory.Store
	path  string
	close func() error
}

// Open creates or locks dir and loads the snapshot in it. A damaged snapshot is
// renamed and logged, and the store starts empty. One from a newer version is
// left as it is, and Open fails with memory.ErrNewer.
func Open(dir string, o memory.Options, log *slog.Logger) (*Store, error) {
	s, err := open(dir, o, log)
	if err != nil {
		return nil, fmt.Errorf("state folder %s: %w", dir, err)
	}
	return s, nil
}

func open(dir string, o memory.Options, log *slog.Logger) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, ErrInUse
	}
	s := &Store{path: filepath.Join(dir, "counters")}
	if err := s.load(o, log); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	// Saving at once keeps a new secret, and shows that the folder is writable.
	if err := s.save(); err != nil {
		return nil, errors.Join(err, s.Store.Close(), lock.Unlock())
	}
	ctx, stop := context.WithCancel(context.Background())
	var saver sync.WaitGroup
	saver.Go(func() { s.keepSaving(ctx, log) })
	s.close = sync.OnceValue(func() error {
		stop()
		saver.Wait()
		return errors.Join(s.Store.Close(), s.save(), lock.Unlock())
	})
	return s, nil
}

// Close saves the counters and frees the folder. It may be called more than once.
func (s *Store) Close() error { return s.close() }

func (s *Store) load(o memory.Options, log *slog.Logger) error {
	snapshot, err := os.ReadFile(s.path)
	if err == nil {
		s.Store, err = memory.Load(snapshot, o)
	}
	switch {
	case errors.Is(err, memory.ErrDamaged):
		aside := s.path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000Z")
		if err := os.Rename(s.path, aside); err != nil {
			return err
		}
		log.Error("starting with empty counters and a new generated secret", "cause", err, "kept_as", aside)
	case errors.Is(err, memory.ErrNewer):
		return fmt.Errorf("%w; run that version, or remove %s to start with empty counters", err, s.path)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	s.Store = memory.New(o)
	return nil
}

func (s *Store) keepSaving(ctx context.Context, log *slog.Logger) {
	tick := time.NewTicker(Interval)
	defer tick.Stop()
	failing := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		if !failing && !s.Changed() {
			continue
		}
		err := s.save()
		switch {
		case err != nil && !failing:
			log.Error("counters are not being saved; a restart would lose recent ones", "cause", err)
		case err == nil && failing:
			log.Info("counters are being saved again")
		}
		failing = err != nil
	}
}

// save replaces the snapshot atomically. The lock lets the draft have a fixed
// name, so crashes cannot litter the folder.
func (s *Store) save() error {
	draft := s.path + ".new"
	f, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		err = errors.Join(s.Save(f), f.Sync(), f.Close())
	}
	if err == nil {
		err = os.Rename(draft, s.path)
	}
	if err != nil {
		return fmt.Errorf("saving counters: %w", err)
	}
	return nil
}
