package redact

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/aforo-go/aforo/policy"
)

func hider(t testing.TB) func(string) string {
	p, err := policy.Parse("aforo.yaml", []byte(`
keys:
  client: {from: [query.client_ref, body.auth.ref], secret: true}
  hook:   {from: param.hook, secret: true}
rules:
  hooks: {route: ["POST api.test/hooks/{team}/{hook}", "/files/{hook}/*"], by: hook, limit: 5/1m}
  all:   {route: /*, by: client, limit: 5/1m}
`))
	if err != nil {
		t.Fatal(err)
	}
	return Following(func() *policy.Policy { return p })
}

func TestSecretsBecomeDigests(t *testing.T) {
	hide := hider(t)
	for target, want := range map[string]string{
		"":                                  "",
		"/a/b?page=2&q=x;y&flag":            "/a/b?page=2&q=x;y&flag",
		"/?client_ref=Hush&page=2":          "/?client_ref=D&page=2",
		"/?CLIENT%5fREF=%48ush+":            "/?CLIENT%5fREF=D",
		"/?client_ref[]=Hush&client_ref=":   "/?client_ref[]=D&client_ref=",
		"/?client_ref[0]=Hush":              "/?client_ref[0]=D",
		"/?page=2;client_ref=Hush":          "/?page=2;client_ref=D",
		"/?auth[ref]=Hush":                  "/?auth[ref]=D",
		"/?password=Hush&access_token=Hush": "/?password=hidden&access_token=hidden",
		"/hooks/red/Hush":                   "/hooks/red/D",
		"/hooks/red/H%75sh.json":            "/hooks/red/D",
		"/files/Hush/a/b":                   "/files/D/a/b",
		"/HOOKS//red/./Hush/":               "//hooks/red/D",
		"/x/../hooks/red/Hush":              "//hooks/red/D",
		"http://u:Hush@api.test/files/Hush": "/files/D",
	} {
		want = strings.ReplaceAll(want, "D", fmt.Sprintf("sha256:%x", sha256.Sum256([]byte("Hush"))))
		if got := hide(target); got != want {
			t.Errorf("%s: got %s, want %s", target, got, want)
		}
	}
}

func FuzzASecretInTheQueryNeverShows(f *testing.F) {
	f.Add("/hooks/a/b", "a=b;c", "d")
	hide := hider(f)
	f.Fuzz(func(t *testing.T, path, before, after string) {
		if strings.Contains(path+before+after, "Hush") {
			t.Skip()
		}
		if got := hide("/" + path + "?" + before + "&client_ref=Hush" + after); strings.Contains(got, "Hush") {
			t.Error(got)
		}
	})
}
