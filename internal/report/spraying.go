package report

import (
	"fmt"
	"hash/maphash"
	"net/netip"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/policy"
)

const (
	// sprayAccounts must fail from one address, and sprayOdds times as many as
	// get in: in an office nearly everyone does in the end. A network needs twice as many.
	sprayAccounts = 10
	sprayOdds     = 3
	maxSprayed    = 10_000
	// Where no account is named, sprayBurst failures in sprayWindow stand in.
	sprayBurst  = 30
	sprayWindow = 10 * time.Minute
)

// spraying finds one address, or one network, failing at many accounts.
type spraying struct {
	scope   *scope
	sources *table[sprayer, *sprayer]
	named   bool
	unnamed int64
}

type sprayer struct {
	span
	source    netip.Prefix
	network   bool
	target    target
	addresses distinct
	// accounts says of each one tried whether it got in.
	accounts        map[uint64]bool
	failing, passed int64
	successes       int64

	burst      int64
	burstSince time.Time
	bursty     bool
}

func (s *sprayer) weight() int64 { return s.failing + s.burst }
func (s *sprayer) size() int     { return len(s.accounts) }
func (s *sprayer) notable() bool {
	if s.network {
		return s.failing >= 2*sprayAccounts && s.failing >= sprayOdds*s.passed
	}
	return s.failing >= sprayAccounts && s.failing >= sprayOdds*s.passed || s.bursty && s.requests >= 20*s.successes
}

func newSpraying(s *scope) *spraying {
	return &spraying{scope: s, sources: newTable[sprayer](s, 48*time.Hour)}
}

func (d *spraying) add(r *request) {
	source := netip.PrefixFrom(r.client, r.client.BitLen())
	// A crowd refused by a plain limit on its address has not failed at anything.
	if r.attempt == blocked && !d.onlyFails(source, r.second) && !slices.ContainsFunc(r.Checks, func(c Check) bool {
		l := d.scope.limits[c.Limit].Limit
		return c.refused() && l != nil && l.ByAddress() && (l.Count == policy.CountFailures || l.Distinct != "")
	}) {
		return
	}
	d.addTo(r, source, false)
	if r.account.Value != "" {
		d.named = true
		d.addTo(r, d.network(r.client), true)
	} else if r.attempt == failed {
		d.unnamed += r.count
	}
}

// onlyFails reports whether source has failed at several accounts and got into
// none, so that its refused attempts are more of the same.
func (d *spraying) onlyFails(source netip.Prefix, now int64) bool {
	s := d.sources.find(maphash.Comparable(seed, source), now)
	return s != nil && s.failing >= sprayOdds && s.successes == 0
}

func (d *spraying) network(client netip.Addr) netip.Prefix {
	bits := 24
	if client.Is6() {
		bits = min(48, d.scope.bits6)
	}
	network, _ := client.Prefix(bits)
	return network
}

func (d *spraying) addTo(r *request, source netip.Prefix, network bool) {
	key := maphash.Comparable(seed, source)
	var s *sprayer
	if r.attempt == succeeded {
		if s = d.sources.find(key, r.second); s == nil {
			return
		}
		s.successes += r.count
	} else {
		var fresh bool
		if s, fresh = d.sources.touch(key, r.second); fresh {
			*s = sprayer{source: source, network: network, target: targetOf(r)}
		}
		s.add(r)
		s.addresses.add(hashAddr(r.client), 256)
	}
	if r.account.Value == "" {
		if r.attempt != succeeded {
			if r.Time.Sub(s.burstSince) > sprayWindow {
				s.burst, s.burstSince = 0, r.Time
			}
			s.burst += r.count
			s.bursty = s.bursty || s.burst >= sprayBurst
		}
		return
	}
	account := xxhash.Sum64String(r.account.Value)
	passed, seen := s.accounts[account]
	if passed || !seen && len(s.accounts) == maxSprayed {
		return
	}
	if s.accounts == nil {
		s.accounts = map[uint64]bool{}
	}
	if s.accounts[account] = r.attempt == succeeded; !seen {
		d.sources.grew()
		s.failing++
	}
	if r.attempt == succeeded {
		s.failing--
		s.passed++
	}
}

func (d *spraying) findings(known *suspects) (found []Finding) {
	// A network is named only for what its named addresses do not explain.
	explained := map[netip.Prefix]int64{}
	for s := range d.sources.all {
		if !s.network && s.notable() {
			explained[d.network(s.source.Addr())] += s.failing
			found = append(found, d.finding(s, d.scope.address(s.source.Addr()), known))
		}
	}
	for s := range d.sources.all {
		if s.network && s.notable() && s.failing-explained[s.source] >= max(2*sprayAccounts, s.failing/2) {
			known.crowds = append(known.crowds, &s.addresses)
			found = append(found, d.finding(s, aforo.Key(policy.KeyNetwork, s.source.String()), known))
		}
	}
	return found
}

func (d *spraying) finding(s *sprayer, who aforo.KeyValue, known *suspects) Finding {
	known.names[who] = true
	f := s.finding(Spraying, who.Name, who.Value)
	f.Addresses, f.Accounts, f.Route = s.addresses.count(), s.failing, s.target.route
	f.Message = fmt.Sprintf("%s failed at %s different accounts.", who.Value, number(s.failing))
	f.Evidence = []string{
		fmt.Sprintf("%s at %s in %s, from %s.", plural(s.requests, "failed attempt"), s.target, s.length(), plural(f.Addresses, "address")),
		d.scope.refusals(s.span),
	}
	if s.failing < sprayAccounts {
		f.Message = fmt.Sprintf("%s failed to log in %s times.", who.Value, number(s.requests))
		f.Evidence = append(f.Evidence, "The accounts are not recorded, so they may be many or one.")
	}
	if s.passed > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("It got into %s: check who logged in from there.", plural(s.passed, "account")))
	}
	if f.Remedy = "The policy is holding it back."; !s.held() {
		f.Action = true
		f.Remedy = fmt.Sprintf("Count failures by %s over a long period. People who get their password right spend none of it.", who.Name)
		limit := min(100, max(20, nice(s.requests/int64(1+s.to.Sub(s.from)/(24*time.Hour))/5)))
		f.Policy = d.scope.ruleLines(string(s.target.purpose)+"-by-"+who.Name, s.target.route, who.Name,
			append(s.target.failureFields(who.Name, fmt.Sprint(limit, "/1d")), "action: challenge")...)
	}
	return f
}
