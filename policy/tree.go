package policy

import (
	"strings"

	"github.com/goccy/go-yaml/ast"
)

// A node is a YAML value with its aliases and merge keys resolved. A scalar
// stays as it was typed: the field decides what it means, so region: NO is Norway.
type node struct {
	kind    nodeKind
	pos     Position
	text    string
	items   []*node
	entries []entry
	// size is about how many bytes the value takes with its aliases written out.
	size int
	// partial says that entries were lost to a mistake, already reported.
	partial bool
}

type nodeKind int

const (
	emptyNode nodeKind = iota
	scalarNode
	listNode
	mappingNode
	brokenNode // its mistake has been reported
)

type entry struct {
	name  string
	pos   Position
	value *node
}

// A treeBuilder turns the parser's syntax tree into nodes.
type treeBuilder struct {
	*report
	anchors map[string]*node
	// repeated is the size of all that aliases have stood for so far.
	repeated int
}

func (b *treeBuilder) build(syntax ast.Node) *node {
	// The least that a value takes in a file, with its separators.
	const overhead = 4
	if syntax == nil {
		return &node{}
	}
	n := &node{pos: positionOf(syntax.GetToken()), size: overhead}
	switch s := syntax.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		n = b.build(s.Value)
		b.anchors[s.Name.GetToken().Value] = n
	case *ast.AliasNode:
		return b.alias(s.Value.GetToken().Value, n.pos)
	case *ast.MappingKeyNode:
		return b.build(s.Value)
	case *ast.SequenceNode:
		n.kind = listNode
		for _, value := range s.Values {
			item := b.build(value)
			n.items = append(n.items, item)
			n.size += item.size
		}
	case *ast.MappingNode:
		b.mapping(n, s)
	case *ast.LiteralNode:
		n.kind, n.text = scalarNode, strings.TrimSpace(s.Value.Value)
	default:
		n.kind, n.text = scalarNode, syntax.GetToken().Value
	}
	n.size += len(n.text)
	return n
}

func (b *treeBuilder) reject(pos Position, format string, args ...any) *node {
	b.add(pos, format, args...)
	return &node{kind: brokenNode, pos: pos}
}

func (b *treeBuilder) alias(name string, pos Position) *node {
	target := b.anchors[name]
	if target == nil {
		return b.reject(pos, "no anchor %s comes before this alias; define it above, or quote a value that starts with *", quote("&"+name))
	}
	if b.repeated > maxExpanded {
		return &node{kind: brokenNode, pos: pos}
	}
	if b.repeated += target.size; b.repeated > maxExpanded {
		return b.reject(pos, "aliases repeat more than %d MiB of the file; use fewer, or smaller anchors", maxExpanded>>20)
	}
	return target
}

// mapping fills n. A merged entry stands where its merge key does, and yields
// to the mapping's own entries and to earlier merges.
func (b *treeBuilder) mapping(n *node, syntax *ast.MappingNode) {
	n.kind = mappingNode
	var written []entry
	lines := map[string]int{}
	for i, pair := range unfold(syntax) {
		key, value := b.build(pair.Key), b.build(pair.Value)
		if i == 0 && !syntax.IsFlowStyle {
			n.pos = key.pos
		}
		n.size += key.size + value.size
		if value.kind == emptyNode {
			value = &node{pos: key.pos}
		}
		line, repeated := lines[key.text]
		switch {
		case key.kind != scalarNode:
			n.partial = true
			if key.kind != brokenNode {
				b.add(key.pos, "a name is expected before the colon; quote it if it is null or ~")
			}
		case repeated && key.text != mergeKey:
			b.add(key.pos, "%s is already given on line %d; remove or rename one of them", quote(key.text), line)
		default:
			lines[key.text] = key.pos.Line
			written = append(written, entry{key.text, key.pos, value})
		}
	}
	for _, e := range written {
		if e.name == mergeKey {
			b.merge(n, e, lines)
		} else {
			n.entries = append(n.entries, e)
		}
	}
}

const mergeKey = "<<"

func (b *treeBuilder) merge(n *node, merge entry, taken map[string]int) {
	sources := []*node{merge.value}
	if merge.value.kind == listNode {
		sources = merge.value.items
	}
	for _, source := range sources {
		n.partial = n.partial || source.partial || source.kind != mappingNode
		if source.kind != mappingNode && source.kind != brokenNode {
			b.add(merge.pos, "<< merges mappings only; point it at an anchor such as &base {by: ip}")
		}
		for _, e := range source.entries {
			if _, ok := taken[e.name]; !ok {
				taken[e.name] = e.pos.Line
				n.entries = append(n.entries, e)
			}
		}
	}
}
