package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/go-chi/httprate"
	"github.com/throttled/throttled/v2"
	ululehttp "github.com/ulule/limiter/v3/drivers/middleware/stdlib"
	ululememory "github.com/ulule/limiter/v3/drivers/store/memory"
)

// sink is a ResponseWriter that costs next to nothing.
type sink struct {
	header http.Header
	status int
}

func (s *sink) Header() http.Header         { return s.header }
func (s *sink) Write(p []byte) (int, error) { return len(p), nil }
func (s *sink) WriteHeader(status int)      { s.status = status }

// middleware times one limit by address, with its headers, on one goroutine.
func middleware(l *lab) []contender {
	app := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	addresses := make([]string, 10_000)
	for i := range addresses {
		addresses[i] = fmt.Sprintf("198.18.%d.%d:40000", i/250, i%250)
	}
	timed := func(name string, h http.Handler) contender {
		r, w := httptest.NewRequest(http.MethodGet, "/api/items", nil), &sink{header: http.Header{}}
		return contender{name: name, measure: func(d time.Duration) float64 {
			return 1e9 / rate(d, 1, addresses, func(addr string) bool {
				clear(w.header)
				r.RemoteAddr = addr
				h.ServeHTTP(w, r)
				return w.status == http.StatusNoContent && len(w.header) >= 3
			})
		}}
	}
	byAddress := throttled.HTTPRateLimiterCtx{RateLimiter: newThrottled(), VaryBy: &throttled.VaryBy{RemoteAddr: true}}
	return []contender{
		timed("aforo", l.limiter("rules: {api: {route: /*, by: ip, limit: 1000000/1m}}", nil).Middleware(app)),
		timed("go-chi/httprate", httprate.LimitBy(plenty, time.Minute, func(r *http.Request) (string, error) {
			host, _, err := net.SplitHostPort(r.RemoteAddr)
			return httprate.CanonicalizeIP(host), err
		})(app)),
		timed("ulule/limiter", ululehttp.NewMiddleware(newUlule(ululememory.NewStore())).Handler(app)),
		timed("throttled", byAddress.RateLimit(app)),
	}
}
