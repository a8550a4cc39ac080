package accesslog

import (
	"cmp"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// parser reads the lines of one file, each in whatever format it has.
type parser struct {
	*schema
	forwardedFor bool
	clock        clock
	table        *table // set once a header row is seen

	values  []value // of the current line, by slot
	name    []byte
	members [64]member // of the last JSON objects, which mostly have the same names in the same order
	fields  []Field    // room for the Fields of entries to come
}

// value is what a line holds for a slot. Its rank is 0 if there is nothing.
type value struct {
	text string
	rank int
}

func newParser(s *schema, o *Options) *parser {
	return &parser{
		schema:       s,
		forwardedFor: o.forwardedFor(),
		clock:        clock{zone: o.Zone, order: o.Dates},
		values:       make([]value, int(fixedSlots)+len(s.fields)),
	}
}

// containerPrefix is what Kubernetes and docker compose put before each line.
var containerPrefix = regexp.MustCompile(`^(\d{4}-\S+ std(out|err) F|[\w.-]+ +\|) +`)

// jsonPart starts an array of objects, or a line of an indented one.
var jsonPart = regexp.MustCompile(`^(\[\s*\{|"[^"]+": |\},?$)`)

// parse reads a line that has no space at its ends.
func (p *parser) parse(line string, e *Entry) problem {
	if p.table != nil {
		if why := p.row(line, e); why != badRow {
			return why
		}
	}
	why := p.bare(line, e)
	if why != unknownFormat {
		return why
	}
	if prefix := containerPrefix.FindString(line); prefix != "" && prefix != line {
		if why := p.bare(line[len(prefix):], e); why != unknownFormat {
			return why
		}
	}
	if i := strings.Index(line, ` {"`); i > 0 && line[len(line)-1] == '}' {
		return p.json(line[i+1:], e)
	}
	switch {
	case p.header(line), len(line) == len("sep=;") && strings.HasPrefix(line, "sep="):
		return notData
	case p.table != nil:
		return badRow
	case jsonPart.MatchString(line):
		return badJSON
	}
	return unknownFormat
}

func (p *parser) bare(line string, e *Entry) problem {
	if line[0] == '{' {
		return p.json(line, e)
	}
	for _, format := range formats {
		*e = Entry{}
		clear(p.values)
		if why := format(p, line, e); why != unknownFormat {
			return why
		}
	}
	return unknownFormat
}

var formats = []func(*parser, string, *Entry) problem{(*parser).common, (*parser).envoy, (*parser).alb, (*parser).logfmt}

// set offers text to the slots that a name is bound to.
func (p *parser) set(bindings []binding, demote int, text string) {
	if text == "-" {
		text = ""
	}
	for _, b := range bindings {
		v, rank := &p.values[b.slot], b.rank+demote
		if v.rank == 0 || text != "" && (v.text == "" || rank < v.rank) {
			*v = value{text, rank}
		}
	}
}

func (p *parser) bindings(name string) []binding {
	p.name = fold(p.name[:0], name)
	return p.names[string(p.name)]
}

// known counts the parts of a request that the line has names for.
func (p *parser) known() (n int) {
	for _, v := range p.values[:fixedSlots] {
		n += min(v.rank, 1)
	}
	return n
}

// named makes an entry of the values that set has gathered.
func (p *parser) named(e *Entry) (why problem) {
	v := p.values
	if p.known() < 3 {
		return unknownFormat
	}
	*e = Entry{Method: v[slotMethod].text, Host: v[slotHost].text, UserAgent: v[slotAgent].text, Forwarded: v[slotForwarded].text}
	switch request := v[slotRequest].text; {
	case (e.Method == "" || v[slotPath].text == "") && strings.Contains(request, " "):
		why = e.setRequest(request)
	case v[slotPath].text == "" && request == "":
		why = noPath
	case e.Method == "":
		why = noMethod
	case !isMethod(e.Method):
		why = badMethod
	case v[slotPath].text == "":
		e.setTarget(request)
	default:
		e.setTarget(v[slotPath].text)
	}
	if why != "" {
		return why
	}
	e.Method = strings.ToUpper(e.Method)
	if query := v[slotQuery].text; query != "" && !strings.Contains(e.Target, "?") {
		e.Target += "?" + strings.TrimPrefix(query, "?")
	}
	when, date := v[slotTime].text, v[slotDate].text
	switch {
	case when == "" && date == "":
		return noTime
	case when == "":
		when = date
	case date != "" && strings.Contains(when[:min(3, len(when))], ":"):
		when = date + " " + when
	}
	address := v[slotAddress].text
	// Traefik logs the whole chain as the client, and Envoy may log nothing else.
	if address == "" || strings.Contains(address, ",") {
		if e.Forwarded, address = cutLast(cmp.Or(address, e.Forwarded)); address == "" {
			return noAddress
		}
	}
	if v[slotStatus].rank == 0 {
		return noStatus
	}
	return p.finish(e, strings.Trim(when, "[]"), parseAddr(address), v[slotStatus].text)
}

// finish reads the parts that every format has, and hands e the further fields.
func (p *parser) finish(e *Entry, when string, address netip.Addr, status string) (why problem) {
	if e.Addr = address; !address.IsValid() {
		return badAddress
	}
	if status != "" && status != "-" && status != "-1" {
		whole, decimals, _ := strings.Cut(status, ".") // spreadsheets write 200.0
		var err error
		if e.Status, err = strconv.Atoi(whole); err != nil || strings.Trim(decimals, "0") != "" || e.Status < 0 || e.Status > 999 {
			return badStatus
		}
	}
	if e.Time, why = p.clock.parse(when); why != "" {
		return why
	}
	for i, v := range p.values[fixedSlots:] {
		if v.rank != 0 {
			p.addField(e, p.schema.fields[i], v.text)
		}
	}
	return ""
}

// addField appends to e.Fields, which is carved from a slab shared with other entries.
func (p *parser) addField(e *Entry, name, text string) {
	n := len(e.Fields)
	if len(p.fields) == cap(p.fields) {
		p.fields = append(make([]Field, 0, 2*n+256), e.Fields...)
	}
	p.fields = append(p.fields, Field{name, text})
	end := len(p.fields)
	e.Fields = p.fields[end-n-1 : end : end]
}

// setRequest reads "METHOD target [protocol]". The target may hold spaces.
func (e *Entry) setRequest(request string) problem {
	method, target, _ := strings.Cut(request, " ")
	if !isMethod(method) {
		return notRequest
	}
	if i := strings.LastIndexByte(target, ' '); i >= 0 && strings.HasPrefix(target[i+1:], "HTTP/") {
		target = target[:i]
	}
	if target = strings.TrimSpace(target); target == "" {
		return notRequest
	}
	e.Method = method
	e.setTarget(target)
	return ""
}

func isMethod(s string) bool {
	for _, c := range []byte(s) {
		if (c|0x20 < 'a' || c|0x20 > 'z') && c != '-' && c != '_' {
			return false
		}
	}
	return s != "" && s[0] != '-' && len(s) <= 32
}

// setTarget splits an absolute URL into host and path.
func (e *Entry) setTarget(target string) {
	e.Target = target
	if target[0] == '/' {
		return
	}
	if _, rest, ok := strings.Cut(target, "://"); ok {
		e.Host, e.Target = rest, "/"
		if i := strings.IndexAny(rest, "/?"); i >= 0 {
			if e.Host, e.Target = rest[:i], rest[i:]; rest[i] == '?' {
				e.Target = "/" + e.Target
			}
		}
	}
}

// parseAddr reads an address with or without a port. It returns the zero Addr for anything else.
func parseAddr(s string) netip.Addr {
	if strings.HasPrefix(s, "[") {
		s, _, _ = strings.Cut(s[1:], "]")
	} else if i := strings.IndexByte(s, ':'); i > 0 && strings.Contains(s[:i], ".") {
		s = s[:i]
	}
	addr, _ := netip.ParseAddr(s)
	return addr.Unmap().WithZone("")
}

// withoutPort is for formats that always add a port, even to IPv6 without brackets.
func withoutPort(s string) string { return s[:max(0, strings.LastIndexByte(s, ':'))] }

// cutLast splits a forwarding header before its last hop, which the logging proxy added itself.
func cutLast(forwarded string) (rest, last string) {
	i := strings.LastIndexByte(forwarded, ',')
	return forwarded[:max(i, 0)], strings.TrimSpace(forwarded[i+1:])
}
