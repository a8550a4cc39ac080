package journal

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/report"
	"github.com/aforo-go/aforo/internal/testkit"
)

func TestEveryKindOfObjectionIsCounted(t *testing.T) {
	s := start(t, nil)
	s.send(5, 1, "GET", "/catalog/1")
	s.send(3, 1, "GET", "/watched")
	s.send(1, 1, "POST", "/verify") // 400
	s.send(1, 1, "GET", "/members") // 401
	s.send(4, 1, "GET", "/unlimited")

	r := s.review()
	testkit.Equal(t, "totals", totals(r), "14 requests, 5 refused, 2 shadowed")
	testkit.Equal(t, "chart", sums(r.Series), [2]int64{9, 5})
	testkit.Equal(t, "catalog's chart", sums(r.Limits["catalog"].Series), [2]int64{2, 3})
	testkit.Equal(t, "catalog matched", r.Limits["catalog"].Matched, 5)
	testkit.Equal(t, "catalog refused", r.Limits["catalog"].Who[0], report.Client{Key: "ip", Value: "10.0.1.1", Requests: 3})
	for id, want := range map[string]string{"watch": "2 (shadow)", "otp": "1", "members.require": "1"} {
		testkit.Equal(t, id, r.Limits[id].Outcome(), want)
	}
	testkit.Equal(t, "refused now", fmt.Sprint(len(r.Recent), r.Recent[0].Keys, r.Recent[0].Count), "1 [{ip 10.0.1.1}] 3")
}

func TestAFloodFoldsAndTotalsStayRightAcrossMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shelf := Folder(t.TempDir())
		s := start(t, shelf)
		var clients sync.WaitGroup
		for n := range 4 {
			clients.Go(func() {
				for range 25 {
					s.send(200, n, "GET", "/closed")
					s.send(10, n, "GET", "/open")
					time.Sleep(time.Minute)
				}
			})
		}
		clients.Wait()
		r := saved(shelf) // while it runs
		testkit.Equal(t, "totals", totals(r), "21000 requests, 20000 refused, 0 shadowed")
		testkit.Equal(t, "open", r.Limits["open"].Matched, 1000)
		testkit.Equal(t, "clients", r.Limits["closed"].Clients, 4)
		if n := size(shelf); n > 8<<10 {
			t.Errorf("the journal takes %d bytes", n)
		}
	})
}

func TestASprayIsBoundedAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shelf := Folder(t.TempDir())
		s := start(t, shelf)
		for n := range 5000 {
			s.send(1, 0, "GET", "/closed?key=%d", n)
		}
		s.send(3, 1, "GET", "/catalog/1?email=ana@x.test")
		for n := range 30000 {
			s.send(1, n+2, "GET", "/closed?email=%d%s@x.test", n, strings.Repeat("x", 50))
		}
		if n := len(s.tally.entries); n > 1100 {
			t.Errorf("%d entries in a minute", n)
		}
		s.Close()
		r := saved(shelf)
		testkit.Equal(t, "totals", totals(r), "35003 requests, 35001 refused, 0 shadowed")
		testkit.Equal(t, "the address with many keys", r.Limits["closed"].Who[0].Requests, 5000)
		testkit.Equal(t, "the customer it left room for", r.Limits["catalog"].Who[0].Value, "10.0.1.1")
		testkit.Equal(t, "says so", strings.Contains(fmt.Sprint(r.Notes), "too many clients"), true)
	})
}

func TestFindingsComeFromRefusalsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, nil)
		for n := range 16 {
			s.send(1, 100+n, "POST", "/verify?email=victim@x.test")
		}
		for n := range 10 {
			s.send(1, 1, "GET", "/catalog/%d?key=branch-%d", n, n%5)
		}
		for n := range 100 {
			s.send(1, 2, "GET", "/catalog/same")
			s.send(1, 3, "GET", "/catalog/%d", n) // in a hurry, but not in a loop
			time.Sleep(time.Second)
		}
		testkit.Equal(t, "findings", strings.Join(findings(s.review()), "; "),
			"shared-address 10.0.1.1 1/5; distributed-guessing victim@x.test 14/0; retry-loop 10.0.2.1 1/0")
	})
}

func TestNoSecretAndNoQueryIsKept(t *testing.T) {
	dir := t.TempDir()
	s := start(t, Folder(dir))
	s.send(1, 1, "GET", "/closed?key=hush-key&note=hush-query")
	s.send(1, 1, "GET", "/hooks/hush-hook")
	s.Close()
	file := testkit.Must(filepath.Glob(dir + "/journal/*"))[0]
	text := string(testkit.Must(io.ReadAll(testkit.Must(gzip.NewReader(bytes.NewReader(testkit.Must(os.ReadFile(file))))))))
	if strings.Contains(text, "hush") || !strings.Contains(text, `["api_key","sha256:`) {
		t.Error(text)
	}
	testkit.Equal(t, "mode", testkit.Must(os.Stat(file)).Mode(), 0o600)
}

func TestARestartAddsToWhatWasSaved(t *testing.T) {
	dir := t.TempDir()
	for range 2 {
		s := start(t, Folder(dir))
		s.send(3, 1, "GET", "/catalog/1")
		s.Close()
	}
	testkit.Equal(t, "totals", totals(saved(Folder(dir))), "6 requests, 2 refused, 0 shadowed")
}

func TestATornSegmentKeepsItsWholeMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s := start(t, Folder(dir))
		s.send(7, 1, "GET", "/closed")
		time.Sleep(90 * time.Second)
		for n := range 300 {
			s.send(1, n, "GET", "/closed?key=%d", n)
		}
		s.Close()
		file := testkit.Must(filepath.Glob(dir + "/journal/*"))[0]
		whole := testkit.Must(os.ReadFile(file))
		for keep, want := range map[int]int64{0: 0, 5: 0, len(whole) / 2: 7, len(whole) - 1: 307} {
			testkit.Equal(t, "write", os.WriteFile(file, whole[:keep], 0o600), nil)
			testkit.Equal(t, "draft", os.WriteFile(dir+"/journal/draft", whole[:keep], 0o600), nil)
			r := saved(Folder(dir))
			testkit.Equal(t, fmt.Sprint("refused in ", keep, " bytes"), r.Refused, want)
			testkit.Equal(t, "says so", strings.Contains(fmt.Sprint(r.Notes), "damaged"), true)
		}
	})
}

func zipped(text []byte) []byte {
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	testkit.Must(zip.Write(text))
	zip.Close()
	return out.Bytes()
}

func TestVersionOneOpensAndANewerOneIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2027, 1, 2, 10, 5, 0, 0, time.UTC)))
		shelf := newMemory()
		shelf.set("20270102T1000Z-AAAAAAAA", zipped(testkit.Must(os.ReadFile("testdata/v1.jsonl"))))
		shelf.set("20270102T1000Z-BBBBBBBB", zipped([]byte(`{"aforo_journal":2}`+"\n"+`{"allowed":1}`)))
		r := saved(shelf)
		testkit.Equal(t, "totals", totals(r), "160 requests, 52 refused, 8 shadowed")
		testkit.Equal(t, "otp", r.Limits["otp"].Who[0], report.Client{Key: "email", Value: "ana@example.com", Requests: 12})
		testkit.Equal(t, "otp matched", r.Limits["otp"].Matched, 14)
		testkit.Equal(t, "still waiting", len(r.Recent), 1)
		testkit.Equal(t, "says so", strings.Contains(fmt.Sprint(r.Notes), "written by a newer aforo"), true)
	})
}

func TestOverItsSizeTheJournalLosesDetailThenAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, nil)
		s.send(3, 1, "GET", "/catalog/1")
		s.send(3, 2, "GET", "/catalog/1")
		time.Sleep(30 * time.Second) // away from the instants at which segments end
		for range 3 {
			time.Sleep(segmentLength)
			for n := range 2000 {
				s.send(1, n, "GET", "/closed?key=%d", n)
			}
		}
		time.Sleep(2 * segmentLength)
		s.Close()

		shelf := s.unsaved
		testkit.Equal(t, "trim", trim(t.Context(), shelf, 10<<10), nil)
		r := saved(shelf)
		testkit.Equal(t, "totals", totals(r), "6006 requests, 6002 refused, 0 shadowed")
		testkit.Equal(t, "clients from before the flood", r.Limits["catalog"].Clients, 2)
		testkit.Equal(t, "within its size", size(shelf) <= 10<<10, true)

		testkit.Equal(t, "trim", trim(t.Context(), shelf, size(shelf)-1), nil)
		testkit.Equal(t, "without the oldest", totals(saved(shelf)), "6000 requests, 6000 refused, 0 shadowed")

		time.Sleep(MaxAge)
		testkit.Equal(t, "trim", trim(t.Context(), shelf, maxSize), nil)
		testkit.Equal(t, "size after thirty days", size(shelf), 0)
	})
}

// stuck is a disk that never answers.
type stuck struct{ *memory }

func (stuck) put(ctx context.Context, _ string, _ []byte) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestRequestsDoNotWaitForTheShelf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, stuck{newMemory()})
		for range 20 {
			before := time.Now()
			s.send(5, 1, "GET", "/closed")
			testkit.Equal(t, "wait", time.Since(before), 0)
			time.Sleep(time.Second)
		}
		testkit.Equal(t, "failing", s.Failing(), true)
		testkit.Equal(t, "refused", s.review().Refused, 100)
	})
}

// observing calls do with the event of one request.
func observing(target string, do func(*aforo.Event)) {
	l := testkit.Must(aforo.New(shopPolicy(), aforo.Options{Observe: func(_ context.Context, ev *aforo.Event) { do(ev) }}))
	defer l.Close()
	testkit.Must(l.Decide(context.Background(), aforo.Request{Method: "GET", Target: target, Peer: address(1)}))
}

func TestAnAllowedRequestAllocatesNothing(t *testing.T) {
	s := start(t, nil)
	observing("/open", func(ev *aforo.Event) {
		testkit.Equal(t, "allocations", testing.AllocsPerRun(1000, func() { s.Observe(t.Context(), ev) }), 0)
	})
}

func BenchmarkObserve(b *testing.B) {
	for name, target := range map[string]string{"allowed": "/open", "refused": "/closed"} {
		b.Run(name, func(b *testing.B) {
			s, ctx := start(b, nil), b.Context()
			b.ReportAllocs()
			observing(target, func(ev *aforo.Event) {
				for b.Loop() {
					s.Observe(ctx, ev)
				}
			})
		})
	}
}

func FuzzRead(f *testing.F) {
	f.Add(testkit.Must(os.ReadFile("testdata/v1.jsonl")))
	p := shopPolicy()
	f.Fuzz(func(t *testing.T, text []byte) {
		text = bytes.ReplaceAll(text, []byte("2027-01-02"), time.Now().UTC().AppendFormat(nil, time.DateOnly))
		shelf := newMemory()
		shelf.set(segmentName(time.Now(), "A"), zipped(text))
		var out bytes.Buffer
		testkit.Equal(t, "writing", testkit.Must(Read(t.Context(), shelf, 48*time.Hour, p)).WriteText(&out), nil)
		testkit.Equal(t, "an escape reaches the terminal", bytes.ContainsRune(out.Bytes(), 0x1b), false)
	})
}
