package features

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/binarytest"
	"github.com/aforo-go/aforo/internal/console"
	"github.com/aforo-go/aforo/internal/journal"
)

const shop = `
keys: {email: {from: body.email, as: email}}
rules:
  login:
    route: POST /login
    protects: login
    success: [200]
    limits:
      account: {by: email, limit: 5/1h, count: failures}
      address: {by: ip, limit: 100/1h, count: failures}`

// guess has ten logins refused for each of so many clients.
func guess(b *testing.B, r random, l *aforo.Limiter, clients int) (lastEmail string) {
	c := newClient(l.Middleware(answering(http.StatusUnauthorized)), http.MethodPost, "/login")
	for range clients {
		c.RemoteAddr, lastEmail = r.address()+":40000", r.email()
		body := toJSON(object{"email": lastEmail})
		for range 5 {
			c.send(b, body, http.StatusUnauthorized)
		}
		for range 10 {
			c.send(b, body, http.StatusTooManyRequests)
		}
	}
	return lastEmail
}

func openJournal(state string) *journal.Journal {
	return journal.Open(journal.Options{Shelf: journal.Folder(state), HidePath: strings.Clone, Log: quiet})
}

var minuteStamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d`)

// fillJournal writes a day in which each ten minutes has its share of the refused
// clients. The journal goes by the wall clock, so each segment is moved back afterwards.
func fillJournal(b *testing.B, state string, clients int) {
	const segment, segments = 10 * time.Minute, 144
	r, now := newRandom(), time.Now().UTC().Truncate(segment)
	check(os.MkdirAll(filepath.Join(state, "journal"), 0o700))
	for i := range segments {
		scratch, at := b.TempDir(), now.Add(-time.Duration(i+1)*segment)
		j := openJournal(scratch)
		l := must(aforo.New(parse(shop), aforo.Options{Observe: j.Observe}))
		guess(b, r, l, clients/segments)
		check(l.Close())
		check(j.Close())
		for _, file := range must(filepath.Glob(filepath.Join(scratch, "journal", "*.gz"))) {
			text := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(file)))))))
			var moved bytes.Buffer
			zip := must(gzip.NewWriterLevel(&moved, gzip.BestSpeed))
			must(zip.Write(minuteStamp.ReplaceAll(text, []byte(at.Format("2006-01-02T15:04")))))
			check(zip.Close())
			_, instance, _ := strings.Cut(filepath.Base(file), "-")
			check(os.WriteFile(filepath.Join(state, "journal", at.Format("20060102T1504Z")+"-"+instance), moved.Bytes(), 0o600))
		}
	}
}

const clientsInADay = 2880

func BenchmarkReview(b *testing.B) {
	atSizes(b, clientsInADay, "clients", func(b *testing.B, n int) {
		state := b.TempDir()
		binarytest.Serve(b, shop, "--state", state, "--upstream", "http://127.0.0.1:1").Stop()
		fillJournal(b, state, n)
		command(b, "login.account", "review", "--state", state, "--policy", binarytest.PolicyFile(b, shop))
	})
}

func BenchmarkConsole(b *testing.B) {
	const token = "a-token-for-the-benchmark"
	open := func(b *testing.B, state string) (*aforo.Limiter, func(target, want string)) {
		j := openJournal(state)
		b.Cleanup(func() { check(j.Close()) })
		l := newLimiter(b, shop, aforo.Options{Observe: j.Observe})
		h := console.New(console.Options{Limiter: l, Journal: j, Health: func() console.Health { return console.Health{} }, Token: token, Log: quiet})
		return l, func(target, want string) {
			c := newClient(h, http.MethodGet, console.Path+target)
			c.Header.Set("Authorization", "Bearer "+token)
			for b.Loop() {
				if !bytes.Contains(c.send(b, nil, http.StatusOK), []byte(want)) {
					b.Fatalf("the page lacks %q", want)
				}
			}
		}
	}
	b.Run("day", func(b *testing.B) {
		atSizes(b, clientsInADay, "clients", func(b *testing.B, n int) {
			state := b.TempDir()
			fillJournal(b, state, n)
			_, load := open(b, state)
			load("?since=24h", "login.account")
		})
	})
	b.Run("now", func(b *testing.B) {
		atSizes(b, 100, "clients", func(b *testing.B, n int) {
			l, load := open(b, b.TempDir())
			guess(b, newRandom(), l, n)
			load("?since=1h", "login.account")
		})
	})
	b.Run("key", func(b *testing.B) {
		atSizes(b, 1000, "clients", func(b *testing.B, n int) {
			l, load := open(b, b.TempDir())
			load("key?k=email="+guess(b, newRandom(), l, n), "login.account")
		})
	})
}
