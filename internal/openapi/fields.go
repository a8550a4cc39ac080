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
// body, the shallowest first. The operations of one description must not be
// asked concurrently.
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
			spread = (&walk{catalogue: op.schemas, left: 1}).object("query", p.Schema, nil)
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
			w := walk{catalogue: op.schemas, left: maxSchemas}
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
	*catalogue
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
	own := w.propertiesOf(s)
	fields := slices.Clone(own.values)
	for i := range fields {
		f := &fields[i]
		f.Source, f.Required = prefix+"."+f.Name, slices.Contains(required, f.Name)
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
	parts := [][]Field{fields, either(shapes)}
	if strings.Count(prefix, ".") < maxDepth-1 {
		for _, name := range own.others {
			nested := w.object(prefix+"."+name, s.Properties[name], nil)
			for i := range nested {
				nested[i].Required = nested[i].Required && slices.Contains(required, name)
			}
			parts = append(parts, nested)
		}
	}
	return slices.Concat(parts...)
}

// properties are those of one schema, in order of name.
type properties struct {
	values []Field // without Source and Required, which depend on the way there
	others []string
}

// propertiesOf sorts a schema's properties once, since many bodies may lead to it.
func (c *catalogue) propertiesOf(s *openapi3.Schema) properties {
	own, ok := c.sorted[s]
	if !ok {
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			if p := s.Properties[name]; isValue(p) {
				own.values = append(own.values, field("", name, false, p))
			} else {
				own.others = append(own.others, name)
			}
		}
		c.sorted[s] = own
	}
	return own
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
	if len(shapes) == 0 {
		return nil
	}
	size := len(shapes[0])
	merged, requiredBy, index := make([]Field, 0, size), make([]int, 0, size), make(map[string]int, size)
	for n, shape := range shapes {
		for _, f := range shape {
			i, seen := index[f.Source]
			if seen {
				merged[i].Enum = slices.Compact(slices.Sorted(slices.Values(slices.Concat(merged[i].Enum, f.Enum))))
			} else {
				i = len(merged)
				index[f.Source], merged, requiredBy = i, append(merged, f), append(requiredBy, 0)
			}
			if f.Required && requiredBy[i] == n {
				requiredBy[i]++
			}
		}
	}
	for i := range merged {
		merged[i].Required = requiredBy[i] == len(shapes)
	}
	return merged
}

// TakesBody reports whether the operation has a body, described or not.
func (op *Operation) TakesBody() bool { return op.body != nil }
