// Package answer writes the answers that aforo gives in place of the
// application: problem+json for a program, a page for a person.
package answer

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Kind is why a request was not served. It chooses the words.
type Kind uint8

// The kinds of problem.
const (
	Refused      Kind = iota // over a limit
	Closed                   // the route's limit is zero
	Caught                   // a form that looks sent by a script
	Invalid                  // a key or a cost cannot be read
	Unauthorized             // a required key is missing
	Unavailable              // the counters cannot be reached
	BadGateway               // the application cannot be reached
	Challenged               // a human check is offered
)

// ProblemType is the media type of what JSON returns.
const ProblemType = "application/problem+json"

// Problem is all that an answer is made from, besides the language.
type Problem struct {
	Status     int // 0: the usual one for Kind
	Kind       Kind
	Detail     string // in English, for a programmer; "": the usual one for Kind
	RetryAfter time.Duration
	Policies   []string // violated-policies; may be empty
	// Members are further members of the JSON object, already encoded and
	// joined by commas.
	Members string
}

const registry = "https://iana.org/assignments/http-problem-types#"

// kinds holds what a program is told. A problem with no type takes its status's name as its title.
var kinds = [...]struct {
	status             int
	uri, title, detail string
}{
	Refused:      {429, registry + "quota-exceeded", "Too many requests", "A limit was reached. Wait before you try again."},
	Closed:       {429, registry + "quota-exceeded", "Closed", "This route takes no requests for now."},
	Caught:       {400, "", "", "The form was not sent. Load its page, leave hidden fields empty, and wait a moment before you send it."},
	Invalid:      {400, "", "", "The request could not be read."},
	Unauthorized: {401, "", "", "The request needs valid credentials."},
	Unavailable:  {503, registry + "temporary-reduced-capacity", "Temporarily unavailable", "The service cannot take this request now. Try again shortly."},
	BadGateway:   {502, "", "", "The application did not answer."},
	Challenged:   {429, registry + "abnormal-usage-detected", "Check required", "Pass a check before you try again."},
}

func (p Problem) status() int { return cmp.Or(p.Status, kinds[p.Kind].status) }

// Seconds rounds a wait up to whole seconds. It is never negative.
func Seconds(d time.Duration) int64 {
	if d <= 0 {
		return 0
	}
	return int64((d-1)/time.Second) + 1
}

// Write answers r with p: a page if r comes from a browser, else JSON. Headers
// already set on w are kept.
func Write(w http.ResponseWriter, r *http.Request, p Problem) {
	if !WantsPage(r) {
		send(w, r, p, ProblemType, JSON(p))
		return
	}
	WritePage(w, r, p, problemPage(p, LanguageOf(r)))
}

// JSON returns p as problem+json (RFC 9457).
func JSON(p Problem) []byte {
	kind, status := &kinds[p.Kind], p.status()
	b := make([]byte, 0, 320+len(p.Detail)+len(p.Members))
	b = append(b, `{"type":"`...)
	b = append(b, cmp.Or(kind.uri, "about:blank")...)
	b = append(b, `","title":"`...)
	b = append(b, cmp.Or(kind.title, http.StatusText(status))...)
	b = append(b, `","status":`...)
	b = strconv.AppendInt(b, int64(status), 10)
	b = appendString(append(b, `,"detail":`...), cmp.Or(p.Detail, kind.detail))
	if p.RetryAfter > 0 {
		b = strconv.AppendInt(append(b, `,"retry_after":`...), Seconds(p.RetryAfter), 10)
	}
	if len(p.Policies) > 0 {
		b = append(b, `,"violated-policies":[`...)
		for _, name := range p.Policies {
			b = append(appendString(b, name), ',')
		}
		b[len(b)-1] = ']'
	}
	if p.Members != "" {
		b = append(append(b, ','), p.Members...)
	}
	return append(b, "}\n"...)
}

func appendString(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, s) // the only error is for invalid UTF-8, which it replaces
	return b
}

func send(w http.ResponseWriter, r *http.Request, p Problem, contentType string, body []byte) {
	h := w.Header()
	// One allocation holds every value.
	v := []string{contentType, "no-store", "nosniff", strconv.Itoa(len(body)), ""}
	h["Content-Type"], h["Cache-Control"], h["X-Content-Type-Options"], h["Content-Length"] = v[0:1:1], v[1:2:2], v[2:3:3], v[3:4:4]
	if p.RetryAfter > 0 {
		v[4] = strconv.FormatInt(Seconds(p.RetryAfter), 10)
		h["Retry-After"] = v[4:]
	}
	AllowOrigin(h, r)
	w.WriteHeader(p.status())
	_, _ = w.Write(body) // a client that has left needs no answer
}

// AllowOrigin lets the page that sent r read the answer, whatever its origin.
// It suits only answers that hold nothing of the application's. An origin that
// an outer handler has already allowed stands.
func AllowOrigin(h http.Header, r *http.Request) {
	origin := r.Header["Origin"]
	if len(origin) == 0 {
		return
	}
	h.Add("Access-Control-Expose-Headers", "Retry-After, RateLimit, RateLimit-Policy, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset")
	if len(h["Access-Control-Allow-Origin"]) == 0 {
		h.Set("Access-Control-Allow-Origin", origin[0])
		h.Set("Access-Control-Allow-Credentials", "true")
		h.Add("Vary", "Origin")
	}
}
