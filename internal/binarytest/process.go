package binarytest

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience is generous, because tests share their machine.
const patience = 30 * time.Second

var listening = regexp.MustCompile(`listener=(\S+) url=(\S+)`)

// Process is a running aforo serve or aforo demo. It is stopped when its test
// ends, and its output is shown if the test failed.
type Process struct {
	// URL and Admin are those of the gateway and of the admin address.
	URL, Admin string
	// PolicyFile is set by [Serve].
	PolicyFile string
	Cmd        *exec.Cmd

	t      testing.TB
	output lockedBuffer
	exited chan struct{}
}

// Start runs a [Command], and returns once it says that it is ready.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, t: t, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // Wait reports the status
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("output of aforo %s:\n%s", strings.Join(cmd.Args[1:], " "), p.Output())
		}
	})
	p.Await("msg=ready", 1)
	p.URL, p.Admin = p.Listener("gateway"), p.Listener("admin")
	return p
}

// Listener returns the URL of the listener with that name, or "".
func (p *Process) Listener(name string) string {
	for _, m := range listening.FindAllStringSubmatch(p.Output(), -1) {
		if m[1] == name {
			return m[2]
		}
	}
	return ""
}

// Output returns all that the process has printed.
func (p *Process) Output() string { return p.output.String() }

// Await waits until the process has printed text that many times.
func (p *Process) Await(text string, times int) {
	p.t.Helper()
	printed := func() bool { return strings.Count(p.Output(), text) >= times }
	timeout := time.After(patience)
	for !printed() {
		select {
		case <-p.exited:
			if !printed() {
				p.t.Fatalf("aforo ended before printing %q %d times", text, times)
			}
		case <-timeout:
			p.t.Fatalf("aforo did not print %q %d times", text, times)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Signal sends a signal.
func (p *Process) Signal(s os.Signal) {
	p.t.Helper()
	if err := p.Cmd.Process.Signal(s); err != nil {
		p.t.Fatal(err)
	}
}

// Wait waits for the process to end, and returns its exit status.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatal("aforo did not stop")
	}
	return p.Cmd.ProcessState.ExitCode()
}

// Stop asks the process to stop, and fails the test unless it does so cleanly.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	if status := p.Wait(); status != 0 {
		p.t.Fatalf("aforo stopped with status %d", status)
	}
}

// Kill ends the process at once, as a crash would.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// Again starts a process that has ended anew, with the same command and folder.
func (p *Process) Again() *Process {
	p.t.Helper()
	cmd := exec.Command(p.Cmd.Path, p.Cmd.Args[1:]...)
	cmd.Dir, cmd.Env = p.Cmd.Dir, p.Cmd.Env
	next := Start(p.t, cmd)
	next.PolicyFile = p.PolicyFile
	return next
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
