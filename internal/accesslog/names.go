package accesslog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// slot is the place of a value in a line of named fields. Options.Fields follow the fixed ones.
type slot int

const (
	slotTime slot = iota
	slotDate
	slotAddress
	slotForwarded
	slotMethod
	slotHost
	slotPath
	slotQuery
	slotRequest
	slotStatus
	slotAgent
	slotVersion
	fixedSlots
)

// Standard lists the names of a request's own parts, for Options.Rename.
var Standard = []string{"time", "date", "address", "forwarded", "method", "host", "path", "query", "request", "status", "user_agent"}

// usualNames lists each slot's names, the most telling first.
var usualNames = [fixedSlots]string{
	slotTime: "StartUTC start_time time_iso8601 timestamp ts time datetime time_local msec EdgeStartTimestamp " +
		"event_time logged_at created_at time_utc timestamp_utc",
	slotDate: "date day",
	slotAddress: "request.client_ip client_ip ClientHost remote_addr remote_ip remote_address downstream_remote_address " +
		"client_addr client_address ip ip_address address addr source_ip src_ip c-ip http.client_ip client remote remote_host peer src",
	slotMethod:  "method request_method http_method request.method http.request.method cs-method ClientRequestMethod verb",
	slotHost:    "host request_host http_host authority ClientRequestHost cs-host vhost server_name",
	slotPath:    "request_uri x-envoy-origin-path RequestPath ClientRequestURI url.original uri path url request_url cs-uri-stem http_path target endpoint route",
	slotQuery:   "query_string query args cs-uri-query",
	slotRequest: "request request_line",
	slotStatus: "DownstreamStatus status status_code response_code response_status http_status http_status_code " +
		"http.response.status_code EdgeResponseStatus sc-status code response",
	slotAgent:   "agent ua ClientRequestUserAgent cs(User-Agent) user_agent.original",
	slotVersion: "aforo",
}

// HeaderNames returns the names under which servers log a request header.
func HeaderNames(header string) []string {
	return []string{header, "http_" + header, "request_" + header, "request.headers." + header, "headers." + header, "req.headers." + header}
}

// binding says which slot a name fills. Of several in a line, the lowest rank wins.
type binding struct {
	slot slot
	rank int
}

// schema maps folded field names to slots.
type schema struct {
	names  map[string][]binding
	fields []string // the names of the slots from fixedSlots on
}

func newSchema(o *Options) (*schema, error) {
	s := &schema{names: map[string][]binding{}, fields: slices.Sorted(maps.Keys(o.Fields))}
	names := make([][]string, fixedSlots)
	for i, usual := range usualNames {
		names[i] = strings.Fields(usual)
	}
	names[slotAgent] = append(HeaderNames("User-Agent"), names[slotAgent]...)
	names[slotForwarded] = HeaderNames(cmp.Or(o.ForwardedHeader, "X-Forwarded-For"))
	if o.forwardedFor() {
		names[slotForwarded] = append(names[slotForwarded], "forwarded_for", "xff")
	}
	for _, name := range s.fields {
		names = append(names, append([]string{name}, o.Fields[name]...))
	}
	for _, name := range slices.Sorted(maps.Keys(o.Rename)) {
		if i := slices.Index(s.fields, name); i >= 0 {
			names[int(fixedSlots)+i] = []string{o.Rename[name]}
		} else if i := slices.Index(Standard, name); i >= 0 {
			names[i] = []string{o.Rename[name]}
		} else {
			return nil, fmt.Errorf("--field %s: no such field; choose from %s", name, strings.Join(slices.Concat(Standard, s.fields), ", "))
		}
	}
	for i, list := range names {
		for rank, name := range list {
			key := string(fold(nil, name))
			s.names[key] = append(s.names[key], binding{slot(i), rank + 1})
		}
	}
	return s, nil
}

// forwardedFor reports whether the forwarding header is the one that fixed formats log.
func (o *Options) forwardedFor() bool {
	return o.ForwardedHeader == "" || strings.EqualFold(o.ForwardedHeader, "X-Forwarded-For")
}

// fold appends name in lower case and without ASCII punctuation or spaces.
func fold(dst []byte, name string) []byte {
	for i := range len(name) {
		switch c := name[i]; {
		case 'A' <= c && c <= 'Z':
			dst = append(dst, c+'a'-'A')
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9', c >= 0x80:
			dst = append(dst, c)
		}
	}
	return dst
}
