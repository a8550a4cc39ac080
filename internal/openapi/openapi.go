// Package openapi reduces an API description to what a policy needs to know.
package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/aforo-go/aforo/internal/route"
)

// Operation is one method of one path, or of a webhook.
type Operation struct {
	Method string
	// Path is as described, without the base path. For a webhook it is the name.
	Path    string
	Webhook bool
	ID      string
	// Routes has a pattern for each base path of the operation's servers. It is
	// empty if no pattern can be written, as for a webhook without an address.
	Routes []route.Pattern
	// Hosts lists the servers' hosts, which Routes leave out.
	Hosts []string
	// Widened says that Routes match other operations too, since a pattern cannot
	// hold part of a segment, such as {id}:send.
	Widened bool

	// Success lists the 2xx statuses. Refuses says that a failure is described too.
	Success []int
	Refuses bool
	// APIKeys lists the sources, such as header.X-API-Key, of the keys that it takes.
	APIKeys []string
	// Basic says that it takes a name and password in Authorization, and Bearer
	// that it needs a token there.
	Basic, Bearer bool
	// Private says that its callers are logged in: by a token, a password or a cookie.
	Private bool

	params  openapi3.Parameters
	body    *openapi3.RequestBodyRef
	schemas *catalogue
}

func operations(doc *openapi3.T) []Operation {
	var ops []Operation
	schemas := newCatalogue(doc)
	add := func(items map[string]*openapi3.PathItem, webhook bool) {
		for _, path := range slices.Sorted(maps.Keys(items)) {
			item := items[path]
			if item == nil {
				continue
			}
			methods := item.Operations()
			for _, method := range slices.Sorted(maps.Keys(methods)) {
				ops = append(ops, describe(doc, item, methods[method], Operation{Method: method, Path: path, Webhook: webhook, schemas: schemas}))
			}
		}
	}
	add(doc.Paths.Map(), false)
	add(doc.Webhooks, true)
	return ops
}

func describe(doc *openapi3.T, item *openapi3.PathItem, src *openapi3.Operation, op Operation) Operation {
	op.ID, op.params, op.body = src.OperationID, slices.Concat(src.Parameters, item.Parameters), src.RequestBody
	servers := doc.Servers
	if src.Servers != nil && len(*src.Servers) > 0 {
		servers = *src.Servers
	} else if len(item.Servers) > 0 {
		servers = item.Servers
	}
	if !op.Webhook || strings.HasPrefix(op.Path, "/") {
		var bases []string
		op.Hosts, bases = locate(servers)
		for _, base := range bases {
			path, widened := patternPath(base + "/" + op.Path)
			if pattern, err := route.Parse(op.Method + " " + path); err == nil {
				op.Routes, op.Widened = append(op.Routes, pattern), widened
			}
		}
	}
	for _, code := range slices.Sorted(maps.Keys(src.Responses.Map())) {
		if status, err := strconv.Atoi(code); err == nil && status/100 == 2 {
			op.Success = append(op.Success, status)
		}
		op.Refuses = op.Refuses || strings.HasPrefix(code, "4") || code == "default"
	}
	if doc.Components != nil {
		op.readSecurity(*cmp.Or(src.Security, &doc.Security), doc.Components.SecuritySchemes)
	}
	return op
}

func (op *Operation) readSecurity(choices openapi3.SecurityRequirements, schemes openapi3.SecuritySchemes) {
	op.Bearer, op.Private = len(choices) > 0, len(choices) > 0
	for _, choice := range choices {
		var bearer, otherwise bool
		for _, name := range slices.Sorted(maps.Keys(choice)) {
			ref := schemes[name]
			if ref == nil || ref.Value == nil {
				continue
			}
			switch s := ref.Value; {
			case strings.EqualFold(s.Scheme, "basic"):
				op.Basic, otherwise = true, true
			case s.In == "cookie":
				otherwise = true
			case s.Type != "apiKey" || strings.EqualFold(s.Name, "Authorization"):
				bearer = bearer || s.Type != "mutualTLS"
			case (s.In == "header" || s.In == "query") && !slices.Contains(op.APIKeys, s.In+"."+s.Name):
				op.APIKeys = append(op.APIKeys, s.In+"."+s.Name)
			}
		}
		op.Bearer, op.Private = op.Bearer && bearer, op.Private && (bearer || otherwise)
	}
	// Beside a way in that needs nothing, Basic is a framework's default and not this operation's.
	op.Basic = op.Basic && !slices.ContainsFunc(choices, func(c openapi3.SecurityRequirement) bool { return len(c) == 0 })
}

// locate returns the hosts and the different paths of servers.
func locate(servers openapi3.Servers) (hosts, bases []string) {
	for _, server := range servers {
		if server == nil {
			continue
		}
		address := server.URL
		for name, v := range server.Variables {
			if v != nil && !varies(server.URL, name, v) {
				address = strings.ReplaceAll(address, "{"+name+"}", v.Default)
			}
		}
		_, located, absolute := strings.Cut(address, "//")
		if absolute {
			address = located
		}
		// What stands before the first slash is a host, unless it is a bare relative path.
		first, rest, _ := strings.Cut(address, "/")
		if absolute || strings.ContainsAny(first, ".:{") || first == "localhost" {
			hosts, address = append(hosts, first), rest
		}
		if base := strings.Trim(address, "/"); !slices.Contains(bases, base) {
			bases = append(bases, base)
		}
	}
	if bases == nil {
		return hosts, []string{""}
	}
	return hosts, bases
}

var fixedVariable = regexp.MustCompile(`(?i)^v$|version|base|path|prefix|stage`)

// varies reports whether a server's variable is a segment that differs between
// requests, such as a tenant. It then stays a parameter; any other takes its default.
func varies(address, name string, v *openapi3.ServerVariable) bool {
	segment := strings.Contains(address+"/", "/{"+name+"}/") && v.Default != "" && !strings.Contains(v.Default, "/")
	return segment && (len(v.Enum) > 1 || len(v.Enum) == 0 && !fixedVariable.MatchString(name))
}

// formatSuffix matches the end of /login.{format}, which the route /login covers.
var formatSuffix = regexp.MustCompile(`(\.\{_?format\}|\(\.:format\))$`)

// patternPath turns a path template into the path of a route.
func patternPath(template string) (path string, widened bool) {
	template, _, _ = strings.Cut(template, "#")
	template, _, _ = strings.Cut(template, "?")
	template = formatSuffix.ReplaceAllString(template, "")
	var parts []string
	for part := range strings.SplitSeq(template, "/") {
		if strings.HasPrefix(part, ":") {
			part = "{" + part[1:] + "}"
		}
		switch {
		case part == "":
			continue
		case strings.HasPrefix(part, "{") && strings.HasSuffix(part, "+}"):
			part = "*" // AWS writes all below a path as {proxy+}
		case strings.ContainsAny(part, "{}"):
			if _, err := route.Parse("/" + part); err != nil || slices.Contains(parts, part) {
				widened = widened || !strings.HasPrefix(part, "{") || strings.Index(part, "}") != len(part)-1
				part = fmt.Sprintf("{part%d}", len(parts)+1)
			}
		case strings.Contains(part, " "):
			part = url.PathEscape(part)
		}
		parts = append(parts, part)
	}
	if strings.HasSuffix(template, "/") && len(parts) > 0 {
		parts = append(parts, "")
	}
	return "/" + strings.Join(parts, "/"), widened
}
