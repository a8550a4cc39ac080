package report

import (
	"fmt"
	"hash/maphash"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/aforo-go/aforo/policy"
)

// A flood is a sudden crowd of addresses that each ask for one thing over and
// over. People who come in a crowd ask once, and load a page's assets.
const (
	floodRequests = 300 // in a minute
	// floodPart is what one minute of the clock holds at least, if that minute straddles two.
	floodPart      = floodRequests / 2
	floodAddresses = 30
	floodJump      = 10 // times the route's usual rate
	floodRepeats   = 5  // requests an address
	// floodMixed requests in a minute make an address count even if they go to several routes.
	floodMixed = 10
	// usualMinutes is how long the usual rate remembers.
	usualMinutes = 30
	maxFlooders  = 16_384
)

type flood struct {
	scope  *scope
	routes *table[flooded, *flooded]

	minute  int64 // since 1970
	minutes int64 // with traffic, before this one
	index   map[[16]byte]int32
	senders []sender
	crowds  map[uint64]*crowd
	// doubtful is a route that a crowd kept asking for as the log began.
	doubtful string
}

// sender is one address in the current minute.
type sender struct {
	span
	addr    netip.Addr
	route   uint64 // anyRoute if there were several
	errors  int64
	genuine bool // loaded an asset with a page, or is a known customer
	assets  bool
	pages   bool
}

const anyRoute = 0

// crowd is the senders to one route in the current minute.
type crowd struct {
	route                       string
	requests, errors, addresses int64
	flooded                     *flooded // set if the minute is part of a flood
}

// flooded is one route: its usual rate, and the minutes far above it.
type flooded struct {
	usual   float64
	updated int64 // flood.minutes

	span
	route              string
	addresses          distinct
	errors, hot        int64
	peak, widest, base int64
	waves, lastHot     int64
	// unproven marks a flood that was already there when the log began.
	unproven bool
}

func (f *flooded) notable() bool { return f.hot > 0 }
func (f *flooded) weight() int64 { return f.requests + int64(f.usual) }
func (f *flooded) size() int     { return len(f.addresses.smallest) / 16 }

func newFlood(s *scope) *flood {
	return &flood{scope: s, routes: newTable[flooded](s, 7*24*time.Hour), index: map[[16]byte]int32{}, crowds: map[uint64]*crowd{}}
}

func (d *flood) add(r *request) {
	if minute := r.second / 60; minute > d.minute {
		d.endMinute()
		d.minute = minute
	}
	route := maphash.Bytes(seed, r.shape)
	if r.path == "" && len(r.Checks) > 0 {
		route = maphash.String(seed, r.Checks[0].Route)
	}
	i, ok := d.index[r.client.As16()]
	if !ok {
		if len(d.senders) == maxLoad {
			d.scope.overflowed = true
			return
		}
		i = int32(len(d.senders))
		d.index[r.client.As16()] = i
		d.senders = append(d.senders, sender{addr: r.client, route: route})
	}
	s := &d.senders[i]
	s.add(r)
	if s.route != route {
		s.route = anyRoute
	}
	if r.turnedAway || r.Status >= http.StatusInternalServerError || r.Status == 0 && r.refused {
		s.errors += r.count
	}
	s.assets, s.pages = s.assets || r.asset, s.pages || !r.asset
	s.genuine = s.genuine || s.assets && (s.pages || s.route == anyRoute) || r.identity.Value != "" && r.Status/100 == 2
	// Only a minute this busy can be a flood, and so needs its routes' names.
	if len(d.senders) >= floodAddresses && !ok && d.crowds[route] == nil {
		d.crowds[route] = &crowd{route: strings.Clone(r.route())}
	}
}

func (s *sender) counts() bool {
	return !s.genuine && (s.route != anyRoute || s.requests >= floodMixed)
}

func (d *flood) endMinute() {
	if len(d.senders) == 0 {
		return
	}
	for i := range d.senders {
		if s := &d.senders[i]; s.counts() {
			c := d.crowds[s.route]
			if c == nil {
				c = &crowd{route: "/*"}
				d.crowds[s.route] = c
			}
			c.requests, c.errors, c.addresses = c.requests+s.requests, c.errors+s.errors, c.addresses+1
		}
	}
	for route, c := range d.crowds {
		if c.requests >= floodPart/floodJump {
			d.judge(route, c)
		}
	}
	for i := range d.senders {
		s := &d.senders[i]
		// A passer-by who asked once, among others who repeat themselves, is no part of it.
		if c := d.crowds[s.route]; s.counts() && c.flooded != nil && (s.requests > 1 || c.requests < floodRepeats*c.addresses) {
			c.flooded.join(s.span)
			c.flooded.errors += s.errors
			d.routes.load -= c.flooded.size()
			c.flooded.addresses.add(hashAddr(s.addr), maxFlooders)
			d.routes.load += c.flooded.size()
		}
	}
	d.minutes++
	// Clearing a map costs as much as it has ever held.
	if d.senders = d.senders[:0]; len(d.index) > 1024 {
		d.index, d.crowds = map[[16]byte]int32{}, map[uint64]*crowd{}
	}
	clear(d.index)
	clear(d.crowds)
}

// judge takes a route's minute as part of a flood, or else into its usual rate.
func (d *flood) judge(route uint64, c *crowd) {
	f, _ := d.routes.touch(route, d.minute*60)
	for quiet := min(d.minutes-f.updated-1, 10*usualMinutes); quiet > 0; quiet-- {
		f.usual -= f.usual / usualMinutes
	}
	f.updated = d.minutes
	n := float64(c.requests)
	hot := c.requests >= floodPart && c.addresses >= floodAddresses && n >= floodJump*f.usual
	// The first minute is partial, and nothing is known of what came before.
	if opening := d.minutes < 2; opening && 2*c.errors < c.requests {
		if c.requests < floodRequests || c.addresses < 3*floodAddresses || c.requests < floodMixed*c.addresses {
			if hot && c.requests >= floodRepeats*c.addresses {
				d.doubtful = max(d.doubtful, c.route)
			}
			f.usual = max(f.usual, n)
			return
		}
		hot, f.unproven = true, true
	}
	if !hot {
		f.usual += (n - f.usual) / usualMinutes
		return
	}
	if f.hot == 0 || d.minute-f.lastHot > usualMinutes {
		f.waves++
	}
	if c.requests > f.peak {
		f.peak, f.base, f.route = c.requests, int64(f.usual), c.route
	}
	f.hot, f.lastHot, f.widest, c.flooded = f.hot+1, d.minute, max(f.widest, c.addresses), f
}

func (d *flood) findings(known *suspects) (found []Finding) {
	d.endMinute()
	for route := range d.routes.all {
		addresses, hurts := route.addresses.count(), 2*route.errors >= route.requests
		switch {
		case addresses < floodAddresses, route.requests < floodRequests,
			route.peak < floodRequests && route.hot > 2*route.waves, // a long swell, never a flood
			!hurts && route.requests < floodRepeats*addresses,
			!hurts && route.unproven && route.hot > 60,                 // the site's ordinary load
			!hurts && route.waves >= 3 && 2*addresses < 3*route.widest: // the same devices, on a schedule
			continue
		}
		known.crowds = append(known.crowds, &route.addresses)
		f := route.finding(Flood, "route", route.route)
		f.Action, f.Addresses, f.Route = true, addresses, route.route
		f.Message = fmt.Sprintf("%s was flooded from %s addresses.", route.route, route.addresses.text(route.requests))
		usual := fmt.Sprintf(", against a usual %s or fewer", number(max(route.base, floodRequests/floodJump)))
		if route.unproven || d.scope.refusalsOnly {
			usual = ""
		}
		f.Evidence = []string{
			fmt.Sprintf("%s in %s, up to %s a minute%s.", plural(route.requests, "request"), plural(route.hot, "minute"), number(route.peak), usual),
			fmt.Sprintf("Each address sent about %s, and none loaded a page with its assets.", number(max(route.requests/addresses, 1))),
			d.scope.refusals(route.span),
		}
		f.Remedy = "Stop it at the CDN or hosting provider in front: by the time a limiter sees a flood, it has used the bandwidth and the connections."
		if !route.held() {
			f.Remedy += " Meanwhile a ceiling for everyone, with a human check above it, spares the application."
			f.Policy = d.scope.ruleLines("ceiling-"+route.route, route.route, policy.KeyAll,
				"by: all", fmt.Sprintf("limit: %d/1m # well above your busiest minute", nice(max(5*route.base, floodRequests))), "action: challenge")
		}
		found = append(found, f)
	}
	return found
}
