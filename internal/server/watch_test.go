package server

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileIsReadOnlyOnceItHasComeToRest(t *testing.T) {
	file := filepath.Join(t.TempDir(), "aforo.yaml")
	var s Server
	s.watch("policy", nil, file)
	w := s.watches[0]
	for size := 1; size < 10; size++ {
		if err := os.WriteFile(file, []byte(strings.Repeat("#", size)), 0o600); err != nil {
			t.Fatal(err)
		}
		for range quietPolls {
			if w.poll() {
				t.Fatalf("read while it was being written, at %d bytes", size)
			}
		}
	}
	if !w.poll() {
		t.Error("not read once at rest")
	}
	for range 2 * quietPolls {
		if w.poll() {
			t.Error("read again without a change")
		}
	}
}

func TestAFileThatLooksUnfinishedRestsLongerUnlessItWasRenamed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "aforo.yaml")
	var s Server
	w := s.watch("policy", nil, file)
	w.unfinished = func() bool { return true }
	for size, c := range []struct {
		name  string
		polls int
	}{{file, quietPolls + doubtPolls}, {file, quietPolls + doubtPolls}, {file + ".new", quietPolls}} {
		if err := errors.Join(os.WriteFile(c.name, make([]byte, size), 0o600), os.Rename(c.name, file)); err != nil {
			t.Fatal(err)
		}
		polls := 0
		for polls < 2*doubtPolls && !w.poll() {
			polls++
		}
		if polls != c.polls {
			t.Errorf("%s was read after %d polls, want %d", c.name, polls, c.polls)
		}
	}
}

func TestEachServiceHasItsOwnDefaultState(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", "/state")
	t.Chdir(t.TempDir())
	folder := func(policy, listen string) string {
		dir, err := DefaultState(policy, listen)
		if err != nil || !strings.HasPrefix(dir, "/state/aforo/") {
			t.Fatal(dir, err)
		}
		return dir
	}
	first := folder("aforo.yaml", ":8080")
	if again := folder("./aforo.yaml", ":8080"); again != first {
		t.Errorf("a restart looks in %s, not in %s", again, first)
	}
	if first == folder("aforo.yaml", ":8081") || first == folder("other.yaml", ":8080") {
		t.Error("two services share a folder")
	}
}
