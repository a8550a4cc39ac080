package crawler

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const googlebot = "Mozilla/5.0 (compatible; Googlebot/2.1)"

var (
	_       Resolver = (*net.Resolver)(nil)
	genuine          = netip.MustParseAddr("192.0.2.1")
)

// zone is a resolver that knows one address.
type zone struct {
	host       string     // what genuine resolves to
	addr       netip.Addr // what host resolves to
	down, hang bool
	lookups    atomic.Int64
}

func (z *zone) LookupAddr(ctx context.Context, addr string) ([]string, error) {
	z.lookups.Add(1)
	switch {
	case z.hang:
		<-ctx.Done()
		return nil, ctx.Err()
	case z.down:
		return nil, errors.New("server failure")
	case addr == genuine.String():
		return []string{"other.example.", z.host}, nil
	}
	return nil, &net.DNSError{IsNotFound: true}
}

func (z *zone) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.AddrFrom16(z.addr.As16())}, nil
}

func run(t *testing.T, test func(t *testing.T, v *Verifier, z *zone)) {
	synctest.Test(t, func(t *testing.T) {
		z := &zone{host: "crawl-1.googlebot.com.", addr: genuine}
		v := New(z, time.Now)
		defer v.Close()
		test(t, v, z)
	})
}

// checked returns the answer once the check that a claim starts is done.
func checked(v *Verifier, addr netip.Addr, agent string) string {
	v.Is(addr, agent)
	synctest.Wait()
	return v.Is(addr, agent)
}

// stranger returns an address in a network of its own.
func stranger(i int) netip.Addr { return netip.AddrFrom4([4]byte{10, byte(i >> 8), byte(i), 1}) }

func TestOnlyTheEnginesOwnHostsCount(t *testing.T) {
	for _, c := range []struct{ host, agent, want string }{
		{"Crawl-1.GoogleBot.com", googlebot, "google"},
		{"rate-limited-proxy-1.google.com.", "AdsBot-Google", "google"},
		{"msnbot-1.search.msn.com.", "compatible; bingbot/2.0", "bing"},
		{"17-1.applebot.apple.com.", "Applebot/0.1", "apple"},
		{"17-1.applebot.apple.com.", googlebot, ""},
		{"notgooglebot.com.", googlebot, ""},
		{"crawl.googlebot.com.example.", googlebot, ""},
		{"1.bc.googleusercontent.com.", googlebot, ""},
		{"google-proxy-1.google.com.", googlebot, ""},
		{"rate-limited-proxy-1.sites.google.com.", googlebot, ""},
	} {
		run(t, func(t *testing.T, v *Verifier, z *zone) {
			z.host = c.host
			if got := checked(v, genuine, c.agent); got != c.want {
				t.Errorf("%s as %q: got %q, want %q", c.host, c.agent, got, c.want)
			}
		})
	}
}

func TestReverseNameMustResolveBack(t *testing.T) {
	run(t, func(t *testing.T, v *Verifier, z *zone) {
		z.addr = stranger(1)
		if got := checked(v, genuine, googlebot); got != "" || z.lookups.Load() != 1 {
			t.Errorf("got %q after %d lookups", got, z.lookups.Load())
		}
	})
}

func TestNoClaimCostsNoLookup(t *testing.T) {
	run(t, func(t *testing.T, v *Verifier, z *zone) {
		if got := checked(v, genuine, "Mozilla/5.0 Firefox/140.0"); got != "" || z.lookups.Load() != 0 {
			t.Errorf("got %q after %d lookups", got, z.lookups.Load())
		}
	})
}

func TestProofOutlastsADNSFailureButNotADay(t *testing.T) {
	run(t, func(t *testing.T, v *Verifier, z *zone) {
		checked(v, genuine, googlebot)
		z.down = true
		time.Sleep(recheckAfter)
		if checked(v, genuine, googlebot) != "google" {
			t.Error("lost when DNS failed")
		}
		time.Sleep(trustFor - recheckAfter)
		if checked(v, genuine, googlebot) != "" {
			t.Error("kept past its day")
		}
		z.down = false
		time.Sleep(retryAfter)
		if checked(v, genuine, googlebot) != "google" {
			t.Error("not regained")
		}
		z.host = "sold.example."
		time.Sleep(recheckAfter)
		if checked(v, genuine, googlebot) != "" {
			t.Error("kept after the address changed hands")
		}
	})
}

func TestForgedClaimsEvictNoCrawler(t *testing.T) {
	run(t, func(t *testing.T, v *Verifier, z *zone) {
		checked(v, genuine, googlebot)
		for i := range cacheSize + 100 {
			v.Is(stranger(i), googlebot)
			time.Sleep(time.Second / checksPerSecond)
		}
		if z.lookups.Load() < cacheSize || v.Is(genuine, googlebot) != "google" {
			t.Errorf("after %d lookups, Is = %q", z.lookups.Load(), v.Is(genuine, googlebot))
		}
	})
}

func TestOneNetworkCannotUseUpTheChecks(t *testing.T) {
	run(t, func(t *testing.T, v *Verifier, z *zone) {
		for addr, i := netip.MustParseAddr("2001:db8::"), 0; i < 500; addr, i = addr.Next(), i+1 {
			checked(v, addr, googlebot)
		}
		if n := z.lookups.Load(); n != maxUnproven || checked(v, genuine, googlebot) != "google" {
			t.Errorf("%d lookups, then Is = %q", n, v.Is(genuine, googlebot))
		}
	})
}

func TestChecksAreBoundedInRateAndNumber(t *testing.T) {
	for hang, want := range map[bool]int64{false: maxChecks + checksPerSecond, true: maxChecks} {
		run(t, func(t *testing.T, v *Verifier, z *zone) {
			z.hang = hang
			for i := range 1000 {
				if i == 500 {
					time.Sleep(time.Second)
				}
				checked(v, stranger(i), googlebot)
			}
			if got := z.lookups.Load(); got != want {
				t.Errorf("hang=%v: %d lookups, want %d", hang, got, want)
			}
		})
	}
}
