// Package redistest runs real Redis and Valkey servers for tests, on free
// loopback ports. Each is stopped when its test ends. Under -short the test is
// skipped; otherwise a program that is not on PATH fails it.
package redistest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/aforo-go/aforo/internal/testkit"
)

// patience bounds every wait for a server, on a machine that may be loaded.
const patience = 30 * time.Second

// Server is one server process. It keeps nothing on disk unless told to SAVE.
type Server struct {
	Addr string // host:port
	Port string
	URL  string // redis://host:port

	// Password is what Do logs in with.
	Password string

	t       testing.TB
	program string
	dir     string
	args    []string
	process *os.Process
	exited  chan struct{}
}

// Start runs redis-server with further arguments, such as "--maxmemory", "1mb".
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	return start(t, "redis-server", "", args)
}

// StartValkey is Start for valkey-server.
func StartValkey(t testing.TB, args ...string) *Server {
	t.Helper()
	return start(t, "valkey-server", "", args)
}

func start(t testing.TB, program, config string, args []string) *Server {
	t.Helper()
	if testing.Short() {
		t.Skip("needs " + program)
	}
	s := &Server{t: t, program: program, dir: t.TempDir(), args: args}
	t.Cleanup(s.Kill)
	if err := os.WriteFile(filepath.Join(s.dir, "server.conf"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	s.Port = testkit.FreePort(t)
	s.Addr = "127.0.0.1:" + s.Port
	s.URL = "redis://" + s.Addr
	s.Restart()
	return s
}

func (s *Server) launch() error {
	log, err := os.Create(filepath.Join(s.dir, "server.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	args := []string{filepath.Join(s.dir, "server.conf"), "--bind", "127.0.0.1", "--port", s.Port, "--dir", s.dir, "--save", ""}
	cmd := exec.Command(s.program, append(args, s.args...)...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()

	// The log, unlike an open port, shows that this very process is listening.
	for deadline := time.Now().Add(patience); ; {
		text, _ := os.ReadFile(log.Name())
		if strings.Contains(strings.ToLower(string(text)), "ready to accept") || strings.Contains(string(text), "+monitor") {
			return nil
		}
		if time.Now().After(deadline) {
			s.Kill()
		}
		select {
		case <-exited:
			text, _ = os.ReadFile(log.Name())
			return fmt.Errorf("%s did not start:\n%s", s.program, text)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Kill ends the server at once, as a crash would.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Kill()
		<-s.exited
	}
}

// Restart kills the server if it runs, and starts it again on the same port.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	if err := s.launch(); err != nil {
		s.t.Fatal(err)
	}
}

// Freeze suspends a running server: connections stay open and nothing is answered.
func (s *Server) Freeze() {
	s.signal(syscall.SIGSTOP)
	// Until the signal has arrived, the server could still answer a call.
	if _, err := syscall.Wait4(s.process.Pid, nil, syscall.WUNTRACED, nil); err != nil {
		s.t.Fatal(err)
	}
}

// Thaw resumes a frozen server.
func (s *Server) Thaw() { s.signal(syscall.SIGCONT) }

func (s *Server) signal(sig os.Signal) {
	if err := s.process.Signal(sig); err != nil {
		s.t.Fatal(err)
	}
}

// Do runs one command and returns its reply as text, with one line for each
// element of a list and "" for nil. An error fails the test.
func (s *Server) Do(command ...string) string {
	s.t.Helper()
	reply, err := s.Try(command...)
	if err != nil {
		s.t.Fatalf("%s: %v", strings.Join(command, " "), err)
	}
	return reply
}

// Try is Do for a command that may fail.
func (s *Server) Try(command ...string) (string, error) {
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{s.Addr}, Password: s.Password,
		ForceSingleClient: true, DisableCache: true, DisableRetry: true, AlwaysRESP2: true,
		ReadBufferEachConn: 4096, WriteBufferEachConn: 4096, RingScaleEachConn: 2,
	})
	if client != nil {
		defer client.Close()
	}
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	reply, err := client.Do(ctx, client.B().Arbitrary(command...).Build()).ToAny()
	if err != nil && !rueidis.IsRedisNil(err) {
		return "", err
	}
	return text(reply), nil
}

func text(reply any) string {
	switch reply := reply.(type) {
	case nil:
		return ""
	case []any:
		lines := make([]string, len(reply))
		for i, element := range reply {
			lines[i] = text(element)
		}
		return strings.Join(lines, "\n")
	}
	return fmt.Sprint(reply)
}

// Await repeats a command until its reply contains want.
func (s *Server) Await(want string, command ...string) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		reply, err := s.Try(command...)
		if strings.Contains(reply, want) {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("%s: no %q in %q (error: %v)", strings.Join(command, " "), want, reply, err)
		}
	}
}
