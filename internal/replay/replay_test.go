package replay_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/aforo-go/aforo/internal/replay"
	"github.com/aforo-go/aforo/internal/report"
	"github.com/aforo-go/aforo/policy"
)

func parse(t testing.TB, text string) *policy.Policy {
	t.Helper()
	if text == "" {
		return nil
	}
	p, err := policy.Parse("aforo.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return p
}

func save(t testing.TB, log string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "access.log")
	if err := os.WriteFile(path, []byte(log), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func run(t testing.TB, policyText, path string) *report.Report {
	t.Helper()
	r, err := replay.Run(t.Context(), []string{path}, replay.Options{Policy: parse(t, policyText)})
	if err != nil {
		t.Fatal(err)
	}
	return r
}
