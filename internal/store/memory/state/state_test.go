package state

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/internal/store/memory"
	"github.com/aforo-go/aforo/internal/testkit"
)

var (
	daily = &store.Limit{ID: "daily", Max: 1, Period: 24 * time.Hour}
	quiet = slog.New(slog.DiscardHandler)
)

func start(t *testing.T, dir string, log *slog.Logger) *Store {
	t.Helper()
	s, err := Open(dir, memory.Options{}, log)
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, s.Close()) })
	return s
}

func spend(t *testing.T, s *Store) bool {
	t.Helper()
	ops := []store.Op{{Limit: daily, Key: []byte("ana@example.com"), Amount: 1}}
	testkit.Check(t, s.Take(t.Context(), time.Now().UnixMicro(), ops))
	return ops[0].Result.Charged
}

// afterCrash opens a copy of dir as it is now.
func afterCrash(t *testing.T, dir string) *Store {
	t.Helper()
	other := t.TempDir()
	testkit.Check(t, os.CopyFS(other, os.DirFS(dir)))
	return start(t, other, quiet)
}

func wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestSpentBudgetAndSecretSurviveARestart(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "yet")
	s := start(t, dir, quiet)
	if !spend(t, s) {
		t.Fatal("the first charge was refused")
	}
	testkit.Check(t, s.Close())
	again := start(t, dir, quiet)
	if spend(t, again) {
		t.Error("the restart refilled the budget")
	}
	if !bytes.Equal(testkit.Must(s.Secret(t.Context())), testkit.Must(again.Secret(t.Context()))) {
		t.Error("the secret changed")
	}
	path := filepath.Join(dir, "counters")
	if mode := testkit.Must(os.Stat(path)).Mode().Perm(); mode != 0o600 {
		t.Errorf("the snapshot has mode %v", mode)
	}
	if bytes.Contains(testkit.Must(os.ReadFile(path)), []byte("example.com")) {
		t.Error("the snapshot holds a key's value")
	}
}

func TestCrashLosesOneIntervalAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s := start(t, dir, quiet)
		if !bytes.Equal(testkit.Must(s.Secret(t.Context())), testkit.Must(afterCrash(t, dir).Secret(t.Context()))) {
			t.Error("an early crash lost the secret")
		}
		spend(t, s)
		wait(Interval)
		if spend(t, afterCrash(t, dir)) {
			t.Error("the crash refilled the budget")
		}
		path := filepath.Join(dir, "counters")
		before := testkit.Must(os.Stat(path))
		wait(Interval)
		if !os.SameFile(before, testkit.Must(os.Stat(path))) {
			t.Error("an unchanged store was saved again")
		}
	})
}

func TestFailedSavesAreReportedOnceAndRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		dir := t.TempDir()
		s := start(t, dir, slog.New(slog.NewTextHandler(&log, nil)))
		obstacle := filepath.Join(dir, "counters.new")
		testkit.Check(t, os.Mkdir(obstacle, 0o700))
		spend(t, s)
		wait(3 * Interval)
		testkit.Check(t, os.Remove(obstacle))
		wait(Interval)
		if got := log.String(); strings.Count(got, "not being saved") != 1 || strings.Count(got, "saved again") != 1 {
			t.Errorf("log:\n%s", got)
		}
		if spend(t, afterCrash(t, dir)) {
			t.Error("the charge was never saved")
		}
	})
}

func TestFolderCannotBeShared(t *testing.T) {
	dir := t.TempDir()
	start(t, dir, quiet)
	if _, err := Open(dir, memory.Options{}, quiet); !errors.Is(err, ErrInUse) {
		t.Fatalf("second Open: %v", err)
	}
}

// rewrite leaves a snapshot in a new folder, as edit changes it.
func rewrite(t *testing.T, edit func([]byte) []byte) (dir string, snapshot []byte) {
	dir = t.TempDir()
	s := start(t, dir, quiet)
	spend(t, s)
	testkit.Check(t, s.Close())
	path := filepath.Join(dir, "counters")
	snapshot = edit(testkit.Must(os.ReadFile(path)))
	testkit.Check(t, os.WriteFile(path, snapshot, 0o600))
	return dir, snapshot
}

func TestDamagedSnapshotIsKeptAsideAndReported(t *testing.T) {
	for name, edit := range map[string]func([]byte) []byte{
		"empty":     func([]byte) []byte { return nil },
		"cut short": func(b []byte) []byte { return b[:len(b)/2] },
		"one bit":   func(b []byte) []byte { b[len(b)-9] ^= 1; return b },
	} {
		t.Run(name, func(t *testing.T) {
			dir, damaged := rewrite(t, edit)
			var log bytes.Buffer
			if !spend(t, start(t, dir, slog.New(slog.NewTextHandler(&log, nil)))) {
				t.Error("the store did not start empty")
			}
			kept := testkit.Must(filepath.Glob(filepath.Join(dir, "counters.damaged-*")))
			if len(kept) != 1 || !bytes.Equal(testkit.Must(os.ReadFile(kept[0])), damaged) {
				t.Fatalf("kept aside: %q", kept)
			}
			if !strings.Contains(log.String(), filepath.Base(kept[0])) || !strings.Contains(log.String(), "snapshot is damaged") {
				t.Errorf("log: %s", &log)
			}
		})
	}
}

func TestNewerSnapshotIsRefusedAndLeftAlone(t *testing.T) {
	dir, newer := rewrite(t, func(b []byte) []byte { b[bytes.IndexByte(b, '\n')+1]++; return b })
	for range 2 { // a failed Open frees the folder
		if _, err := Open(dir, memory.Options{}, quiet); !errors.Is(err, memory.ErrNewer) {
			t.Fatalf("Open: %v", err)
		}
	}
	if !bytes.Equal(testkit.Must(os.ReadFile(filepath.Join(dir, "counters"))), newer) {
		t.Error("the snapshot was overwritten")
	}
}
