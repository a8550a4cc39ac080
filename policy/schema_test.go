package policy

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	schemaFile    = "../docs/aforo.schema.json"
	referenceFile = "../docs/policy.md"
)

func TestCommittedSchemaIsCurrent(t *testing.T) {
	root := policyShape.schema
	root.Draft, root.Title = "http://json-schema.org/draft-07/schema#", "aforo policy"
	data, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	golden(t, schemaFile, string(data)+"\n")
}

func TestSchemaAcceptsGoodFilesAndRejectsSlips(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	check := func(text string) error {
		var value any
		if err := yaml.UnmarshalWithOptions([]byte(text), &value, yaml.AllowDuplicateMapKey()); err != nil {
			t.Fatal(err)
		}
		data, err := json.Marshal(value)
		if err == nil {
			value, err = jsonschema.UnmarshalJSON(bytes.NewReader(data))
		}
		if err != nil {
			t.Fatal(err)
		}
		return compiled.Validate(value)
	}
	good := referenceExamples(t)
	for _, path := range fixtures(t, "good") {
		good = append(good, read(t, path))
	}
	for _, text := range good {
		if err := check(text); err != nil {
			t.Errorf("%v\nin:\n%s", err, text)
		}
	}
	everything := read(t, "testdata/good/everything.yaml")
	for right, wrong := range map[string]string{
		"burst: 50000": "brust: 50000", "max_body": "maxbody", "forget:": "forgot:",
		"protects: otp": "protects: opt", "limit: 5/10m": "limit: 5", "concurrent: 2": "concurrent: 0",
	} {
		if check(strings.Replace(everything, right, wrong, 1)) == nil {
			t.Errorf("the schema accepts %q", wrong)
		}
	}
}

func referenceExamples(t *testing.T) []string {
	t.Helper()
	var examples []string
	for _, m := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, referenceFile), -1) {
		examples = append(examples, m[1])
	}
	if len(examples) == 0 {
		t.Fatal("the reference has no examples")
	}
	return examples
}

func TestReferenceExamplesLoad(t *testing.T) {
	for _, text := range referenceExamples(t) {
		mustParse(t, text)
	}
}

func TestReferenceNamesEveryField(t *testing.T) {
	reference := read(t, referenceFile)
	var walk func(s schema)
	walk = func(s schema) {
		for name, inner := range s.Properties {
			if !strings.Contains(reference, "`"+name+"`") {
				t.Errorf("%s does not describe %s", referenceFile, name)
			}
			walk(inner)
		}
		for _, inner := range s.AnyOf {
			walk(inner)
		}
		if inner, ok := s.Additional.(schema); ok {
			walk(inner)
		}
	}
	walk(policyShape.schema)
}
