package aforo

import (
	"encoding/binary"
	"net/netip"
	"regexp"
	"strings"

	"github.com/aforo-go/aforo/internal/keys"
	"github.com/aforo-go/aforo/internal/route"
	"github.com/aforo-go/aforo/policy"
)

// key is a built-in or declared key.
type key struct {
	name     string
	declared *keys.Key // nil if built in
	// mayBeAbsent is `missing: address`.
	mayBeAbsent bool
	// inTarget reports that every source is in the path or query, which any log has.
	inTarget bool
}

var (
	keyIP      = &key{name: policy.KeyIP}
	keyNetwork = &key{name: policy.KeyNetwork}
	keyPath    = &key{name: policy.KeyPath}
	keyAll     = &key{name: policy.KeyAll}
)

func (pl *plan) addKeys() {
	pl.keys = map[string]*key{keyIP.name: keyIP, keyNetwork.name: keyNetwork, keyPath.name: keyPath, keyAll.name: keyAll}
	for _, src := range pl.policy.Keys {
		k := &key{name: src.Name, declared: pl.reader.Key(src.Name), mayBeAbsent: src.Missing != "", inTarget: len(src.From) > 0}
		for _, from := range src.From {
			k.inTarget = k.inTarget && (strings.HasPrefix(from, "query.") || strings.HasPrefix(from, "param."))
		}
		pl.keys[k.name] = k
		pl.sourced = append(pl.sourced, k)
	}
}

func (k *key) isDeclared() bool { return k != nil && k.declared != nil }
func (k *key) isAddress() bool  { return k == keyIP || k == keyNetwork }

var digest = regexp.MustCompile(`^sha256:[0-9a-fA-F]{64}$`)

// appendCanonical appends the one spelling of raw. A digest may stand for a
// secret only when it comes from the operator: digests are shown in reports, so
// a client that sent one could spend another's counters.
func (k *key) appendCanonical(dst []byte, raw string, fromOperator bool) ([]byte, *keys.Fault) {
	switch {
	case k == keyPath:
		return append(dst, route.Canonical(raw)...), nil
	case k.declared == nil:
		return dst, nil
	case fromOperator && k.declared.Secret && digest.MatchString(raw):
		return append(dst, strings.ToLower(raw)...), nil
	}
	return k.declared.Append(dst, raw)
}

// A counter's key is made of parts, one for each key in `by`. A part starts
// with a tag, so that no typed value can pass for an address. Where there are
// several, each follows its length.
const (
	tagValue   = 'v'
	tagAddress = 'a' // the address's bytes, then the length of its prefix
)

func appendAddress(dst []byte, addr netip.Addr, bits4, bits6 int) []byte {
	bits := bits6
	if addr.Is4() {
		bits = bits4
	}
	prefix, _ := addr.Prefix(bits)
	dst, _ = prefix.AppendBinary(append(dst, tagAddress))
	return dst
}

// describe turns a counter's key back into the values that it was made of.
func describe(by []*key, counter []byte) []KeyValue {
	var out []KeyValue
	for _, k := range by {
		part := counter
		if len(by) > 1 {
			size, n := binary.Uvarint(counter)
			part, counter = counter[n:n+int(size)], counter[n+int(size):]
		}
		var prefix netip.Prefix
		switch {
		case k == keyAll:
		case part[0] == tagValue || prefix.UnmarshalBinary(part[1:]) != nil:
			out = append(out, Key(k.name, string(part[1:])))
		case k == keyNetwork:
			out = append(out, Key(k.name, prefix.String()))
		case prefix.IsSingleIP():
			out = append(out, Key(keyIP.name, prefix.Addr().String()))
		default:
			out = append(out, Key(keyIP.name, prefix.String()))
		}
	}
	return out
}

// parseRange reads a range, or an address as the range of itself.
func parseRange(text string) (netip.Prefix, bool) {
	if strings.Contains(text, "/") {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		return prefix, err == nil
	}
	addr, ok := keys.ParseAddr(text)
	return netip.PrefixFrom(addr, addr.BitLen()), ok
}
