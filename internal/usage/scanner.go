package usage

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxDepth = 16  // values nested deeper are passed over
	maxText  = 128 // and so are longer names and values
	// noName stands in a path for an array's index, or a name that no path can spell.
	noName = 0
)

// A visitor is told what a scanner finds. Its arguments are borrowed.
type visitor interface {
	begin()
	// value gives a scalar's text, without quotes, and its path, as a.b.
	value(path, text []byte)
	// weigh gives the weight of a scalar of any length.
	weigh(path []byte, weight int64)
	// end follows begin only if the document was whole.
	end()
}

// scanner finds the scalars in a sequence of JSON documents, written to it in
// pieces of any size. Unlike a decoder it holds no whole token, for one string
// may be an image of many megabytes. It follows structure and does not
// validate, but text outside any document stops it until reset.
type scanner struct {
	visitor visitor

	depth  int
	frames [maxDepth]frame
	path   []byte
	text   []byte // the token being read, up to maxText+1 bytes
	weight int64  // of the whole token

	inString, escaped bool
	wantName          bool
	stopped           bool
}

type frame struct {
	object bool
	start  int // where its member's name begins in path
}

// idle reports whether the scanner is between documents.
func (s *scanner) idle() bool { return s.depth == 0 }

// reset drops a document that is under way.
func (s *scanner) reset() { *s = scanner{visitor: s.visitor, path: s.path[:0], text: s.text[:0]} }

func (s *scanner) Write(p []byte) (int, error) {
	s.scan(p)
	return len(p), nil
}

func (s *scanner) scan(p []byte) {
	for len(p) > 0 && !s.stopped {
		if s.inString {
			p = s.scanString(p)
			continue
		}
		switch c := p[0]; c {
		case ' ', '\t', '\r', '\n', ':':
			s.endLiteral()
		case '{', '[':
			s.open(c == '{')
		case '}', ']':
			s.endLiteral()
			s.close()
		case ',':
			s.endLiteral()
			s.wantName = s.tracked() && s.frames[s.depth-1].object
		case '"':
			s.inString, s.stopped = true, s.idle()
		default:
			if s.idle() {
				s.stopped = !inByteOrderMark(c)
			} else {
				s.keep(p[:1])
			}
		}
		p = p[1:]
	}
}

func inByteOrderMark(c byte) bool { return c == 0xEF || c == 0xBB || c == 0xBF }

// scanString reads up to a string's end or next escape, and returns the rest of p.
func (s *scanner) scanString(p []byte) []byte {
	if s.escaped {
		s.escaped = false
		s.keep(p[:1])
		return p[1:]
	}
	for i, c := range p {
		switch c {
		case '\\':
			s.escaped = true
			s.weight-- // it and the next byte are one character
			s.keep(p[:i+1])
			return p[i+1:]
		case '"':
			s.inString = false
			s.keep(p[:i])
			s.endToken()
			return p[i+1:]
		}
	}
	s.keep(p)
	return nil
}

func (s *scanner) keep(p []byte) {
	s.weight += weight(p)
	s.text = append(s.text, p[:min(len(p), maxText+1-len(s.text))]...)
}

func (s *scanner) tracked() bool { return s.depth > 0 && s.depth <= maxDepth }

func (s *scanner) open(object bool) {
	if s.idle() {
		s.visitor.begin()
	}
	s.depth++
	s.wantName = object && s.tracked()
	if !s.tracked() {
		return
	}
	if s.depth > 1 {
		s.path = append(s.path, '.')
	}
	s.frames[s.depth-1] = frame{object, len(s.path)}
	s.path = append(s.path, noName)
}

func (s *scanner) close() {
	if s.idle() {
		s.stopped = true
		return
	}
	if s.tracked() {
		s.path = s.path[:max(0, s.frames[s.depth-1].start-1)]
	}
	s.depth--
	s.wantName = false
	if s.idle() {
		s.visitor.end()
	}
}

func (s *scanner) endLiteral() {
	if len(s.text) > 0 {
		s.endToken()
	}
}

func (s *scanner) endToken() {
	text, weight := s.text, s.weight
	s.text, s.weight = s.text[:0], 0
	switch {
	case s.wantName:
		s.wantName = false
		s.path = appendName(s.path[:s.frames[s.depth-1].start], text)
	case s.tracked():
		s.visitor.weigh(s.path, weight)
		if len(text) <= maxText {
			s.visitor.value(s.path, text)
		}
	}
}

func appendName(path, name []byte) []byte {
	var err error
	long := len(name) > maxText
	if !long && bytes.IndexByte(name, '\\') >= 0 {
		name, err = jsontext.AppendUnquote(nil, `"`+string(name)+`"`)
	}
	if long || err != nil || bytes.IndexByte(name, '.') >= 0 {
		return append(path, noName)
	}
	return append(path, name...)
}
