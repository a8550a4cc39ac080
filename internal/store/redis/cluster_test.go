package redis

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aforo-go/aforo/internal/redistest"
	"github.com/aforo-go/aforo/internal/store"
)

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	first, second := cluster.Shards[0], cluster.Shards[1]
	slotOf := func(lane int) string { return first.Do("CLUSTER", "KEYSLOT", "{"+tags[2*lane:2*lane+2]+"}") }

	t.Run("Conforms", func(t *testing.T) { conform(t, cluster.URL) })

	t.Run("IsDetectedAndSpreadsKeys", func(t *testing.T) {
		for lane := range lanes {
			if slot, _ := strconv.Atoi(slotOf(lane)); slot/256 != lane {
				t.Errorf("lane %d is in slot %d", lane, slot)
			}
		}
		s := open(t, first.URL+"?prefix=spread:", patient)
		for i := range 300 {
			take(t, s, op(window("a", 1), fmt.Sprint("192.0.2.", i)))
		}
		for _, shard := range cluster.Shards {
			if n := strings.Count(shard.Do("KEYS", "spread:*"), "\n"); n < 60 {
				t.Errorf("a shard has %d of 300 keys", n)
			}
		}
	})

	t.Run("RequestAcrossSlotsIsAllOrNothing", func(t *testing.T) {
		s := open(t, cluster.URL, patient)
		user, site := window("user", 10), window("site", 1000)
		if a, b := op(user, "ana"), op(site, "all"); laneOf(&a) == laneOf(&b) {
			t.Fatal("the keys share a slot")
		}
		var passed atomic.Int64
		var wg sync.WaitGroup
		for range 200 {
			wg.Go(func() {
				ops := []store.Op{op(user, "ana"), op(site, "all")}
				if take(t, s, ops...).Charged != ops[1].Result.Charged {
					t.Errorf("half charged: %+v", ops)
				} else if ops[0].Result.Charged {
					passed.Add(1)
				}
			})
		}
		wg.Wait()
		if left := take(t, s, op(site, "all")).Remaining; passed.Load() != 10 || left != 989 {
			t.Errorf("%d passed, and the site has %d left", passed.Load(), left)
		}
	})

	t.Run("CountsWhileASlotMoves", func(t *testing.T) {
		for _, shard := range cluster.Shards {
			shard.Do("FLUSHALL")
		}
		s := open(t, cluster.URL, patient)
		key := keyIn(1)
		var charged int64
		round := func() {
			charged++
			ops := everyKind()
			for i := range ops {
				limit := *ops[i].Limit
				limit.Max, limit.Burst, limit.Period = 20, 20, 1000*limit.Period
				ops[i].Limit, ops[i].Key, ops[i].Member = &limit, []byte(key), fmt.Append(nil, charged)
			}
			take(t, s, append(ops, op(window(fmt.Sprint("new", charged), 1), key))...)
			take(t, s, ops[0], op(window("closed", 0), key))
			for _, o := range ops {
				if o.Mode = store.Peek; take(t, s, o).Remaining != 20-charged {
					t.Errorf("kind %d does not stand at %d", o.Limit.Kind, charged)
				}
			}
		}
		round()
		cluster.MoveSlot(slotOf(1), first, second, round)
		round()
	})

	t.Run("ConformsWhileSlotsMove", func(t *testing.T) {
		// The first shard's slots stay in mid-move, so that new keys go to
		// the target and calls with several keys are turned away.
		from, to := first.Do("CLUSTER", "MYID"), second.Do("CLUSTER", "MYID")
		for lane := 2; lane < lanes/3; lane++ {
			second.Do("CLUSTER", "SETSLOT", slotOf(lane), "IMPORTING", from)
			first.Do("CLUSTER", "SETSLOT", slotOf(lane), "MIGRATING", to)
		}
		conform(t, cluster.URL+"?prefix=moving:")
	})
}
