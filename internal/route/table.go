package route

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
)

// Table finds the patterns that a request could reach. The zero value is empty.
// Once filled, it is safe for concurrent use.
type Table struct {
	anyHost node
	hosts   map[string]*node
	all     []Match
	// Until a pattern is narrower than /*, every request has the same matches.
	narrow     bool
	everywhere []Match
}

// node is a step in a trie of segments.
type node struct {
	literals    map[string]*node
	param       *node
	here, below []Match // patterns that end here, without and with /*
}

// Match is a pattern that a request could reach.
type Match struct {
	ID      int
	Pattern *Pattern
	// Exact says that the request is spelt as the pattern is, and that no server
	// would take it elsewhere.
	Exact bool
	// Ambiguous says that servers could disagree on a parameter's value.
	Ambiguous bool

	order int    // among the table's patterns
	path  string // the reading that matched
}

// Add files p under id, which several patterns may share.
func (t *Table) Add(p *Pattern, id int) {
	n := &t.anyHost
	if p.Host != "" {
		n = child(&t.hosts, p.Host)
	}
	for _, seg := range p.segments {
		if seg.param == "" {
			n = child(&n.literals, string(appendName(nil, seg.text)))
			continue
		}
		if n.param == nil {
			n.param = new(node)
		}
		n = n.param
	}
	m := Match{ID: id, Pattern: p, order: len(t.all)}
	t.all = append(t.all, m)
	if n == &t.anyHost && p.below && !t.narrow {
		at, _ := slices.BinarySearchFunc(t.everywhere, m, compare)
		t.everywhere = slices.Insert(t.everywhere, at, Match{ID: id, Pattern: p, Exact: true, order: m.order})
	} else {
		t.narrow = true
	}
	if p.below {
		n.below = append(n.below, m)
	} else {
		n.here = append(n.here, m)
	}
}

func child(nodes *map[string]*node, name string) *node {
	if *nodes == nil {
		*nodes = map[string]*node{}
	}
	if (*nodes)[name] == nil {
		(*nodes)[name] = new(node)
	}
	return (*nodes)[name]
}

// Match appends, in order of id, each pattern whose host and path match,
// whatever its method and condition. The path is raw: still escaped.
//
// A path with too many readings to try matches every pattern of its host,
// ambiguously, so that it dodges none.
func (t *Table) Match(dst []Match, host, path string) []Match {
	if !t.narrow {
		return append(dst, t.everywhere...)
	}
	start := len(dst)
	var hostName string
	var hostRoot *node
	if t.hosts != nil {
		host = withoutPort(host)
		hostName = strings.TrimRight(strings.ToLower(host), ".")
		hostRoot = t.hosts[hostName]
	}

	paths, dots := []string{path}, false
	if !plain(path) || len(dropFrontController(path)) < len(path) {
		var ok bool
		if paths, ok = readings(path); !ok {
			return t.everything(dst, hostName)
		}
		dots = slices.ContainsFunc(paths, hasDots)
	}
	for _, p := range paths {
		dst = t.anyHost.walk(dst, p, p)
		if hostRoot != nil {
			dst = hostRoot.walk(dst, p, p)
		}
	}

	// Merge each pattern's matches, one for each reading that reached it.
	found := dst[start:]
	if len(found) > 1 {
		slices.SortStableFunc(found, compare)
	}
	dst = dst[:start]
	for len(found) > 0 {
		m, n := &found[0], 1
		for ; n < len(found) && found[n].order == m.order; n++ {
			m.Ambiguous = m.Ambiguous || !m.sameParams(&found[n])
		}
		p := m.Pattern
		m.Exact = (p.Host == "" || p.Host == host) &&
			(p.CatchAll() || n == len(paths) && !dots && !m.Ambiguous && p.spells(path))
		dst, found = append(dst, *m), found[n:]
	}
	return dst
}

func compare(a, b Match) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.order, b.order)) }

func (t *Table) everything(dst []Match, host string) []Match {
	start := len(dst)
	for _, m := range t.all {
		if m.Pattern.Host == "" || m.Pattern.Host == host {
			m.Ambiguous = true
			dst = append(dst, m)
		}
	}
	slices.SortFunc(dst[start:], compare)
	return dst
}

// walk appends the patterns under n that match rest, the end of path. It visits
// no node twice.
func (n *node) walk(dst []Match, path, rest string) []Match {
	dst = appendMatches(dst, n.below, path)
	seg, rest := next(rest)
	if seg == "" {
		return appendMatches(dst, n.here, path)
	}
	last := strings.TrimLeft(rest, "/") == ""
	if n.param != nil {
		dst = n.param.walk(dst, path, rest)
	}
	if n.literals == nil {
		return dst
	}
	var buf [128]byte
	name := appendName(buf[:0], seg)
	if c := n.literals[string(name)]; c != nil {
		dst = c.walk(dst, path, rest)
		if !last && bytes.HasSuffix(name, []byte(".php")) {
			dst = appendMatches(dst, c.here, path)
		}
	}
	if dot := bytes.LastIndexByte(name, '.'); last && dot > 0 {
		if c := n.literals[string(name[:dot])]; c != nil {
			// Rails runs the handler whatever the suffix. But /app.js is no part of /app/*.
			dst = appendMatches(dst, c.here, path)
			if text := Unescape(seg); dropFormat(text) != text {
				dst = appendMatches(dst, c.below, path)
			}
		}
	}
	return dst
}

func appendMatches(dst, matches []Match, path string) []Match {
	for i := range matches {
		dst = append(dst, matches[i])
		dst[len(dst)-1].path = path
	}
	return dst
}

// spells reports whether path is written as p is.
func (p *Pattern) spells(path string) bool {
	for i := range p.segments {
		want := &p.segments[i]
		rest, ok := strings.CutPrefix(path, "/")
		seg := before(rest, '/')
		path = rest[len(seg):]
		switch {
		case !ok || seg == "":
			return false
		case want.param == "" && seg != want.text && seg != want.escaped:
			return false
		case want.param != "" && path != "" && isScript(Unescape(seg)):
			return false
		}
	}
	return p.below || p.slash && path == "/" || !p.slash && path == ""
}

// Path returns the raw path that matched, with the pattern's literals in place of
// their spellings: /login for /login.foo, which [Canonical] alone cannot know.
func (m *Match) Path() string {
	var b strings.Builder
	rest := m.path
	for _, want := range m.Pattern.segments {
		var seg string
		seg, rest = next(rest)
		b.WriteByte('/')
		b.WriteString(cmp.Or(want.text, seg))
	}
	if m.Pattern.below {
		b.WriteString(rest)
	}
	return cmp.Or(b.String(), "/")
}

// Param returns the value of {name}: decoded, in the case it came in, and
// without a format suffix such as .json.
func (m *Match) Param(name string) (string, bool) {
	rest := m.path
	for i := range m.Pattern.segments {
		var seg string
		seg, rest = next(rest)
		if name == "" || m.Pattern.segments[i].param != name {
			continue
		}
		if seg = Unescape(seg); strings.TrimLeft(rest, "/") == "" {
			seg = dropFormat(seg)
		}
		return seg, true
	}
	return "", false
}

func (m *Match) sameParams(other *Match) bool {
	for _, seg := range m.Pattern.segments {
		a, _ := m.Param(seg.param)
		if b, _ := other.Param(seg.param); a != b {
			return false
		}
	}
	return true
}
