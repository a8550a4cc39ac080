package policy

import (
	"errors"
	"regexp"
	"slices"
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
	if err != nil || strings.ContainsRune(string(data), 0) {
		r.add(Position{}, "the file is not UTF-8 text; save it as UTF-8")
		return nil
	}
	lines := plainLines(string(data))
	tokens := document(r, spread(tokenize(strings.Join(lines, "\n")+"\n")))
	checkSlips(r, tokens, lines)
	if tokens = outline(r, tokens); len(r.errors) > 0 {
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		explainSyntax(r, err)
		return nil
	}
	var body ast.Node
	if len(file.Docs) > 0 {
		body = file.Docs[0].Body
	}
	if body == nil {
		r.add(Position{}, "the file is empty; a policy needs a rule, such as:"+firstRule)
		return nil
	}
	b := treeBuilder{report: r, anchors: map[string]*node{}}
	return b.build(body)
}

// plainLines splits text into lines whose only blanks are spaces, but for tabs
// that indent content. The lexer refuses other tabs that YAML allows, and
// miscounts the columns of a line that ends in blanks.
func plainLines(text string) []string {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(text), "\n")
	for i, line := range lines {
		line = strings.TrimRight(line, " \t")
		content := strings.TrimLeft(line, " \t")
		if strings.HasPrefix(content, "#") {
			lines[i] = strings.ReplaceAll(line, "\t", " ")
		} else {
			lines[i] = line[:len(line)-len(content)] + strings.ReplaceAll(content, "\t", " ")
		}
	}
	return lines
}

// tokenize hides from the lexer the colons that YAML reads as part of a value.
// It would split {ip: [2001:db8::1]} at them.
func tokenize(text string) token.Tokens {
	const mask = "\ufdd0" // a code point that Unicode keeps for a program's own use
	var masked strings.Builder
	for i := range len(text) {
		afterQuote := i > 0 && (text[i-1] == '"' || text[i-1] == '\'')
		if text[i] == ':' && !afterQuote && i+1 < len(text) && strings.IndexByte(" \n,[]{}", text[i+1]) < 0 {
			masked.WriteString(mask)
		} else {
			masked.WriteByte(text[i])
		}
	}
	tokens := lexer.Tokenize(masked.String())
	for _, t := range tokens {
		t.Value = strings.ReplaceAll(t.Value, mask, ":")
	}
	return tokens
}

// document returns the content of the file's one document. The parser is never
// shown a separator: it drops all that follows an empty document.
func document(r *report, tokens token.Tokens) token.Tokens {
	var content token.Tokens
	ended, directive := false, 0
	for _, t := range tokens {
		switch {
		case t.Type == token.CommentType || t.Position.Line == directive:
		case t.Type == token.DirectiveType && len(content) == 0:
			directive = t.Position.Line
		case t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType:
			ended = len(content) > 0
		case ended:
			r.add(positionOf(t), "a second YAML document starts here; a policy is one document, so remove the --- above and join the two")
			return content
		default:
			content = append(content, t)
		}
	}
	return content
}

var bareStar = regexp.MustCompile(`[:,\[-] *\*( |[,/}\]]|$)`)

// checkSlips reports the common ways to write what is not YAML, or not the YAML
// that was meant. The parser would stop at the first, and name no cause.
func checkSlips(r *report, tokens token.Tokens, lines []string) {
	if i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "<<<<<<< ") }); i >= 0 {
		r.add(Position{Line: i + 1, Column: 1}, "a merge conflict starts here; resolve it")
		return
	}
	flow, starLine := 0, 0
	for i, t := range tokens {
		flow += flowStep(t)
		pos, plain := positionOf(t), t.Type == token.StringType
		first, _ := utf8.DecodeRuneInString(t.Value)
		switch {
		case strings.ContainsRune(t.Value, utf8.RuneError):
			r.add(pos, "this text is not UTF-8; save the file as UTF-8")
			return
		case t.Type == token.InvalidType && tabIndented(lineAt(lines, pos)):
			r.add(pos, "this line is indented with a tab, which YAML forbids; indent the file with spaces")
			return
		case t.Type == token.TagType:
			r.add(pos, "YAML reads %s as a tag, and a policy has none; remove it, or quote the value", quote(t.Value))
		case t.Type == token.SequenceEntryType && flow > 0:
			r.add(pos, "a - item cannot stand inside {…} or […]; close the bracket before it")
			return
		case t.Type == token.AliasType && pos.Line != starLine:
			if starLine = pos.Line; bareStar.MatchString(lineAt(lines, pos)) {
				r.add(pos, "YAML reads a leading * as an alias; write /* for every route, or all for one counter")
			}
		case !plain || i > 0 && startsText(tokens[i-1]):
		case strings.ContainsRune("“”‘’„«", first):
			r.add(pos, `%c is a typographic quote, which YAML reads as a letter; use " instead`, first)
		case flow > 0 && strings.Contains(t.Value, "/") && typeAt(tokens, i+1) == token.MappingStartType && (i == 0 || tokens[i-1].Type != token.MappingEndType):
			r.add(pos, `a route with {braces} needs quotes inside {…} or […], as in "/users/{id}"`)
		case flow > 0 && strings.Contains(t.Value, ": "):
			r.add(pos, "this value runs into the next field; put a comma between them, or quote a value that holds a colon")
		}
	}
}

func lineAt(lines []string, pos Position) string {
	if pos.Line < 1 || pos.Line > len(lines) {
		return ""
	}
	return lines[pos.Line-1]
}

func tabIndented(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, " "), "\t") }

// syntaxRemedies replaces the parser's messages, known by how they start.
var syntaxRemedies = []struct{ start, message string }{
	{"',' or '}'", "a comma or a closing } is missing before this"},
	{"',' or ']'", "a comma or a closing ] is missing before this"},
	{"could not find flow mapping end", "this { is never closed; add }"},
	{"sequence end token", "this [ is never closed; add ]"},
	{"could not find end character", "this quote is never closed; add the closing one"},
	{"mapping value is not allowed", "a colon follows this value; line up the next field with this one, or quote a value that holds a colon"},
	{"value is not allowed", "this does not line up with the fields above; check its indentation, and the brackets before it"},
	{"non-map value", `expected "name: value" here, with a space after the colon`},
	{"unexpected key name", `expected "name: value" here, with a space after the colon`},
	{"'`' is a reserved", "YAML has no backticks; remove a Markdown fence, and quote a value with \" instead"},
	{"found unknown escape", `a backslash starts an escape inside "…"; use '…' instead`},
}

func explainSyntax(r *report, err error) {
	var pos Position
	message := err.Error()
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		pos, message = positionOf(syntax.GetToken()), syntax.GetMessage()
	}
	for _, remedy := range syntaxRemedies {
		if strings.HasPrefix(message, remedy.start) {
			r.add(pos, "%s", remedy.message)
			return
		}
	}
	r.add(pos, "not valid YAML: %s", message)
}
