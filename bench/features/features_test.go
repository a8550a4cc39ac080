// Package features times each feature at a usual size and at ten times that,
// through the interface that users call, on seeded random inputs:
//
//	go -C bench test ./features -run '^$' -bench .
//
// Each line gives its size. Init and Review run the built program, so -benchmem
// says nothing of them. Redis must be on PATH as redis-server.
package features

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/afororedis"
	"github.com/aforo-go/aforo/internal/binarytest"
	"github.com/aforo-go/aforo/internal/redistest"
	"github.com/aforo-go/aforo/policy"
)

func TestMain(m *testing.M) {
	check(os.Chdir("../..")) // so that the program is built from its own module, as it ships
	binarytest.Main(m)
}

// ample is a limit that no benchmark reaches.
const ample = "1000000000/1h"

var quiet = slog.New(slog.DiscardHandler)

// atSizes runs a benchmark at its usual size and at ten times that.
func atSizes(b *testing.B, usual int, unit string, run func(b *testing.B, size int)) {
	at := func(name string, size int) {
		b.Run(name, func(b *testing.B) {
			run(b, size)
			b.ReportMetric(float64(size), unit)
		})
	}
	at("usual", usual)
	at("10x", 10*usual)
}

// onStores is atSizes on each store.
func onStores(b *testing.B, usual int, unit string, run func(b *testing.B, o aforo.Options, size int)) {
	b.Run("memory", func(b *testing.B) {
		atSizes(b, usual, unit, func(b *testing.B, size int) { run(b, aforo.Options{}, size) })
	})
	b.Run("redis", func(b *testing.B) {
		atSizes(b, usual, unit, func(b *testing.B, size int) {
			// With a short timeout, a pause would have the local fallback timed instead.
			store := must(afororedis.Open(redistest.Start(b).URL, afororedis.Options{Timeout: time.Minute}))
			run(b, aforo.Options{Store: store}, size)
		})
	})
}

// warm sends each input once, and then times inputs picked at random.
func warm[T any](b *testing.B, inputs []T, send func(T)) {
	for _, in := range inputs {
		send(in)
	}
	r := newRandom()
	for b.Loop() {
		send(pick(r, inputs))
	}
}

func parse(text string) *policy.Policy { return must(policy.Parse("aforo.yaml", []byte(text))) }

func newLimiter(b *testing.B, text string, o aforo.Options) *aforo.Limiter {
	l := must(aforo.New(parse(text), o))
	b.Cleanup(func() { check(l.Close()) })
	return l
}

func allow(b *testing.B, l *aforo.Limiter, rule string, keys ...aforo.KeyValue) {
	if d, err := l.Allow(b.Context(), rule, keys...); !d.Allowed {
		b.Fatal(d.Verdict, err)
	}
}

// answering is an application that reads its request and answers with a status.
func answering(status int) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		must(io.Copy(io.Discard, r.Body))
		w.WriteHeader(status)
	})
}

// client sends one request again and again, and costs next to nothing itself.
type client struct {
	*http.Request
	handler http.Handler
	content content
	answer  answer
}

type content struct{ bytes.Reader }

func (*content) Close() error { return nil }

type answer struct {
	header http.Header
	status int
	body   []byte
}

func (a *answer) Header() http.Header    { return a.header }
func (a *answer) WriteHeader(status int) { a.status = status }
func (a *answer) Flush()                 {}

func (a *answer) Write(p []byte) (int, error) {
	a.body = append(a.body, p...)
	return len(p), nil
}

func newClient(h http.Handler, method, target string) *client {
	c := &client{Request: httptest.NewRequest(method, "http://localhost"+target, nil), handler: h, answer: answer{header: http.Header{}}}
	c.URL.Scheme, c.URL.Host, c.RequestURI = "", "", target
	c.Header.Set("User-Agent", "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0")
	c.Header.Set("Accept", "*/*")
	c.Header.Set("Accept-Encoding", "gzip, br")
	if method == http.MethodPost {
		c.Header.Set("Content-Type", "application/json")
	}
	return c
}

// send returns the answer's body, which is valid until the next call.
func (c *client) send(b *testing.B, body []byte, want int) []byte {
	c.content.Reset(body)
	c.Body, c.ContentLength = &c.content, int64(len(body))
	if body == nil {
		c.Body = http.NoBody
	}
	clear(c.answer.header)
	c.answer.status, c.answer.body = http.StatusOK, c.answer.body[:0]
	c.handler.ServeHTTP(&c.answer, c.Request)
	if c.answer.status != want {
		b.Fatalf("got %d, want %d: %.300s", c.answer.status, want, c.answer.body)
	}
	return c.answer.body
}

// random makes the same inputs on every run.
type random struct{ *rand.Rand }

func newRandom() random { return random{rand.New(rand.NewPCG(7, 11))} }

func (r random) word() string {
	letters := make([]byte, 4+r.IntN(7))
	for i := range letters {
		letters[i] = byte('a' + r.IntN(26))
	}
	return string(letters)
}

// prose is about size bytes of words, a few of which JSON must escape or are not ASCII.
func (r random) prose(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(r.word() + []string{".\n", ` "así" `, ", ", " "}[min(r.IntN(30), 3)])
	}
	return text.String()
}

func (r random) id() string    { return strconv.FormatUint(r.Uint64(), 36) }
func (r random) email() string { return r.word() + "." + r.word() + "@Example.com" }

func (r random) address() string {
	return netip.AddrFrom4([4]byte{byte(11 + r.IntN(89)), byte(r.Uint32()), byte(r.Uint32()), byte(r.Uint32())}).String()
}

func pick[T any](r random, from []T) T { return from[r.IntN(len(from))] }

func several[T any](n int, one func() T) []T {
	all := make([]T, n)
	for i := range all {
		all[i] = one()
	}
	return all
}

// object is a JSON object.
type object = map[string]any

func toJSON(o object) []byte { return must(json.Marshal(o)) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
