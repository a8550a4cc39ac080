package redis

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/redistest"
	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/internal/store/memory"
)

// The shared suite's random traffic keeps to one limit for a counter. This adds
// what reloads, overrides and a returning instance do, with long busy windows.
func TestSameAsMemoryAsNumbersChange(t *testing.T) {
	t.Parallel()
	remote, local := open(t, redistest.Start(t).URL, fakeClock), memory.New(memory.Options{})
	defer local.Close()
	random := rand.New(rand.NewPCG(3, 4))
	var limits []*store.Limit
	for i := range 16 {
		n := []int64{3, 32, 200, 5000}[i/4]
		limits = append(limits, &store.Limit{
			ID: "a", Kind: store.Kind(i % 4), Max: n, Burst: 1 + random.Int64N(2*n),
			Period: time.Minute, Start: time.Second, Cap: 9 * time.Second,
		})
	}
	now := int64(fixtureTime)
	for step := range 4000 {
		now += random.Int64N([]int64{1, 1e3, 1e5, 1e6}[random.IntN(4)])
		var ops []store.Op
		for _, kind := range random.Perm(4)[:1+random.IntN(2)] {
			o := op(limits[kind+4*random.IntN(4)], "k")
			if o.Member, o.Held = fmt.Append(nil, random.IntN(50)), random.IntN(2) == 0; kind <= int(store.Bucket) {
				o.Amount += random.Int64N(3)
			}
			ops = append(ops, o)
		}
		run := store.Store.Take
		if random.IntN(10) == 0 {
			run, ops = store.Store.Adjust, ops[:1]
			ops[0].Delta, ops[0].Amount, ops[0].Held, ops[0].Result.At = ops[0].Amount, 0, false, now-random.Int64N(70e6)
		}
		want := slices.Clone(ops)
		if err := firstError([]error{run(local, t.Context(), now, want), run(remote, t.Context(), now, ops)}); err != nil {
			t.Fatal(err)
		}
		for i := range ops {
			if ops[i].Result != want[i].Result {
				t.Fatalf("step %d on %+v:\n got %+v\nwant %+v", step, *ops[i].Limit, ops[i].Result, want[i].Result)
			}
		}
	}
}
