package policy

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

const firstRule = "\n    rules:\n      flood: {route: /*, by: ip, limit: 1200/1m}"

// readYAML returns the one document in data, or nil after reporting why not.
func readYAML(r *report, data []byte) *node {
	if len(data) > maxFile {
		r.add(Position{}, "the file is larger than %d MiB, the most that a policy may be", maxFile>>20)
		return nil
	}
	data, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(unicode.UTF8.NewDecoder()), norm.NFC), data)
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	if err != nil || strings.ContainsRune(text, 0) {
		r.add(Position{}, "the file is not UTF-8 text; save it as UTF-8")
		return nil
	}
	tokens := lexer.Tokenize(text)
	if checkTokens(r, tokens); len(r.errors) > 0 {
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		explainSyntax(r, text, err)
		return nil
	}
	var root *node
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		b := treeBuilder{report: r, anchors: map[string]*node{}}
		n := b.build(doc.Body)
		if root != nil {
			r.add(n.pos, "a second YAML document starts here; a policy is one document, so remove the --- above and join the two")
			return nil
		}
		root = n
	}
	if root == nil {
		r.add(Position{}, "the file is empty; a policy needs a rule, such as:"+firstRule)
	}
	return root
}

// checkTokens reports what word processors, web pages and old editors leave in a file.
func checkTokens(r *report, tokens token.Tokens) {
	depth := 0
	for _, t := range tokens {
		first, _ := utf8.DecodeRuneInString(t.Value)
		switch plain := t.Type == token.StringType; {
		case t.Type == token.CommentType:
		case strings.ContainsRune(t.Value, utf8.RuneError):
			r.add(positionOf(t), "this text is not UTF-8; save the file as UTF-8")
			return
		case plain && strings.ContainsRune("“”‘’„«", first):
			r.add(positionOf(t), `%c is a typographic quote, which YAML reads as a letter; use " instead`, first)
		case t.Type == token.MappingStartType || t.Type == token.SequenceStartType:
			if depth++; depth > maxDepth {
				r.add(positionOf(t), "nested more than %d levels deep", maxDepth)
				return
			}
		case t.Type == token.MappingEndType || t.Type == token.SequenceEndType:
			depth--
		}
	}
}

var unquotedRoute = regexp.MustCompile(`[{\[].*/\{`)

func explainSyntax(r *report, text string, err error) {
	var syntax yaml.Error
	if !errors.As(err, &syntax) {
		r.add(Position{}, "not valid YAML: %s", quote(err.Error()))
		return
	}
	pos := positionOf(syntax.GetToken())
	if lines := strings.Split(text, "\n"); pos.Line > 0 && pos.Line <= len(lines) && unquotedRoute.MatchString(lines[pos.Line-1]) {
		r.add(pos, `a route with {braces} needs quotes inside {…} or […], as in "/users/{id}"`)
		return
	}
	r.add(pos, "not valid YAML: %s", syntax.GetMessage())
}
