package afororedis_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/afororedis"
	"github.com/aforo-go/aforo/internal/redistest"
)

func TestThreeLimitersShareOneCount(t *testing.T) {
	server := redistest.Start(t)
	path := filepath.Join(t.TempDir(), "aforo.yaml")
	if err := os.WriteFile(path, []byte("keys: {user: {}}\nrules:\n  job: {by: user, limit: 100/1h}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var passed atomic.Int64
	var wg sync.WaitGroup
	for range 3 {
		store, err := afororedis.Open(server.URL, afororedis.Options{Timeout: 20 * time.Second})
		if err != nil {
			t.Fatal(err)
		}
		limiter, err := aforo.Load(path, aforo.Options{Store: store})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { limiter.Close() })
		for range 100 {
			wg.Go(func() {
				if d, err := limiter.Allow(t.Context(), "job", aforo.Key("user", "ana")); err != nil {
					t.Error(err)
				} else if d.Allowed {
					passed.Add(1)
				}
			})
		}
	}
	if wg.Wait(); passed.Load() != 100 {
		t.Errorf("%d passed", passed.Load())
	}
}

func TestWrongURLIsAnError(t *testing.T) {
	if _, err := afororedis.Open("localhost:6379", afororedis.Options{}); err == nil || !strings.Contains(err.Error(), "redis://") {
		t.Errorf("got %v", err)
	}
}
