package journal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// Shelf is where segments are kept: a [Folder] or [Redis].
type Shelf interface {
	// put replaces a segment, wholly or not at all.
	put(ctx context.Context, name string, data []byte) error
	// get returns nil for a segment that is gone.
	get(ctx context.Context, names []string) ([][]byte, error)
	// list returns sizes by name. It may include segments from before since.
	list(ctx context.Context, since time.Time) (map[string]int64, error)
	remove(ctx context.Context, name string) error
}

const nameTime = "20060102T1504Z"

// segmentName sorts by time.
func segmentName(at time.Time, instance string) string {
	return at.UTC().Truncate(segmentLength).Format(nameTime) + "-" + instance
}

// segmentStart is zero if name is not a segment's.
func segmentStart(name string) time.Time {
	text, _, _ := strings.Cut(name, "-")
	at, _ := time.Parse(nameTime, text)
	return at
}

// thinSize is about the most that a thinned segment comes to.
const thinSize = 4 << 10

// trim removes what is too old, and then brings the rest within size. The
// largest segments lose their detail before any is removed, so that a flood
// pushes out neither the totals nor the quiet days before it.
func trim(ctx context.Context, shelf Shelf, size int64) error {
	now := time.Now()
	sizes, err := shelf.list(ctx, now.Add(-MaxAge-24*time.Hour))
	if err != nil {
		return err
	}
	var closed []string
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		switch age := now.Sub(segmentStart(name)); {
		case age > MaxAge:
			if err := shelf.remove(ctx, name); err != nil {
				return err
			}
			continue
		case age > segmentLength+time.Minute:
			closed = append(closed, name)
		}
		size -= sizes[name]
	}
	for _, name := range slices.SortedStableFunc(slices.Values(closed), func(a, b string) int { return cmp.Compare(sizes[b], sizes[a]) }) {
		if size >= 0 || sizes[name] <= thinSize {
			break
		}
		saved, err := thin(ctx, shelf, name)
		if err != nil {
			return err
		}
		size, sizes[name] = size+saved, sizes[name]-saved
	}
	for ; size < 0 && len(closed) > 0; closed = closed[1:] {
		if err := shelf.remove(ctx, closed[0]); err != nil {
			return err
		}
		size += sizes[closed[0]]
	}
	return nil
}

// thin returns how many bytes it saved.
func thin(ctx context.Context, shelf Shelf, name string) (int64, error) {
	found, err := shelf.get(ctx, []string{name})
	if err != nil || found[0] == nil {
		return 0, err
	}
	minutes, err := decode(found[0])
	if errors.Is(err, errNewer) {
		return 0, nil
	}
	for i := range minutes {
		minutes[i].thin()
	}
	data := encode(minutes)
	return int64(len(found[0]) - len(data)), shelf.put(ctx, name, data)
}

// memory is a shelf in the process.
type memory struct {
	mu       sync.Mutex
	segments map[string][]byte
}

func newMemory() *memory { return &memory{segments: map[string][]byte{}} }

func (m *memory) all() map[string][]byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.segments)
}

func (m *memory) set(name string, data []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.segments[name] = data
}

func (m *memory) removeIfSame(name string, data []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if bytes.Equal(m.segments[name], data) {
		delete(m.segments, name)
	}
}

func (m *memory) put(_ context.Context, name string, data []byte) error {
	m.set(name, data)
	return nil
}

func (m *memory) get(_ context.Context, names []string) (found [][]byte, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range names {
		found = append(found, m.segments[name])
	}
	return found, nil
}

func (m *memory) list(context.Context, time.Time) (map[string]int64, error) {
	sizes := map[string]int64{}
	for name, data := range m.all() {
		sizes[name] = int64(len(data))
	}
	return sizes, nil
}

func (m *memory) remove(_ context.Context, name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.segments, name)
	return nil
}
