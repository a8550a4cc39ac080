package memory

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
)

// A snapshot is the magic, a version, a gob stream, and the CRC-32 of all that.
// The stream holds the secrets, then a chunk for each shard in use. The names of
// the exported fields in it are part of the format.
const (
	magic   = "aforo counters\n"
	version = 1
)

// The reasons for which Load fails.
var (
	ErrDamaged = errors.New("the snapshot is damaged")
	ErrNewer   = errors.New("the snapshot was written by a newer version of aforo")
)

type chunk struct {
	Table    tableID
	Numbers  []numbers
	Counters []savedCounter
}

type savedCounter struct {
	Key            uint64
	At, Used, Part int64
	Numbers        uint16
	Refused        bool
	Spill          *savedSpill
}

type savedSpill struct {
	Held, Ban, Lag int64
	Guests         uint64
	Older          []slot
	Members        []member
}

// Changed reports whether there is anything new since Save last began.
func (s *Store) Changed() bool { return s.changed.Load() }

// Save writes a snapshot, which includes the secret. It locks one shard at a
// time, and only to copy it.
func (s *Store) Save(w io.Writer) error {
	s.changed.Store(false)
	sum := crc32.NewIEEE()
	w = io.MultiWriter(w, sum)
	if _, err := w.Write(append([]byte(magic), version)); err != nil {
		return err
	}
	enc := gob.NewEncoder(w)
	if err := enc.Encode(s.keys); err != nil {
		return err
	}
	var frozen shard
	var ch chunk
	for sh := range s.eachShard {
		sh.copyTo(&frozen)
		ch = chunk{sh.table.id, *sh.table.known.Load(), frozen.export(ch.Counters[:0])}
		if len(ch.Counters) == 0 {
			continue
		}
		if err := enc.Encode(&ch); err != nil {
			return err
		}
	}
	_, err := w.Write(sum.Sum(nil))
	return err
}

func (sh *shard) copyTo(frozen *shard) {
	sh.lock()
	defer sh.unlock()
	frozen.entries, frozen.spills = frozen.entries[:0], frozen.spills[:0]
	for i := range sh.entries {
		frozen.entries = append(frozen.entries, sh.entries[i].copy())
	}
	for _, x := range sh.spills {
		frozen.spills = append(frozen.spills, x.clone())
	}
}

func (sh *shard) export(saved []savedCounter) []savedCounter {
	var c counter
	for i := range sh.entries {
		e := &sh.entries[i]
		if e.name() == 0 {
			continue
		}
		sh.unpack(e, &c)
		sc := savedCounter{e.name(), c.at, c.used, c.part, c.index, c.refused, nil}
		if x := c.spill; x != nil {
			sc.Spill = &savedSpill{Held: x.held, Ban: x.ban, Guests: x.guests, Older: x.older}
			if x.set != nil {
				sc.Spill.Members, sc.Spill.Lag = x.set.byExpiry.Items(), x.set.lag
			}
		}
		saved = append(saved, sc)
	}
	return saved
}

// Load returns a store that carries on from a snapshot. It keeps every counter,
// even past a smaller cap, to which the store then shrinks as keys arrive.
func Load(snapshot []byte, o Options) (*Store, error) {
	stream, err := unwrap(snapshot)
	if err != nil {
		return nil, err
	}
	s := New(o)
	if err := s.restore(gob.NewDecoder(bytes.NewReader(stream))); err != nil {
		s.Close()
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return s, nil
}

func unwrap(snapshot []byte) (stream []byte, err error) {
	rest, ok := bytes.CutPrefix(snapshot, []byte(magic))
	if !ok || len(rest) < 1+crc32.Size {
		return nil, fmt.Errorf("%w: it has no header", ErrDamaged)
	}
	if rest[0] > version {
		return nil, fmt.Errorf("%w (format %d; this version reads %d)", ErrNewer, rest[0], version)
	}
	end := len(snapshot) - crc32.Size
	if crc32.ChecksumIEEE(snapshot[:end]) != binary.BigEndian.Uint32(snapshot[end:]) {
		return nil, fmt.Errorf("%w: its checksum does not match", ErrDamaged)
	}
	return rest[1 : len(rest)-crc32.Size], nil
}

func (s *Store) restore(dec *gob.Decoder) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := dec.Decode(&s.keys); err != nil {
		return err
	}
	for {
		var ch chunk
		if err := dec.Decode(&ch); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		t := s.tableLocked(ch.Table)
		indexes := make([]uint16, len(ch.Numbers))
		for i, n := range ch.Numbers {
			indexes[i] = t.learnLocked(n)
		}
		for _, sc := range ch.Counters {
			if sc.Key <= borrowed || int(sc.Numbers) >= len(indexes) || sc.Part&^partMask != 0 {
				return errors.New("a counter is malformed")
			}
			c := sc.counter(indexes[sc.Numbers])
			sh := &t.shards[sc.Key&uint64(len(t.shards)-1)]
			sh.lock()
			sh.pack(&c, sh.insert(sc.Key, math.MinInt64/2)) // so early that nothing has expired
			sh.unlock()
		}
	}
}

func (sc savedCounter) counter(index uint16) counter {
	c := counter{at: sc.At, part: sc.Part, index: index, refused: sc.Refused}
	if saved := sc.Spill; saved != nil {
		x := c.spilled()
		for _, m := range saved.Members {
			c.addMember(m)
			x.set.lag = saved.Lag
		}
		for _, s := range saved.Older {
			x.used += s.Amount
		}
		x.held, x.ban, x.guests, x.older = saved.Held, saved.Ban, saved.Guests, slices.Clip(saved.Older)
	}
	c.used = sc.Used
	return c
}
