package scaffold

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/audit"
	"github.com/aforo-go/aforo/internal/openapi"
	"github.com/aforo-go/aforo/internal/policytext"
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
	names := lexicon{}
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
		o := names.examine(op, op.Fields())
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
	d.addUnnamed(tokenRule(), byKind[tokenExchange])
	if checks := byKind[passwordCheck]; len(checks) > 0 {
		var session string
		if slices.ContainsFunc(checks, func(o *operation) bool { return o.Bearer }) {
			session = d.key(sessionKey(), "")
		}
		d.addUnnamed(passwordRule(session), checks)
	}
	if source := likeliestAPIKey(apiKeys); source != "" {
		r := clientRule(d.apiKey(source))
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

// addUnnamed puts r on operations that name no account, and tells the audit not
// to go by their words if these would mislead it.
func (d *Draft) addUnnamed(r *rule, ops []*operation) {
	if len(ops) == 0 {
		return
	}
	for _, o := range ops {
		r.routes = append(r.routes, o.routes("")...)
	}
	if slices.ContainsFunc(ops, func(o *operation) bool { return purpose.Infer(o.Method, o.Routes[0].Path) != "" }) {
		r.lines = append(r.lines, "accept: {"+audit.InferredPurpose+": these name no account to count by}")
	}
	d.add(r, "")
}

func (d *Draft) apiKey(source string) string {
	return d.key(&policy.Key{Name: "api_key", From: []string{source}, Secret: true}, source)
}

func (d *Draft) protect(o *operation, kind policy.Purpose) {
	hint := lastName(o.Path)
	contact := kind == policy.Message && purpose.FixedRecipient(o.Path)
	var key string
	switch {
	case kind == policy.Paid && likeliestAPIKey(o.APIKeys) != "":
		key = d.apiKey(likeliestAPIKey(o.APIKeys))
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
		var ticket string
		if k := o.ticketKey(); key == "" && k != nil {
			ticket = d.key(k, hint)
		}
		r = codeRule(key, ticket)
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
		r.comments = append(r.comments, o.missingKey(kind))
	case unreadable != "" && kind.Sensitive() && !contact:
		r.comments = append(r.comments, fmt.Sprintf("TODO: %s also takes %s, which gets 415 here: keys are read from JSON and forms", o.Routes[0], unreadable))
	}
	if o.Widened {
		r.comments = append(r.comments, fmt.Sprintf("TODO: a route cannot name part of a segment, so this one matches more than %s", o.Path))
	}
	r.routes = o.routes(kind)
	d.add(r, hint)
}

// missingKey says what to do about an account that the description does not name.
func (o *operation) missingKey(kind policy.Purpose) string {
	how := "Add one under keys, as in account: {from: body.FIELD}"
	if k := o.ticketKey(); kind == policy.OTP && k != nil {
		how = fmt.Sprintf("Each new %s gets fresh guesses, so add a key from a verified claim (jwt.sub) or from your code", k.From[0])
	}
	if o.opaque() {
		if k := (lexicon{}).examine(o.Operation, o.Namesakes()).accountKey(kind); k != nil {
			how = fmt.Sprintf("Schemas with similar names suggest %s: %s. If that is right, add it under keys", k.Name, policytext.Key(k))
		}
	}
	return fmt.Sprintf("TODO: the description does not say what names the account in %s. %s; then uncomment the limit by KEY, with the key's name", o.Routes[0], how)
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
