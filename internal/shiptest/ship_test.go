// Package shiptest checks aforo as a user receives it, outside the checkout.
package shiptest

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/aforo-go/aforo/internal/binarytest"
	"github.com/aforo-go/aforo/internal/testkit"
)

const module = "github.com/aforo-go/aforo"

func TestInstalledFromACloneItRunsTheDemo(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("GOBIN", bin)
	dir := clone(t)
	run(t, dir, "go", "install", "./cmd/aforo")
	testkit.Check(t, os.RemoveAll(dir)) // the program may need nothing from it

	program := filepath.Join(bin, "aforo")
	testkit.Contains(t, run(t, bin, program, "--version"), "aforo version ")
	testkit.Contains(t, run(t, bin, program, "completion", "bash"), "__start_aforo")
	runsTheDemo(t, program)
}

func TestAnotherModuleImportsTheLibrary(t *testing.T) {
	library, dir := clone(t), t.TempDir()
	testkit.Check(t, os.CopyFS(dir, os.DirFS("testdata/consumer")))
	// With the library's sums, no checksum database is asked.
	sums, err := os.ReadFile(filepath.Join(library, "go.sum"))
	testkit.Check(t, err)
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o600))
	run(t, dir, "go", "mod", "init", "example.com/consumer")
	run(t, dir, "go", "mod", "edit", "-require", module+"@v0.0.0", "-replace", module+"="+library)
	testkit.Contains(t, run(t, dir, "go", "run", "-mod=mod", "."), "allowed allowed refused")
}

func TestTheReleaseRunsTheDemoAndCarriesItsLicences(t *testing.T) {
	for _, program := range []string{"goreleaser", "dpkg-deb"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	dir := clone(t)
	config := filepath.Join(dir, ".goreleaser.yaml")
	text, err := os.ReadFile(config)
	testkit.Check(t, err)
	oneTarget := strings.NewReplacer("[linux, darwin]", "[linux]", "[amd64, arm64]", "["+runtime.GOARCH+"]")
	testkit.Check(t, os.WriteFile(config, []byte(oneTarget.Replace(string(text))), 0o600))
	run(t, dir, "goreleaser", "release", "--snapshot")

	archive, root := t.TempDir(), t.TempDir()
	run(t, archive, "tar", "--strip-components=1", "-xzf", only(t, dir+"/dist/*.tar.gz"))
	run(t, root, "dpkg-deb", "--extract", only(t, dir+"/dist/*.deb"), ".")
	for _, file := range []string{archive + "/THIRD_PARTY_LICENSES", root + "/usr/share/doc/aforo/THIRD_PARTY_LICENSES"} {
		licences, err := os.ReadFile(file)
		testkit.Check(t, err)
		for _, work := range []string{"Go: LICENSE", "altcha/LICENSE.txt", "github.com/spf13/cobra@"} {
			testkit.Contains(t, string(licences), work)
		}
	}
	only(t, archive+"/completions/aforo.zsh")
	only(t, root+"/usr/lib/systemd/system/aforo.service")
	run(t, root, "usr/bin/aforo", "check", "--policy", "etc/aforo/aforo.yaml")
	testkit.Contains(t, run(t, archive, "./aforo", "--version"), "SNAPSHOT")
	testkit.Contains(t, run(t, archive, "go", "version", "-m", "aforo"), "CGO_ENABLED=0")
	runsTheDemo(t, archive+"/aforo")
}

// clone commits the working tree's files to a new repository, and clones its URL.
func clone(t *testing.T) string {
	t.Helper()
	if testing.Short() {
		t.Skip("builds aforo from a clone")
	}
	tree, err := filepath.Abs("../..")
	testkit.Check(t, err)
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GOWORK", "off")
	origin, dir := t.TempDir(), t.TempDir()
	run(t, origin, "git", "init", "--quiet")
	run(t, origin, "git", "--work-tree", tree, "add", "--all")
	run(t, origin, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message", "Snapshot")
	run(t, dir, "git", "clone", "--quiet", "file://"+origin, ".")
	return dir
}

func runsTheDemo(t *testing.T, program string) {
	t.Helper()
	cmd := exec.Command(program, "demo", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0")
	cmd.Dir, cmd.Env = t.TempDir(), []string{}
	demo := binarytest.Start(t, cmd)
	res, err := http.Get(demo.URL)
	testkit.Check(t, err)
	defer res.Body.Close()
	page, err := io.ReadAll(res.Body)
	testkit.Check(t, err)
	if res.StatusCode != http.StatusOK || res.Header.Get("RateLimit") == "" {
		t.Errorf("the shop answered %s with %v", res.Status, res.Header)
	}
	testkit.Contains(t, string(page), "<title>")
	demo.Stop()
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func only(t *testing.T, pattern string) string {
	t.Helper()
	files, err := filepath.Glob(pattern)
	if len(files) != 1 {
		t.Fatalf("%s matches %v, %v", pattern, files, err)
	}
	return files[0]
}
