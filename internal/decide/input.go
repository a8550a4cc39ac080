package decide

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/keys"
	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/policy"
)

// object is a JSON object being read. It keeps the first mistake, and takes
// null for a member that is left out.
type object struct {
	members map[string]any
	err     error
}

func parseObject(body []byte, fields ...string) *object {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	if !bytes.HasPrefix(body, []byte("{")) {
		return &object{err: errors.New("the body must be a JSON object, in UTF-8")}
	}
	o := &object{}
	if err := json.Unmarshal(body, &o.members); err != nil {
		return &object{err: fmt.Errorf("the body is not valid JSON: %.200w", err)}
	}
	for name := range o.members {
		if !slices.Contains(fields, name) {
			o.fail(fmt.Errorf("%w (the fields are %s)", unknown("field", name, fields), strings.Join(fields, ", ")))
			break
		}
	}
	return o
}

func (o *object) fail(err error) { o.err = cmp.Or(o.err, err) }

func member[T any](o *object, name, kind string) (T, bool) {
	v, ok := o.members[name].(T)
	if !ok && o.members[name] != nil {
		o.fail(fmt.Errorf("%q must be %s", name, kind))
	}
	return v, ok
}

func (o *object) text(name string) string {
	text, _ := member[string](o, name, "a string")
	return text
}

func (o *object) whole(name string, least, most int64) (int64, bool) {
	n, ok := member[float64](o, name, "a number")
	if ok && (n != math.Trunc(n) || n < float64(least) || n > float64(most)) {
		o.fail(fmt.Errorf("%q is %v; it must be a whole number from %d to %d", name, n, least, most))
	}
	return int64(n), ok
}

func (o *object) keys(p *policy.Policy) []aforo.KeyValue {
	given, _ := member[map[string]any](o, "keys", "an object of strings")
	var all []aforo.KeyValue
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if err := CheckKey(p, name); err != nil {
			o.fail(err)
			break
		}
		switch v := given[name].(type) {
		case nil:
		case string:
			all = append(all, aforo.Key(name, v))
		case float64:
			o.fail(fmt.Errorf("the key %q is a number; send it as a string, since JSON numbers lose digits and leading zeros", name))
		default:
			o.fail(fmt.Errorf("the key %q must be a string", name))
		}
	}
	return all
}

func (o *object) headers() http.Header {
	given, ok := member[map[string]any](o, "headers", "an object")
	if !ok {
		return nil
	}
	h := http.Header{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		lines, isList := given[name].([]any)
		if !isList && given[name] != nil {
			lines = []any{given[name]}
		}
		for _, line := range lines {
			text, ok := line.(string)
			if !ok {
				o.fail(fmt.Errorf("the header %.64q must be a string or a list of strings", name))
				return nil
			}
			h.Add(name, text)
		}
	}
	return h
}

func parseCheck(p *policy.Policy, body []byte) (aforo.Request, error) {
	o := parseObject(body, "rule", "method", "path", "host", "ip", "headers", "keys", "cost")
	req := aforo.Request{
		Rule: o.text("rule"), Method: strings.ToUpper(o.text("method")), Target: o.text("path"), Host: o.text("host"),
		Header: o.headers(), Keys: o.keys(p), Door: aforo.DoorRemote,
	}
	req.Host = cmp.Or(req.Host, req.Header.Get("Host"))
	req.Cost, _ = o.whole("cost", 1, store.MaxAmount)
	if ip := o.text("ip"); ip != "" {
		var ok bool
		if req.Peer, ok = keys.ParseAddr(ip); !ok {
			o.fail(fmt.Errorf(`"ip" is %.64q, which is not an address`, ip))
		}
	} else if req.Header != nil {
		// The engine takes a peer with no address for a trusted proxy.
		req.Header.Del(cmp.Or(p.ClientIPHeader, "X-Forwarded-For"))
	}
	switch {
	case req.Target != "" && req.Target[0] != '/':
		o.fail(errors.New(`"path" must start with /, as in /search?q=a; give the host as "host"`))
	case req.Rule == "" && (req.Method == "" || req.Target == ""):
		o.fail(errors.New(`give "rule", or "method" and "path"`))
	}
	return req, o.err
}

func parseSettle(body []byte) (aforo.Ticket, aforo.Outcome, error) {
	o := parseObject(body, "ticket", "success", "status", "cost", "unreached")
	var ticket aforo.Ticket
	text, ok := member[string](o, "ticket", "a string")
	if !ok {
		o.fail(errors.New(`give the "ticket" that /v1/check returned`))
	}
	o.fail(ticket.UnmarshalText([]byte(text)))

	status, _ := o.whole("status", 100, 599)
	outcome := aforo.Outcome{Status: int(status)}
	if cost, ok := o.whole("cost", 0, store.MaxAmount); ok {
		outcome.Cost = &cost
	}
	success, told := member[bool](o, "success", "true or false")
	unreached, _ := member[bool](o, "unreached", "true or false")
	switch {
	case unreached && (success || outcome.Cost != nil && *outcome.Cost > 0):
		o.fail(errors.New(`work that is "unreached" has no "success" and no "cost"`))
	case unreached:
		outcome.Result = aforo.Unreached
	case success:
		outcome.Result = aforo.Succeeded
	case told:
		outcome.Result = aforo.Failed
	}
	return ticket, outcome, o.err
}
