package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/slip"
)

// A shape is one way of writing a T in a file. It both reads the value and
// describes it to editors, so that the two agree.
type shape[T any] struct {
	// expected completes "expected …" when a value has another shape.
	expected string
	kinds    []nodeKind
	read     func(r *report, n *node, into *T)
	schema   schema
}

// decode reads n into a value that must not move afterwards: the report knows
// it by its address.
func (s shape[T]) decode(r *report, n *node, into *T) {
	if _, ok := r.places[into]; !ok {
		r.places[into] = n.pos
	}
	if slices.Contains(s.kinds, n.kind) {
		s.read(r, n, into)
		return
	}
	r.broken[into] = true
	switch n.kind {
	case emptyNode:
		r.add(n.pos, "the value is missing; expected %s", s.expected)
	case scalarNode:
		r.add(n.pos, "expected %s, not a single value", s.expected)
	case listNode:
		r.add(n.pos, "expected %s, not a list", s.expected)
	case mappingNode:
		r.add(n.pos, "expected %s, not a mapping", s.expected)
	case brokenNode:
	}
}

// scalar is a single value, read by parse.
func scalar[T any](expected string, s schema, parse func(string) (T, error)) shape[T] {
	return shape[T]{expected, []nodeKind{scalarNode}, func(r *report, n *node, into *T) {
		value, err := parse(n.text)
		if strings.TrimSpace(n.text) == "" {
			err = fmt.Errorf("the value is empty; expected %s", expected)
		}
		if err != nil {
			r.add(n.pos, "%v", err)
			r.broken[into] = true
			return
		}
		*into = value
	}, s}
}

func text(expected string) shape[string] {
	return scalar(expected, schema{Type: "string"}, func(s string) (string, error) { return s, nil })
}

// word is one of a few words. Validation checks which, as it must for Go.
func word[T ~string](choices []string) shape[T] {
	return scalar(oneOf(choices), schema{Enum: choices}, func(s string) (T, error) { return T(s), nil })
}

func whole[T int | int64](least, most int64) shape[T] {
	return scalar("a whole number", schema{Type: "integer", Minimum: &least, Maximum: most}, func(s string) (T, error) {
		n, err := parseWhole(s)
		return T(n), err
	})
}

// either chooses between two shapes by the kind of node.
func either[T any](a, b shape[T]) shape[T] {
	return shape[T]{a.expected + ", or " + b.expected, slices.Concat(a.kinds, b.kinds), func(r *report, n *node, into *T) {
		if slices.Contains(a.kinds, n.kind) {
			a.read(r, n, into)
		} else {
			b.read(r, n, into)
		}
	}, schema{AnyOf: []schema{a.schema, b.schema}}}
}

// list is a list of items, or one item alone.
func list[T any](item shape[T]) shape[[]T] {
	return shape[[]T]{item.expected + ", or a list of them", []nodeKind{scalarNode, listNode}, func(r *report, n *node, into *[]T) {
		items := n.items
		if n.kind == scalarNode {
			items = []*node{n}
		}
		if len(items) == 0 {
			r.add(n.pos, "the list is empty; add %s, or remove the field", item.expected)
			r.broken[into] = true
		}
		*into = make([]T, len(items))
		for i, n := range items {
			item.decode(r, n, &(*into)[i])
		}
	}, schema{AnyOf: []schema{item.schema, {Type: "array", Items: &item.schema, MinItems: 1}}}}
}

// optional is a value that is nil unless it is written.
func optional[T any](s shape[T]) shape[*T] {
	return shape[*T]{s.expected, s.kinds, func(r *report, n *node, into **T) {
		*into = new(T)
		s.decode(r, n, *into)
	}, s.schema}
}

// placed is an optional value that remembers its position.
func placed[T any](s shape[T], pos func(*T) *Position) shape[*T] {
	outer := optional(s)
	return shape[*T]{s.expected, s.kinds, func(r *report, n *node, into **T) {
		outer.read(r, n, into)
		*pos(*into) = n.pos
	}, s.schema}
}

// part is a T of which only one field is written, without its name.
func part[T, V any](s shape[V], at func(*T) *V) shape[T] {
	return shape[T]{s.expected, s.kinds, func(r *report, n *node, into *T) { s.decode(r, n, at(into)) }, s.schema}
}

// named is a mapping from names of the user's choice to items, kept in order.
// label returns the fields of an item that take its name and position.
func named[T any](expected string, item shape[T], label func(*T) (*string, *Position)) shape[[]T] {
	return shape[[]T]{expected, []nodeKind{mappingNode, emptyNode}, func(r *report, n *node, into *[]T) {
		r.broken[into] = n.partial
		if n.kind == emptyNode {
			return
		}
		entries := withoutStrays(r, n.entries, item.kinds)
		*into = make([]T, len(entries))
		for i, e := range entries {
			value := &(*into)[i]
			name, pos := label(value)
			*name, *pos = e.name, e.pos
			r.places[name], r.places[value] = e.pos, e.pos
			item.decode(r, e.value, value)
		}
	}, schema{AnyOf: []schema{{Type: "object", Additional: item.schema}, {Type: "null"}}}}
}

// withoutStrays reports once, and leaves out, the fields that were meant for the
// empty entry above them but are not indented under it.
func withoutStrays(r *report, entries []entry, kinds []nodeKind) []entry {
	var kept []entry
	for i := 0; i < len(entries); i++ {
		e, first := entries[i], i+1
		for e.value.kind == emptyNode && i+1 < len(entries) && entries[i+1].value.kind != emptyNode && !slices.Contains(kinds, entries[i+1].value.kind) {
			i++
		}
		if i >= first {
			e.value = &node{kind: brokenNode}
			r.add(entries[first].pos, "%s lines up with %s; indent the fields that belong to it", quote(entries[first].name), quote(e.name))
		}
		kept = append(kept, e)
	}
	return kept
}

// A field is one line of the table of a T's fields.
type field[T any] struct {
	name   string
	read   func(r *report, n *node, into *T)
	schema schema
}

func define[T, V any](name string, s shape[V], at func(*T) *V, doc string) field[T] {
	s.schema.Description = doc
	return field[T]{name, func(r *report, n *node, into *T) { s.decode(r, n, at(into)) }, s.schema}
}

// object is a mapping of known fields.
func object[T any](expected string, fields ...field[T]) shape[T] {
	s := schema{Type: "object", Properties: map[string]schema{}, Additional: false}
	var names []string
	for _, f := range fields {
		names = append(names, f.name)
		s.Properties[f.name] = f.schema
	}
	return shape[T]{expected, []nodeKind{mappingNode}, func(r *report, n *node, into *T) {
		r.broken[into] = r.broken[into] || n.partial
		given := make([]bool, len(fields))
		var unknown []entry
		for _, e := range n.entries {
			if i := slices.Index(names, e.name); i >= 0 {
				given[i] = true
				fields[i].read(r, e.value, into)
			} else {
				unknown = append(unknown, e)
			}
		}
		for _, e := range unknown {
			if r.full() {
				return
			}
			r.add(e.pos, "unknown field %s; %s", quote(e.name), unknownFieldRemedy(e, names))
			// Reading a slip as the field that was meant finds the mistakes inside it too.
			if i := slices.Index(names, slip.Closest(e.name, names)); i >= 0 && !given[i] && e.value.kind != emptyNode {
				given[i] = true
				fields[i].read(r, e.value, into)
			} else {
				r.broken[into] = true
			}
		}
	}, s}
}

func unknownFieldRemedy(e entry, names []string) string {
	switch {
	case strings.Contains(e.name, ":"):
		return "put a space after the colon"
	case e.value.kind == emptyNode && slip.Closest(e.name, names) == "":
		return "if it belongs to the value before it, write a list as [a, b] and a number without commas"
	}
	return suggest(e.name, names)
}
