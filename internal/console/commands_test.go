package console

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/aforo-go/aforo/internal/binarytest"
	"github.com/aforo-go/aforo/internal/redistest"
	"github.com/aforo-go/aforo/internal/testkit"
)

const oneName = `
keys: {name: {from: query.name}}
rules:
  names:
    route: /*
    limits: {each: {by: name, limit: 2/1h}, daily: {by: name, limit: 9/1d}}
`

// run runs a command on p's machine, and returns all that it prints.
func run(t *testing.T, p *binarytest.Process, wantStatus int, args ...string) string {
	t.Helper()
	cmd := binarytest.Command(t, args...)
	cmd.Env = p.Cmd.Env
	out, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || cmd.ProcessState.ExitCode() != wantStatus {
		t.Fatalf("aforo %v: %v\n%s", args, err, out)
	}
	return string(out)
}

func knock(p *binarytest.Process, times int, name string) (status int) {
	for range times {
		status = fetch(p.URL + "/?name=" + name)
	}
	return status
}

func awaitRefused(t *testing.T, p *binarytest.Process, want int64, args ...string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(200 * time.Millisecond) {
		out := run(t, p, 0, append([]string{"review", "--json"}, args...)...)
		if gjson.Get(out, "refused").Int() == want {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("never %d refused:\n%s", want, out)
		}
	}
}

func TestCommandsFindTheServiceOnTheirMachine(t *testing.T) {
	app := serve(t, http.NotFoundHandler())
	p := binarytest.Serve(t, oneName, "--upstream", app)
	knock(p, 5, "ana")
	knock(p, 3, "x%E2%80%AEy")
	awaitRefused(t, p, 4)

	out := run(t, p, 0, "inspect", "name=ANA")
	testkit.Contains(t, out, "names.each   2 of 2 requests in 1h  wait ")
	testkit.Contains(t, out, "limits: {names.each: 4/1h}")
	testkit.Equal(t, "reordering in a terminal", strings.Contains(run(t, p, 0, "inspect", "name=x\u202ey")+run(t, p, 0, "review"), "\u202e"), false)
	testkit.Contains(t, run(t, p, 2, "inspect", "mail=ana"), `the policy has no key named "mail"; it has name, ip`)
	testkit.Contains(t, run(t, p, 2, "inspect", "name=ana", "--limit", "name"), `no limit or rule named "name"`)
	testkit.Contains(t, run(t, p, 2, "inspect", "ana"), "NAME=VALUE")
	testkit.Contains(t, run(t, p, 2, "inspect", "name=ana", "--admin-token", "wrong"), "token is missing or wrong")
	testkit.Contains(t, run(t, p, 2, "inspect", "name=ana", "--admin", app), "found no admin token") // so it is not sent there
	testkit.Contains(t, run(t, p, 2, "reset"), "name a key")

	run(t, p, 0, "reset", "name=ana", "--limit", "names.each", "--admin", p.Admin)
	testkit.Equal(t, "remaining", gjson.Get(run(t, p, 0, "inspect", "name=ana", "--json"), "counters.#.remaining").Raw, "[2,7]")
	testkit.Equal(t, "after the reset", knock(p, 1, "ana"), 404)

	tokenFile := testkit.Must(filepath.Glob(p.Cmd.Dir + "/.local/state/aforo/*/admin-token"))[0]
	kept := testkit.Must(os.ReadFile(tokenFile))
	testkit.Equal(t, "the token's mode", testkit.Must(os.Stat(tokenFile)).Mode(), 0o600)
	testkit.Equal(t, "token in the log", strings.Contains(p.Output(), string(bytes.TrimSpace(kept))), false)

	p.Kill()
	p = p.Again()
	testkit.Equal(t, "token after a crash", string(testkit.Must(os.ReadFile(tokenFile))), string(kept))
	knock(p, 3, "eva")
	p.Stop()
	page := filepath.Join(t.TempDir(), "week.html")
	out = run(t, p, 0, "review", "--since", "1h", "--state", filepath.Dir(tokenFile), "--html", page)
	testkit.Contains(t, out, "5 refused")
	testkit.Contains(t, out, "3  name ana")
	testkit.Contains(t, string(testkit.Must(os.ReadFile(page))), "<code>eva</code>")
	testkit.Contains(t, run(t, p, 2, "review", "--state", t.TempDir()), "not the state folder")
}

func TestCommandsCoverAFleet(t *testing.T) {
	store, app := redistest.Start(t).URL, serve(t, http.NotFoundHandler())
	args := []string{"--upstream", app, "--store", store, "--store-timeout", "10s", "--admin-token", token}
	a, b := binarytest.Serve(t, oneName, args...), binarytest.Serve(t, oneName, append(args, "--state", "none")...)
	knock(a, 3, "ana")
	knock(b, 3, "ana")
	awaitRefused(t, a, 4, "--store", store)
	testkit.Contains(t, run(t, a, 2, "review"), "name that with --store")

	run(t, a, 0, "reset", "name=ana", "--admin", b.Admin, "--admin-token", token)
	time.Sleep(time.Second) // for which an instance may repeat a refusal
	testkit.Equal(t, "on the other instance", knock(a, 1, "ana"), 404)
}

func TestAShortTokenIsRefused(t *testing.T) {
	out, _ := binarytest.Command(t, "serve", "--decide", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--admin-token", "admin").CombinedOutput()
	testkit.Contains(t, string(out), "at least 16 characters")
}
