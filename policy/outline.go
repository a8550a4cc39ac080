package policy

import (
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// The YAML parser takes time that is quadratic in the entries of a block
// mapping, in the depth of nesting and in the number of empty values. This file
// stands between it and the lexer: it bounds the last two, and folds a long
// mapping into short ones, each under a made-up key, which unfold undoes.

const (
	foldEvery = 128
	foldKey   = "\x00" // no file holds one
)

// spread doubles every line and column, to leave room for the tokens of a fold.
func spread(tokens token.Tokens) token.Tokens {
	for _, t := range tokens {
		t.Position = &token.Position{Line: 2 * t.Position.Line, Column: 2 * t.Position.Column}
	}
	return tokens
}

// positionOf returns where a spread token is in the file.
func positionOf(t *token.Token) Position {
	if t == nil || t.Position == nil {
		return Position{}
	}
	return Position{Line: t.Position.Line / 2, Column: max(1, t.Position.Column/2)}
}

// A level is a column at which lines of the file start.
type level struct{ column, keys int }

// outline returns tokens with long mappings folded, or reports a bound that they pass.
func outline(r *report, tokens token.Tokens) token.Tokens {
	var (
		folded  = make(token.Tokens, 0, len(tokens))
		blocks  []level
		flows   []token.Type
		empties int
	)
	for i, t := range tokens {
		before, after := typeAt(tokens, i-1), typeAt(tokens, i+1)
		isKey := after == token.MappingValueType
		startsLine := i == 0 || tokens[i-1].Position.Line < t.Position.Line && !startsText(tokens[i-1])
		if len(flows) == 0 && (startsLine || before == token.SequenceEntryType || before == token.MappingKeyType) {
			column := t.Position.Column
			deeper := len(blocks) == 0 || blocks[len(blocks)-1].column < column
			if !deeper && awaitsValue(before) && (before != token.MappingValueType || t.Type != token.SequenceEntryType) {
				empties++
			}
			for len(blocks) > 0 && blocks[len(blocks)-1].column > column {
				blocks = blocks[:len(blocks)-1]
			}
			if len(blocks) == 0 || blocks[len(blocks)-1].column < column {
				blocks = append(blocks, level{column: column})
			}
			folded = blocks[len(blocks)-1].fold(folded, t, isKey)
		}
		if len(flows) > 0 && (after == token.CollectEntryType || after == token.MappingEndType) {
			loneKey := flows[len(flows)-1] == token.MappingStartType && (before == token.MappingStartType || before == token.CollectEntryType)
			if loneKey || awaitsValue(t.Type) {
				empties++
			}
		}
		if step := flowStep(t); step > 0 {
			flows = append(flows, t.Type)
		} else if step < 0 && len(flows) > 0 {
			flows = flows[:len(flows)-1]
		}
		switch {
		case len(blocks)+len(flows) > maxDepth:
			r.add(positionOf(t), "nested more than %d levels deep; check the brackets and indentation before this", maxDepth)
		case empties > maxEmpty:
			r.add(positionOf(t), "more than %d values are missing up to here; is this a policy file?", maxEmpty)
		case isKey && len(t.Value) > maxKey:
			r.add(positionOf(t), "the text before the colon is longer than %d bytes; is this a policy file?", maxKey)
		default:
			folded = append(folded, t)
			continue
		}
		return nil
	}
	return folded
}

// fold moves t, the first token of a line at this level, under the current
// fold, and appends to tokens the key of a new fold when one is due.
func (l *level) fold(tokens token.Tokens, t *token.Token, isKey bool) token.Tokens {
	if isKey {
		if l.keys++; l.keys%foldEvery == 0 {
			pos := token.Position{Line: t.Position.Line - 1, Column: l.column}
			tokens = append(tokens, token.String(foldKey, foldKey, new(pos)), token.MappingValue(new(pos)))
		}
	}
	if l.keys >= foldEvery {
		t.Position.Column++
	}
	return tokens
}

// unfold returns the entries of a mapping as the file has them.
func unfold(mapping *ast.MappingNode) []*ast.MappingValueNode {
	var pairs []*ast.MappingValueNode
	for _, pair := range mapping.Values {
		if inner, ok := pair.Value.(*ast.MappingNode); ok && pair.Key.GetToken().Origin == foldKey {
			pairs = append(pairs, inner.Values...)
		} else {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

func typeAt(tokens token.Tokens, i int) token.Type {
	if i < 0 || i >= len(tokens) {
		return token.UnknownType
	}
	return tokens[i].Type
}

// flowStep is 1 for an opening bracket and -1 for a closing one.
func flowStep(t *token.Token) int {
	switch t.Type {
	case token.MappingStartType, token.SequenceStartType:
		return 1
	case token.MappingEndType, token.SequenceEndType:
		return -1
	}
	return 0
}

func awaitsValue(t token.Type) bool {
	return t == token.MappingValueType || t == token.SequenceEntryType || t == token.MappingKeyType
}

// startsText reports whether t is the | or > of a block of text.
func startsText(t *token.Token) bool {
	return t.Type == token.LiteralType || t.Type == token.FoldedType
}
