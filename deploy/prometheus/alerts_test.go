package prometheus

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/aforo-go/aforo/internal/binarytest"
)

func TestMain(m *testing.M) { binarytest.Main(m) }

var (
	selector = regexp.MustCompile(`(aforo_\w+)(?:\{([^}]*)\})?`)
	matcher  = regexp.MustCompile(`(\w+)=~?"([^"]*)"`)
)

func TestEverySeriesThatAnAlertNamesIsExported(t *testing.T) {
	app := httptest.NewServer(http.NotFoundHandler())
	defer app.Close()
	p := binarytest.Serve(t, `
keys: {email: {from: query.email}}
rules:
  closed: {route: /closed, by: ip, limit: 0/1m}
  gate:   {route: /gate, require: human, by: ip, limit: 5/1m}
  otp:    {route: /otp, protects: otp, by: email, limit: 5/1m}
`, "--upstream", app.URL, "--access-log", filepath.Join(t.TempDir(), "access.log"))
	for _, path := range []string{"/closed", "/gate", "/otp"} {
		get(t, p.URL+path)
	}
	exported := strings.Split(get(t, p.Admin+"/metrics"), "\n")

	text, err := os.ReadFile("alerts.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	if err := yaml.Unmarshal(text, &file); err != nil {
		t.Fatal(err)
	}
	for _, rule := range file.Groups[0].Rules {
		selectors := selector.FindAllStringSubmatch(rule.Expr, -1)
		if selectors == nil && rule.Alert != "AforoDown" {
			t.Errorf("%s names no metric", rule.Alert)
		}
		for _, s := range selectors {
			wanted := []string{""}
			for _, m := range matcher.FindAllStringSubmatch(s[2], -1) {
				for value := range strings.SplitSeq(m[2], "|") {
					wanted = append(wanted, m[1]+`="`+value+`"`)
				}
			}
			for _, label := range wanted {
				if !slices.ContainsFunc(exported, func(line string) bool {
					return (strings.HasPrefix(line, s[1]+" ") || strings.HasPrefix(line, s[1]+"{")) && strings.Contains(line, label)
				}) {
					t.Errorf("%s: %s{%s} is not exported", rule.Alert, s[1], label)
				}
			}
		}
	}
}

func get(t *testing.T, url string) string {
	t.Helper()
	res, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}
