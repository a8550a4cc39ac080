package redis

import (
	"encoding/hex"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/redistest"
	"github.com/aforo-go/aforo/internal/store"
)

// The fixture holds the DUMP of each of everyKind's keys after a charge at
// fixtureTime and a held one, for another member, a second later.
const fixtureTime = 1_800_000_000_000_000

func TestReadsFormat1(t *testing.T) {
	server := redistest.Start(t)
	fixture, err := os.ReadFile("testdata/format1.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(fixture)) {
		key, dump, _ := strings.Cut(strings.TrimSpace(line), " ")
		value, _ := hex.DecodeString(dump)
		server.Do("RESTORE", key, "0", string(value))
	}
	ops := everyKind()
	ops[2].Member = []byte("a third")
	if err := open(t, server.URL, fakeClock).Take(t.Context(), fixtureTime+10e6, ops); err != nil {
		t.Fatal(err)
	}
	for i, seconds := range []time.Duration{3590, 1790, 3590, 51} {
		wait := seconds * time.Second
		if want := (store.Result{Refused: true, Wait: wait, Reset: wait}); ops[i].Result != want {
			t.Errorf("kind %d: got %+v, want %+v", i, ops[i].Result, want)
		}
	}
}
