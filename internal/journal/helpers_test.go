package journal

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"testing"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/redact"
	"github.com/aforo-go/aforo/internal/report"
	"github.com/aforo-go/aforo/internal/testkit"
	"github.com/aforo-go/aforo/policy"
)

const shop = `
keys:
  email:   {from: query.email, as: email}
  api_key: {from: query.key, secret: true}
  hook:    {from: param.hook, secret: true}
rules:
  catalog: {route: GET /catalog/*, by: ip, limit: 2/1h}
  otp:     {route: POST /verify, protects: otp, by: email, limit: 2/1h}
  watch:   {route: /watched, by: ip, limit: 1/1h, mode: shadow}
  closed:  {route: /closed, by: ip, limit: 0/1m}
  hooks:   {route: "/hooks/{hook}", by: [hook, path], limit: 0/1m}
  members: {route: /members, require: api_key, by: api_key, limit: 5/1m}
  open:    {route: /open, by: ip, limit: 1000000000/1s}
`

// service is a limiter with a journal.
type service struct {
	*Journal
	t       testing.TB
	limiter *aforo.Limiter
}

func start(t testing.TB, shelf Shelf) *service {
	s := &service{t: t}
	s.Journal = Open(Options{Shelf: shelf, HidePath: redact.Following(shopPolicy), Log: slog.New(slog.DiscardHandler)})
	s.limiter = testkit.Must(aforo.New(shopPolicy(), aforo.Options{Observe: s.Observe}))
	t.Cleanup(func() {
		s.Close()
		s.limiter.Close()
	})
	return s
}

func shopPolicy() *policy.Policy { return testkit.Must(policy.Parse("shop.yaml", []byte(shop))) }

func address(n int) netip.Addr {
	return netip.AddrFrom4([4]byte{10 + byte(n>>16), byte(n >> 8), byte(n), 1})
}

// send makes the same request so many times, from the nth address.
func (s *service) send(times, n int, method, target string, args ...any) {
	req := aforo.Request{Method: method, Target: fmt.Sprintf(target, args...), Peer: address(n)}
	for range times {
		testkit.Must(s.limiter.Decide(context.Background(), req))
	}
}

func (s *service) review() *Review {
	return testkit.Must(s.Read(context.Background(), time.Hour, shopPolicy()))
}

func saved(shelf Shelf) *Review {
	return testkit.Must(Read(context.Background(), shelf, MaxAge, shopPolicy()))
}

func totals(r *Review) string {
	return fmt.Sprintf("%d requests, %d refused, %d shadowed", r.Requests, r.Refused, r.Shadowed)
}

func findings(r *Review) (found []string) {
	for _, f := range r.Findings {
		found = append(found, fmt.Sprintf("%s %s %d/%d", f.Kind, f.Value, f.Addresses, f.Accounts))
	}
	return found
}

func sums(s report.Series) (sum [2]int64) {
	for i := range s.Allowed {
		sum[0], sum[1] = sum[0]+s.Allowed[i], sum[1]+s.Refused[i]
	}
	return sum
}

func size(shelf Shelf) (total int64) {
	for _, n := range testkit.Must(shelf.list(context.Background(), time.Now().Add(-2*MaxAge))) {
		total += n
	}
	return total
}
