package main

import (
	"context"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// lab owns the files and processes of a run.
type lab struct {
	ctx      context.Context
	dir      string
	cleanups []func()
}

func newLab(ctx context.Context) *lab {
	l := &lab{ctx: ctx, dir: must(os.MkdirTemp("", "aforo-bench"))}
	check(os.Chmod(l.dir, 0o755)) // nginx's workers are another user
	return l
}

func (l *lab) atEnd(f func()) { l.cleanups = append(l.cleanups, f) }

// clear ends what the last row started.
func (l *lab) clear() {
	for _, f := range slices.Backward(l.cleanups) {
		f()
	}
	l.cleanups = nil
}

func (l *lab) close() {
	l.clear()
	os.RemoveAll(l.dir)
}

func (l *lab) write(name, text string) string {
	path := filepath.Join(l.dir, name)
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, []byte(text), 0o644))
	return path
}

// build compiles a program, once. aforo is built in its own module, as it ships.
func (l *lab) build(module, pkg string) string {
	path := filepath.Join(l.dir, "bin", filepath.Base(pkg))
	if _, err := os.Stat(path); err != nil {
		l.run("go", "-C", module, "build", "-o", path, pkg)
	}
	return path
}

func (l *lab) aforo() string { return l.build("..", "./cmd/aforo") }

func (l *lab) run(program string, args ...string) string {
	out, err := exec.CommandContext(l.ctx, program, args...).CombinedOutput()
	if err != nil {
		log.Panicf("%s: %v\n%s", program, err, out)
	}
	return string(out)
}

// start runs a server until the row ends or stop is called, and waits for it to listen at addr.
func (l *lab) start(addr string, env []string, program string, args ...string) (stop func()) {
	output := must(os.CreateTemp(l.dir, "output"))
	defer output.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = l.dir, append(os.Environ(), env...), output, output
	check(cmd.Start())
	stop = func() {
		if cmd.ProcessState == nil {
			_ = cmd.Process.Signal(syscall.SIGTERM)
			_ = cmd.Wait()
		}
	}
	l.atEnd(stop)
	listening := func() bool {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
		}
		return err == nil
	}
	if !soon(listening) {
		log.Panicf("%s did not listen at %s:\n%s", program, addr, must(os.ReadFile(output.Name())))
	}
	return stop
}

// soon reports whether ready comes true within about 15 s.
func soon(ready func() bool) bool {
	for range 300 {
		if ready() {
			return true
		}
		time.Sleep(50 * time.Millisecond)
	}
	return false
}

func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

func port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

func (l *lab) redisAt(addr string, args ...string) (stop func()) {
	return l.start(addr, nil, "redis-server", append([]string{"--bind", "127.0.0.1", "--port", port(addr), "--save", ""}, args...)...)
}

// redis starts a server. Each contender gets its own, so that none pays for another's keys.
func (l *lab) redis() string {
	addr := freeAddress()
	l.redisAt(addr)
	return addr
}

// serve starts aforo with a policy, and waits for it to listen at addr.
func (l *lab) serve(addr, policy string, args ...string) {
	l.start(addr, nil, l.aforo(), append([]string{
		"serve", "--policy", l.writePolicy(addr, policy), "--admin", freeAddress(), "--state", must(os.MkdirTemp(l.dir, "state")),
	}, args...)...)
}

// writePolicy writes the file of the aforo at addr.
func (l *lab) writePolicy(addr, policy string) string {
	return l.write("aforo"+port(addr)+".yaml", policy)
}
