package scaffold_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/aforo-go/aforo/internal/scaffold"
)

type object = map[string]any

// sketch returns the draft for one operation, written as "METHOD PATH WORD...". A
// word is a field of the body (a.b if nested, ?a in the query, a! if required,
// a=x,y with its values), @ID, or +bearer. "{}" is a body without fields.
func sketch(t *testing.T, line string) *scaffold.Draft {
	t.Helper()
	words := strings.Fields(line)
	op, body, params := object{"responses": object{"200": object{}, "400": object{}}}, object{}, []object{}
	for _, name := range regexp.MustCompile(`\{(\w+)\}`).FindAllStringSubmatch(words[1], -1) {
		params = append(params, object{"name": name[1], "in": "path", "required": true})
	}
	for _, word := range words[2:] {
		name, values, _ := strings.Cut(word, "=")
		name, required := strings.CutSuffix(name, "!")
		value := object{"type": "string"}
		if values != "" {
			value["enum"] = strings.Split(values, ",")
		}
		switch name[0] {
		case '@':
			op["operationId"] = name[1:]
		case '+':
			op["security"] = []object{{name[1:]: []string{}}}
		case '?':
			params = append(params, object{"name": name[1:], "in": "query", "required": required, "schema": value})
		default:
			op["requestBody"] = object{"content": object{"application/json": object{"schema": body}}}
			if name != "{}" {
				put(body, strings.Split(name, "."), value, required)
			}
		}
	}
	op["parameters"] = params
	data, err := json.Marshal(object{
		"openapi": "3.0.3", "paths": object{words[1]: object{strings.ToLower(words[0]): op}},
		"components": object{"securitySchemes": object{"bearer": object{"type": "http", "scheme": "bearer"}}},
	})
	file := filepath.Join(t.TempDir(), "api.json")
	if err == nil {
		err = os.WriteFile(file, data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return draft(t, file)
}

func put(schema object, path []string, value object, required bool) {
	if schema["properties"] == nil {
		schema["properties"], schema["required"] = object{}, []string{}
	}
	if required {
		schema["required"] = append(schema["required"].([]string), path[0])
	}
	properties := schema["properties"].(object)
	if len(path) == 1 {
		properties[path[0]] = value
		return
	}
	if properties[path[0]] == nil {
		properties[path[0]] = object{}
	}
	put(properties[path[0]].(object), path[1:], value, required)
}

func TestOperationsInTheStylesOfFrameworks(t *testing.T) {
	data, err := os.ReadFile("testdata/styles.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		operation, want, ok := strings.Cut(strings.TrimSpace(line), " -> ")
		if !ok {
			continue
		}
		var got []string
		p := parse(t, sketch(t, operation))
		for _, r := range p.Rules[1:] {
			words := []string{strings.Split(r.Name, "-")[0]}
			if k := p.Key(r.Limits[0].By[0]); k != nil {
				words = append(words, k.From...)
			}
			got = append(got, strings.Join(words, " "))
		}
		if got == nil {
			got = []string{"nothing"}
		}
		if got := strings.Join(got, "; "); got != want {
			t.Errorf("%s\n\tgot %s, want %s", operation, got, want)
		}
	}
}
