package usage

import (
	"bytes"
	"errors"
	"io"
	"net/url"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	bytesPerToken = 4
	// attachmentTokens is about what providers charge for a large image.
	attachmentTokens = 1600
)

// EstimatePrompt guesses how many tokens a request's body holds: one for four
// bytes of ASCII, one for any other character, and a flat figure for each
// attached image, sound or file.
func EstimatePrompt(body []byte) int64 {
	dec := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var sum int64
	var text []byte
	var attachment bool // the last name was one that holds attachments
	for {
		if dec.PeekKind() != '"' {
			switch token, err := dec.ReadToken(); {
			case errors.Is(err, io.EOF):
				return toTokens(sum)
			case err != nil:
				return toTokens(weight(body))
			case token.Kind() == '0': // a prompt may be a list of token ids
				sum += bytesPerToken
			default:
				sum++
			}
			continue
		}
		quoted, err := dec.ReadValue()
		if err != nil {
			return toTokens(weight(body))
		}
		text, _ = jsontext.AppendUnquote(text[:0], quoted) // invalid UTF-8 is replaced
		w := weight(text)
		if kind, n := dec.StackIndex(dec.StackDepth()); kind == '{' && n%2 == 1 {
			attachment = holdsAttachments(text)
		} else if attachment && isBase64(text) {
			w = min(w, attachmentTokens*bytesPerToken)
		}
		sum += w
	}
}

// EstimateForm is EstimatePrompt for a multipart body. Its files count as one attachment.
func EstimateForm(fields url.Values, hasFiles bool) int64 {
	var sum int64
	if hasFiles {
		sum = attachmentTokens * bytesPerToken
	}
	for _, values := range fields {
		for _, value := range values {
			sum += weight([]byte(value))
		}
	}
	return toTokens(sum)
}

func toTokens(weight int64) int64 { return (weight + bytesPerToken - 1) / bytesPerToken }

// weight measures text in bytes of ASCII.
func weight(text []byte) int64 {
	var w int64
	for _, c := range text {
		if c < utf8.RuneSelf {
			w++
		} else if utf8.RuneStart(c) {
			w += bytesPerToken
		}
	}
	return w
}

// holdsAttachments tells members that a provider decodes from those that the
// model reads, where base64 is text like any other.
func holdsAttachments(name []byte) bool {
	switch string(name) {
	case "url", "image_url", "data", "file_data", "images":
		return true
	}
	return false
}

// isBase64 reports whether text is base64, bare or as a data URL.
func isBase64(text []byte) bool {
	const marker = ";base64,"
	if i := bytes.Index(text[:min(len(text), 128)], []byte(marker)); i >= 0 {
		text = text[i+len(marker):]
	}
	return len(bytes.TrimLeft(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=\r\n")) == 0
}
