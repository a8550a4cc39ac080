package accesslog

import (
	"cmp"
	"strconv"
	"strings"
)

// common reads the common and combined formats of nginx, Apache and Traefik:
//
//	[syslog prefix] [vhost] address ident user [time] "request" status bytes ["referer" "agent" ["forwarded"] [name=value…]]
//
// HAProxy's lines start alike, and are handed on.
func (p *parser) common(line string, e *Entry) problem {
	// Servers escape quotes in the user's name, so the first one ends what a client can forge.
	quote := strings.Index(line, `] "`)
	open := strings.LastIndexByte(line[:max(quote, 0)], '[')
	if open < 2 || quote-open < 18 || line[open+1] > '9' {
		return p.haproxy(line, e)
	}
	var before, address string
	rest := line[:open-1]
	for !e.Addr.IsValid() {
		if rest == "" {
			return namedClient(line[:open])
		}
		before = address
		address, rest = word(rest)
		// A virtual host may be an address too, but no "-" follows it.
		if next, _ := word(rest); next == "-" || !parseAddr(next).IsValid() || strings.HasSuffix(address, ",") {
			e.Addr = parseAddr(address)
		}
	}
	if !strings.HasSuffix(before, ":") {
		e.Host = before
	}
	if _, user := word(rest); user != "-" && user != "" && user != `""` {
		p.set(p.names["remoteuser"], 0, unescape(user))
	}

	request, rest := word(line[quote+2:])
	if why := e.setRequest(request); why != "" {
		return why
	}
	status, rest := word(rest)
	if status == "" {
		return badStatus
	}
	_, rest = word(rest)
	if strings.HasPrefix(rest, `"`) {
		_, rest = word(rest)
		e.UserAgent, rest = word(rest)
	}
	if strings.HasPrefix(rest, `"`) {
		if e.Forwarded, rest = word(rest); e.Forwarded == "-" || !p.forwardedFor {
			e.Forwarded = ""
		}
	}
	if rest != "" {
		p.pairs(rest)
		e.Forwarded = cmp.Or(p.values[slotForwarded].text, e.Forwarded)
		e.Host = cmp.Or(e.Host, p.values[slotHost].text)
	}
	return p.finish(e, line[open+1:quote], e.Addr, status)
}

// namedClient judges the start of a common line that holds no address.
func namedClient(head string) problem {
	if strings.Contains(head, " - ") && !strings.Contains(head, "=") {
		return badAddress
	}
	return unknownFormat
}

// haproxy reads httplog:
//
//	[syslog prefix] address:port [time] frontend backend/server timers status … [{headers}] "request"
func (p *parser) haproxy(line string, e *Entry) problem {
	head, rest, ok := strings.Cut(line, " [")
	when, rest, _ := strings.Cut(rest, "] ")
	quote := strings.IndexByte(rest, '"')
	if !ok || quote < 0 {
		return unknownFormat
	}
	var f [4]string
	words(rest, f[:])
	if strings.Count(f[2], "/") != 4 {
		return unknownFormat
	}
	request, _ := word(rest[quote:])
	if why := e.setRequest(request); why != "" {
		return why
	}
	return p.finish(e, when, parseAddr(withoutPort(head[strings.LastIndexByte(head, ' ')+1:])), f[3])
}

// envoy reads Envoy's default format, and Istio's, which has more fields before the same last five:
//
//	[time] "request" status flags in out duration upstream "forwarded" "agent" "id" "authority" "upstream host"
func (p *parser) envoy(line string, e *Entry) problem {
	when, rest, ok := strings.Cut(line, "] ")
	if line[0] != '[' || !ok || !strings.HasPrefix(rest, `"`) {
		return unknownFormat
	}
	var f [20]string
	words(rest, f[:])
	at, address := 7, ""
	if f[14] != "" {
		at, address = 10, f[18]
	}
	if f[at+3] == "" {
		return unknownFormat
	}
	e.Forwarded, e.UserAgent, e.Host = strings.TrimPrefix(f[at], "-"), f[at+1], f[at+3]
	if why := e.setRequest(f[0]); why != "" {
		return why
	}
	if address == "" {
		e.Forwarded, address = cutLast(e.Forwarded)
	}
	return p.finish(e, when[1:], parseAddr(address), f[1])
}

// alb reads the log of an AWS Application Load Balancer:
//
//	type time balancer client:port target:port 3×seconds status status in out "request" "agent" …
func (p *parser) alb(line string, e *Entry) problem {
	switch kind, _, _ := strings.Cut(line, " "); kind {
	case "http", "https", "h2", "grpcs", "ws", "wss":
	default:
		return unknownFormat
	}
	var f [14]string
	if words(line, f[:]); f[12] == "" {
		return unknownFormat
	}
	if why := e.setRequest(f[12]); why != "" {
		return why
	}
	e.UserAgent = f[13]
	return p.finish(e, f[1], parseAddr(withoutPort(f[3])), f[8])
}

// logfmt reads name=value pairs. A time may stand before them without a name.
func (p *parser) logfmt(line string, e *Entry) problem {
	first := strings.IndexByte(line, '=')
	if first < 0 {
		return unknownFormat
	}
	p.pairs(line)
	if p.values[slotTime].rank == 0 && p.known() >= 3 {
		var f [2]string
		words(line[:strings.LastIndexByte(line[:first], ' ')+1], f[:])
		when := f[0]
		if strings.Contains(f[1], ":") && !strings.Contains(when, ":") {
			when += " " + f[1]
		}
		if strings.Contains(when, ":") {
			p.values[slotTime] = value{when, 1}
		}
	}
	return p.named(e)
}

// pairs gathers the name=value pairs of s, and passes over other words.
func (p *parser) pairs(s string) {
	for s != "" {
		i := strings.IndexAny(s, "=\" \t")
		if i <= 0 || s[i] != '=' {
			_, s = word(s)
			continue
		}
		name, text := s[:i], ""
		if s = s[i+1:]; s != "" && s[0] != ' ' && s[0] != '\t' {
			text, s = word(s)
		}
		p.set(p.bindings(name), 0, text)
	}
}

func words(s string, into []string) {
	for i := range into {
		into[i], s = word(s)
	}
}

// word cuts the first word, or quoted string, off s.
func word(s string) (first, rest string) {
	if !strings.HasPrefix(s, `"`) {
		i := 0
		for i < len(s) && s[i] != ' ' && s[i] != '\t' {
			i++
		}
		return s[:i], skipBlanks(s[i:])
	}
	s = s[1:]
	end := strings.IndexByte(s, '"')
	if end >= 0 && strings.IndexByte(s[:end], '\\') < 0 {
		return s[:end], skipBlanks(s[end+1:])
	}
	for end = 0; end < len(s) && s[end] != '"'; end++ {
		if s[end] == '\\' {
			end++
		}
	}
	return unescape(s[:min(end, len(s))]), skipBlanks(s[min(end+1, len(s)):])
}

func skipBlanks(s string) string {
	for s != "" && (s[0] == ' ' || s[0] == '\t') {
		s = s[1:]
	}
	return s
}

// unescape undoes \xHH, \" and their like, and leaves any other backslash.
func unescape(s string) string {
	if !strings.Contains(s, `\`) {
		return s
	}
	if plain, err := strconv.Unquote(`"` + s + `"`); err == nil {
		return plain
	}
	return s
}
