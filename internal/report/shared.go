package report

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/policy"
)

const maxSharers = 1000

// shared finds several API keys or accounts refused as one address.
type shared struct {
	scope     *scope
	addresses *table[sharedAddress, *sharedAddress]
}

type sharedAddress struct {
	span
	address      aforo.KeyValue
	limit, route string // "" for the 429s of a log replayed without a policy
	members      map[uint64]*Client
	typed        bool // some names were only typed at a login
}

func (a *sharedAddress) notable() bool { return len(a.members) >= 2 }
func (a *sharedAddress) weight() int64 { return int64(len(a.members)) }
func (a *sharedAddress) size() int     { return len(a.members) }

func newShared(s *scope) *shared { return &shared{s, newTable[sharedAddress](s, time.Hour)} }

func (d *shared) add(r *request) {
	// A name that the application turned down is not a customer's.
	if r.apiKey.Value == "" && r.account.Value == "" || r.attempt == failed || r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden {
		return
	}
	if len(d.scope.policy.Rules) == 0 {
		d.addTo(r, &Check{Keys: []aforo.KeyValue{d.scope.address(r.client)}})
	}
	for i := range r.Checks {
		c := &r.Checks[i]
		if l := d.scope.limits[c.Limit].Limit; l != nil && l.ByAddress() && (c.Verdict == aforo.Refused || c.Verdict == aforo.Challenged) {
			d.addTo(r, c)
		}
	}
}

func (d *shared) addTo(r *request, c *Check) {
	i := slices.IndexFunc(c.Keys, func(kv aforo.KeyValue) bool { return kv.Name == policy.KeyIP || kv.Name == policy.KeyNetwork })
	if i < 0 {
		return
	}
	a, fresh := d.addresses.touch(maphash.Comparable(seed, [2]string{c.Keys[i].Value, c.Limit}), r.second)
	if fresh {
		*a = sharedAddress{address: d.scope.name(c.Keys[i]), limit: strings.Clone(c.Limit), route: strings.Clone(c.Route), members: map[uint64]*Client{}}
	}
	a.add(r)
	a.typed = a.typed || r.attempt == blocked && r.apiKey.Value == ""
	who := cmp.Or(r.apiKey, r.account)
	key := maphash.String(seed, who.Value)
	if a.members[key] == nil && len(a.members) < maxSharers {
		name := d.scope.name(who)
		a.members[key] = &Client{Key: name.Name, Value: name.Value}
		if who != r.account && r.account.Value != "" {
			a.members[key].Account = d.scope.show(r.account)
		}
		d.addresses.grew()
	}
	if member := a.members[key]; member != nil {
		member.Requests += r.count
	}
}

func (d *shared) findings(known *suspects) (found []Finding) {
	for a := range d.addresses.all {
		if !a.notable() || known.has(a.address) {
			continue
		}
		var members []Client
		for member := range maps.Values(a.members) {
			members = append(members, *member)
		}
		f := a.finding(SharedAddress, a.address.Name, a.address.Value)
		f.Action, f.Accounts, f.Limit, f.Route, f.Involved = true, int64(len(members)), a.limit, a.route, busiest(members, 2*maxListed)
		key, noun := f.Involved[0].Key, "accounts"
		if !d.scope.roles.get(key).NamesAccount() {
			noun = "API keys"
		}
		f.Message = fmt.Sprintf("%s %s behind %s were refused as one client.", number(f.Accounts), noun, a.address.Value)
		if a.limit == "" {
			f.Message = fmt.Sprintf("%s %s behind %s were all answered 429.", number(f.Accounts), noun, a.address.Value)
			f.Evidence = []string{fmt.Sprintf("The log has %s for them in %s.", plural(a.requests, "refusal"), a.length())}
			f.Remedy = fmt.Sprintf("If the limit in force counts by address, count by %s instead.", key)
		} else {
			f.Evidence = []string{fmt.Sprintf("%s went over %s (%s) in %s.", plural(a.requests, "request"), a.limit, define(d.scope.limits[a.limit].Limit), a.length())}
			f.Remedy, f.Policy = d.remedy(a, key)
			if d.shadowed(a) {
				f.Message = strings.Replace(f.Message, "were refused", "would be refused", 1)
			}
		}
		if a.typed {
			f.Evidence = append(f.Evidence, "These names were typed at a login that was refused, so spraying would look the same. Check the address before you give it room.")
		}
		found = append(found, f)
	}
	return found
}

func (d *shared) shadowed(a *sharedAddress) bool {
	l := d.scope.limits[a.limit]
	return d.scope.policy.Shadowed(l.rule, l.Limit)
}

// remedy gives the address room for all its members, and each of them the old
// limit. The address keeps a ceiling because anyone can make up a key.
func (d *shared) remedy(a *sharedAddress, key string) (remedy, lines string) {
	l, n := d.scope.limits[a.limit], min(int64(len(a.members)), 20)
	wider := policy.Rate{Max: nice(l.Rate.Max * n), Per: l.Rate.Per}.String()
	switch {
	case l.Backoff != nil, l.Distinct != "" && l.Rate.Max*n > policy.MaxMembers/2:
		wider = "unlimited"
	case l.Concurrent > 0:
		wider = fmt.Sprint(min(l.Concurrent*n, policy.MaxMembers))
	case l.Burst > 0:
		wider = fmt.Sprintf("{limit: %s, burst: %d}", wider, nice(l.Burst*n))
	}
	lines = d.scope.overrideLines("shared-"+a.address.Value+"-"+a.limit, fmt.Sprintf("%s: [%s]", a.address.Name, strconv.Quote(a.address.Value)), a.limit+": "+wider)
	remedy = "If you know who is behind this address, give it more room."
	if l.Rate.Per == 0 || l.Distinct != "" || l.Count != "" && l.Count != policy.CountRequests || l.rule.Protects.Sensitive() || a.route == "" ||
		key != KeyAPI && d.scope.policy.Key(key) == nil {
		return remedy, lines
	}
	fields := []string{"by: " + key, "limit: " + l.Rate.String()}
	if l.Burst > 0 {
		fields = append(fields, fmt.Sprint("burst: ", l.Burst))
	}
	if d.shadowed(a) {
		fields = append(fields, "mode: shadow")
	}
	return fmt.Sprintf("Count by %s, and keep only a loose ceiling on the address, since anyone can make up a key.", key),
		d.scope.ruleLines(l.rule.Name+"-by-"+key, a.route, key, fields...) + lines
}
