package aforo_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aforo-go/aforo"
)

func benchLimiter(b *testing.B, text string) *aforo.Limiter {
	l, err := aforo.New(parse(b, text), aforo.Options{})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { l.Close() })
	return l
}

func BenchmarkAllow(b *testing.B) {
	for _, kind := range [][2]string{{"window", ""}, {"bucket", ", burst: 1000000"}} {
		for _, n := range []int{10_000, 1_000_000} {
			b.Run(fmt.Sprint(kind[0], "/", n), func(b *testing.B) {
				l, ctx := benchLimiter(b, "keys: {user: {}}\nrules: {api: {by: user, limit: 1000000/1m"+kind[1]+"}}"), b.Context()
				users := make([]string, n)
				for i := range users {
					users[i] = fmt.Sprint("user-", i)
				}
				b.ReportAllocs()
				b.ResetTimer()
				b.RunParallel(func(pb *testing.PB) {
					for pb.Next() {
						if d, err := l.Allow(ctx, "api", aforo.Key("user", users[rand.IntN(n)])); !d.Allowed {
							b.Error(d, err)
						}
					}
				})
			})
		}
	}
}

// discard is a ResponseWriter that costs next to nothing.
type discard http.Header

func (d discard) Header() http.Header       { return http.Header(d) }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}

func BenchmarkMiddleware(b *testing.B) {
	for _, rules := range []int{10, 1000} {
		b.Run(fmt.Sprint(rules, " rules"), func(b *testing.B) {
			var text strings.Builder
			text.WriteString("rules:\n")
			for i := range rules {
				fmt.Fprintf(&text, "  r%d: {route: GET /api/r%[1]d/*, by: ip, limit: 1000000000/1m}\n", i)
			}
			h := benchLimiter(b, text.String()).Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			r, w := httptest.NewRequest(http.MethodGet, "/api/r7/items", nil), discard{}
			b.ReportAllocs()
			for b.Loop() {
				clear(w)
				h.ServeHTTP(w, r)
			}
		})
	}
}
