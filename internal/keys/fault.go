// Package keys reads from a request the values that limits count by, and brings
// the spellings of each together. A value that the application could read
// differently is a [Fault], never a guess.
package keys

import "net/http"

// Fault is why a request cannot be counted as it stands. Faults are shared: do
// not change one.
type Fault struct {
	Status  int
	Message string // for the client; it never repeats what the client sent
}

func (f *Fault) Error() string { return f.Message }

func badRequest(message string) *Fault { return &Fault{http.StatusBadRequest, message} }

var (
	errTimeout    = &Fault{http.StatusRequestTimeout, "The request's body took too long to arrive."}
	errTooLarge   = &Fault{http.StatusRequestEntityTooLarge, "The request's body is too large."}
	errNoRoom     = &Fault{http.StatusRequestEntityTooLarge, "There is no room for the upload right now."}
	errManyFields = &Fault{http.StatusRequestEntityTooLarge, "The request's body has more than 10,000 fields."}
	errMediaType  = &Fault{http.StatusUnsupportedMediaType, "Send the body as JSON or as a form."}
	errCharset    = &Fault{http.StatusUnsupportedMediaType, "Send the body in UTF-8."}
	errEncoding   = &Fault{http.StatusUnsupportedMediaType, "Send the body without Content-Encoding, or as JSON in gzip."}
	errBroken     = badRequest("The request's body is cut short or damaged.")
	errTwoTypes   = badRequest("Send one Content-Type.")
	errJSON       = badRequest("The request's body must be one valid JSON object.")
	errBatch      = badRequest("The request's body must be one JSON object, not a list or several.")
	errMultipart  = badRequest("The request's multipart body is malformed.")
)
