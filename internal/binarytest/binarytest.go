// Package binarytest runs the built aforo program for tests, on free loopback
// ports. A package that uses it calls [Main] from its TestMain. Under -short
// these tests are skipped.
package binarytest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

var buildDir string

// Main runs a package's tests, and removes the program afterwards.
func Main(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "aforo-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	path := filepath.Join(buildDir, "aforo")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", path, "github.com/aforo-go/aforo/cmd/aforo").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building aforo: %w\n%s", err, out)
	}
	return path, nil
})

// Path builds the program, once for all of a package's tests, and says where it is.
func Path(t testing.TB) string {
	t.Helper()
	if testing.Short() {
		t.Skip("builds and runs the aforo program")
	}
	if buildDir == "" {
		t.Fatal("TestMain must call binarytest.Main")
	}
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Command prepares a run of the program in an empty folder, which is also its
// home. It inherits none of aforo's own variables.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Path(t), args...)
	cmd.Dir = t.TempDir()
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "AFORO_") })
	cmd.Env = append(cmd.Env, "HOME="+cmd.Dir, "XDG_STATE_HOME=")
	return cmd
}

// PolicyFile writes a policy to a new file, and returns its path.
func PolicyFile(t testing.TB, policy string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "aforo.yaml")
	if err := os.WriteFile(path, []byte(policy), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Serve starts aforo serve with the text of a policy, on free ports and with
// a state folder of its own. Later arguments win over those defaults.
func Serve(t testing.TB, policy string, args ...string) *Process {
	t.Helper()
	file := PolicyFile(t, policy)
	defaults := []string{"serve", "--policy", file, "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"}
	p := Start(t, Command(t, append(defaults, args...)...))
	p.PolicyFile = file
	return p
}
