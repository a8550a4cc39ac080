// Package crawler tells a search engine's crawler from a client that only
// claims to be one, by reverse and forward DNS, off the request's path.
package crawler

import (
	"context"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"
)

const (
	cacheSize    = 16384 // of each cache
	trustFor     = 24 * time.Hour
	recheckAfter = 12 * time.Hour
	retryAfter   = time.Minute // when DNS gave no answer
	distrustFor  = 10 * time.Minute

	maxChecks       = 64 // at once
	checksPerSecond = 20
	// maxUnproven is how many checks one network may have running or failed
	// within distrustFor, so that one forger cannot use up everyone's checks.
	maxUnproven = 16
)

// Verifier remembers which addresses are crawlers. It is safe for concurrent use.
type Verifier struct {
	resolver Resolver
	now      func() time.Time
	ctx      context.Context
	cancel   context.CancelFunc
	checks   sync.WaitGroup

	mu      sync.Mutex
	rate    *rate.Limiter
	running map[netip.Addr]bool
	// Forged claims have caches of their own, so they evict no crawler.
	verified *simplelru.LRU[netip.Addr, proof]
	failed   *simplelru.LRU[netip.Addr, time.Time] // when to try again
	networks *simplelru.LRU[netip.Prefix, *unproven]
}

type proof struct {
	name             string
	recheck, expires time.Time
}

type unproven struct {
	count int
	until time.Time
}

// New returns a Verifier. It starts no goroutine until a client claims to be a crawler.
func New(r Resolver, now func() time.Time) *Verifier {
	ctx, cancel := context.WithCancel(context.Background())
	return &Verifier{
		resolver: r, now: now, ctx: ctx, cancel: cancel,
		rate:     rate.NewLimiter(checksPerSecond, maxChecks),
		running:  map[netip.Addr]bool{},
		verified: newCache[netip.Addr, proof](),
		failed:   newCache[netip.Addr, time.Time](),
		networks: newCache[netip.Prefix, *unproven](),
	}
}

func newCache[K comparable, V any]() *simplelru.LRU[K, V] {
	cache, _ := simplelru.NewLRU[K, V](cacheSize, nil) // fails only for a size below 1
	return cache
}

// Is returns "google", "bing" or "apple" if userAgent claims that crawler and
// DNS has confirmed it for addr, else "". It never waits: a new claim starts a
// check, and earns nothing until that is done. A claim that comes when too
// many checks are under way is checked when it is next made.
func (v *Verifier) Is(addr netip.Addr, userAgent string) string {
	claim := claimed(userAgent)
	if claim == "" || !addr.IsValid() {
		return ""
	}
	addr = addr.Unmap().WithZone("")
	now := v.now()

	v.mu.Lock()
	defer v.mu.Unlock()
	p, ok := v.verified.Get(addr)
	if !ok || !now.Before(p.recheck) {
		v.startLocked(addr, ok, now)
	}
	if p.name == claim && now.Before(p.expires) {
		return claim
	}
	return ""
}

func claimed(userAgent string) string {
	for _, e := range engines {
		for _, word := range e.agents {
			if strings.Contains(userAgent, word) {
				return e.name
			}
		}
	}
	return ""
}

// startLocked starts a check if the bounds allow. Forgers cannot keep a known
// crawler from being checked again.
func (v *Verifier) startLocked(addr netip.Addr, known bool, now time.Time) {
	if retry, _ := v.failed.Peek(addr); now.Before(retry) || v.running[addr] || v.ctx.Err() != nil {
		return
	}
	network := v.networkLocked(addr, now)
	if known {
		if len(v.running) >= 2*maxChecks {
			return
		}
	} else if len(v.running) >= maxChecks || network.count >= maxUnproven || !v.rate.AllowN(now, 1) {
		return
	}
	network.count++
	v.running[addr] = true
	v.checks.Go(func() { v.check(addr, network) })
}

func (v *Verifier) networkLocked(addr netip.Addr, now time.Time) *unproven {
	bits := 48
	if addr.Is4() {
		bits = 24
	}
	prefix := netip.PrefixFrom(addr, bits).Masked()
	network, ok := v.networks.Get(prefix)
	if !ok || !now.Before(network.until) {
		network = &unproven{until: now.Add(distrustFor)}
		v.networks.Add(prefix, network)
	}
	return network
}

func (v *Verifier) check(addr netip.Addr, network *unproven) {
	name, err := identify(v.ctx, v.resolver, addr)
	now := v.now()

	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.running, addr)
	switch {
	case err != nil: // an earlier proof stands until it expires
		v.failed.Add(addr, now.Add(retryAfter))
	case name == "":
		v.verified.Remove(addr)
		v.failed.Add(addr, now.Add(distrustFor))
	default:
		network.count--
		v.verified.Add(addr, proof{name, now.Add(recheckAfter), now.Add(trustFor)})
	}
}

// Close stops the checks under way and starts no more.
func (v *Verifier) Close() {
	v.mu.Lock()
	v.cancel()
	v.mu.Unlock()
	v.checks.Wait()
}
