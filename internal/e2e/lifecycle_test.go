package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/binarytest"
	"github.com/aforo-go/aforo/internal/redistest"
	"github.com/aforo-go/aforo/internal/store/memory/state"
	"github.com/aforo-go/aforo/internal/testkit"
)

func TestWithoutAPolicyALooseLimitHoldsUntilThereIsOne(t *testing.T) {
	t.Parallel()
	cmd := binarytest.Command(t, "serve")
	cmd.Env = append(cmd.Env, "AFORO_UPSTREAM="+newApp(t, nil).url, "AFORO_LISTEN=127.0.0.1:0", "AFORO_ADMIN=127.0.0.1:0")
	p := binarytest.Start(t, cmd)
	testkit.Contains(t, p.Output(), "1200 requests a minute")
	testkit.Equal(t, "limit", limitOf(p), "1200")
	save(t, filepath.Join(cmd.Dir, "aforo.yaml"), perAddress("7/1h"))
	p.Await("policy reloaded", 1)
	testkit.Equal(t, "limit", limitOf(p), "7")
}

func TestAStartThatCannotWorkNamesTheFix(t *testing.T) {
	t.Parallel()
	a := newApp(t, nil)
	taken := t.TempDir()
	running := a.gateway(t, perAddress("5/1h"), "--state", taken)
	own := "127.0.0.1:" + testkit.FreePort(t)
	guarded := redistest.Start(t)
	guarded.Do("CONFIG", "SET", "requirepass", "right")
	for args, want := range map[string]string{
		"--upstream=":                 "--upstream http://",
		"--upstream " + a.url + "/v1": "takes no path",
		"--policy missing.yaml":       "missing.yaml",
		"--listen 8080":               "write a host and a port",
		"--tls-cert cert.pem":         "--tls-key",
		"--store postgres://db":       "--store",
		"--instances 0":               "--instances",
		"--max-keys -1":               "--max-keys",
		"--store-timeout 0s":          "--store-timeout",
		"--state " + taken:            "--state",

		"--listen " + own + " --upstream " + own:                  "own address",
		"--admin " + strings.TrimPrefix(running.Admin, "http://"): "--admin 127.0.0.1:0",
		"--store redis://:hunter2@" + guarded.Addr:                "password",
	} {
		base := []string{"serve", "--upstream", a.url, "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"}
		cmd := binarytest.Command(t, append(base, strings.Fields(args)...)...)
		out, _ := cmd.CombinedOutput()
		testkit.Equal(t, args, cmd.ProcessState.ExitCode(), 2)
		testkit.Contains(t, string(out), want)
		testkit.Equal(t, "the password is shown", strings.Contains(string(out), "hunter2"), false)
	}
}

func TestADailyBudgetStaysSpentAfterARestart(t *testing.T) {
	t.Parallel()
	p := newApp(t, nil).gateway(t, perAddress("3/1d"))
	testkit.Equal(t, "before", statuses(2, 1, func(int) reply { return get(p.URL) }), "200:2")
	p.Stop()
	p = p.Again()
	testkit.Equal(t, "after", statuses(2, 1, func(int) reply { return get(p.URL) }), "200:1 429:1")
}

func TestACrashLosesOneSnapshotIntervalAtMost(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := newApp(t, nil).gateway(t, perAddress("1/1d"), "--state", dir)
	snapshot := func() string { return string(testkit.Must(os.ReadFile(filepath.Join(dir, "counters")))) }
	empty := snapshot()
	testkit.Equal(t, "before", get(p.URL).status, 200)
	spent := time.Now()
	eventually(t, "a snapshot is written", func() bool { return snapshot() != empty })
	if took := time.Since(spent); took > state.Interval+5*time.Second {
		t.Errorf("the snapshot came after %v", took)
	}
	p.Kill()
	testkit.Equal(t, "after", get(p.Again().URL).status, 429)
}

func TestAStopLetsRequestsFinishAndEndsWebSockets(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	a := newApp(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/socket" {
			echoSocket(w, r)
			return
		}
		select {
		case <-release:
			fmt.Fprint(w, "finished")
		case <-r.Context().Done():
		}
	})
	p := a.gateway(t, perAddress("5/1h"))
	socket := openSocket(t, p.URL+"/socket")
	slow := make(chan reply, 1)
	go func() { slow <- get(p.URL) }()
	eventually(t, "the request is running", func() bool { return a.reached.Load() == 2 })

	p.Signal(syscall.SIGTERM)
	p.Await("stopping", 1)
	testkit.Equal(t, "readiness", get(p.Admin+"/readyz").status, 503)
	testkit.Equal(t, "health", get(p.Admin+"/healthz").status, 200)
	close(release)
	testkit.Equal(t, "the running request", (<-slow).body, "finished")
	testkit.Equal(t, "exit status", p.Wait(), 0)
	if _, _, err := socket.Read(t.Context()); err == nil {
		t.Error("the WebSocket is still open")
	}
}

func TestClientsCannotGrowTheMetrics(t *testing.T) {
	t.Parallel()
	p := newApp(t, nil).gateway(t, perAddress("1/1h"))
	series := func() int { return strings.Count(get(p.Admin+"/metrics").body, "\naforo_") }
	before := series()
	statuses(150, 1, func(i int) reply { return send(client, fmt.Sprint("M", i), fmt.Sprint(p.URL, "/", i), "", from(i%100)) })
	testkit.Equal(t, "series", series(), before)
	testkit.Equal(t, "refused", metric(p, `aforo_decisions_total{limit="all",mode="enforce",rule="all",verdict="refused"}`), 50)
	testkit.Equal(t, "store calls", metric(p, "aforo_store_duration_seconds_count"), 150)
	testkit.Equal(t, "keys", metric(p, "aforo_memory_keys"), 100)
}
