package memory

import (
	"io"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/store"
)

func TestHotKeysStayExactWhileTheirShardIsRebuilt(t *testing.T) {
	const now, most, hotKeys = 1e15, 5000, 4
	s := New(Options{MaxKeys: 4000})
	defer s.Close()
	limit := &store.Limit{ID: "hot", Max: most, Period: time.Hour}
	take := func(key string, amount int64) bool {
		ops := []store.Op{{Limit: limit, Key: []byte(key), Amount: amount}}
		return s.Take(t.Context(), now, ops) == nil && ops[0].Result.Charged
	}
	for i := range hotKeys {
		take("hot"+strconv.Itoa(i), 1000) // too much spent to be evicted
	}
	var passed atomic.Int64
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range most * hotKeys / 2 {
				if take("hot"+strconv.Itoa(i%hotKeys), 1) {
					passed.Add(1)
				}
			}
		})
	}
	wg.Go(func() {
		for i := range 20_000 {
			if take(strconv.Itoa(i), 1); i%2000 == 0 {
				s.sweep(now)
				if err := s.Save(io.Discard); err != nil {
					t.Error(err)
				}
			}
		}
	})
	wg.Wait()
	if want := int64(hotKeys * (most - 1000)); passed.Load() != want {
		t.Errorf("%d passed, want %d", passed.Load(), want)
	}
}
