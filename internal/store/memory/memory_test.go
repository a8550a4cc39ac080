package memory

import (
	"testing"

	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/internal/store/storetest"
)

func open(t testing.TB, o Options) *Store {
	s := New(o)
	t.Cleanup(func() { s.Close() })
	return s
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return open(t, Options{}) })
}

func TestResultsDoNotDependOnSharding(t *testing.T) {
	storetest.Same(t, open(t, Options{}), open(t, Options{MaxKeys: 5000}))
}
