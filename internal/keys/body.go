package keys

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/aforo-go/aforo/internal/keys/fold"
	"github.com/aforo-go/aforo/policy"
)

const maxFields = 10_000

var byteOrderMark = []byte("\uFEFF")

// kind is what a body says that it is.
type kind uint8

const (
	kindOther kind = iota
	kindText       // text/plain, which fetch gives to JSON
	kindJSON
	kindForm // also a body without a type, which Rack reads as a form
	kindMultipart
	kindConflict // several types
)

func (k kind) isForm() bool { return k >= kindForm }

// body is a request's body once something has needed it.
type body struct {
	loaded bool
	fault  *Fault
	spool  *spool
	text   []byte
	fields []field

	opening opening

	isJSON, hasFiles bool
	latin            bool // declared in a charset that agrees with UTF-8 on ASCII alone
}

func (in *Input) kind() kind {
	lines := in.Header["Content-Type"]
	if len(lines) == 0 {
		return kindForm
	}
	for _, line := range lines[1:] {
		if line != lines[0] {
			return kindConflict
		}
	}
	media, _, _ := strings.Cut(lines[0], ";")
	switch media = strings.ToLower(fold.Trim(media)); {
	case strings.Contains(media, ","):
		return kindConflict
	case media == "" || strings.HasPrefix(media, "application/x-www-form-urlencoded"):
		return kindForm
	case strings.HasPrefix(media, "multipart/"):
		return kindMultipart
	case strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json"):
		return kindJSON
	case media == "text/plain":
		return kindText
	}
	return kindOther
}

func (in *Input) maxBody() int64 { return cmp.Or(in.MaxBody, policy.DefaultMaxBody) }

// appendBody appends what the body gives for path.
func (in *Input) appendBody(dst []value, path string) ([]value, *Fault) {
	if f := in.load().fault; f != nil {
		return dst, f
	}
	return in.appendFields(dst, path)
}

func (in *Input) appendFields(dst []value, path string) ([]value, *Fault) {
	b, start := &in.body, len(dst)
	for i := range b.fields {
		dst = b.fields[i].appendTo(dst, path)
	}
	for i := start; i < len(dst); i++ {
		if b.latin && !isASCII(dst[i].text) {
			return dst[:start], errCharset
		}
		dst[i].loose = dst[i].loose || in.Method == http.MethodGet || in.Method == http.MethodHead
	}
	return dst, nil
}

func (in *Input) load() *body {
	b := &in.body
	if !b.loaded && in.HTTP != nil && in.hasBody() {
		b.loaded = true
		b.fault = in.read()
	}
	return b
}

func (in *Input) read() (f *Fault) {
	b, kind, limit := &in.body, in.kind(), in.maxBody()
	if kind == kindMultipart {
		limit = max(limit, cmp.Or(in.MaxUpload, policy.DefaultMaxUpload))
	}
	if in.HTTP.ContentLength > limit {
		return errTooLarge
	}
	if b.spool, f = takeIn(in.HTTP, in.maxBody(), limit); f != nil || b.spool.size() == 0 {
		return f
	}
	if kind == kindConflict {
		return errTwoTypes
	}
	contentType := in.Header.Get("Content-Type")
	if !b.allowCharset(contentType) {
		return errCharset
	}
	text := b.spool.tail.Bytes()
	switch encoding := strings.ToLower(strings.Join(in.Header["Content-Encoding"], ",")); {
	case encoding == "" || encoding == "identity":
	case encoding != "gzip" || kind.isForm():
		// Most form parsers ignore the header, and would find fields in the packed bytes.
		return errEncoding
	default:
		if text, f = gunzip(text, limit); f != nil {
			return f
		}
	}
	if kind == kindMultipart {
		return b.parseMultipart(contentType, in.maxBody())
	}
	b.text = bytes.TrimPrefix(text, byteOrderMark)
	return b.parseText(kind)
}

func gunzip(packed []byte, limit int64) ([]byte, *Fault) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, errBroken
	}
	text, err := io.ReadAll(io.LimitReader(r, limit+1))
	switch {
	case err != nil:
		return nil, errBroken
	case int64(len(text)) > limit:
		return nil, errTooLarge
	}
	return text, nil
}

// allowCharset reports whether every charset that a Content-Type could be taken
// to name can be read.
func (b *body) allowCharset(contentType string) bool {
	for param := range strings.SplitSeq(contentType, ";") {
		name, charset, _ := strings.Cut(param, "=")
		if !strings.Contains(strings.ToLower(name), "charset") {
			continue
		}
		switch strings.ToLower(strings.Trim(charset, "\"' \t")) {
		case "utf-8", "utf8":
		case "us-ascii", "iso-8859-1", "latin1", "windows-1252":
			b.latin = true
		default:
			return false
		}
	}
	return true
}

// parseText reads the body in each way that an application might: as its type
// says and, since many ignore the type, as JSON if it looks like it.
func (b *body) parseText(kind kind) *Fault {
	if wide(b.text) {
		return errCharset
	}
	start := bytes.TrimSpace(b.text)
	if len(start) == 0 {
		return nil
	}
	b.isJSON = kind == kindJSON || startsJSON(start) || start[0] == '[' && jsontext.Value(start).IsValid(jsontext.AllowDuplicateNames(true))
	var rest []byte
	valid := true
	switch {
	case b.isJSON:
		rest, valid = members(b.text, func(f field) bool {
			f.loose = kind != kindJSON
			return b.add(f)
		})
	case kind != kindForm:
		return errMediaType
	}
	if kind == kindForm {
		pairs(string(b.text), b.add)
	}
	switch {
	case len(b.fields) > maxFields:
		return errManyFields
	case start[0] == '[' && b.isJSON, valid && len(bytes.TrimSpace(rest)) > 0:
		return errBatch
	case !valid:
		return errJSON
	}
	return nil
}

// startsJSON reports whether text opens an object, or a comment, which some
// parsers allow before one.
func startsJSON(text []byte) bool {
	return bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("/*")) || bytes.HasPrefix(text, []byte("//"))
}

// wide reports whether text could be JSON in UTF-16 or UTF-32, which some parsers detect.
func wide(text []byte) bool {
	return bytes.HasPrefix(trimBlank(text), []byte("{\x00"))
}

func (b *body) add(f field) bool {
	b.fields = append(b.fields, f)
	return len(b.fields) <= maxFields
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
