package journal

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const extension = ".jsonl.gz"

// Folder returns the shelf in a state folder. One process may write it while
// others read.
func Folder(state string) Shelf { return &folder{dir: filepath.Join(state, "journal")} }

type folder struct {
	dir     string
	writing sync.Mutex // guards the draft
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name+extension) }

// put goes through a draft of a fixed name, so that crashes cannot litter the folder.
func (f *folder) put(_ context.Context, name string, data []byte) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	draft, err := os.OpenFile(filepath.Join(f.dir, "draft"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), f.path(name))
}

func (f *folder) get(_ context.Context, names []string) (found [][]byte, _ error) {
	for _, name := range names {
		data, err := os.ReadFile(f.path(name))
		if unlessGone(err) != nil {
			return nil, err
		}
		found = append(found, data)
	}
	return found, nil
}

func (f *folder) list(context.Context, time.Time) (map[string]int64, error) {
	files, err := os.ReadDir(f.dir)
	sizes := map[string]int64{}
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), extension); ok && !segmentStart(name).IsZero() {
			if info, err := file.Info(); err == nil {
				sizes[name] = info.Size()
			}
		}
	}
	return sizes, unlessGone(err)
}

func (f *folder) remove(_ context.Context, name string) error {
	return unlessGone(os.Remove(f.path(name)))
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
