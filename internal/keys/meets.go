package keys

import (
	"net/http"
	"strings"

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
		ok, exact = in.meetsMethod(p.Method, false)
	}
	if ok && p.Query != "" {
		met, plainly := in.meetsCondition(p.Query, p.Value)
		return met, exact && plainly
	}
	return ok, exact
}

// MeetsExactly reports whether the request can be nothing but what p names. It
// is the test for an exception.
func (in *Input) MeetsExactly(p *route.Pattern) bool {
	if p.Method != "" {
		if _, exact := in.meetsMethod(p.Method, true); !exact {
			return false
		}
	}
	_, exact := in.Meets(p)
	return exact
}

func (in *Input) meetsMethod(want string, thorough bool) (ok, exact bool) {
	exact = in.Method == want || in.Method == http.MethodHead && want == http.MethodGet
	ok = exact || namesMethod(in.Method, want)
	weigh := func(overrides []value) {
		for _, v := range overrides {
			ok = ok || v.odd || namesMethod(v.text, want)
			exact = exact && !v.odd && (v.text == "" || strings.EqualFold(v.text, want))
		}
	}
	weigh(in.methodOverrides())
	needed := !ok || exact && (thorough || in.body.loaded)
	if needed && strings.EqualFold(in.Method, http.MethodPost) && in.kind().isForm() {
		found, f := in.appendBody(in.values(), methodField)
		if in.unseen() || f != nil && f != errMediaType {
			return true, false
		}
		weigh(found)
	}
	return ok, exact
}

// namesMethod reports whether a method, or a list of them, leads to want's handler.
func namesMethod(list, want string) bool {
	for m := range strings.SplitSeq(list, ",") {
		m = trim(m)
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
	if !settled && (in.kind() != kindOther || in.small()) {
		var f *Fault
		if found, f = in.appendBody(found, name); in.unseen() || f != nil && f != errMediaType {
			return true, false
		}
	}
	exact = true
	for _, v := range found {
		ok = ok || want == "" || v.odd && !v.scalar || strings.EqualFold(trim(v.text), want)
		exact = exact && !v.loose && (!v.odd || v.scalar) && (want == "" || v.text == want)
	}
	return ok, ok && exact
}

// unseen reports whether the request declares a body that the door does not have.
// Proxies that ask about a request drop its length, so only its type tells.
func (in *Input) unseen() bool {
	return in.HTTP == nil && in.Header.Get("Content-Type") != "" && in.kind() != kindOther
}
