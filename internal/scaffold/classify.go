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

// Kinds of operation that sound sensitive, but name no account to count by.
const (
	// tokenExchange takes a token that the server issued.
	tokenExchange policy.Purpose = "token"
	// passwordCheck takes the password of someone who is logged in.
	passwordCheck policy.Purpose = "password"
)

// PurposeOf returns what an operation with a route seems to be for, or "".
func PurposeOf(op *openapi.Operation) policy.Purpose {
	if kind := (lexicon{}).examine(op, op.Fields()).kind(); kind != tokenExchange && kind != passwordCheck {
		return kind
	}
	return ""
}

// operation is an operation with its fields sorted by what they hold.
type operation struct {
	*openapi.Operation
	fields []openapi.Field
	byRole map[purpose.Role][]openapi.Field
}

var (
	// plainName matches the name of a field that a key can be read from.
	plainName = regexp.MustCompile(`^[\pL\pN\pM_$@:.\[\]-]+$`)
	// issued matches names that, beside a login or a code, hold something that the server gave out.
	issued = regexp.MustCompile(`(?i)^(key|hash|signature|(otp|verification|mfa|code)_?id)$`)
	// personal matches the name of a field that a login has no use for.
	personal = regexp.MustCompile(`(?i)^((first|last|full|display)_?)?name$|^(nombres?|apellidos?)$`)
	// repeated matches the name of a new password's second copy.
	repeated = regexp.MustCompile(`(?i)confirm|repe|^re_|2$`)
)

// lexicon remembers what the names of fields say, since a description repeats them often.
type lexicon map[string]meaning

type meaning struct {
	role              purpose.Role
	plain, incidental bool
}

func (l lexicon) lookUp(name string) meaning {
	m, ok := l[name]
	if !ok {
		m = meaning{purpose.Field(name), plainName.MatchString(name), purpose.Incidental(name)}
		if issued.MatchString(name) {
			m.role = purpose.Token
		}
		l[name] = m
	}
	return m
}

func (l lexicon) examine(op *openapi.Operation, fields []openapi.Field) *operation {
	o := &operation{Operation: op, fields: fields, byRole: map[purpose.Role][]openapi.Field{}}
	for _, f := range fields {
		m := l.lookUp(f.Name)
		if !m.plain || len(f.Enum) > 0 {
			continue
		}
		role := m.role
		switch {
		case role == purpose.Password && strings.HasPrefix(f.Source, "param."):
			continue
		case role != purpose.Unknown:
		case f.Format == "email":
			role = purpose.Email
		case f.Format == "password":
			role = purpose.Password
		case m.incidental:
			continue
		}
		o.byRole[role] = append(o.byRole[role], f)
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

func (o *operation) hasAccount() bool { return o.has(purpose.Email, purpose.Phone, purpose.Account) }

func (o *operation) hasPassword(like func(name string) bool) bool {
	return slices.ContainsFunc(o.byRole[purpose.Password], func(f openapi.Field) bool { return like(f.Name) })
}

func (o *operation) recipients() []openapi.Field {
	return slices.Concat(o.byRole[purpose.Email], o.byRole[purpose.Phone])
}

// action returns the operation's method, or POST for a GET that is no mere page
// since it takes a secret or a recipient.
func (o *operation) action() string {
	if o.Method != http.MethodGet {
		return o.Method
	}
	words := purpose.Infer("", o.Path)
	if o.has(purpose.Password) || o.has(purpose.Code) && o.hasAccount() || o.Basic && words == policy.Login ||
		words == policy.Message && !o.Private && slices.ContainsFunc(o.recipients(), func(f openapi.Field) bool { return f.Required }) {
		return http.MethodPost
	}
	return o.Method
}

// kind returns what the operation is for, from its words and then its fields.
func (o *operation) kind() policy.Purpose {
	method := o.action()
	words := cmp.Or(purpose.Infer(method, o.Path), o.kindByID(method))
	if slices.Contains(strings.Split(strings.ToLower(o.Path), "/"), "admin") {
		takesSecret := o.has(purpose.Password, purpose.Code) || o.Basic || o.opaque()
		if opens := takesSecret && (words == policy.Login || words == policy.OTP); !opens && (o.Private || words != policy.Message || !purpose.Anonymous(o.Path)) {
			return ""
		}
	}
	if grant := o.named("grant_type"); grant != nil && o.Method == http.MethodPost {
		if slices.Contains(grant.Enum, "password") || len(grant.Enum) == 0 && o.has(purpose.Password) {
			return policy.Login
		}
		return tokenExchange
	}
	switch {
	case words == policy.Signup, words == policy.Search, words == policy.Paid:
		return words
	case o.hasPassword(purpose.Existing) && !o.has(purpose.Code):
		if o.hasAccount() && !o.Private {
			return policy.Login
		}
		return passwordCheck
	case words == "":
		return o.kindByFields(method)
	case o.opaque(), words == policy.Message && purpose.FixedRecipient(o.Path):
		return words
	}
	return o.refine(words)
}

// refine tells apart the steps of a login, a verification or a recovery, whose
// paths are much alike. words is what the path suggests.
func (o *operation) refine(words policy.Purpose) policy.Purpose {
	account, password, code, token := o.hasAccount(), o.has(purpose.Password), o.has(purpose.Code), o.has(purpose.Token)
	passwordAlone := password && !code && !token
	switch {
	case words == policy.Login && passwordAlone && account && o.hasPassword(repeated.MatchString):
		return policy.Signup
	case words == policy.Login && (password || o.Basic):
		return policy.Login
	case words == policy.OTP && passwordAlone && !account && o.Private:
		return passwordCheck
	case words == policy.OTP && passwordAlone && account && !purpose.ShortCode(o.Path) && !purpose.AboutAccess(o.Path):
		return policy.Login
	case words == policy.Message && password && !account && !o.Private && (code && !token || len(o.Routes[0].Params()) > 0):
		return tokenExchange // the second half of a reset, whose code or path alone says whose it is
	case code && (words != policy.Message || password || o.byRole[purpose.Code][0].Required),
		token && words == policy.OTP && (account || purpose.ShortCode(o.Path)):
		return policy.OTP
	case token && (password || !account && !o.hasOtherRequired()):
		return tokenExchange
	case words == policy.Message && password && account:
		return policy.OTP // the second half of a reset, with a secret under a name not known here
	case words == policy.Login && slices.ContainsFunc(o.byRole[purpose.Unknown], inBody):
		return policy.Login // the same doubt, and many descriptions mark no field as required
	case o.has(purpose.Email, purpose.Phone) && !token && !o.hasOtherRequired():
		return policy.Message // it takes no secret, so it sends one
	}
	return words
}

// opaque reports whether the operation takes a body of which the description says nothing.
func (o *operation) opaque() bool {
	return o.TakesBody() && !slices.ContainsFunc(o.fields, inBody)
}

func inBody(f openapi.Field) bool { return strings.HasPrefix(f.Source, "body.") }

// kindByID reads the operation's id, which counts only if the fields bear it out.
func (o *operation) kindByID(method string) policy.Purpose {
	if o.Private && o.Method != http.MethodGet || o.ID == "" {
		return ""
	}
	kind := purpose.Infer(method, "/"+strings.ReplaceAll(o.ID, "/", "-"))
	if kind != policy.Search && kind != policy.Paid && !o.hasAccount() && !o.has(purpose.Code) {
		return ""
	}
	return kind
}

func namesPerson(f openapi.Field) bool { return personal.MatchString(f.Name) }

// hasOtherRequired reports whether a required field might be a secret under a name not known here.
func (o *operation) hasOtherRequired() bool {
	return slices.ContainsFunc(o.byRole[purpose.Unknown], func(f openapi.Field) bool { return f.Required && inBody(f) })
}

func (o *operation) kindByFields(method string) policy.Purpose {
	credentials := o.has(purpose.Password) && o.hasAccount()
	writes := len(o.recipients()) > 0 && !o.has(purpose.Password) && !o.Private
	access := method != http.MethodDelete && purpose.AboutAccess(o.Path)
	switch {
	case method == http.MethodGet && o.has(purpose.Token) && purpose.Infer("", o.Path) == policy.OTP:
		return tokenExchange // a link in a message
	case method == http.MethodGet:
		filters := slices.ContainsFunc(o.fields, func(f openapi.Field) bool {
			return strings.HasPrefix(f.Source, "query.") && purpose.Field(f.Name) != purpose.Paging
		})
		if o.has(purpose.Query) || filters && o.has(purpose.Paging) && !o.Private {
			return policy.Search
		}
	case access && o.has(purpose.Code) && o.hasAccount():
		return policy.OTP
	case access && o.has(purpose.Token) && !o.Private:
		return tokenExchange
	case access && writes:
		return policy.Message
	case method != http.MethodPost:
	case writes && !o.has(purpose.Unknown, purpose.Code, purpose.Token) && !purpose.LooksUp(o.Path):
		return policy.Message // an address is all that it takes
	case o.named("max_tokens", "max_output_tokens", "max_completion_tokens", "prompt") != nil:
		return policy.Paid
	case o.has(purpose.Code) && o.has(purpose.Email, purpose.Phone) && !o.Private && len(o.fields) <= 3:
		return policy.OTP
	case credentials && purpose.Registers(o.Path) && (!o.Private || o.has(purpose.Email, purpose.Phone)),
		credentials && !o.Private && purpose.Accounts(o.Path),
		credentials && !o.Private && len(o.fields) > 2 && purpose.Registers(o.ID),
		credentials && !o.Private && !access && (o.hasPassword(repeated.MatchString) || slices.ContainsFunc(o.byRole[purpose.Unknown], namesPerson)):
		return policy.Signup
	case credentials && !o.Private && len(o.fields) <= 4 && len(o.byRole[purpose.Password]) == 1 && !o.hasOtherRequired():
		return policy.Login
	}
	return ""
}
