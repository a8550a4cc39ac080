package memory

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/internal/store/storetest"
)

// restarting is a store that goes through a snapshot before its Takes.
type restarting struct {
	*Store
	turn int
}

func (r *restarting) Take(ctx context.Context, now int64, ops []store.Op) error {
	if r.turn++; r.turn%60 == 0 {
		var snapshot bytes.Buffer
		if err := errors.Join(r.Save(&snapshot), r.Close()); err != nil {
			return err
		}
		s, err := Load(snapshot.Bytes(), Options{MaxKeys: 5000 << (r.turn / 60 % 3)})
		if err != nil {
			return err
		}
		r.Store = s
	}
	return r.Store.Take(ctx, now, ops)
}

func TestSnapshotsChangeNoResult(t *testing.T) {
	r := &restarting{Store: New(Options{})}
	defer func() { r.Close() }()
	storetest.Same(t, open(t, Options{}), r)
}

func fixture(t testing.TB) []byte {
	snapshot, err := os.ReadFile("testdata/v1.snapshot")
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}

// In the fixture, "k" spent each of limits(2) at start, held, and again ten
// seconds later. Then "banned" earned a day's ban from the window.
func TestVersion1SnapshotOpens(t *testing.T) {
	s, err := Load(fixture(t), Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	now := start + 60*second
	for name, wait := range map[string]time.Duration{"window": 3540, "bucket": 1740, "set": 3540, "backoff": 3550} {
		wait *= time.Second
		if got := take(s, now, op(limits(2)[name], "k", 2)); got != (store.Result{Refused: true, Wait: wait, Reset: wait}) {
			t.Errorf("%s: %+v", name, got)
		}
	}
	banning := limits(2)["window"]
	banning.Ban = 24 * time.Hour
	if got := take(s, now, op(banning, "banned", 0)); got.Wait != banning.Ban-50*time.Second {
		t.Errorf("banned: %+v", got)
	}
}

func TestEveryCutAndFlippedBitIsNoticed(t *testing.T) {
	good := fixture(t)
	for i := range good {
		flipped := slices.Clone(good)
		flipped[i] ^= 1
		for _, bad := range [][]byte{good[:i], flipped} {
			if _, err := Load(bad, Options{}); !errors.Is(err, ErrDamaged) {
				t.Fatalf("damage at byte %d: %v", i, err)
			}
		}
	}
}

// FuzzLoad mends the checksum, to reach what lies behind it.
func FuzzLoad(f *testing.F) {
	good := fixture(f)
	f.Add(good[:len(good)-crc32.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		s, err := Load(binary.BigEndian.AppendUint32(slices.Clip(body), crc32.ChecksumIEEE(body)), Options{MaxKeys: 100})
		if err != nil {
			if !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewer) {
				t.Fatal(err)
			}
			return
		}
		defer s.Close()
		for _, l := range limits(2) {
			take(s, start+60*second, op(l, "k", 2))
		}
		s.sweep(start + 3*3600*second)
	})
}

func BenchmarkSaveAMillionKeys(b *testing.B) {
	s := open(b, Options{})
	spray(s, start, limits(5)["window"], 1_000_000)
	for b.Loop() {
		if err := s.Save(io.Discard); err != nil {
			b.Fatal(err)
		}
	}
}
