package accesslog

import (
	"strings"

	"github.com/tidwall/gjson"
)

const (
	maxDepth = 4
	// leafRank puts a nested field that is known only by its last name behind all others.
	leafRank = 1000
)

// json reads one object. Docker's wrapping of a line as {"log":…} is undone.
func (p *parser) json(line string, e *Entry) problem {
	line = strings.TrimSuffix(line, ",")
	if !strings.HasPrefix(line, recordStart) && p.flat(line) && p.values[slotVersion].rank == 0 && p.known() >= 3 {
		return p.named(e)
	}
	if !gjson.Valid(line) {
		return badJSON
	}
	object := gjson.Parse(line)
	if strings.HasPrefix(line, recordStart) {
		return p.record(object, e)
	}
	clear(p.values)
	p.name = p.name[:0]
	p.walk(object, 0, true)
	if p.values[slotVersion].rank == 1 {
		return p.record(object, e)
	}
	if p.known() < 3 {
		if inner := strings.TrimSpace(object.Get("log").Str); inner != "" {
			return p.bare(inner, e)
		}
	}
	return p.named(e)
}

// walk gathers an object's values under their full names, which continue
// p.name. With leaves they count under their last names too: that is never so
// for headers, whose names a client chooses.
func (p *parser) walk(object gjson.Result, depth int, leaves bool) {
	prefix := len(p.name)
	object.ForEach(func(key, v gjson.Result) bool {
		p.name = fold(p.name[:prefix], key.Str)
		if v.IsObject() {
			if depth < maxDepth {
				p.walk(v, depth+1, leaves && !clientNamed(p.name[prefix:]))
			}
			return true
		}
		if b := p.names[string(p.name)]; b != nil {
			p.set(b, 0, scalar(v))
		} else if b := p.names[string(p.name[prefix:])]; b != nil && leaves {
			p.set(b, leafRank*depth, scalar(v))
		}
		return true
	})
}

func clientNamed(object []byte) bool {
	name := string(object)
	return strings.HasSuffix(name, "headers") || name == "query" || name == "params" || name == "cookies" || name == "body"
}

// scalar returns a value as text. A list is joined as the lines of a header are.
func scalar(v gjson.Result) string {
	switch v.Type {
	case gjson.String, gjson.Null:
		return strings.TrimSpace(v.Str)
	case gjson.JSON:
		var items []string
		v.ForEach(func(_, item gjson.Result) bool {
			items = append(items, item.String())
			return true
		})
		return strings.Join(items, ", ")
	default:
		return v.Raw
	}
}
