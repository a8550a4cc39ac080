package features

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/aforo-go/aforo/internal/binarytest"
)

// command times the built program, whose output must contain want.
func command(b *testing.B, want string, args ...string) {
	binarytest.Path(b)
	var cpu time.Duration
	for b.Loop() {
		cmd := binarytest.Command(b, args...)
		out, err := cmd.CombinedOutput()
		if !bytes.Contains(out, []byte(want)) {
			b.Fatalf("%v: no %q in %.1000s", err, want, out)
		}
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
}

// description has two operations for each path, and a schema for every two paths.
// Schemas refer to each other. One path in twenty needs a rule of its own.
func description(r random, paths int) object {
	schemas, items := object{}, object{}
	var names []string
	content := func() object {
		return object{"application/json": object{"schema": object{"$ref": "#/components/schemas/" + pick(r, names)}}}
	}
	for i := range paths / 2 {
		properties := object{"email": object{"type": "string", "format": "email"}}
		for range 2 + r.IntN(10) {
			properties[r.word()] = object{"type": pick(r, []string{"string", "integer", "boolean"}), "description": r.prose(40)}
		}
		for range min(i, r.IntN(4)) {
			properties[r.word()] = object{"$ref": "#/components/schemas/" + pick(r, names)}
		}
		names = append(names, "Model"+r.id())
		schemas[names[i]] = object{"type": "object", "required": []string{"email"}, "properties": properties}
	}
	operation := func() object {
		return object{"operationId": r.word() + "_" + r.word(), "summary": r.prose(30), "description": r.prose(200), "responses": object{
			"200": object{"description": r.prose(20), "content": content()}, "401": object{"description": r.prose(20)},
		}}
	}
	for len(items) < paths {
		last := r.word()
		if r.IntN(20) == 0 {
			last = pick(r, []string{"login", "signup", "search", "forgot-password", "verify-otp", "contact"})
		}
		get, post := operation(), operation()
		get["parameters"] = []object{{"name": r.word(), "in": "query", "schema": object{"type": "string"}}}
		post["requestBody"] = object{"content": content()}
		items["/"+r.word()+"/{id}/"+last] = object{
			"get": get, "post": post,
			"parameters": []object{{"name": "id", "in": "path", "required": true, "schema": object{"type": "string"}}},
		}
	}
	return object{"openapi": "3.0.3", "info": object{"title": "Shop", "version": "1"}, "paths": items, "components": object{"schemas": schemas}}
}

func BenchmarkInit(b *testing.B) {
	run := func(format string, encode func(object) []byte) {
		b.Run(format, func(b *testing.B) {
			atSizes(b, 500, "paths", func(b *testing.B, n int) {
				file := filepath.Join(b.TempDir(), "openapi."+format)
				check(os.WriteFile(file, encode(description(newRandom(), n)), 0o600))
				command(b, "Wrote aforo.yaml", "init", "--openapi", file)
			})
		})
	}
	run("json", toJSON)
	run("yaml", func(o object) []byte { return must(yaml.Marshal(o)) })
}
