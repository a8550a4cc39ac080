package envoy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/decide"
	"github.com/aforo-go/aforo/internal/keys"
	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/policy"
)

const maxEntries = 256

// read pools the entries of all descriptors, since they describe one request,
// and lists each question once, however many descriptors ask it.
func (c *call) read(p *policy.Policy) error {
	if len(c.request.entries) > maxEntries || len(c.request.descriptors) > maxEntries {
		return fmt.Errorf("the call has more than %d descriptors or entries", maxEntries)
	}
	start := 0
	for _, d := range c.request.descriptors {
		entries := c.request.entries[start:d.end]
		start = d.end
		switch {
		case d.override:
			return errors.New("a descriptor overrides the limit; set limits in the policy")
		case d.refund:
			return errors.New("a descriptor has is_negative_hits; refunds need the gateway or the decision API")
		}
		if err := c.pool(p, entries); err != nil {
			return err
		}
		name, named := find(entries, "rule")
		if named && name == "" {
			return decide.CheckRule(p, name)
		}
		if _, routed := find(entries, "path"); !named && !routed {
			c.asks, c.cost = append(c.asks, -1), max(c.cost, d.hits)
			continue
		}
		i := c.index(name)
		if i < 0 {
			i, c.questions = len(c.questions), append(c.questions, aforo.NamedRule{Rule: name})
		}
		c.asks = append(c.asks, i)
		c.questions[i].Cost = max(c.questions[i].Cost, clamp(d.hits))
	}
	for i := range c.questions {
		c.questions[i].Cost = cmp.Or(c.questions[i].Cost, clamp(c.cost), clamp(c.request.hits))
	}
	if len(c.questions) == 0 || c.index("") >= 0 && c.shared.Method == "" {
		return errors.New(`the descriptors need the entry "rule", or "method" and "path"`)
	}
	return nil
}

func clamp(hits uint64) int64 { return int64(min(hits, store.MaxAmount+1)) }

func (c *call) index(rule string) int {
	return slices.IndexFunc(c.questions, func(q aforo.NamedRule) bool { return q.Rule == rule })
}

func find(entries []entry, key string) (string, bool) {
	for _, e := range entries {
		if e.key == key {
			return e.value, true
		}
	}
	return "", false
}

// pool adds one descriptor's entries to the shared request.
func (c *call) pool(p *policy.Policy, entries []entry) error {
	for _, e := range entries {
		before, seen := find(c.pooled, e.key)
		switch e.key {
		case "rule":
			before, seen = find(entries, e.key)
		case "remote_address":
			e.key = policy.KeyIP
			before, seen = find(c.pooled, e.key)
		}
		if seen && before != e.value {
			return fmt.Errorf("the entry %.64q has two values", e.key)
		}
		if !seen {
			c.pooled = append(c.pooled, e)
			if err := c.add(p, e); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *call) add(p *policy.Policy, e entry) error {
	req := &c.shared
	if name, ok := strings.CutPrefix(e.key, "header."); ok {
		if req.Header == nil {
			req.Header = http.Header{}
		}
		req.Header.Add(name, e.value)
		return nil
	}
	switch e.key {
	case "method":
		req.Method = e.value
	case "host":
		req.Host = e.value
	case policy.KeyPath:
		req.Target = e.value
	case policy.KeyIP:
		var ok bool
		if req.Peer, ok = keys.ParseAddr(e.value); !ok {
			return fmt.Errorf("the client's address is given as %.64q", e.value)
		}
	default:
		req.Keys = append(req.Keys, aforo.Key(e.key, e.value))
		return decide.CheckKey(p, e.key)
	}
	if p.Key(e.key) != nil { // a policy may have a key named host
		req.Keys = append(req.Keys, aforo.Key(e.key, e.value))
	}
	return nil
}
