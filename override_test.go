package aforo_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/testkit"
)

func TestFirstMatchingOverrideWins(t *testing.T) {
	s := newSite(t, fmt.Sprintf(`
keys: {api_key: {from: header.X-API-Key, secret: true}}
rules: {api: {route: /*, by: api_key, limit: 1/1h}}
overrides:
  trial:  {when: {api_key: [%[1]q]}, limits: {api: 5/1h}, until: 2027-01-04}
  office: {when: {ip: [198.51.100.0/24]}, limits: {api: 3/1h}}
  both:   {when: {api_key: [%[1]q, %[2]q], ip: [192.0.2.1]}, limits: {api: unlimited}}
  acme:   {when: {api_key: [%[1]q, %[2]q]}, limits: {api: 2/1h}}`, digestOf("k1"), digestOf("k2")))
	passed := func(from, key string) int {
		s.advance(time.Hour)
		return s.passed(call{line: "GET /", from: from}.with("X-API-Key: "+key), 9)
	}
	testkit.Equal(t, "no override", passed("", "k0"), 1)
	testkit.Equal(t, "key before address", passed("198.51.100.7", "k1"), 5)
	testkit.Equal(t, "address before key", passed("198.51.100.7", "k2"), 3)
	testkit.Equal(t, "both conditions", passed("192.0.2.1", "k2"), 9)
	testkit.Equal(t, "one condition of two", passed("", "k2"), 2)
	s.advance(24 * time.Hour)
	testkit.Equal(t, "lapsed", passed("", "k1"), 2)
}

type resolver map[string][]string

func (r resolver) LookupAddr(_ context.Context, name string) ([]string, error) {
	if r[name] == nil {
		return nil, errors.New("no such host")
	}
	return r[name], nil
}

func (r resolver) LookupNetIP(ctx context.Context, _, host string) ([]netip.Addr, error) {
	found, err := r.LookupAddr(ctx, host)
	if err != nil {
		return nil, err
	}
	return []netip.Addr{netip.MustParseAddr(found[0])}, nil
}

func TestOnlyAVerifiedCrawlerIsExempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, `
rules: {catalog: {route: /*, by: ip, limit: 2/1h}}
overrides: {engines: {when: {crawler: [google]}, limits: {catalog: unlimited}}}`)
		s.limiter.UseResolver(resolver{"192.0.2.1": {"a.googlebot.com."}, "a.googlebot.com.": {"192.0.2.1"}})
		passed := func(from string) int {
			c := call{line: "GET /", from: from}.with("User-Agent: Googlebot/2.1")
			s.expect(c, 200)
			synctest.Wait()
			return s.passed(c, 9)
		}
		testkit.Equal(t, "verified", passed("192.0.2.1"), 9)
		testkit.Equal(t, "claimed", passed("192.0.2.2"), 1)
	})
}

func TestLookalikeAccountTakesNoOverride(t *testing.T) {
	for _, c := range []struct{ key, written, own, others string }{
		{"{}", "jose", "jose", "josé|Jose|ｊose|jo\u200bse|jose\u00a0"},
		{"{}", "José", "José", "jose"},
		{"{as: exact}", "jose", "jose", "jose\u00a0"},
		{"{as: email}", "ceo@corp.test", "CEO@corp.test", "ceo@córp.test|ceo+x@corp.test"},
		{"{as: email, secret: true}", digestOf("ceo@corp.test"), "CEO@corp.test", "ceo@córp.test"},
		{"{as: [email, phone], region: CO}", "+573001234567", "300 123 4567", "tel3001234567"},
	} {
		s := newSite(t, fmt.Sprintf(`
keys: {account: %s}
rules: {job: {by: account, limit: 0/1h}}
overrides: {vip: {when: {account: %q}, limits: {job: unlimited}}}`, c.key, c.written))
		for _, account := range append(strings.Split(c.others, "|"), c.own) {
			d, err := s.limiter.Allow(t.Context(), "job", aforo.Key("account", account))
			if err != nil || d.Allowed != (account == c.own) {
				t.Errorf("%q for %s %s: allowed %v, %v", account, c.key, c.written, d.Allowed, err)
			}
		}
	}
}
