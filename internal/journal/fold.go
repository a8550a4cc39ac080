package journal

import (
	"cmp"
	"context"
	"hash/maphash"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/policy"
)

// detail is how much requests must share to be folded into one entry. A request
// gets the finest for which the minute still has room.
type detail uint8

const (
	byRequester detail = iota // address, method and every key
	byCounter                 // the keys that the objecting limits count by
	byLimit                   // always has room, since the policy bounds it
	details
)

// room is the bytes of entries that a minute holds, at each detail.
var room = [byLimit]int{byRequester: 160 << 10, byCounter: 48 << 10}

const (
	// perAddress keeps one address from taking all the room.
	perAddress = 64
	// entrySize stands for an entry's fixed part.
	entrySize    = 200
	maxUserAgent = 200
	maxMethod    = 16
)

var seed = maphash.MakeSeed()

// tally takes the requests of the minute in hand.
type tally struct {
	hidePath func(string) string

	allowed atomic.Int64
	passed  atomic.Pointer[map[string]*atomic.Int64] // copied on write

	mu        sync.Mutex
	entries   []entry
	index     map[uint64]int
	used      [details]int
	addresses map[netip.Addr]int
	changed   bool
}

func newTally(hidePath func(string) string) *tally {
	t := &tally{hidePath: hidePath, index: map[uint64]int{}, addresses: map[netip.Addr]int{}}
	t.passed.Store(&map[string]*atomic.Int64{})
	return t
}

// Observe records a decision. It suits [aforo.Options.Observe], and never waits
// for a disk or a network.
func (j *Journal) Observe(_ context.Context, ev *aforo.Event) {
	if ev.Outcome != nil {
		return
	}
	t, objected := j.tally, !ev.Decision.Allowed
	passed := *t.passed.Load()
	for i := range ev.Checks {
		if c := &ev.Checks[i]; c.Verdict != aforo.Allowed {
			objected = true
		} else if n := passed[c.Limit]; n != nil {
			n.Add(1)
		} else {
			t.newLimit(c.Limit).Add(1)
		}
	}
	if objected {
		t.fold(ev)
	} else {
		t.allowed.Add(1)
	}
}

func (t *tally) newLimit(id string) *atomic.Int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	passed := maps.Clone(*t.passed.Load())
	if passed[id] == nil {
		passed[id] = new(atomic.Int64)
		t.passed.Store(&passed)
	}
	return passed[id]
}

func mix[T comparable](sum uint64, v T) uint64 {
	return sum*0x9e3779b97f4a7c15 + maphash.Comparable(seed, v)
}

func (t *tally) fold(ev *aforo.Event) {
	var ids [details]uint64
	ids[byLimit] = mix(0, ev.Decision.Verdict)
	for i := range ev.Checks {
		if c := &ev.Checks[i]; c.Verdict != aforo.Allowed {
			ids[byLimit] = mix(mix(mix(mix(ids[byLimit], c.Limit), c.Route), c.Verdict), c.Shadow)
			for _, kv := range c.Keys() {
				ids[byCounter] = mix(ids[byCounter], kv)
			}
		}
	}
	ids[byCounter] = mix(ids[byCounter], ids[byLimit])
	ids[byRequester] = mix(mix(ids[byCounter], ev.Client), ev.Request.Method)
	// Facts for replay are left out: one of them identifies a pass.
	keys := slices.DeleteFunc(ev.Keys(), func(kv aforo.KeyValue) bool { return kv.Value == "" || strings.HasPrefix(kv.Name, "aforo.") })
	for _, kv := range keys {
		ids[byRequester] = mix(ids[byRequester], kv)
	}
	target := uint32(maphash.String(seed, ev.Request.Target)) | 1

	t.mu.Lock()
	defer t.mu.Unlock()
	t.changed = true
	for d, id := range ids {
		if i, ok := t.index[id]; ok {
			t.entries[i].repeat(ev, target)
			return
		}
		if t.hasRoom(detail(d), ev.Client) {
			t.index[id] = len(t.entries)
			t.addLocked(detail(d), ev, keys, target)
			return
		}
	}
}

func (t *tally) hasRoom(d detail, client netip.Addr) bool {
	return d == byLimit || t.used[d] < room[d] && (d != byRequester || !client.IsValid() || t.addresses[client] < perAddress)
}

func (t *tally) addLocked(d detail, ev *aforo.Event, keys []aforo.KeyValue, target uint32) {
	at := ev.Time.UTC()
	e := entry{First: at, Last: at, Count: 1, Verdict: verdict(ev.Decision.Verdict), Anonymous: d == byLimit}
	size := entrySize
	keep := func(keys []aforo.KeyValue) (kept pairs) {
		for _, kv := range keys {
			if kv.Name == policy.KeyPath {
				kv.Value = t.hidePath(kv.Value)
			}
			kept, size = append(kept, [2]string{kv.Name, kv.Value}), size+len(kv.Name)+len(kv.Value)
		}
		return kept
	}
	for i := range ev.Checks {
		if c := &ev.Checks[i]; c.Verdict != aforo.Allowed {
			kept := check{Rule: c.Rule, Limit: c.Limit, Route: c.Route, Verdict: verdict(c.Verdict), Shadow: c.Shadow}
			if d < byLimit {
				kept.Keys = keep(c.Keys())
			}
			e.Checks = append(e.Checks, kept)
		}
	}
	if d < byLimit {
		e.Client, e.Target, e.Wait = ev.Client, target, ev.Decision.RetryAfter.Milliseconds()
	}
	if d == byRequester {
		e.Method, e.UserAgent, e.Keys = clip(ev.Request.Method, maxMethod), clip(ev.Request.Header.Get("User-Agent"), maxUserAgent), keep(keys)
		t.addresses[ev.Client]++
	}
	t.used[d] += size + len(e.UserAgent)
	t.entries = append(t.entries, e)
}

func clip(text string, n int) string { return strings.Clone(text[:min(len(text), n)]) }

func (e *entry) repeat(ev *aforo.Event, target uint32) {
	e.Count++
	if ev.Time.After(e.Last) {
		e.Last, e.Wait = ev.Time.UTC(), ev.Decision.RetryAfter.Milliseconds()
	}
	if e.Client != ev.Client {
		e.Client = netip.Addr{}
	}
	if e.Target != target {
		e.Target = 0
	}
}

// collect brings m up to date, and reports whether it has more refusals, and
// more requests of any kind. With last set, the next minute starts.
func (t *tally) collect(m *minute, last bool) (objections, requests bool) {
	for id, passed := range *t.passed.Load() {
		if n := passed.Swap(0); n > 0 {
			m.Passed[id] += n
			requests = true
		}
	}
	allowed := t.allowed.Swap(0)
	m.Allowed += allowed

	t.mu.Lock()
	defer t.mu.Unlock()
	if objections, t.changed = t.changed, false; objections {
		m.Entries = slices.Clone(t.entries)
	}
	if last {
		t.entries, t.used = nil, [details]int{}
		clear(t.index)
		clear(t.addresses)
	}
	return objections, requests || objections || allowed > 0
}

// thin keeps the minute's largest entry, and folds the others by limit.
func (m *minute) thin() {
	slices.SortStableFunc(m.Entries, func(a, b entry) int { return cmp.Compare(b.Count, a.Count) })
	var kept []entry
	named := false
	for _, e := range m.Entries {
		if !named && !e.Anonymous {
			kept, named = append(kept, e), true
			continue
		}
		for i := range e.Checks {
			e.Checks[i].Keys = nil
		}
		i := slices.IndexFunc(kept, func(k entry) bool {
			return k.Anonymous && k.Verdict == e.Verdict && slices.EqualFunc(k.Checks, e.Checks, func(a, b check) bool {
				return a.Limit == b.Limit && a.Route == b.Route && a.Verdict == b.Verdict && a.Shadow == b.Shadow
			})
		})
		if i < 0 {
			kept = append(kept, entry{First: e.First, Last: e.Last, Count: e.Count, Verdict: e.Verdict, Checks: e.Checks, Anonymous: true})
			continue
		}
		k := &kept[i]
		k.First, k.Last, k.Count = earlier(k.First, e.First), later(k.Last, e.Last), k.Count+e.Count
	}
	m.Entries = kept
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }
func later(a, b time.Time) time.Time   { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }
