package keys

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/aforo-go/aforo/policy"
)

const privateRanges = "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 127.0.0.0/8 169.254.0.0/16 fc00::/7 fe80::/10 ::1"

// Proxies finds a request's client behind the proxies that a policy trusts.
type Proxies struct {
	ranges []netip.Prefix // sorted and disjoint
	header string
}

// NewProxies reads p's trusted proxies, and the files of ranges among them.
func NewProxies(p *policy.Policy) (*Proxies, error) {
	var all []netip.Prefix
	for _, entry := range p.TrustedProxies {
		if entry == "private" {
			entry = privateRanges
		}
		ranges, err := parseRanges(entry)
		if err != nil {
			if ranges, err = loadRanges(p.Resolve(entry)); err != nil {
				return nil, fmt.Errorf("trusted_proxies: %q is not an address, a range, \"private\" or a file of ranges: %w", entry, err)
			}
		}
		all = append(all, ranges...)
	}
	slices.SortFunc(all, func(a, b netip.Prefix) int { return cmp.Or(a.Addr().Compare(b.Addr()), a.Bits()-b.Bits()) })
	x := &Proxies{header: http.CanonicalHeaderKey(cmp.Or(p.ClientIPHeader, "X-Forwarded-For"))}
	for _, r := range all {
		if n := len(x.ranges); n == 0 || !x.ranges[n-1].Overlaps(r) {
			x.ranges = append(x.ranges, r)
		}
	}
	return x, nil
}

// readText reads a file as editors save it: a byte order mark gives its encoding.
func readText(file string) ([]byte, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

func loadRanges(file string) ([]netip.Prefix, error) {
	text, err := readText(file)
	if err != nil {
		return nil, err
	}
	return parseRanges(string(text))
}

// parseRanges reads addresses and ranges set apart by spaces, commas or lines,
// with # for comments.
func parseRanges(text string) ([]netip.Prefix, error) {
	var ranges []netip.Prefix
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", ",", " ").Replace(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsSeq(line) {
			r, err := netip.ParsePrefix(word)
			if a, notAddr := netip.ParseAddr(word); notAddr == nil {
				r, err = a.Prefix(a.BitLen())
			}
			if err != nil {
				return nil, fmt.Errorf("line %d: %.50q is not an address or a range such as 203.0.113.0/24", i+1, word)
			}
			if r = r.Masked(); r.Addr().Is4In6() {
				r = netip.PrefixFrom(r.Addr().Unmap(), r.Bits()-96)
			}
			ranges = append(ranges, r)
		}
	}
	if len(ranges) == 0 {
		return nil, errors.New("it lists no range")
	}
	return ranges, nil
}

// Trusted reports whether a may set forwarding headers. A peer with no address,
// as on a Unix socket, may if any proxy does.
func (x *Proxies) Trusted(a netip.Addr) bool {
	if len(x.ranges) == 0 || !a.IsValid() {
		return len(x.ranges) > 0
	}
	a = bare(a)
	i, found := slices.BinarySearchFunc(x.ranges, a, func(r netip.Prefix, a netip.Addr) int { return r.Addr().Compare(a) })
	return found || i > 0 && x.ranges[i-1].Contains(a)
}

// Client returns the nearest address that is not a trusted proxy. An entry that
// is no address ends the search at the proxy that passed it on, since a client
// may have written all that lies beyond.
func (x *Proxies) Client(peer netip.Addr, h http.Header) netip.Addr {
	client := bare(peer)
	if !x.Trusted(client) {
		return client
	}
	for _, line := range slices.Backward(h[x.header]) {
		for line != "" {
			var entry string
			if line, entry = cutLast(line, ','); entry == "" {
				continue
			}
			if x.header == "Forwarded" {
				entry = forwardedFor(entry)
			}
			a, ok := ParseAddr(entry)
			if !ok {
				return client
			}
			if client = a; !x.Trusted(a) {
				return a
			}
		}
	}
	return client
}

// cutLast splits off the trimmed item after the last sep outside quotes. Going
// from the right, it is not misled by a quote that a client left open.
func cutLast(list string, sep byte) (rest, item string) {
	quoted := false
	for i := len(list) - 1; i >= 0; i-- {
		switch {
		case list[i] == '"' && (!quoted || i == 0 || list[i-1] != '\\'):
			quoted = !quoted
		case list[i] == sep && !quoted:
			return list[:i], strings.TrimSpace(list[i+1:])
		}
	}
	return "", strings.TrimSpace(list)
}

// forwardedFor returns the one "for" of an RFC 7239 element, or "".
func forwardedFor(element string) (node string) {
	for element != "" {
		var pair string
		element, pair = cutLast(element, ';')
		if name, value, _ := strings.Cut(pair, "="); strings.EqualFold(name, "for") {
			if node != "" {
				return ""
			}
			node = value
		}
	}
	return strings.Trim(node, `"`)
}

// ParseAddr reads an address with or without brackets and a port. The result
// has no zone, and is IPv4 if it maps one.
func ParseAddr(s string) (netip.Addr, bool) {
	s = strings.TrimSpace(s)
	if inner, ok := strings.CutPrefix(s, "["); ok {
		var port string
		if s, port, ok = strings.Cut(inner, "]"); !ok || port != "" && port[0] != ':' {
			return netip.Addr{}, false
		}
	} else if i := strings.LastIndexByte(s, ':'); i > 0 && strings.Contains(s[:i], ".") {
		s = s[:i]
	}
	s, _, _ = strings.Cut(s, "%")
	a, err := netip.ParseAddr(s)
	return a.Unmap(), err == nil
}

func bare(a netip.Addr) netip.Addr { return a.Unmap().WithZone("") }
