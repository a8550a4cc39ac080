package route

import (
	"encoding/hex"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Split separates a request target, in origin or absolute form, into its raw
// path and query.
func Split(target string) (path, query string) {
	path, query, _ = strings.Cut(target, "?")
	if path != "" && path[0] != '/' {
		if _, rest, ok := strings.Cut(path, ":/"); ok {
			path = "/" + rest
			if authority, ok := strings.CutPrefix(rest, "/"); ok {
				path = authority[len(before(authority, '/')):]
			}
		}
	}
	if path == "" {
		path = "/"
	}
	return path, query
}

// Canonical returns the one spelling that the variants of a raw path share.
func Canonical(raw string) string {
	p := raw
	if !plain(p) {
		p = forwardSlashes(Unescape(Unescape(dropParams(cutFragment(p)))))
		p = path.Clean("/" + dropParams(p))
	}
	p = dropFrontController(fold(p))
	if i := strings.Index(p, ".php/"); i >= 0 {
		p = p[:i+len(".php")]
	}
	if len(p) > 1 {
		p = strings.TrimSuffix(p, "/")
	}
	last := strings.LastIndexByte(p, '/') + 1
	return p[:last+len(dropFormat(p[last:]))]
}

// plain reports whether p is rooted and has no escape, doubled slash, dot
// segment or character that some servers take as a separator.
func plain(p string) bool {
	if p == "" || p[0] != '/' {
		return false
	}
	for i := 1; i < len(p); i++ {
		switch p[i] {
		case '%', '\\', ';', '#', 0:
			return false
		case '/', '.':
			if p[i-1] == '/' {
				return false
			}
		}
	}
	return true
}

// stages are what servers do to a path before routing it, in order. A server
// takes at most one step of each stage.
var stages = [][]func(string) string{
	{cutFragment},
	{dropAuthority},
	{dropParams, cutParams},
	{Unescape},
	{Unescape},
	{forwardSlashes},
	{dropParams},
	{path.Clean, resolveDots},
	{dropFrontController},
}

const maxReadings = 64

// readings returns the paths that servers could make of raw, raw first. It gives
// up on a path that is built to have many.
func readings(raw string) (all []string, ok bool) {
	budget := 128<<10 + 8*len(raw)
	all = append(make([]string, 0, 4), raw)
	for _, stage := range stages {
		for _, from := range all {
			for _, step := range stage {
				to := step(from)
				if slices.Contains(all, to) {
					continue
				}
				if budget -= len(to); budget < 0 || len(all) == maxReadings {
					return nil, false
				}
				all = append(all, to)
			}
		}
	}
	return all, true
}

func before(s string, c byte) string {
	if i := strings.IndexByte(s, c); i >= 0 {
		return s[:i]
	}
	return s
}

// cutFragment ends the path where a URL parser or a C string would.
func cutFragment(p string) string {
	p, _, _ = strings.Cut(before(before(p, '#'), 0), "%00")
	return p
}

// dropAuthority reads //host/path as an application does that resolves the
// target against a base URL.
func dropAuthority(p string) string {
	rest := strings.TrimLeft(p, `/\`)
	if i := strings.IndexAny(rest, `/\`); i >= 0 && len(p)-len(rest) > 1 {
		return rest[i:]
	}
	return p
}

// cutParams takes a semicolon as the start of the query.
func cutParams(p string) string { return before(p, ';') }

// dropParams removes each segment's ;params, as servlet containers do.
func dropParams(p string) string {
	if !strings.Contains(p, ";") {
		return p
	}
	var b strings.Builder
	for part := range strings.SplitAfterSeq(p, "/") {
		kept := before(part, ';')
		b.WriteString(kept)
		if len(kept) < len(part) && strings.HasSuffix(part, "/") {
			b.WriteByte('/')
		}
	}
	return b.String()
}

func forwardSlashes(p string) string { return strings.ReplaceAll(p, `\`, "/") }

// resolveDots follows the URL standard, which unlike path.Clean knows escaped
// dots and counts empty segments.
func resolveDots(p string) string {
	if !hasDots(p) {
		return p
	}
	var kept []string
	for part := range strings.SplitSeq(strings.TrimPrefix(p, "/"), "/") {
		switch Unescape(part) {
		case ".":
		case "..":
			kept = kept[:max(len(kept)-1, 0)]
		default:
			kept = append(kept, part)
		}
	}
	return "/" + strings.Join(kept, "/")
}

func hasDots(p string) bool {
	for part := range strings.SplitSeq(p, "/") {
		if part = Unescape(part); part == "." || part == ".." {
			return true
		}
	}
	return false
}

// dropFrontController reads /index.php/login as PHP frameworks do: /login.
func dropFrontController(p string) string {
	const script = "/index.php/"
	if len(p) >= len(script) && strings.EqualFold(p[:len(script)], script) {
		return p[len(script)-1:]
	}
	return p
}

func isScript(seg string) bool {
	const ext = ".php"
	return len(seg) > len(ext) && seg[len(seg)-len(ext)] == '.' && strings.EqualFold(seg[len(seg)-len(ext):], ext)
}

// dropFormat removes a suffix that picks the answer's format rather than the resource.
func dropFormat(seg string) string {
	if dot := strings.LastIndexByte(seg, '.'); dot > 0 {
		switch fold(seg[dot+1:]) {
		case "json", "xml", "html", "htm", "csv", "txt", "yaml", "yml", "rss", "atom", "jsonp", "jsonld", "turbo_stream":
			return seg[:dot]
		}
	}
	return seg
}

// Unescape decodes the valid escapes and, unlike url.PathUnescape, keeps the rest.
func Unescape(s string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		c := [1]byte{s[i]}
		if s[i] == '%' && i+2 < len(s) {
			if _, err := hex.Decode(c[:], []byte(s[i+1:i+3])); err == nil {
				i += 2
			}
		}
		out = append(out, c[0])
	}
	return string(out)
}

// fold goes through upper case so that ı and ſ meet i and s, as they do in
// routers that ignore case.
func fold(s string) string {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, s)
		}
	}
	return strings.ToLower(s)
}

// appendName appends the form in which a raw segment is looked up: decoded,
// trimmed and folded.
func appendName(dst []byte, seg string) []byte {
	start := len(dst)
	for i := range len(seg) {
		c := seg[i]
		switch {
		case c <= ' ' || c == '%' || c >= utf8.RuneSelf:
			return append(dst[:start], fold(strings.TrimSpace(Unescape(seg)))...)
		case 'A' <= c && c <= 'Z':
			c += 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return dst
}

// next returns the first segment of p that is not empty, and what follows it.
func next(p string) (seg, rest string) {
	p = strings.TrimLeft(p, "/")
	seg = before(p, '/')
	return seg, p[len(seg):]
}

// withoutPort cuts at the first colon after the host, as nginx and Express do.
func withoutPort(host string) string {
	start := 0
	if strings.HasPrefix(host, "[") {
		start = strings.IndexByte(host, ']') + 1
	}
	return host[:start+len(before(host[start:], ':'))]
}
