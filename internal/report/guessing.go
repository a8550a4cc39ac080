package report

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/policy"
)

// bar is how many addresses must fail at one account in how long.
type bar struct {
	addresses int
	within    time.Duration
}

// A phone with a stale password changes address too, so slower needs more,
// unless the addresses are with too many providers for one person.
var (
	quickly   = bar{5, time.Hour}
	bars      = []bar{quickly, {10, 24 * time.Hour}, {30, 7 * 24 * time.Hour}}
	scattered = bar{6, 7 * 24 * time.Hour}
)

const (
	maxGuessers = 20_000
	// typos is how many failures before a success make a typist.
	typos = 3
	// maxRoaming is more addresses than one person's devices have.
	maxRoaming = 500
	// manyFailures from one address at one account deserve a note.
	manyFailures = 50
	// maxPresumed failures an address, at a route not known for a login, are a fleet with an expired token.
	maxPresumed = 10
)

// guessing finds one account failing from many addresses.
type guessing struct {
	scope    *scope
	accounts *table[guessed, *guessed]
	// worst is the address that the policy let fail most often at one account.
	worst struct {
		account, address aforo.KeyValue
		failures         int64
	}
}

type guessed struct {
	account  aforo.KeyValue
	target   target
	presumed bool // only its 401s say that target is a login
	from     map[netip.Addr]*guesser
	// turns counts the changes of the failing address.
	turns       int64
	latest      netip.Addr
	lastFailure time.Time
	// limit is an enforced limit that counts by the account.
	limit string
	// logins counts successes while many addresses were failing.
	logins int64
}

type guesser struct {
	span
	held  int64 // refused by a limit that does not depend on the address
	turn  int64 // of its first failure
	agent uint64
	gotIn bool
}

func (g *guessed) notable() bool { return len(g.from) >= quickly.addresses }
func (g *guessed) weight() int64 { return int64(len(g.from)) }
func (g *guessed) size() int     { return len(g.from) }

func newGuessing(s *scope) *guessing {
	return &guessing{scope: s, accounts: newTable[guessed](s, 48*time.Hour)}
}

func (d *guessing) add(r *request) {
	if r.account.Value == "" {
		return
	}
	// Whoever guesses at codes has the password, so the two are kept apart.
	key := maphash.String(seed, r.account.Value) + uint64(len(r.purpose))
	presumed := r.attempt == noAttempt
	if presumed {
		key += maphash.Bytes(seed, r.shape)
	}
	if r.attempt == succeeded || r.presumed == succeeded {
		if g := d.accounts.find(key, r.second); g != nil {
			d.succeed(g, r)
		}
		return
	}
	g, fresh := d.accounts.touch(key, r.second)
	if fresh {
		*g = guessed{account: d.scope.name(r.account), target: targetOf(r), presumed: presumed, from: map[netip.Addr]*guesser{}}
		if presumed {
			g.target.purpose = policy.Login
		}
	}
	if g.latest != r.client {
		g.latest = r.client
		g.turns++
	}
	from := g.from[r.client]
	if from == nil {
		if len(g.from) == maxGuessers {
			d.scope.overflowed = true
			return
		}
		from = &guesser{turn: g.turns}
		g.from[r.client] = from
		d.accounts.grew()
	}
	from.add(r)
	from.agent, g.lastFailure = r.agent(), r.end()
	if n := from.requests - from.refused; r.attempt == failed && n > d.worst.failures {
		d.worst.account, d.worst.address, d.worst.failures = g.account, d.scope.address(r.client), n
	}
	for _, c := range r.Checks {
		if l := d.scope.limits[c.Limit].Limit; g.limit == "" && l != nil && !c.Shadow && l.Rate.Per > 0 && l.Distinct == "" &&
			len(l.By) == 1 && l.By[0] == r.account.Name {
			g.limit = strings.Clone(c.Limit)
		}
	}
	if r.refused && d.scope.refusedBy(r, func(l *policy.Limit) bool { return !l.ByAddress() }) {
		from.held += r.count
	}
}

// succeed clears an address that has shown it knows the answer, unless it took
// its turn in a crowd: that may be the guess that worked. The same browser's
// failures elsewhere with the same provider are cleared with it.
func (d *guessing) succeed(g *guessed, r *request) {
	before, from := len(g.from), g.from[r.client]
	switch {
	case from == nil:
	case !g.notable(), g.turns-from.turn < int64(quickly.addresses) && from.requests <= typos:
		delete(g.from, r.client)
	default:
		from.gotIn = true
	}
	if g.from[r.client] == nil && g.notable() && r.Time.Sub(g.lastFailure) < time.Hour {
		g.logins += r.count
	}
	if r.UserAgent != "" && len(g.from) <= maxRoaming {
		own := map[netip.Addr]*guesser{}
		for addr, from := range g.from {
			if from.agent == r.agent() && provider(addr) == provider(r.client) {
				own[addr] = from
			}
		}
		if !quickly.metBy(own) {
			maps.DeleteFunc(g.from, func(addr netip.Addr, _ *guesser) bool { return own[addr] != nil })
		}
	}
	d.accounts.load += len(g.from) - before
}

// provider stands in for the network operator, which a log does not name.
func provider(addr netip.Addr) netip.Addr {
	prefix, _ := addr.Prefix(min(addr.BitLen()/2, 32))
	return prefix.Addr()
}

func (b bar) metBy(from map[netip.Addr]*guesser) bool {
	var firsts, lasts []time.Time
	for _, g := range from {
		firsts, lasts = append(firsts, g.from), append(lasts, g.to)
	}
	for _, times := range [][]time.Time{firsts, lasts} {
		slices.SortFunc(times, time.Time.Compare)
		for i := b.addresses; i <= len(times); i++ {
			if times[i-1].Sub(times[i-b.addresses]) <= b.within {
				return true
			}
		}
	}
	return false
}

func (g *guessed) crowded() bool {
	providers := map[netip.Addr]*guesser{}
	for addr, from := range g.from {
		if other := providers[provider(addr)]; other == nil || cmp.Or(from.from.Compare(other.from), from.to.Compare(other.to)) < 0 {
			providers[provider(addr)] = from
		}
	}
	return scattered.metBy(providers) || slices.ContainsFunc(bars, func(b bar) bool { return b.metBy(g.from) })
}

func (d *guessing) findings(known *suspects) (found []Finding) {
	for g := range d.accounts.all {
		if !g.notable() || !g.crowded() {
			continue
		}
		var all span
		var held, gotIn, most int64
		var involved []Client
		for addr, from := range g.from {
			all.join(from.span)
			held, most = held+from.held, max(most, from.requests)
			if from.gotIn {
				gotIn++
			}
			involved = append(involved, Client{Key: policy.KeyIP, Value: d.scope.address(addr).Value, Requests: from.requests})
		}
		if 2*gotIn >= int64(len(g.from)) {
			continue // a shared account, whose users all learned its new password
		}
		if g.presumed && all.requests > maxPresumed*int64(len(g.from)) {
			continue
		}
		known.names[g.account] = true
		for _, c := range involved {
			known.names[aforo.Key(c.Key, c.Value)] = true
		}

		f := all.finding(Guessing, g.account.Name, g.account.Value)
		f.Addresses, f.Route, f.Involved = int64(len(g.from)), g.target.route, busiest(involved, 2*maxListed)
		f.Message = fmt.Sprintf("The %s %s was guessed at from %s addresses.", g.account.Name, g.account.Value, number(f.Addresses))
		f.Evidence = []string{
			fmt.Sprintf("%s at %s in %s, at most %s from one address.", plural(all.requests, "failed attempt"), g.target, all.length(), number(most)),
			d.scope.refusals(all),
		}
		if g.presumed {
			f.Evidence = append(f.Evidence, "The route is taken for a login because it answered 401.")
		}
		if gotIn > 0 {
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s of these addresses then got in: check the account.", number(gotIn)))
		}
		if g.logins > 0 {
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s from other addresses succeeded meanwhile: the owner, or a right guess.", plural(g.logins, "attempt")))
		}
		if 2*held >= all.requests {
			f.Action, f.Remedy = gotIn > 0, "A limit on the account is holding. Tell its owner."
		} else {
			limit := "10/1h"
			if g.target.purpose == policy.OTP {
				limit = "5/1h"
			}
			f.Action = true
			f.Remedy = fmt.Sprintf("Count failures by %s: a limit by address cannot stop someone who has many addresses.", g.account.Name)
			if g.limit != "" {
				f.Remedy = fmt.Sprintf("%s (%s) let most of these through. Tighten it, or add a limit over a longer period.", g.limit, define(d.scope.limits[g.limit].Limit))
			}
			f.Policy = d.scope.ruleLines(string(g.target.purpose)+"-by-"+g.account.Name, g.target.route, g.account.Name, g.target.failureFields(g.account.Name, limit)...)
		}
		found = append(found, f)
	}
	return found
}
