package openapi_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/aforo-go/aforo/internal/openapi"
)

func write(t testing.TB, dir, name, text string) string {
	t.Helper()
	file := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// outline gives each operation's routes and fields, with a star on those that are required.
func outline(t *testing.T, file string) string {
	t.Helper()
	ops, err := openapi.Read(file)
	if err != nil {
		t.Fatal(err)
	}
	var words []string
	for _, op := range ops {
		words = append(words, fmt.Sprint(op.Routes))
		for _, f := range op.Fields() {
			words = append(words, f.Source+map[bool]string{true: "*"}[f.Required])
		}
	}
	return strings.Join(words, " ")
}

func withBody(schema string) string {
	return "openapi: 3.0.0\npaths:\n  /a:\n    post:\n      requestBody: {content: {application/json: {schema: " + schema + "}}}\n"
}

func TestServersGiveTheBasePath(t *testing.T) {
	for servers, want := range map[string]string{
		`[]`:                                     "[GET /a/{id}]",
		`[{url: "https://x.test:8443/api/v1/"}]`: "[GET /api/v1/a/{id}]",
		`[{url: /api}, {url: "//x.test/api"}]`:   "[GET /api/a/{id}]",
		`[{url: x.test/v1}, {url: v2}]`:          "[GET /v1/a/{id} GET /v2/a/{id}]",
		`[{url: "{root}/v1", variables: {root: {default: "https://x.test/api"}}}]`:               "[GET /api/v1/a/{id}]",
		`[{url: "http://x.test:{port}/{v}", variables: {port: {default: 80}, v: {default: 2}}}]`: "[GET /2/a/{id}]",
		`[{url: "https://x.test/{tenant}"}]`:                                                     "[GET /{tenant}/a/{id}]",
		`[{url: "https://x.test/{tenant}", variables: {tenant: {default: demo}}}]`:               "[GET /{tenant}/a/{id}]",
	} {
		file := write(t, t.TempDir(), "api.yaml", "openapi: 3.0.0\nservers: "+servers+"\npaths: {'/a/{id}': {get: {}}}")
		if got := outline(t, file); got != want {
			t.Errorf("%s: got %s, want %s", servers, got, want)
		}
	}
}

func TestAFieldIsRequiredOnlyIfEveryRequestHasIt(t *testing.T) {
	for schema, want := range map[string]string{
		`{required: [a], properties: {a: {}, b: {}, c: {readOnly: true}, d: {type: array}}}`:                   "body.a* body.b",
		`{properties: {u: {required: [a], properties: {a: {}}}}}`:                                              "body.u.a",
		`{allOf: [{properties: {a: {}}}, {required: [a]}]}`:                                                    "body.a*",
		`{oneOf: [{required: [a, b], properties: {a: {}, b: {}}}, {required: [a], properties: {a: {}}}]}`:      "body.a* body.b",
		`{properties: {a: {}, next: {$ref: "#/paths/~1a/post/requestBody/content/application~1json/schema"}}}`: "body.a",
		`{properties: {description: {required: true, minimum: low}, lost: {$ref: "#/nowhere"}}}`:               "body.description body.lost",
	} {
		if got := outline(t, write(t, t.TempDir(), "api.yaml", withBody(schema))); got != "[POST /a] "+want {
			t.Errorf("%s: got %s, want %s", schema, got, want)
		}
	}
}

func TestAParametersPlaceMayBeInAnyCase(t *testing.T) {
	for text, want := range map[string]string{
		"openapi: 3.0.0\npaths: {/a: {post: {parameters: [{name: u, in: Query}]}}}":                  "query.u",
		"swagger: '2.0'\npaths: {/a: {post: {parameters: [{name: u, in: formdata, type: string}]}}}": "body.u",
	} {
		if got := outline(t, write(t, t.TempDir(), "api.yaml", text)); got != "[POST /a] "+want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestFilesReadTheSameHoweverTheyWereSaved(t *testing.T) {
	text := withBody("{properties: {contraseña: {}}}")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{"\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), wide} {
		if got := outline(t, write(t, t.TempDir(), "api.yaml", saved)); got != "[POST /a] body.contraseña" {
			t.Errorf("%q: got %s", saved, got)
		}
	}
}

func TestReferencesStayInTheDescriptionsFolder(t *testing.T) {
	const schema = "User: {properties: {email: {}}}"
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a reference was fetched") }))
	defer server.Close()
	outer := t.TempDir()
	dir, outside := filepath.Join(outer, "api"), write(t, outer, "outside.yaml", schema)
	write(t, dir, "parts/user.yaml", schema)
	write(t, dir, "notes.txt", schema)
	if got := outline(t, write(t, dir, "api.yaml", withBody(`{$ref: "./parts/user.yaml#/User"}`))); got != "[POST /a] body.email" {
		t.Errorf("a file beside the description gave %s", got)
	}
	refs := []string{server.URL + "/user.yaml", "../outside.yaml", outside, "file://" + outside, "notes.txt"}
	if os.Symlink(outside, filepath.Join(dir, "link.yaml")) == nil {
		refs = append(refs, "link.yaml")
	}
	for _, ref := range refs {
		_, err := openapi.Read(write(t, dir, "api.yaml", withBody(fmt.Sprintf("{$ref: %q}", ref+"#/User"))))
		if err == nil || !strings.Contains(err.Error(), filepath.Base(ref)) {
			t.Errorf("%s: got %v, want a refusal that names it", ref, err)
		}
	}
}

func TestOtherFilesAreRefusedWithTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "OpenAPI 3 or Swagger 2",
		"[1]":                   "OpenAPI 3 or Swagger 2",
		"<html></html>":         "OpenAPI 3 or Swagger 2",
		"rules: {}":             "OpenAPI 3 or Swagger 2",
		"openapi: 3\n\tpaths: ": "line 2",
	} {
		if _, err := openapi.Read(write(t, t.TempDir(), "api.yaml", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzRoutesOfAnyDescriptionAreWellFormed(f *testing.F) {
	f.Add(withBody("{oneOf: [{properties: {a: {}}}]}"))
	f.Add(`{"swagger": "2.0", "basePath": "/v1", "paths": {"/{a}.x/:b": {"get": {"parameters": [{"in": "body", "name": "b"}]}}}}`)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		ops, _ := openapi.Read(write(t, dir, "api.yaml", text))
		for _, op := range ops {
			op.Fields()
			for _, pattern := range op.Routes {
				if pattern.Method != op.Method || pattern.Host != "" {
					t.Errorf("%s %s became %s", op.Method, op.Path, pattern)
				}
			}
		}
	})
}
