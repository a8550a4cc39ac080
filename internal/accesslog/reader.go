package accesslog

import (
	"cmp"
	"container/heap"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// lookAhead is how many requests are held to put them in order.
	lookAhead = 100_000
	// maxRuns bounds the batches that a few lines from the future can keep in memory.
	maxRuns = 2048
	// maxLate is how far a request that missed its turn may be moved to join the others.
	maxLate = time.Minute
)

// Reader merges logs by time. Only Progress may be called concurrently.
//
// Files are read in sorted batches, always from the file whose next batch starts
// first, and are open only while the clock is within them. The batches held are
// then merged, which also mends disorder within a file.
type Reader struct {
	options Options
	schema  *schema
	stats   Stats
	size    int64
	read    atomic.Int64

	inputs runs // the next batch of each file
	held   runs
	count  int // entries in held
	serial int
	now    time.Time
}

// run is a sorted batch. A file not yet open has only its start.
type run struct {
	start   time.Time
	serial  int // breaks ties: in the order of the files, then of their lines
	entries []Entry
	path    string
	source  *source
}

// Open starts to read the files at paths, in any order and gzipped or not. "-" is standard input.
func Open(paths []string, o Options) (*Reader, error) {
	o.Zone = cmp.Or(o.Zone, time.UTC)
	s, err := newSchema(&o)
	if err != nil {
		return nil, err
	}
	r := &Reader{options: o, schema: s}
	var seen []os.FileInfo
	sized := true
	for i, path := range paths {
		info, err := stat(path)
		if err == nil && slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			continue
		}
		if err == nil {
			seen = append(seen, info)
			sized = sized && info.Mode().IsRegular()
			r.size += info.Size()
			err = r.add(&run{path: path, serial: i}, path != "-" && info.Mode().IsRegular())
		}
		if err != nil {
			r.Close()
			return nil, err
		}
	}
	if !sized {
		r.size = -1
	}
	return r, nil
}

func stat(path string) (os.FileInfo, error) {
	if path == "-" {
		return os.Stdin.Stat()
	}
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a directory; name the logs in it", path)
	}
	return info, err
}

// add queues a file. One that can be opened twice is only probed for its start.
func (r *Reader) add(in *run, reopens bool) error {
	if reopens {
		probe, err := openSource(in.path, newParser(r.schema, &r.options), new(Stats), new(atomic.Int64))
		if err != nil {
			return err
		}
		defer probe.close()
		entries, err := probe.batch()
		if err != nil {
			return err
		}
		if len(entries) > 0 {
			in.start = entries[0].Time
		}
	}
	heap.Push(&r.inputs, in)
	return nil
}

// Next returns the next request, or io.EOF. Times never go back, and the entry is the caller's.
func (r *Reader) Next() (*Entry, error) {
	for {
		for len(r.inputs) > 0 && r.hungry() {
			if err := r.fill(); err != nil {
				return nil, err
			}
		}
		if len(r.held) == 0 {
			return nil, io.EOF
		}
		first := r.held[0]
		e := &first.entries[0]
		r.count--
		if first.entries = first.entries[1:]; len(first.entries) == 0 {
			heap.Pop(&r.held)
		} else if first.start = first.entries[0].Time; !first.start.Equal(e.Time) {
			heap.Fix(&r.held, 0)
		}
		if e.Time.Before(r.now) {
			if r.now.Sub(e.Time) > maxLate {
				first.source.skip(outOfOrder, e.line, "")
				continue
			}
			e.Time = r.now
		}
		r.now = e.Time
		return e, nil
	}
}

// hungry reports whether to read on before giving out the first request held.
func (r *Reader) hungry() bool {
	if len(r.held) >= maxRuns {
		return false
	}
	return r.count < lookAhead || r.inputs[0].start.Before(r.held[0].start)
}

// fill moves the earliest waiting batch among those held, and reads the one after it.
func (r *Reader) fill() (err error) {
	in := r.inputs[0]
	if in.source == nil {
		if in.source, err = openSource(in.path, newParser(r.schema, &r.options), &r.stats, &r.read); err != nil {
			return err
		}
	} else {
		r.serial++
		r.count += len(in.entries)
		heap.Push(&r.held, &run{start: in.start, serial: r.serial, entries: in.entries, source: in.source})
	}
	if in.entries, err = in.source.batch(); err != nil {
		return err
	}
	if len(in.entries) == 0 {
		heap.Pop(&r.inputs)
		return nil
	}
	in.start = in.entries[0].Time
	heap.Fix(&r.inputs, 0)
	return nil
}

// Stats accounts for the lines read so far.
func (r *Reader) Stats() Stats { return r.stats }

// Progress returns the bytes read and their total, which is -1 if a pipe is among the logs.
func (r *Reader) Progress() (read, total int64) { return r.read.Load(), r.size }

// Close closes the files still open.
func (r *Reader) Close() error {
	for _, in := range r.inputs {
		if in.source != nil {
			in.source.close()
		}
	}
	r.inputs = nil
	return nil
}

// runs is a heap, earliest first.
type runs []*run

func (h runs) Len() int      { return len(h) }
func (h runs) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h runs) Less(i, j int) bool {
	return cmp.Or(h[i].start.Compare(h[j].start), h[i].serial-h[j].serial) < 0
}
func (h *runs) Push(x any) { *h = append(*h, x.(*run)) }
func (h *runs) Pop() any {
	last := (*h)[len(*h)-1]
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return last
}
