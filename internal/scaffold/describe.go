package scaffold

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/openapi"
	"github.com/aforo-go/aforo/internal/purpose"
	"github.com/aforo-go/aforo/policy"
)

// order is that of the rules in a draft.
var order = []policy.Purpose{policy.Login, policy.OTP, policy.Message, policy.Signup, policy.Paid, policy.Search}

// FromOperations returns a draft that protects the sensitive ones among ops.
// origin names the description that they are from.
func FromOperations(origin string, ops []openapi.Operation) *Draft {
	d := newDraft(origin)
	byKind := map[policy.Purpose][]*operation{}
	var apiKeys []string
	for i := range ops {
		op := &ops[i]
		switch {
		case op.Webhook:
			continue
		case len(op.Routes) == 0:
			d.remarks = append(d.remarks, fmt.Sprintf("TODO: no route could be written for %s %s; only flood limits it", op.Method, op.Path))
			continue
		case strings.EqualFold(path.Base(op.Path), "graphql"):
			d.remarks = append(d.remarks, fmt.Sprintf("TODO: %s hides its operations in the body; call a named rule from each sensitive resolver", op.Routes[0]))
			continue
		}
		o := examine(op)
		if kind := o.kind(); kind != "" {
			byKind[kind] = append(byKind[kind], o)
		}
		for _, source := range op.APIKeys {
			if !slices.Contains(apiKeys, source) {
				apiKeys = append(apiKeys, source)
			}
		}
	}
	for _, kind := range order {
		for _, o := range byKind[kind] {
			d.protect(o, kind)
		}
	}
	if exchanges := byKind[tokenExchange]; len(exchanges) > 0 {
		r := tokenRule(slices.ContainsFunc(exchanges, func(o *operation) bool { return purpose.Infer(o.Method, o.Routes[0].Path) != "" }))
		for _, o := range exchanges {
			r.routes = append(r.routes, o.routes(tokenExchange)...)
		}
		d.add(r, "")
	}
	if len(apiKeys) > 0 {
		r := clientRule(d.apiKey(apiKeys[0]))
		r.routes = []string{"/*"}
		d.add(r, "")
	}
	if len(byKind) == 0 {
		d.remarks = append(d.remarks, "TODO: no login, code, message, paid, signup or search route was found; aforo init --preset login --policy - shows a rule to copy")
	}
	if slices.ContainsFunc(ops, func(op openapi.Operation) bool { return op.Webhook }) {
		d.remarks = append(d.remarks, "TODO: the description has webhooks; list under entrypoints the URLs of those that you receive")
	}
	return d
}

func (d *Draft) apiKey(source string) string {
	return d.key(&policy.Key{Name: "api_key", From: []string{source}, Secret: true}, source)
}

func (d *Draft) protect(o *operation, kind policy.Purpose) {
	hint := lastName(o.Path)
	contact := kind == policy.Message && purpose.FixedRecipient(o.Path)
	var key string
	switch {
	case kind == policy.Paid && len(o.APIKeys) > 0:
		key = d.apiKey(o.APIKeys[0])
	case kind == policy.Paid && (o.Bearer || o.Basic):
		key = d.key(&policy.Key{Name: "credential", From: []string{"header.Authorization"}, Secret: true}, "")
	case kind.Sensitive() && !contact:
		if k := o.accountKey(kind); k != nil {
			key = d.key(k, hint)
		}
	}

	var r *rule
	switch kind {
	case policy.Login:
		var success []int
		if o.Refuses {
			success = o.Success
		}
		r = loginRule(key, success)
	case policy.OTP:
		r = codeRule(key)
	case policy.Message:
		if r = messageRule(key); contact {
			r = contactRule()
		}
	case policy.Paid:
		r = paidRule(key)
	case policy.Signup:
		r = signupRule()
	case policy.Search:
		r = searchRule()
	}
	switch unreadable := o.Unreadable(); {
	case key == "" && !contact && (kind.Sensitive() || kind == policy.Paid):
		r.comments = append(r.comments, fmt.Sprintf("TODO: the description does not say what names the account in %s; declare that key, and put it for KEY below", o.Routes[0]))
	case unreadable != "" && kind.Sensitive() && !contact:
		r.comments = append(r.comments, fmt.Sprintf("TODO: %s also takes %s, which gets 415 here: keys are read from JSON and forms", o.Routes[0], unreadable))
	}
	if o.Widened {
		r.comments = append(r.comments, fmt.Sprintf("TODO: a route cannot name part of a segment, so this one matches more than %s", o.Path))
	}
	r.routes = o.routes(kind)
	d.add(r, hint)
}

// routes narrows a login to the password grant, if every request names its grant.
func (o *operation) routes(kind policy.Purpose) []string {
	var routes []string
	for _, pattern := range o.Routes {
		if grant := o.named("grant_type"); kind == policy.Login && grant != nil && grant.Required && len(grant.Enum) != 1 {
			pattern.Query, pattern.Value = grant.Name, "password"
		}
		routes = append(routes, pattern.String())
	}
	return routes
}

// lastName returns a path's last segment that is no parameter.
func lastName(template string) string {
	var name string
	for segment := range strings.SplitSeq(template, "/") {
		if !strings.Contains(segment, "{") {
			name = cmp.Or(segment, name)
		}
	}
	return name
}
