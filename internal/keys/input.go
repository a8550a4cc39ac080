package keys

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aforo-go/aforo/internal/route"
)

// Input is one request as keys are read from it. It is not safe for concurrent use.
type Input struct {
	Method string
	Host   string
	Query  string // raw
	Header http.Header
	// HTTP is nil if the door has no body. Whatever is read of its Body is put back.
	HTTP *http.Request
	// Match gives the route's parameters. Set it before each Read.
	Match *route.Match
	Now   time.Time
	// MaxBody and MaxUpload are as in the policy; zero is the default.
	MaxBody, MaxUpload int64
	// Decided says that keys are now read only for the record, so a key in the
	// query is no reason to hold the body back.
	Decided bool

	body body

	token      *token
	tokenFault *Fault
	tokenBy    *verifier // nil until the token has been looked at

	overrides     []value // of the method, in headers and the query
	overridesRead bool

	scratch []value
}

// Reset clears in for another request. A body that was put back stays readable.
func (in *Input) Reset() {
	scratch, fields := in.scratch, in.body.fields
	if cap(scratch) > 16 {
		scratch = nil
	}
	if cap(fields) > 512 {
		fields = nil
	}
	clear(scratch[:cap(scratch)])
	clear(fields)
	*in = Input{scratch: scratch}
	in.body.fields = fields[:0]
}

// values returns an empty list that is good until the next call.
func (in *Input) values() []value {
	if in.scratch == nil {
		in.scratch = make([]value, 0, 4)
	}
	return in.scratch
}

// Cleanup returns what to call when the request has ended, or nil.
func (in *Input) Cleanup() func() {
	if s := in.body.spool; s != nil && s.file != nil {
		return s.close
	}
	return nil
}

// BodyRead reports whether the body was taken in, wholly or in part.
func (in *Input) BodyRead() bool { return in.body.spool != nil }

// Text returns the decoded body, if it was read and is not multipart. Do not change it.
func (in *Input) Text() []byte { return in.body.text }

// Field returns all that the query and the body give for a field.
func (in *Input) Field(name string) (values []string, f *Fault) {
	found, f := in.appendBody(appendQuery(in.values(), in.Query, name), name)
	for _, v := range found {
		values = append(values, v.text)
	}
	return values, f
}

// Form returns the text fields of a posted form. They are complete if posting
// them again would lose nothing.
func (in *Input) Form() (fields url.Values, complete bool) {
	if !in.kind().isForm() || in.HTTP == nil {
		return nil, false
	}
	b := in.load()
	if b.fault != nil || b.isJSON {
		return nil, false
	}
	fields = url.Values{}
	for _, f := range b.fields {
		if !f.file && !f.loose {
			fields.Add(f.name, f.text)
		}
	}
	return fields, !b.hasFiles
}

// Preflight reports whether the request is a CORS preflight and can be nothing else.
func (in *Input) Preflight() bool {
	return in.Method == http.MethodOptions &&
		in.Header.Get("Origin") != "" && in.Header.Get("Access-Control-Request-Method") != "" &&
		!in.hasBody() && len(in.methodOverrides()) == 0
}

func (in *Input) hasBody() bool {
	if in.HTTP != nil {
		// HTTP/2 and middleware give a request without a body an empty one. Only in
		// a request that no server made can a length of zero mean unknown.
		r := in.HTTP
		return r.Body != nil && r.Body != http.NoBody && (r.ContentLength != 0 || r.RequestURI == "")
	}
	// Proxies that ask about a request drop its length, so a type alone declares a body.
	return in.Header["Content-Type"] != nil ||
		strings.TrimLeft(in.Header.Get("Content-Length"), "0") != "" || in.Header.Get("Transfer-Encoding") != ""
}
