package server

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Files are polled by name. Unlike change notices, that sees an editor's rename,
// a swapped symbolic link anywhere on the path, and a network or bind mount.
const (
	pollEvery = 250 * time.Millisecond
	// quietPolls is how long files must stay as they are before they are read. The
	// first half of a policy can be a valid policy, with rules missing.
	quietPolls = 3
	// doubtPolls is how much longer a file must rest if it looks unfinished.
	doubtPolls = 40
)

// watch reloads one thing when its files have changed.
type watch struct {
	name   string
	files  []string
	reload func() error
	// unfinished, if set, reports whether the files may be half written. It is not
	// asked after a rename, which brings a whole file.
	unfinished func() bool

	seen  []os.FileInfo // nil for a file that is missing
	wait  int           // polls until the change is applied; 0 if there is none
	doubt bool          // the change was made in place, and unfinished has yet to be asked
}

// watch is called before the files are first read, so that no change is missed.
func (s *Server) watch(name string, reload func() error, files ...string) *watch {
	w := &watch{name: name, files: files, reload: reload}
	w.seen = w.look()
	s.watches = append(s.watches, w)
	return w
}

func (w *watch) look() []os.FileInfo {
	infos := make([]os.FileInfo, len(w.files))
	for i, file := range w.files {
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() { // a pipe cannot be read twice
			infos[i] = info
		}
	}
	return infos
}

func unchanged(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}

// poll reports whether the files have changed and come to rest.
func (w *watch) poll() bool {
	if now := w.look(); !slices.EqualFunc(now, w.seen, unchanged) {
		w.doubt = w.unfinished != nil && (w.seen[0] == nil || os.SameFile(w.seen[0], now[0]))
		w.seen, w.wait = now, quietPolls
		return false
	}
	if w.wait == 1 && w.doubt && w.unfinished() {
		w.wait, w.doubt = doubtPolls, false
		return false
	}
	due := w.wait == 1
	w.wait = max(0, w.wait-1)
	return due
}

// watchFiles says that the service is ready, and reloads until ctx ends.
func (s *Server) watchFiles(ctx context.Context) {
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	defer signal.Ignore(syscall.SIGHUP) // its default would cut the graceful stop short
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	s.config.Log.Info("ready")
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangup:
			for _, w := range s.watches {
				w.seen, w.wait = w.look(), 0
				s.reload(w)
			}
		case <-ticker.C:
			for _, w := range s.watches {
				if w.poll() {
					s.reload(w)
				}
			}
		}
	}
}

func (s *Server) reload(w *watch) {
	err := w.reload()
	if err == nil {
		s.config.Log.Info(w.name+" reloaded", "file", w.files[0])
		return
	}
	for mistake := range strings.Lines(err.Error()) {
		s.config.Log.Error(w.name+" not reloaded, the running one stays", "error", strings.TrimSpace(mistake))
	}
}
