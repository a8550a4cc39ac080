package openapi

import (
	"maps"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// Field is a single value that a request may carry.
type Field struct {
	Name string
	// Source is where a key would read it: body.user.email, query.q or param.id.
	Source string
	// Required says that every request has it, whichever of its shapes it takes.
	Required bool
	Format   string
	Enum     []string
}

// Bounds on the walk of one body, whose schemas may refer to each other without end.
const (
	maxDepth   = 4
	maxSchemas = 400
)

// Fields returns the operation's parameters, then the fields of its JSON or form
// body, the shallowest first.
func (op *Operation) Fields() []Field {
	var fields []Field
	for _, ref := range op.params {
		if ref == nil || ref.Value == nil {
			continue
		}
		p := ref.Value
		var spread []Field
		if p.In == "query" && p.Style == "" {
			// By default an object's properties are each a parameter of their own.
			spread = (&walk{left: 1}).object("query", p.Schema, nil)
		}
		for _, f := range spread {
			f.Required = f.Required && p.Required
			fields = append(fields, f)
		}
		if prefix := map[string]string{"query": "query.", "path": "param."}[p.In]; prefix != "" && spread == nil {
			fields = append(fields, field(prefix+p.Name, p.Name, p.Required, p.Schema))
		}
	}
	var shapes [][]Field
	for _, mediaType := range slices.Sorted(maps.Keys(op.content())) {
		if media := op.content()[mediaType]; media != nil && readable(mediaType) {
			w := walk{left: maxSchemas}
			shapes = append(shapes, w.object("body", media.Schema, nil))
		}
	}
	body := either(shapes)
	slices.SortStableFunc(body, func(a, b Field) int { return strings.Count(a.Source, ".") - strings.Count(b.Source, ".") })
	return append(fields, body...)
}

// Unreadable returns a type of body that the operation takes and that no key
// can be read from, or "".
func (op *Operation) Unreadable() string {
	for _, mediaType := range slices.Sorted(maps.Keys(op.content())) {
		if !readable(mediaType) {
			return mediaType
		}
	}
	return ""
}

func (op *Operation) content() openapi3.Content {
	if op.body == nil || op.body.Value == nil {
		return nil
	}
	return op.body.Value.Content
}

func readable(mediaType string) bool {
	return strings.Contains(mediaType, "json") || strings.Contains(mediaType, "form") || mediaType == "*/*"
}

func field(source, name string, required bool, schema *openapi3.SchemaRef) Field {
	f := Field{Name: name, Source: source, Required: required}
	if schema != nil && schema.Value != nil {
		f.Format = schema.Value.Format
		for _, value := range append(slices.Clip(schema.Value.Enum), schema.Value.Const) {
			if text, ok := value.(string); ok {
				f.Enum = append(f.Enum, text)
			}
		}
	}
	return f
}

type walk struct {
	left int
	open []*openapi3.Schema // those being walked, to stop at a cycle
}

// object returns the fields of a schema. inherited lists the names that the
// schemas around it require.
func (w *walk) object(prefix string, ref *openapi3.SchemaRef, inherited []string) []Field {
	if w.left--; w.left < 0 || ref == nil || ref.Value == nil || slices.Contains(w.open, ref.Value) {
		return nil
	}
	s := ref.Value
	w.open = append(w.open, s)
	defer func() { w.open = w.open[:len(w.open)-1] }()

	required := slices.Concat(inherited, s.Required)
	for _, part := range s.AllOf {
		if part != nil && part.Value != nil {
			required = append(required, part.Value.Required...)
		}
	}
	var fields, nested []Field
	names := slices.Sorted(maps.Keys(s.Properties))
	for _, name := range names {
		if p := s.Properties[name]; isValue(p) {
			fields = append(fields, field(prefix+"."+name, name, slices.Contains(required, name), p))
		}
	}
	for _, part := range s.AllOf {
		fields = append(fields, w.object(prefix, part, required)...)
	}
	var shapes [][]Field
	for _, shape := range slices.Concat(s.OneOf, s.AnyOf) {
		if shape != nil && shape.Value != nil && !shape.Value.Type.Is("null") {
			shapes = append(shapes, w.object(prefix, shape, required))
		}
	}
	for _, name := range names {
		if p := s.Properties[name]; !isValue(p) && strings.Count(prefix, ".") < maxDepth-1 {
			for _, f := range w.object(prefix+"."+name, p, nil) {
				f.Required = f.Required && slices.Contains(required, name)
				nested = append(nested, f)
			}
		}
	}
	return slices.Concat(fields, either(shapes), nested)
}

// isValue reports whether a property holds one text or number that a client sends.
func isValue(ref *openapi3.SchemaRef) bool {
	if ref == nil || ref.Value == nil || ref.Value.ReadOnly {
		return false
	}
	structured := func(part *openapi3.SchemaRef) bool {
		if part == nil || part.Value == nil {
			return false
		}
		s := part.Value
		return len(s.Properties) > 0 || s.Type.Includes("object") || s.Type.Includes("array") || s.Type.Is("boolean")
	}
	return !slices.ContainsFunc(slices.Concat(openapi3.SchemaRefs{ref}, ref.Value.AllOf, ref.Value.OneOf, ref.Value.AnyOf), structured)
}

// either merges the shapes that a body may take.
func either(shapes [][]Field) []Field {
	var merged []Field
	index, requiredBy := map[string]int{}, map[string]int{}
	for n, shape := range shapes {
		for _, f := range shape {
			if f.Required && requiredBy[f.Source] == n {
				requiredBy[f.Source]++
			}
			if i, seen := index[f.Source]; seen {
				merged[i].Enum = slices.Compact(slices.Sorted(slices.Values(slices.Concat(merged[i].Enum, f.Enum))))
			} else {
				index[f.Source], merged = len(merged), append(merged, f)
			}
		}
	}
	for i := range merged {
		merged[i].Required = requiredBy[merged[i].Source] == len(shapes)
	}
	return merged
}

// TakesBody reports whether the operation has a body, described or not.
func (op *Operation) TakesBody() bool { return op.body != nil }
