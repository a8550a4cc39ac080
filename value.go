package aforo

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"net/netip"

	"github.com/aforo-go/aforo/internal/keys"
	"github.com/aforo-go/aforo/internal/route"
)

// value is what one request has for one key.
type value struct {
	key   *key
	match *route.Match // that it was read under, for a key in the path
	raw   string
	part  []byte // tag and canonical value, if present
	fault *keys.Fault
	state valueState
}

type valueState uint8

const (
	present valueState = iota
	empty
	absent
	faulty
	unlogged // the log does not say
)

func (v *value) text() []byte { return v.part[1:] }

// value reads k, once for the request. The result is valid until the next call.
func (e *evaluation) value(k *key) *value {
	for i := range e.values {
		if v := &e.values[i]; v.key == k && (v.match == nil || v.match == e.match) {
			return v
		}
	}
	v, start := extend(&e.values), len(e.buf)
	v.key, v.state = k, absent
	if k.isAddress() {
		e.readAddress(v)
	} else {
		e.readText(v)
	}
	v.part = e.buf[start:len(e.buf):len(e.buf)]
	return v
}

// extend appends a zero element, to be filled in place.
func extend[T any](s *[]T) *T {
	var zero T
	*s = append(*s, zero)
	return &(*s)[len(*s)-1]
}

func (e *evaluation) readAddress(v *value) {
	addr, bits4, bits6 := e.address(), 32, e.plan.ipv6Prefix
	if v.key == keyNetwork {
		bits4, bits6 = 24, min(48, bits6)
		if text, ok := e.supplied(v.key.name); ok {
			prefix, _ := parseRange(text)
			addr = prefix.Addr()
		}
	}
	if addr.IsValid() {
		v.state, e.buf = present, appendAddress(e.buf, addr, bits4, bits6)
	}
}

func (e *evaluation) readText(v *value) {
	k := v.key
	var found bool
	switch v.raw, found = e.supplied(k.name); {
	case found:
	case k == keyAll:
		found = true
	case k == keyPath:
		v.raw, found, v.match = e.path, e.path != "", e.match
		if e.match != nil && !e.match.Exact {
			v.raw = e.match.Path()
		}
	case e.req.Target != "" || e.req.Header != nil || e.req.Host != "":
		v.raw, found, v.fault = k.declared.Read(e.input())
		if k.declared.InRoute {
			v.match = e.match
		}
	}
	start := len(e.buf)
	if found && v.fault == nil {
		e.buf, v.fault = k.appendCanonical(append(e.buf, tagValue), v.raw, e.req.Door == DoorLog)
	}
	switch {
	case v.fault != nil:
		v.state = faulty
	case len(e.buf) > start+1 || k == keyAll:
		v.state = present
	case found:
		v.state = empty
	case e.req.Door == DoorLog && !k.inTarget:
		v.state = unlogged
	}
}

// supplied returns the value that the caller gave for a key.
func (e *evaluation) supplied(name string) (string, bool) {
	for _, kv := range e.req.Keys {
		if kv.Name == name {
			return kv.Value, true
		}
	}
	for _, kv := range keysIn(e.ctx) {
		if kv.Name == name {
			return kv.Value, true
		}
	}
	return "", false
}

// address returns the client's address, which is invalid if there is none.
func (e *evaluation) address() netip.Addr {
	if !e.addressed {
		e.addressed = true
		if text, ok := e.supplied(keyIP.name); ok {
			prefix, _ := parseRange(text)
			e.client = prefix.Addr()
		} else {
			e.client = e.plan.proxies.Client(e.req.Peer, e.req.Header)
		}
	}
	return e.client
}

func (e *evaluation) input() *keys.Input {
	in := &e.in
	if !e.inUse {
		e.inUse = true
		in.Method, in.Host, in.Query, in.Header, in.HTTP = e.req.Method, e.req.Host, e.query, e.req.Header, e.req.http
		in.MaxBody, in.MaxUpload = e.plan.maxBody, e.plan.maxUpload
		if e.plan.policy.JWT != nil {
			in.Now = e.limiter.wallClock()
		}
	}
	in.Match, in.Decided = e.match, e.now != 0
	return in
}

// part returns what stands for k in the key of one of lim's counters: its
// value, or else the client's address. If there is neither, it records why and
// returns nil.
func (e *evaluation) part(lim *limit, k *key) []byte {
	v := e.value(k)
	switch {
	case v.state == present:
		return v.part
	case e.inspecting:
	case v.state == faulty:
		e.rejectLimit(lim, v.fault.Status, v.fault.Message)
		return nil
	case v.state == unlogged:
		e.note(lim.rule, lim.id, Unknown, lim.shadow)
		return nil
	case v.state == absent && lim.rule.sensitive && k.declared != nil && !k.mayBeAbsent:
		e.rejectLimit(lim, http.StatusBadRequest, fmt.Sprintf("The request has no %s.", k.name))
		return nil
	}
	if ip := e.value(keyIP); ip.state == present {
		return ip.part
	}
	switch {
	case e.req.Door == DoorLog:
		e.note(lim.rule, lim.id, Unknown, lim.shadow)
	case lim.shadow:
	case k.isAddress():
		e.fail(fmt.Errorf(`limit %q counts by %s, and the client's address is missing or malformed: supply the key "ip"`, lim.id, k.name))
	default:
		e.fail(fmt.Errorf(`limit %q needs the key %q, or an "ip" to count by in its place`, lim.id, k.name))
	}
	return nil
}

// counterKey returns the key of the request's counter in lim, or nil.
func (e *evaluation) counterKey(lim *limit) []byte {
	if len(lim.by) == 1 {
		return e.part(lim, lim.by[0])
	}
	parts := make([][]byte, 0, 4)
	for _, k := range lim.by {
		part := e.part(lim, k)
		if part == nil {
			return nil
		}
		parts = append(parts, part)
	}
	start := len(e.buf)
	for _, part := range parts {
		e.buf = append(binary.AppendUvarint(e.buf, uint64(len(part))), part...)
	}
	return e.buf[start:len(e.buf):len(e.buf)]
}
