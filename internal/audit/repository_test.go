package audit_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/audit"
	"github.com/aforo-go/aforo/policy"
)

var (
	// A list under rules belongs to some other tool, such as Prometheus.
	hasRules  = regexp.MustCompile(`(?m)^rules:[ \t]*(\{|(#.*)?\s*(\n[ \t]*#.*\s*)*\n[ \t]+[^-#\s])`)
	yamlBlock = regexp.MustCompile("(?ms)^```yaml\n(.*?)^```")
)

const wrongOnPurpose = "examples/review/before.yaml"

func TestEveryPolicyInTheRepositoryPasses(t *testing.T) {
	root, checked := os.DirFS("../.."), 0
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && name != "." && (entry.Name() == "testdata" || entry.Name() == "node_modules" || entry.Name()[0] == '.') {
			return fs.SkipDir
		}
		isYAML := path.Ext(name) == ".yaml" || path.Ext(name) == ".yml"
		if entry.IsDir() || !isYAML && path.Ext(name) != ".md" {
			return nil
		}
		data, err := fs.ReadFile(root, name)
		text := string(data)
		spans := [][]int{{0, 0, 0, len(text)}}
		if !isYAML {
			spans = yamlBlock.FindAllStringSubmatchIndex(text, -1)
		}
		for _, span := range spans {
			body := text[span[2]:span[3]]
			if !hasRules.MatchString(body) || name == wrongOnPurpose {
				continue
			}
			checked++
			// Blank lines keep the line numbers those of the page.
			p, err := policy.Parse(name, []byte(strings.Repeat("\n", strings.Count(text[:span[2]], "\n"))+body))
			if err != nil {
				t.Error(err)
				continue
			}
			for _, f := range audit.Check(p, audit.Middleware, time.Now()).Findings {
				if f.Severity == audit.Error {
					t.Errorf("%s:%d: %s: %s", name, f.Line, f.ID, f.Message)
				}
			}
		}
		return err
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d policies: %v", checked, err)
	}
}
