package console

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/answer"
	"github.com/aforo-go/aforo/policy"
)

// Question asks about the counters of some keys, or with none about those that everyone shares.
type Question struct {
	Keys []Key `json:"keys"`
	// Limit, if set, names the only limit or rule of interest.
	Limit string `json:"limit,omitempty"`
}

// Key is the value of one key. A secret may be given as its digest, and is always returned so.
type Key struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// ParseKeys reads keys written as NAME=VALUE.
func ParseKeys(texts []string) ([]Key, error) {
	keys := []Key{}
	for _, text := range texts {
		name, value, ok := strings.Cut(text, "=")
		if !ok || name == "" {
			return nil, errors.New("write each key as NAME=VALUE, as in email=ana@example.com or ip=203.0.113.7") // text may be a secret
		}
		if slices.ContainsFunc(keys, func(k Key) bool { return k.Name == name }) {
			return nil, fmt.Errorf("%q is given twice; ask about one value at a time", name)
		}
		keys = append(keys, Key{name, value})
	}
	return keys, nil
}

// Counter is the state of one limit for one key.
type Counter struct {
	Limit string `json:"limit"`
	Keys  []Key  `json:"keys"`
	// KnownDevices marks the second counter, which an account's known devices share.
	KnownDevices bool  `json:"known_devices,omitempty"`
	Shadow       bool  `json:"shadow,omitempty"`
	Max          int64 `json:"max"`
	Remaining    int64 `json:"remaining"`
	// Measure says what Max is a number of, as in "failures in 15m".
	Measure string `json:"measure"`
	// RetryAfter is in seconds, and 0 unless the next request would be refused.
	RetryAfter int64 `json:"retry_after"`
	// Override names the override in force, and Paste is one that gives more room.
	Override string `json:"override,omitempty"`
	Paste    string `json:"suggested_override,omitempty"`
	// Sensitive says that the limit guards a login, a code or a message.
	Sensitive bool `json:"sensitive,omitempty"`
}

// Used is how much of Max is spent.
func (c Counter) Used() int64 { return c.Max - c.Remaining }

// Usage is Used in words.
func (c Counter) Usage() string {
	return fmt.Sprintf("%s of %s %s", humanize.Comma(c.Used()), humanize.Comma(c.Max), c.Measure)
}

// State says what the next request would meet.
func (c Counter) State() string {
	switch {
	case c.RetryAfter == 0:
		return "has room"
	case c.Shadow:
		return "over, in shadow"
	}
	return "wait " + roughly(time.Duration(c.RetryAfter)*time.Second)
}

// roughly keeps two units of d.
func roughly(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		d = d.Round(time.Hour)
	case d >= time.Hour:
		d = d.Round(time.Minute)
	}
	var parts []string
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		if n := d / unit; n > 0 && len(parts) < 2 {
			parts, d = append(parts, fmt.Sprint(int64(n), "dhms"[i:i+1])), d%unit
		}
	}
	return strings.Join(parts, " ")
}

// counters answers q. With reset it forgets them, and returns them as they were.
func (c *console) counters(ctx context.Context, q Question, reset bool) ([]Counter, error) {
	p := c.Limiter.Policy()
	var keys []aforo.KeyValue
	for _, k := range q.Keys {
		if names := keyNames(p); !slices.Contains(names, k.Name) {
			return nil, fmt.Errorf("the policy has no key named %q; it has %s", k.Name, strings.Join(names, ", "))
		}
		keys = append(keys, aforo.KeyValue(k))
	}
	if q.Limit != "" && !hasLimit(p, q.Limit) {
		return nil, fmt.Errorf("the policy has no limit or rule named %q", q.Limit)
	}
	var found []aforo.Counter
	var err error
	switch {
	case !reset:
		found, err = c.Limiter.Inspect(ctx, keys...)
	case len(keys) == 0 && q.Limit == "":
		err = errors.New("name a key to reset, or a limit that everyone shares")
	default:
		if found, err = c.Limiter.Reset(ctx, q.Limit, keys...); err == nil {
			c.logReset(found)
		}
	}
	counters := []Counter{}
	for _, f := range found {
		if q.Limit == "" || q.Limit == f.Limit || q.Limit == f.Rule {
			counters = append(counters, describe(p, f))
		}
	}
	return counters, err
}

// logReset leaves the keys out, as the rest of the service's log does.
func (c *console) logReset(counters []aforo.Counter) {
	var limits []string
	for _, counter := range counters {
		limits = append(limits, counter.Limit)
	}
	if limits != nil {
		c.Log.Info("counters reset", "limits", strings.Join(slices.Compact(limits), ","))
	}
}

func hasLimit(p *policy.Policy, id string) bool {
	return slices.ContainsFunc(p.Rules, func(r policy.Rule) bool {
		return r.Name == id || slices.ContainsFunc(r.Limits, func(l policy.Limit) bool { return r.LimitID(&l) == id })
	})
}

func keyNames(p *policy.Policy) []string {
	var names []string
	for _, k := range p.Keys {
		names = append(names, k.Name)
	}
	return append(names, policy.KeyIP, policy.KeyNetwork, policy.KeyPath)
}

func describe(p *policy.Policy, f aforo.Counter) Counter {
	c := Counter{
		Limit: f.Limit, Keys: []Key{}, KnownDevices: f.KnownDevices, Override: f.Override,
		Max: f.Max, Remaining: f.Remaining, RetryAfter: answer.Seconds(f.RetryAfter),
	}
	c.Keys = append(c.Keys, distinctKeys(f.Keys)...)
	for i := range p.Rules {
		r := &p.Rules[i]
		for j := range r.Limits {
			if l := &r.Limits[j]; r.Name == f.Rule && r.LimitID(l) == f.Limit {
				c.Shadow, c.Sensitive, c.Measure = p.Shadowed(r, l), r.Protects.Sensitive(), measure(l, f.Period)
				c.Paste = suggestOverride(p, l, c)
			}
		}
	}
	return c
}

// distinctKeys drops the repeats of an address that stands in for several missing keys.
func distinctKeys(given []aforo.KeyValue) (keys []Key) {
	for _, kv := range given {
		if !slices.Contains(keys, Key(kv)) {
			keys = append(keys, Key(kv))
		}
	}
	return keys
}

func measure(l *policy.Limit, period time.Duration) string {
	noun := "requests"
	switch {
	case l.Distinct != "":
		noun = "values of " + l.Distinct
	case l.Count == policy.CountFailures:
		noun = "failures"
	case l.Count == policy.CountCost:
		noun = "units of cost"
	}
	switch {
	case l.Concurrent > 0:
		return "requests in flight"
	case l.Backoff != nil:
		return noun + " before waits begin"
	case l.Burst > 0:
		return noun + " in a burst"
	}
	return noun + " in " + policy.FormatDuration(period)
}
