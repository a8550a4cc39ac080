package accesslog

import (
	"strings"

	"github.com/tidwall/gjson"
)

// member is a name in a JSON object, and the slots that it fills.
type member struct {
	name     string
	bindings []binding
}

// flat gathers the values of a JSON object with no escapes and nothing nested,
// as most lines are, in one pass. It reports false
// for anything else.
func (p *parser) flat(line string) bool {
	if strings.IndexByte(line, '\\') >= 0 {
		return false
	}
	clear(p.values)
	rest := line[1:]
	for i := range p.members {
		name, after, ok := quoted(skipBlanks(rest))
		if !ok || after == "" || after[0] != ':' {
			return false
		}
		var text string
		if text, rest, ok = quoted(skipBlanks(after[1:])); !ok {
			if text, rest, ok = literal(rest); !ok {
				return false
			}
		}
		m := &p.members[i]
		if m.name != name {
			*m = member{name, p.bindings(name)}
		}
		if m.bindings != nil {
			p.set(m.bindings, 0, strings.TrimSpace(text))
		}
		if rest == "" || rest[0] != ',' {
			return rest == "}"
		}
		rest = rest[1:]
	}
	return false
}

// quoted cuts a string off s, or returns s as the rest.
func quoted(s string) (text, rest string, ok bool) {
	if s != "" && s[0] == '"' {
		if end := strings.IndexByte(s[1:], '"') + 1; end > 0 {
			return s[1:end], s[end+1:], true
		}
	}
	return "", s, false
}

// literal cuts a number, true, false or null off s.
func literal(s string) (text, rest string, ok bool) {
	end := 0
	for ; end < len(s) && s[end] != ',' && s[end] != '}'; end++ {
		if s[end] == '{' || s[end] == '[' {
			return "", s, false
		}
	}
	if text = strings.TrimRight(s[:end], " \t"); text == "null" {
		return "", s[end:], true
	}
	return text, s[end:], text != "" && text[0] > ' ' && gjson.Valid(text)
}
