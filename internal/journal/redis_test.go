package journal

import (
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/redistest"
	"github.com/aforo-go/aforo/internal/store/shared"
	"github.com/aforo-go/aforo/internal/testkit"
)

func connect(t *testing.T, url string) Shelf {
	store := testkit.Must(shared.Open(url, shared.Options{Timeout: 2 * time.Second, Logger: slog.New(slog.DiscardHandler)}))
	t.Cleanup(func() { store.Close() })
	return Redis(store)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func TestAFleetSharesOneJournal(t *testing.T) {
	for name, open := range map[string]func(*testing.T) (string, []*redistest.Server){
		"a user with the documented ACL": func(t *testing.T) (string, []*redistest.Server) {
			s := redistest.Start(t)
			s.Do(strings.Fields("ACL SETUSER aforo on >pw ~aforo:* +eval +evalsha +time +mget +set +del +pexpire +zadd +zrem +zmscore +zcount +zrange +zremrangebyscore +ping +select +info")...)
			return "redis://aforo:pw@" + s.Addr, []*redistest.Server{s}
		},
		"a cluster": func(t *testing.T) (string, []*redistest.Server) {
			c := redistest.StartCluster(t)
			return c.URL, c.Shards
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, servers := open(t)
			for n := range 6 {
				s := start(t, connect(t, url))
				s.send(10, n%2, "GET", "/closed")
				s.send(1, n, "GET", "/open")
				s.Close()
			}
			shelf := connect(t, url)
			r := saved(shelf)
			testkit.Equal(t, "totals", totals(r), "66 requests, 60 refused, 0 shadowed")
			testkit.Equal(t, "one client on three instances", r.Limits["closed"].Who[0].Requests, 30)

			for _, s := range servers {
				for key := range strings.FieldsSeq(s.Do("KEYS", "aforo:journal:*")) {
					if life := time.Duration(testkit.Must(strconv.Atoi(s.Do("TTL", key)))) * time.Second; life < MaxAge-day || life > MaxAge+day {
						t.Errorf("%s lives for %v", key, life)
					}
				}
			}

			before := size(shelf)
			testkit.Equal(t, "put", shelf.put(t.Context(), segmentName(time.Now().Add(-day), "OLD"), make([]byte, 1000)), nil)
			testkit.Equal(t, "size", size(shelf), before+1000)
			testkit.Equal(t, "trim", trim(t.Context(), shelf, before), nil)
			testkit.Equal(t, "size after a trim", size(shelf), before)
		})
	}
}

func TestTheJournalWaitsOutAnOutage(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	shelf := connect(t, server.URL)
	s := start(t, shelf)
	s.send(5, 1, "GET", "/closed")
	eventually(t, "the first refusals are saved", func() bool { return saved(shelf).Refused == 5 })

	server.Freeze() // so a write that timed out still arrives, and is then sent again
	s.send(7, 1, "GET", "/closed")
	eventually(t, "saving fails", s.Failing)
	r := s.review()
	if r.Refused < 7 || !strings.Contains(r.Notes[0], "cannot be read") {
		t.Errorf("in the outage: %d refused, %q", r.Refused, r.Notes)
	}

	server.Thaw()
	eventually(t, "saving works", func() bool { return !s.Failing() })
	testkit.Equal(t, "refused", saved(connect(t, server.URL)).Refused, 12)
}
