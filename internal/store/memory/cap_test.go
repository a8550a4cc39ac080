package memory

import (
	"bytes"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aforo-go/aforo/internal/store"
)

func heap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestSprayFreesNoOffenderAndForgetsTheLeastSpent(t *testing.T) {
	for name, l := range limits(5) {
		for _, maxKeys := range []int{100, 9000} {
			t.Run(name+"/"+strconv.Itoa(maxKeys), func(t *testing.T) {
				s := open(t, Options{MaxKeys: maxKeys})
				for key, attempts := range map[string]int{"refused": 6, "full": 5, "nearly": 4, "once": 1} {
					for i := range attempts {
						take(s, start, op(l, key, i))
					}
				}
				if got := spray(s, start+1, l, 3*maxKeys); got != 3*maxKeys {
					t.Errorf("only %d newcomers were admitted", got)
				}
				for key, want := range map[string]int64{"refused": 0, "full": 0, "nearly": 1, "once": 5} {
					if got := remaining(s, start+second, l, key); got != want {
						t.Errorf("%q has %d remaining, want %d", key, got, want)
					}
				}
				if st := s.Stats(); st.Used > st.MaxKeys || st.Evictions == 0 || st.Overflows != 0 {
					t.Errorf("%+v", st)
				}
			})
		}
	}
}

func TestSprayFreesNeitherTheBannedNorTheRefusedWhoSpentLittle(t *testing.T) {
	s, l := open(t, Options{MaxKeys: 100}), limits(10)["window"]
	banning := *l
	banning.Ban, banning.Period = time.Hour, time.Second
	for key, l := range map[string]*store.Limit{"banned": &banning, "refused": l} {
		o := op(l, key, 0)
		take(s, start, o)
		o.Amount = 10
		take(s, start, o)
	}
	spray(s, start+600*second, l, 1000)
	if banned, refused := remaining(s, start+601*second, &banning, "banned"), remaining(s, start+601*second, l, "refused"); banned != 0 || refused != 9 {
		t.Errorf("remaining: banned %d, refused %d", banned, refused)
	}
}

func TestSprayNeitherWipesNorShutsOutAnotherLimit(t *testing.T) {
	for _, sprayed := range []*store.Limit{limits(5)["window"], limits(1)["window"]} {
		s := open(t, Options{MaxKeys: 1000})
		early, late := limits(5)["bucket"], limits(5)["backoff"]
		for i := range 500 {
			take(s, start, op(early, strconv.Itoa(i), 0))
		}
		spray(s, start, sprayed, 10_000)
		for i := range 50 {
			take(s, start, op(late, strconv.Itoa(i), 0))
		}
		for l, keys := range map[*store.Limit]int{early: 500, late: 50} {
			for i := range keys {
				if got := remaining(s, start, l, strconv.Itoa(i)); got != 4 {
					t.Fatalf("key %d of limit %s has %d remaining", i, l.ID, got)
				}
			}
		}
	}
}

func TestNewcomersShareCountersWhenOnlyOffendersRemain(t *testing.T) {
	for name, l := range limits(1) {
		t.Run(name, func(t *testing.T) {
			s := open(t, Options{MaxKeys: 100})
			charged := spray(s, start, l, 5000)
			st := s.Stats()
			if int64(charged) != st.Keys || st.Keys > 80+overflowPerShard || st.Overflows == 0 || st.Evictions != 0 {
				t.Errorf("%d charged; %+v", charged, st)
			}
			if later := start + 2*3600*second; spray(s, later, l, 5) != 5 {
				t.Error("newcomers are refused after the offenders have expired")
			}
		})
	}
}

// guest fills s with offenders, and returns a key charged to an overflow counter at then.
func guest(s *Store, l *store.Limit, then int64) store.Op {
	spray(s, start, l, int(s.maxKeys)/10)
	for i := 0; ; i++ {
		o, before := op(l, strconv.Itoa(i), 0), s.Stats().Overflows
		if take(s, then, o).Charged && s.Stats().Overflows > before {
			return o
		}
	}
}

func TestKeyCountedInOverflowGetsNoSecondLimit(t *testing.T) {
	for name, l := range limits(1) {
		t.Run(name, func(t *testing.T) {
			s := open(t, Options{MaxKeys: 1000})
			o := guest(s, l, start+1800*second)
			var snapshot bytes.Buffer
			if err := s.Save(&snapshot); err != nil {
				t.Fatal(err)
			}
			s, err := Load(snapshot.Bytes(), Options{MaxKeys: 1000})
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()

			roomy := start + 3700*second // the first offenders have expired
			s.sweep(roomy)
			o.Member = []byte("another")
			if left, r := remaining(s, roomy, l, string(o.Key)), take(s, roomy, o); left != 0 || r.Wait != 1700*time.Second {
				t.Errorf("%d remaining, and %+v", left, r)
			}
			if s.Stats().Overflows != 0 {
				t.Error("the key got no counter of its own")
			}
			if got := spray(s, roomy, l, 8); got < 6 {
				t.Errorf("%d of 8 strangers were admitted", got)
			}
			if r := take(s, roomy+1700*second, o); !r.Charged {
				t.Errorf("after its wait: %+v", r)
			}
		})
	}
}

func TestResetFreesAKeyCountedInOverflow(t *testing.T) {
	s := open(t, Options{MaxKeys: 100})
	o := guest(s, limits(1)["window"], start+second)
	if err := s.Reset(t.Context(), []store.Op{o}); err != nil || !take(s, start+second, o).Charged {
		t.Errorf("still refused (%v)", err)
	}
}

func TestBansStayWithinTheCapAndLeaveRoomForOtherLimits(t *testing.T) {
	for _, most := range []int64{1, 40} { // the second is filled by the short cut
		s, banning := open(t, Options{MaxKeys: 2000}), limits(most)["window"]
		banning.Ban = time.Hour
		for range most + 1 {
			spray(s, start, banning, 3000)
		}
		if st := s.Stats(); st.Used > st.MaxKeys {
			t.Errorf("limit %d: %+v", most, st)
		}
		tokens, inFlight := &store.Limit{ID: "once", Max: 1, Period: time.Hour}, limits(50)["set"]
		if got := spray(s, start, tokens, 200); got != 200 {
			t.Errorf("limit %d: %d of 200 single-use tokens were accepted", most, got)
		}
		for i := range 51 {
			if r := take(s, start, op(inFlight, "all", i)); r.Charged != (i < 50) {
				t.Fatalf("limit %d, request %d in flight: %+v", most, i, r)
			}
		}
	}
}

func TestRefundReachesAnOverflowCounter(t *testing.T) {
	for name, l := range limits(1) {
		s := open(t, Options{MaxKeys: 100})
		for i := int64(0); s.Stats().Overflows == 0; i++ {
			o := op(l, strconv.FormatInt(i, 10), 0)
			o.Held, o.Delta = true, -1
			o.Result = take(s, start, o)
			if s.Stats().Overflows == 0 {
				continue
			}
			if err := s.Adjust(t.Context(), start, []store.Op{o}); err != nil || !take(s, start, o).Charged {
				t.Errorf("%s: the refund was lost (%v)", name, err)
			}
		}
	}
}

func TestMembersCountTowardTheCap(t *testing.T) {
	s, l := open(t, Options{MaxKeys: 1000}), limits(1e6)["set"]
	for i := range 5000 {
		take(s, start, op(l, "crawler", i))
	}
	if st := s.Stats(); st.Used > st.MaxKeys || st.Used < st.MaxKeys/2 {
		t.Errorf("%+v", st)
	}
	if r := take(s, start, op(l, "crawler", 5000)); !r.Refused || r.Wait != time.Hour {
		t.Errorf("a member with no room got %+v", r)
	}
	if r := take(s, start, op(l, "crawler", 0)); !r.Charged || r.Added {
		t.Errorf("the first member got %+v", r)
	}
}

func TestBusyWindowsCountTowardTheCap(t *testing.T) {
	s, l := open(t, Options{MaxKeys: 1000}), limits(1000)["window"]
	for round := range int64(32) {
		for key := range 700 {
			take(s, start+round*113*second, op(l, strconv.Itoa(key), 0))
		}
	}
	if st := s.Stats(); st.Used > st.MaxKeys {
		t.Errorf("%+v", st)
	}
}

func TestTheCapStandsForRealMemory(t *testing.T) {
	for _, c := range []struct {
		kind         string
		keys, visits int
	}{{"window", 100_000, 1}, {"window", 20_000, 2}, {"window", 5000, 32}, {"set", 10_000, 1}, {"set", 2000, 17}, {"set", 1, 100_000}} {
		before := heap()
		s, l := open(t, Options{}), limits(1e6)[c.kind]
		for visit := range c.visits {
			for key := range c.keys {
				take(s, start+int64(visit)*(3600*second/int64(c.visits)), op(l, strconv.Itoa(key), visit))
			}
		}
		got, st := heap()-before, s.Stats()
		t.Logf("%+v: %d B for each of %d units", c, got/st.Used, st.Used)
		if got > st.Used*KeySize || st.Keys != int64(c.keys) {
			t.Errorf("%+v takes %d B: %+v", c, got, st)
		}
	}
}

func TestTenMillionKeysStayWithinTheDefaultCap(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	const maxKeys, batch = DefaultMaxKeys / scaleDown, 1_000_000 / scaleDown
	before := heap()
	s, l := open(t, Options{MaxKeys: maxKeys}), limits(5)["window"]
	for range 6 {
		take(s, start, op(l, "offender", 0))
	}
	for i := range int64(10) {
		spray(s, start+i*second, l, batch)
		got := heap() - before
		t.Logf("%d keys: %d MB", (i+1)*batch, got/1e6)
		if got > min((i+1)*batch, maxKeys)*KeySize {
			t.Fatalf("over %d B a key: %+v", KeySize, s.Stats())
		}
	}
	if r := take(s, start+60*second, op(l, "offender", 0)); !r.Refused {
		t.Errorf("the offender got %+v", r)
	}
}

func TestIdleKeysAndDroppedLimitsGiveTheirMemoryBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := func() int64 { return time.Now().UnixMicro() }
		s := open(t, Options{Now: clock})
		for _, l := range limits(1) {
			spray(s, clock(), l, 1000)
		}
		time.Sleep(59 * time.Minute)
		if st := s.Stats(); st.Keys != 4000 {
			t.Errorf("before they expire: %+v", st)
		}
		time.Sleep(3 * time.Minute)
		for range s.eachShard {
			t.Fatalf("a table is left: %+v", s.Stats())
		}
		if st := s.Stats(); st.Used != 0 {
			t.Errorf("after they expire: %+v", st)
		}
	})
}

func TestReplayIsSweptByItsOwnClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, l := open(t, Options{}), limits(1)["window"]
		then := time.Now().AddDate(-1, 0, 0).UnixMicro()
		take(s, then, op(l, "k", 0))
		time.Sleep(2 * time.Hour)
		if r := take(s, then+second, op(l, "k", 0)); !r.Refused {
			t.Errorf("got %+v", r)
		}
		remaining(s, then+2*3600*second, l, "k")
		time.Sleep(time.Minute)
		if st := s.Stats(); st.Keys != 0 {
			t.Errorf("two hours on in the log: %+v", st)
		}
	})
}
