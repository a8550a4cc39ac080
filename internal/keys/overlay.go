package keys

import (
	"bytes"
	"strings"
)

// appendOverlay appends what a framework that lays the body over the query could
// find at path. A body that none would take for fields is left unread.
func (in *Input) appendOverlay(dst []value, path string) ([]value, *Fault) {
	if !in.overlays() {
		return dst, nil
	}
	if f := in.load().fault; f != nil && f != errBatch && f != errMediaType {
		return dst, f
	}
	return in.appendFields(dst, path)
}

func (in *Input) overlays() bool {
	contentType := in.Header.Get("Content-Type")
	switch {
	case in.HTTP == nil || !in.hasBody():
		return false
	case in.kind().isForm():
		return contentType != "" || in.isPost()
	}
	// Laravel looks for these anywhere in the type, and Rails knows text/x-json.
	contentType = strings.ToLower(contentType)
	namesJSON := strings.Contains(contentType, "/json") || strings.Contains(contentType, "+json") || strings.Contains(contentType, "/x-json")
	return namesJSON && in.opening() == opensObject
}

// opening is what the first bytes of a body could be the start of.
type opening uint8

const (
	opensUnknown opening = iota
	opensOther
	opensList
	opensObject // or too little shows to rule one out
)

const maxOpening = 512

// opening reads no more of the body than it takes to tell, so that an upload or
// a stream that is not JSON goes on flowing.
func (in *Input) opening() opening {
	b := &in.body
	switch {
	case b.opening != opensUnknown:
	case in.HTTP == nil || !in.hasBody():
		b.opening = opensOther
	case in.Header["Content-Encoding"] != nil:
		b.opening = opensObject
	default:
		head := make([]byte, 0, maxOpening)
		var err error
		for b.opening == opensUnknown {
			var n int
			n, err = in.HTTP.Body.Read(head[len(head):cap(head)])
			head = head[:len(head)+n]
			b.opening = openingOf(head, err != nil || len(head) == cap(head))
		}
		putBack(in.HTTP, bytes.NewReader(head), err)
	}
	return b.opening
}

// openingOf returns opensUnknown only if more of head can be had.
func openingOf(head []byte, final bool) opening {
	start := bytes.TrimSpace(bytes.TrimPrefix(head, byteOrderMark))
	switch {
	case startsJSON(start) || wide(head):
		return opensObject
	case bytes.HasPrefix(start, []byte("[")):
		return opensList
	case len(trimBlank(head)) > 1 || bytes.Contains(head, []byte("\x00\x00\x00\x00")):
		return opensOther
	case final:
		return opensObject
	}
	return opensUnknown
}

// trimBlank drops what can stand before JSON in UTF-8, UTF-16 or UTF-32.
func trimBlank(text []byte) []byte {
	for len(text) > 0 && strings.IndexByte("\x00\xef\xbb\xbf\xfe\xff \t\r\n", text[0]) >= 0 {
		text = text[1:]
	}
	return text
}
