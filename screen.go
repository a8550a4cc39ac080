package aforo

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/aforo-go/aforo/internal/human"
	"github.com/aforo-go/aforo/internal/route"
	"github.com/aforo-go/aforo/policy"
)

// rejection turns a request away for what it is, not for how often it came.
type rejection struct {
	verdict Verdict
	status  int
	id      string
	message string
	// authenticate is the challenge that a 401 must carry.
	authenticate string
}

// screen makes the checks of a rule that are not limits.
func (e *evaluation) screen(r *rule) {
	switch door := e.req.Door; {
	case door == DoorLog:
		e.repeatRejection(r)
	case e.req.http != nil:
	case door == DoorProxy:
		e.failDoor(r, e.plan.policy.BeyondHeaders(r.Rule, func(name string) bool {
			_, ok := e.supplied(name)
			return ok || name == "cost" && e.req.Cost > 0
		}))
	case r.shadow:
	case r.Form != nil:
		e.failDoor(r, "a browser's form")
	case slices.Contains(r.Require, policy.Human):
		e.failDoor(r, "a challenge page")
	}
	if e.lacksBody() {
		e.needBodyKeys(r)
	}

	for _, k := range r.require {
		switch v := e.value(k); v.state {
		case faulty:
			e.reject(r, r.shadow, invalid(r.Name+".require", v.fault.Status, v.fault.Message))
		case absent, empty:
			e.reject(r, r.shadow, rejection{
				verdict: Unauthorized, status: http.StatusUnauthorized, id: r.Name + ".require",
				message: fmt.Sprintf("The request needs a valid %s.", k.name), authenticate: authenticate(e.plan.policy.Key(k.name)),
			})
		}
	}
	if r.Form != nil && e.req.http != nil {
		e.screenForm(r)
	}
}

func invalid(id string, status int, message string) rejection {
	return rejection{verdict: Invalid, status: status, id: id, message: message}
}

// authenticate returns the WWW-Authenticate header that asks for k.
func authenticate(k *policy.Key) string {
	for _, from := range k.From {
		switch {
		case strings.HasPrefix(from, "basic."):
			return `Basic realm="Restricted", charset="UTF-8"` // without it, a browser never asks for the password
		case strings.HasPrefix(from, "jwt."), strings.EqualFold(from, "header.Authorization"):
			return "Bearer"
		}
	}
	return `Key name="` + url.PathEscape(k.Name) + `"`
}

func (e *evaluation) failDoor(r *rule, need string) {
	if need != "" {
		e.fail(fmt.Errorf("%w %q: it needs %s; send its routes through the gateway or the middleware", ErrDoor, r.Name, need))
	}
}

// lacksBody reports whether code describes a client's request, less its body.
func (e *evaluation) lacksBody() bool {
	return e.req.http == nil && e.req.Door < DoorProxy && e.req.Target != ""
}

// needBodyKeys fails if r enforces a key in the body that the caller left out.
// It would be counted by address, or read from a query that the application ignores.
func (e *evaluation) needBodyKeys(r *rule) {
	need := func(keys ...*key) {
		for _, k := range keys {
			if !k.isDeclared() || !k.declared.InBody {
				continue
			}
			if _, ok := e.supplied(k.name); !ok {
				e.fail(fmt.Errorf(`%w %q: the key %q is in the request's body, which aforo does not see here; supply it, as "" if the request has none`, ErrDoor, r.Name, k.name))
			}
		}
	}
	if !r.shadow {
		need(r.require...)
	}
	for _, lim := range r.limits {
		if !lim.shadow {
			need(lim.by...)
			need(lim.distinct)
		}
	}
}

func (e *evaluation) screenForm(r *rule) {
	var honeypot []string
	if r.Form.Honeypot != "" {
		values, fault := e.input().Field(r.Form.Honeypot)
		if fault != nil {
			e.reject(r, r.shadow, invalid(r.Name+".form", fault.Status, fault.Message))
			return
		}
		honeypot = values
	}
	reason := e.plan.guard.CheckForm(e.ctx, e.req.Header, r.Name, honeypot)
	if reason == human.ReasonHoneypot || reason != "" && !e.showsForm(r) {
		message := "The form was not sent (" + reason + "). Load its page, leave hidden fields empty, and wait a moment before you send it."
		e.reject(r, r.shadow, rejection{verdict: Caught, status: http.StatusForbidden, id: r.Name + ".form", message: message})
	}
}

// showsForm reports whether a request on the form's route only fetches a page.
func (e *evaluation) showsForm(r *rule) bool {
	page := e.match.Pattern.Method == "" || e.web != nil && slices.Contains(e.web.pages, r.Name)
	return page && e.plainly(http.MethodGet)
}

// plainly reports whether the request has that method, and names no other in a
// header, its query or its form.
func (e *evaluation) plainly(method string) bool {
	return e.input().MeetsExactly(&route.Pattern{Method: method})
}

func (e *evaluation) rejectLimit(lim *limit, status int, message string) {
	e.reject(lim.rule, lim.shadow, invalid(lim.id, status, message))
}

// reject keeps the first rejection that is not in shadow.
func (e *evaluation) reject(r *rule, shadow bool, why rejection) {
	e.rejected = true
	if shadow {
		e.note(r, why.id, why.verdict, true)
	} else if e.rejection == nil {
		e.rejection = &why
		e.note(r, why.id, why.verdict, false)
		e.facts = append(e.facts, Key(factRejected, fmt.Sprint(why.status, " ", why.id)))
	}
}

// repeatRejection rejects a logged request as r did when it saw its body.
func (e *evaluation) repeatRejection(r *rule) {
	fact, _ := e.supplied(factRejected)
	code, id, _ := strings.Cut(fact, " ")
	if name, _, _ := strings.Cut(id, "."); name != r.Name {
		return
	}
	why := rejection{verdict: Invalid, id: id, message: "The request was rejected when it was logged."}
	switch why.status, _ = strconv.Atoi(code); why.status {
	case http.StatusUnauthorized:
		why.verdict = Unauthorized
	case http.StatusForbidden:
		why.verdict = Caught
	}
	e.reject(r, r.shadow, why)
}

// knownDevice reports whether the browser has logged in before to the account
// that the request names. Two rules may guard two sets of accounts, so a cookie
// holds only for the rule that gave it.
func (e *evaluation) knownDevice(r *rule) bool {
	account := strconv.AppendQuote(nil, r.Name)
	for _, k := range r.account {
		v := e.value(k)
		if v.state != present {
			return false
		}
		account = strconv.AppendQuote(append(account, k.name...), v.raw)
	}
	// Where a route takes several methods, the 200 of the page that shows the
	// form must not pass for a login.
	submits := e.req.Method == http.MethodPost || e.req.Method == http.MethodPut && e.match != nil && e.match.Pattern.Method != ""
	if e.req.http != nil && e.exact && submits && e.plainly(e.req.Method) {
		e.webWork().logins = append(e.webWork().logins, login{r, string(account)})
	}
	return e.flag(factDevice+r.Name, func() bool { return e.plan.guard.Known(e.ctx, e.req.Header, string(account)) })
}

// pass returns the id of the request's pass for lim, or "". Only a log may not know.
func (e *evaluation) pass(lim *limit) (id string, known bool) {
	return e.fact(factPass+lim.id, func() string {
		id, _ := e.plan.guard.Pass(e.ctx, e.req.Header, lim.id)
		return id
	})
}
