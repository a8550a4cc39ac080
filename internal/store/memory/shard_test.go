package memory

import (
	"math/rand/v2"
	"testing"

	"github.com/aforo-go/aforo/internal/store"
)

func TestRebuildKeepsEveryOtherCounterAndItsSpill(t *testing.T) {
	s := New(Options{})
	defer s.Close()
	sh := &s.bind(&store.Limit{ID: "a", Max: 1}).shards[0]
	sh.lock()
	defer sh.unlock()
	random, want := rand.New(rand.NewPCG(1, 2)), map[uint64]counter{}
	inPlace := 0
	for range 2000 {
		for range random.IntN(8) {
			fp, c := random.Uint64()|ownBit, counter{used: 1 + random.Int64N(1000)}
			if random.IntN(2) == 0 {
				c.spilled().ban = 1
			}
			sh.pack(&c, sh.insert(fp, -1e15))
			want[fp] = c
		}
		before := len(sh.entries)
		sh.rebuild(func(e *entry) bool {
			drop := random.IntN(10) == 0
			if drop {
				delete(want, e.name())
			}
			return drop
		}, 0)
		if len(sh.entries) == before {
			inPlace++
		}
		if sh.count != len(want) || 2*sh.count < len(sh.entries) {
			t.Fatalf("%d counters in %d entries, want %d in twice that at most", sh.count, len(sh.entries), len(want))
		}
		for fp, c := range want {
			var got counter
			if e := sh.find(fp); e != nil {
				sh.unpack(e, &got)
			}
			if got != c {
				t.Fatalf("got %+v, want %+v", got, c)
			}
		}
	}
	if inPlace < 500 {
		t.Errorf("only %d rebuilds kept their array", inPlace)
	}
}
