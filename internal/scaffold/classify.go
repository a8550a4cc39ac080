package scaffold

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/openapi"
	"github.com/aforo-go/aforo/internal/purpose"
	"github.com/aforo-go/aforo/policy"
)

// tokenExchange is the kind of an operation that sounds sensitive, but takes a
// token that the server issued and names no account.
const tokenExchange policy.Purpose = "token"

// operation is an operation with its fields sorted by what they hold.
type operation struct {
	*openapi.Operation
	fields []openapi.Field
	byRole map[purpose.Role][]openapi.Field
}

// plainName matches the name of a field that a key can be read from.
var plainName = regexp.MustCompile(`^[\pL\pN\pM_$@:.\[\]-]+$`)

func examine(op *openapi.Operation) *operation {
	o := &operation{Operation: op, fields: op.Fields(), byRole: map[purpose.Role][]openapi.Field{}}
	for _, f := range o.fields {
		if !plainName.MatchString(f.Name) {
			continue
		}
		role := purpose.Field(f.Name)
		if role == purpose.Unknown {
			role = map[string]purpose.Role{"email": purpose.Email, "password": purpose.Password}[f.Format]
		}
		if len(f.Enum) == 0 && (role != purpose.Password || !strings.HasPrefix(f.Source, "param.")) {
			o.byRole[role] = append(o.byRole[role], f)
		}
	}
	return o
}

func (o *operation) has(roles ...purpose.Role) bool {
	return slices.ContainsFunc(roles, func(r purpose.Role) bool { return len(o.byRole[r]) > 0 })
}

func (o *operation) named(names ...string) *openapi.Field {
	if i := slices.IndexFunc(o.fields, func(f openapi.Field) bool { return slices.Contains(names, f.Name) }); i >= 0 {
		return &o.fields[i]
	}
	return nil
}

// kind returns what the operation is for, from its words and then its fields.
func (o *operation) kind() policy.Purpose {
	account := o.has(purpose.Email, purpose.Phone, purpose.Account)
	password, code, token := o.has(purpose.Password), o.has(purpose.Code), o.has(purpose.Token)
	method := o.Method
	if method == http.MethodGet && (password || code && account || o.Basic && purpose.Infer("", o.Path) == policy.Login) {
		method = http.MethodPost // it takes a secret, so it is no mere page
	}
	kind := cmp.Or(purpose.Infer(method, o.Path), o.kindByID(method))
	if slices.Contains(strings.Split(strings.ToLower(o.Path), "/"), "admin") && (kind != policy.Login && kind != policy.OTP || !password && !code && !o.Basic && !o.opaque()) {
		return ""
	}
	if grant := o.named("grant_type"); grant != nil && o.Method == http.MethodPost {
		if slices.Contains(grant.Enum, "password") || len(grant.Enum) == 0 && password {
			return policy.Login
		}
		return tokenExchange
	}
	switch {
	case kind == policy.Signup, kind == policy.Search, kind == policy.Paid:
		return kind
	case kind == "":
		return o.kindByFields(method)
	case kind == policy.Login && (password || o.Basic), o.opaque():
		return kind
	case kind == policy.Message && purpose.FixedRecipient(o.Path):
		return kind
	case code && (kind != policy.Message || password || o.byRole[purpose.Code][0].Required),
		token && kind == policy.OTP && (account || purpose.ShortCode(o.Path)):
		return policy.OTP
	case token && (password || !account && !o.hasOtherRequired()):
		return tokenExchange
	case kind == policy.Message && password && !account && !o.Bearer && len(o.Routes[0].Params()) > 0:
		return tokenExchange // the second half of a reset, with its token in the path
	case kind == policy.Message && password && account:
		return policy.OTP // the same, with a secret under a name not known here
	case o.has(purpose.Email, purpose.Phone) && !token && !o.hasOtherRequired():
		return policy.Message // it takes no secret, so it sends one
	}
	return kind
}

// opaque reports whether the operation takes a body of which the description says nothing.
func (o *operation) opaque() bool {
	return o.TakesBody() && !slices.ContainsFunc(o.fields, inBody)
}

func inBody(f openapi.Field) bool { return strings.HasPrefix(f.Source, "body.") }

// kindByID reads the operation's id, which counts only if the fields bear it out.
func (o *operation) kindByID(method string) policy.Purpose {
	if o.Bearer && o.Method != http.MethodGet || o.ID == "" {
		return ""
	}
	kind := purpose.Infer(method, "/"+strings.ReplaceAll(o.ID, "/", "-"))
	if kind != policy.Search && kind != policy.Paid && !o.has(purpose.Email, purpose.Phone, purpose.Account, purpose.Code) {
		return ""
	}
	return kind
}

// hasOtherRequired reports whether a required field might be a secret under a name not known here.
func (o *operation) hasOtherRequired() bool {
	return slices.ContainsFunc(o.byRole[purpose.Unknown], func(f openapi.Field) bool { return f.Required && inBody(f) })
}

func (o *operation) kindByFields(method string) policy.Purpose {
	credentials := o.has(purpose.Password) && o.has(purpose.Email, purpose.Phone, purpose.Account)
	switch {
	case method == http.MethodGet && o.has(purpose.Token) && purpose.Infer("", o.Path) == policy.OTP:
		return tokenExchange // a link in a message
	case method == http.MethodGet:
		filters := slices.ContainsFunc(o.fields, func(f openapi.Field) bool {
			return strings.HasPrefix(f.Source, "query.") && purpose.Field(f.Name) != purpose.Paging
		})
		if o.has(purpose.Query) || filters && o.has(purpose.Paging) && !o.Bearer {
			return policy.Search
		}
	case method != http.MethodPost:
	case o.named("max_tokens", "max_output_tokens", "max_completion_tokens", "prompt") != nil:
		return policy.Paid
	case o.has(purpose.Code) && o.has(purpose.Email, purpose.Phone) && !o.Bearer && len(o.fields) <= 3:
		return policy.OTP
	case credentials && !o.Bearer && purpose.Accounts(o.Path):
		return policy.Signup
	case credentials && !o.Bearer && len(o.fields) <= 4 && len(o.byRole[purpose.Password]) == 1 && !o.hasOtherRequired():
		return policy.Login
	}
	return ""
}

var organisation = regexp.MustCompile(`(?i)^(account|customer|cuenta)`)

// accountKey returns the key of the account or recipient, or nil if the
// description does not say. Its name is only a suggestion.
func (o *operation) accountKey(kind policy.Purpose) *policy.Key {
	var found []openapi.Field
	for _, f := range o.fields {
		if role := o.roleOf(f); role.NamesAccount() {
			found = append(found, f)
		}
	}
	// Beside a person's own name, an id in the path or an "account" is their organisation's.
	for _, broader := range []func(openapi.Field) bool{
		func(f openapi.Field) bool { return strings.HasPrefix(f.Source, "param.") },
		func(f openapi.Field) bool { return organisation.MatchString(f.Name) && o.roleOf(f) == purpose.Account },
	} {
		if narrower := slices.DeleteFunc(slices.Clone(found), broader); len(narrower) > 0 {
			found = narrower
		}
	}
	// A field that every request has is enough. The others are alternatives.
	if i := slices.IndexFunc(found, func(f openapi.Field) bool { return f.Required }); i >= 0 {
		found = found[i : i+1]
	}
	key := &policy.Key{Name: "account"}
	for _, f := range found {
		if strings.Count(f.Source, ".") == strings.Count(found[0].Source, ".") {
			key.From = append(key.From, f.Source)
			form := map[purpose.Role]policy.Form{purpose.Email: policy.AsEmail, purpose.Phone: policy.AsPhone}[o.roleOf(f)]
			if form != "" && !slices.Contains(key.As, form) {
				key.As = append(key.As, form)
			}
		}
	}
	switch {
	case len(found) == 1 && len(key.As) == 1:
		key.Name = string(key.As[0])
	case len(found) > 0:
	case kind == policy.Login && o.Basic:
		return &policy.Key{Name: "account", From: []string{"basic.user"}, Missing: "address"}
	default:
		return o.standInKey(kind)
	}
	// Until a region is given, phone alone would refuse a number without its country's code.
	if slices.Contains(key.As, policy.AsPhone) {
		key.As = []policy.Form{policy.AsEmail, policy.AsPhone}
	}
	if !found[0].Required || o.Widened {
		key.Missing = "address"
	}
	return key
}

func (o *operation) roleOf(f openapi.Field) purpose.Role {
	for _, role := range []purpose.Role{purpose.Email, purpose.Phone, purpose.Account} {
		if slices.ContainsFunc(o.byRole[role], func(g openapi.Field) bool { return g.Source == f.Source }) {
			return role
		}
	}
	return purpose.Unknown
}

// standInKey returns what stands for the account of someone who is already
// logged in: the factor in the path, or for a message the sender's token.
func (o *operation) standInKey(kind policy.Purpose) *policy.Key {
	if kind == policy.Message && o.Bearer {
		return &policy.Key{Name: "session", From: []string{"header.Authorization"}, Secret: true, Missing: "address"}
	}
	path := strings.Split(o.Path, "/")
	for i := 1; i < len(path); i++ {
		name := strings.Trim(path[i], "{}")
		owner := purpose.Accounts(path[i-1]) || strings.HasPrefix(path[i-1], "factor")
		if owner && slices.Contains(o.Routes[0].Params(), name) {
			return &policy.Key{Name: strings.TrimSuffix(identifier(path[i-1]), "s"), From: []string{"param." + name}}
		}
	}
	return nil
}
