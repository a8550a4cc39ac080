package aforo

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/aforo-go/aforo/internal/answer"
	"github.com/aforo-go/aforo/internal/human"
	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/policy"
)

const (
	// lease is how long a crashed instance keeps a slot. A live one renews it.
	lease = 30 * time.Second
	// remoteLease is the lease of a slot that nobody renews.
	remoteLease = 10 * time.Minute
)

// limit is a compiled policy.Limit.
type limit struct {
	id       string
	rule     *rule
	by       []*key
	distinct *key
	count    policy.Count

	shadow     bool
	concurrent bool
	// address limits are spent even by a request that is rejected.
	address bool
	// personal limits are counted by a declared key.
	personal   bool
	advertised bool
	// refundable limits hold their charges until the ticket is settled.
	refundable bool
	// pass counts the uses of a pass. It is nil unless the limit challenges.
	pass *store.Limit

	base    *variant
	changes *changes // nil without overrides
}

// variant is a limit's numbers: its own, or an override's.
type variant struct {
	limit    *limit
	override string
	counters [counterSets]store.Limit
	// The parts of the RateLimit headers that never change.
	name, policyHeader, maxHeader string
	policies                      []string
}

// counterSet picks among a variant's counters.
type counterSet uint8

const (
	knownDevices counterSet = 1 << iota
	remotelyLeased
	counterSets
)

func (pl *plan) addLimit(r *rule, src *policy.Limit) {
	lim := &limit{
		id:         r.LimitID(src),
		rule:       r,
		distinct:   pl.keys[src.Distinct],
		count:      src.Count,
		shadow:     pl.policy.Shadowed(r.Rule, src),
		concurrent: src.Concurrent > 0,
		address:    src.ByAddress(),
	}
	for _, name := range src.By {
		lim.by = append(lim.by, pl.keys[name])
		lim.personal = lim.personal || pl.keys[name].declared != nil
	}
	lim.advertised = !lim.shadow && src.Backoff == nil && src.Name != policy.Human &&
		(!r.sensitive || slices.Equal(src.By, []string{policy.KeyIP}) && !lim.distinct.isDeclared())
	lim.refundable = lim.concurrent || src.Count == policy.CountFailures || src.Count == policy.CountCost && r.reserves()

	failure := storeFailures[pl.policy.FailureOf(r.Rule)]
	if src.Action == policy.Challenge {
		pl.pages = true
		lim.pass = &store.Limit{
			ID: lim.id + "#pass", Max: cmp.Or(src.Pass, policy.DefaultPass), Period: human.PassLife, OnFailure: failure,
		}
	}
	lim.base = lim.newVariant("", src, failure)
	r.limits = append(r.limits, lim)
	pl.limits[lim.id] = lim
}

var storeFailures = map[policy.Failure]store.Failure{
	policy.FailLocal: store.FailLocal, policy.FailRefuse: store.FailRefuse, policy.FailAllow: store.FailAllow,
}

// requiresHuman reports whether the limit stands for `require: human`.
func (lim *limit) requiresHuman() bool {
	return lim.pass != nil && lim.id == lim.rule.Name+"."+policy.Human
}

func (lim *limit) newVariant(override string, src *policy.Limit, failure store.Failure) *variant {
	v := &variant{limit: lim, override: override}
	for set := range counterSets {
		c := &v.counters[set]
		c.ID, c.OnFailure = lim.id, failure
		c.Max, c.Period, c.Burst, c.Ban = src.Rate.Max, src.Rate.Per, src.Burst, src.Ban
		switch b := src.Backoff; {
		case lim.concurrent && set&remotelyLeased != 0:
			c.Kind, c.Max, c.Period = store.Set, src.Concurrent, remoteLease
		case lim.concurrent:
			c.Kind, c.Max, c.Period = store.Set, src.Concurrent, lease
		case b != nil:
			c.Kind, c.Max, c.Period = store.Backoff, b.After, cmp.Or(b.Forget, policy.DefaultForget)
			c.Start, c.Cap = b.Start, b.Max
		case src.Distinct != "":
			c.Kind = store.Set
		case src.Burst > 0:
			c.Kind = store.Bucket
		}
		if set&knownDevices != 0 {
			c.ID += "#devices"
		}
	}

	c := &v.counters[0]
	v.name = `"` + url.PathEscape(lim.id) + `"` // structured fields are ASCII
	v.maxHeader = strconv.FormatInt(c.Max, 10)
	v.policies = []string{lim.id}
	v.policyHeader = fmt.Sprintf("%s;q=%d;w=%d", v.name, c.Max, answer.Seconds(c.Period))
	if lim.concurrent {
		v.policyHeader = fmt.Sprintf(`%s;q=%d;qu="concurrent-requests"`, v.name, c.Max)
	}
	return v
}

// settles reports whether the limit's charges depend on how the work ends.
func (lim *limit) settles() bool { return lim.refundable || lim.count == policy.CountCost }
