package keys

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// members yields, repeats included, the members of the JSON object that text
// starts with. If it reads a valid one to its end, it returns what follows.
func members(text []byte, yield func(field) bool) (rest []byte, ok bool) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return nil, false
	}
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return nil, false
		}
		if token.Kind() == '}' {
			return text[dec.InputOffset():], true
		}
		name := token.String()
		raw, err := dec.ReadValue()
		end := int(dec.InputOffset())
		if err != nil || !yield(field{name: name, json: text[end-len(raw) : end]}) {
			return nil, false
		}
	}
}

// appendNested appends what valid JSON holds at path.
func appendNested(dst []value, raw []byte, path string) []value {
	switch raw[0] {
	case '[':
		return append(dst, value{text: string(raw), odd: true})
	case '{':
		members(raw, func(f field) bool {
			dst = f.appendTo(dst, path)
			return true
		})
	}
	return dst
}

// jsonValue turns valid JSON into text. 1e3, 1000.0 and "1000" are one value.
func jsonValue(raw []byte) value {
	switch raw[0] {
	case 'n':
		return value{}
	case '"':
		text, err := jsontext.AppendUnquote(nil, raw)
		return value{text: string(text), odd: err != nil || bytes.ContainsRune(text, utf8.RuneError)}
	case '[', '{':
		return value{text: string(raw), odd: true}
	case 't', 'f':
		return value{text: string(raw), odd: true, scalar: true}
	}
	text := string(raw)
	if !strings.ContainsAny(text, ".eE") && text != "-0" {
		return value{text: text}
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && n == math.Trunc(n) && math.Abs(n) < 1<<53 {
		return value{text: strconv.FormatInt(int64(n), 10)}
	}
	return value{text: text, odd: true, scalar: true}
}
