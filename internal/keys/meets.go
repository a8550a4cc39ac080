package keys

import (
	"net/http"
	"strings"

	"github.com/aforo-go/aforo/internal/keys/fold"
	"github.com/aforo-go/aforo/internal/route"
)

const methodField = "_method"

// Meets reports whether the request could have p's method and condition, and
// whether it has them as written, with nothing that says otherwise. A body that
// could meet them but cannot be read meets them inexactly.
//
// The body of a POST is not read merely to see whether it overrides a method
// that is already met; [Input.MeetsExactly] does that.
func (in *Input) Meets(p *route.Pattern) (ok, exact bool) {
	ok, exact = true, true
	if p.Method != "" {
		ok, exact = in.meetsMethod(p.Method)
	}
	if ok && p.Query != "" {
		met, plainly := in.meetsCondition(p.Query, p.Value)
		return met, exact && plainly
	}
	return ok, exact
}

// MeetsExactly reports whether the request can be nothing but what p names, as
// far as the door can see. It is the test for an exception or a refund.
func (in *Input) MeetsExactly(p *route.Pattern) bool {
	if _, exact := in.Meets(p); !exact || p.Method == "" {
		return exact
	}
	found, f := in.bodyOverrides()
	_, agree := weigh(found, p.Method)
	return agree && f == nil
}

func (in *Input) meetsMethod(want string) (ok, exact bool) {
	sent := in.Method == want || in.Method == http.MethodHead && want == http.MethodGet
	named, agree := weigh(in.methodOverrides(), want)
	if sent || named || namesMethod(in.Method, want) {
		return true, sent && agree
	}
	if in.isPost() && in.unseen() {
		// Few frameworks take the method from JSON: too few to count every such post twice.
		return in.kind().isForm(), false
	}
	found, f := in.bodyOverrides()
	named, _ = weigh(found, want)
	return named || f != nil, false
}

// weigh reports whether any override could lead to want, and whether none leads elsewhere.
func weigh(overrides []value, want string) (named, agree bool) {
	agree = true
	for _, v := range overrides {
		named = named || v.odd || namesMethod(v.text, want)
		agree = agree && !v.odd && (v.text == "" || strings.EqualFold(v.text, want))
	}
	return named, agree
}

func (in *Input) isPost() bool { return strings.EqualFold(in.Method, http.MethodPost) }

func (in *Input) bodyOverrides() ([]value, *Fault) {
	if !in.isPost() {
		return nil, nil
	}
	return in.appendOverlay(in.values(), methodField)
}

// namesMethod reports whether a method, or a list of them, leads to want's handler.
func namesMethod(list, want string) bool {
	for m := range strings.SplitSeq(list, ",") {
		m = fold.Trim(m)
		if strings.EqualFold(m, want) || want == http.MethodGet && strings.EqualFold(m, http.MethodHead) {
			return true
		}
	}
	return false
}

func (in *Input) methodOverrides() []value {
	if !in.overridesRead {
		in.overridesRead = true
		in.overrides = appendQuery(nil, in.Query, methodField)
		in.overrides = appendHeaders(in.overrides, in.Header, "X-Http-Method-Override", "X-Http-Method", "X-Method-Override")
	}
	return in.overrides
}

func (in *Input) meetsCondition(name, want string) (ok, exact bool) {
	found := appendQuery(in.values(), in.Query, name)
	settled := want == "" && len(found) > 0
	if !settled && (in.kind() > kindText || in.unseen() || in.opening() != opensOther) {
		var f *Fault
		if found, f = in.appendBody(found, name); in.unseen() || f != nil && f != errMediaType {
			return true, false
		}
	}
	exact = true
	for _, v := range found {
		ok = ok || want == "" || v.odd && !v.scalar || strings.EqualFold(fold.Trim(v.text), want)
		exact = exact && !v.loose && (!v.odd || v.scalar) && (want == "" || v.text == want)
	}
	return ok, ok && exact
}

// unseen reports whether the request declares a body that the door does not have.
func (in *Input) unseen() bool {
	return in.HTTP == nil && in.hasBody() && in.kind() != kindOther
}
