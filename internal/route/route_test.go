package route

import (
	"fmt"
	"strings"
	"testing"
)

func tableOf(t testing.TB, pattern string) *Table {
	p, err := Parse(pattern)
	if err != nil {
		t.Fatal(err)
	}
	table := new(Table)
	table.Add(&p, 0)
	return table
}

func TestEverySpellingMatchesButOnlyOneIsExact(t *testing.T) {
	for _, c := range []struct{ pattern, exact, respelled, other string }{
		{"/login", "/login", `//login /%6cogin /%256cogin /LOGIN /login/ /a/../login /a%2F..%2Flogin /a\..\login /login;x /login.json /index.php/login`, "/logins /login/x /"},
		{"/login/", "/login/", "/login", "/"},
		{"/static/*", "/static/App.json /static/a%20b.png /static/", "/static/../login /static/%2e%2e/login /static/..;/login", "/static.js"},
		{"/a.php", "/a.php", "/a.php/x/y", "/a"},
		{"a.test/x", "/x", "/X", "/y"},
	} {
		for want, paths := range map[string]string{"exact": c.exact, "respelled": c.respelled, "other": c.other} {
			for path := range strings.FieldsSeq(paths) {
				got := "other"
				for _, m := range tableOf(t, c.pattern).Match(nil, "a.test:80", path) {
					got = map[bool]string{true: "exact", false: "respelled"}[m.Exact]
				}
				if got != want {
					t.Errorf("%s for %s is %s, want %s", path, c.pattern, got, want)
				}
			}
		}
	}
}

func TestParamsAreDecodedOrAmbiguous(t *testing.T) {
	table := tableOf(t, "/u/{id}")
	m := table.Match(nil, "", "/u/A%20b.json")[0]
	if id, _ := m.Param("id"); id != "A b" || m.Ambiguous {
		t.Errorf("got %q, %+v", id, m)
	}
	if !table.Match(nil, "", "/u/a;b")[0].Ambiguous {
		t.Error("a;b is not ambiguous")
	}
}

func TestCleanPathAllocatesNothing(t *testing.T) {
	table, dst := tableOf(t, "/u/{id}"), make([]Match, 0, 4)
	if n := testing.AllocsPerRun(10, func() { table.Match(dst, "h", "/u/7") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzPatternMatchesOnce(f *testing.F) {
	f.Add("GET /a/{b}/*?c=d", "/a/%2e;/../b")
	f.Fuzz(func(t *testing.T, pattern, target string) {
		path, _ := Split(target)
		if _, err := Parse(pattern); err == nil && len(tableOf(t, pattern).Match(nil, "", path)) > 1 {
			t.Error("matched twice")
		}
	})
}

func TestSpellingsShareACanonicalPath(t *testing.T) {
	for want, paths := range map[string]string{
		"/a/b":   `/a/b /A/B/ //a//b /a/%62 /a/%2562 /a/x/../b /a\b /a;x/b;y /a/b.json /a/b#x /index.php/a/b`,
		"/a.php": "/a.php /A.PHP/x", "/a.js": "/a.js", "/": "/ // /..", "/%zz": "/%zz",
	} {
		for path := range strings.FieldsSeq(paths) {
			if got := Canonical(path); got != want {
				t.Errorf("%s: got %s, want %s", path, got, want)
			}
		}
	}
}

func TestMistakenPatternsGetARemedy(t *testing.T) {
	for pattern, want := range map[string]string{
		"": `"/*"`, "login": `"/login"`, "POST": `"POST /*"`, "GET,POST /a": "one method", "/a /b": "as a list",
		"PSOT /a": "unknown method", "https://a.test/x": `"a.test/x"`, "a.test:80/x": `"a.test/x"`, "*.test/x": "not a host",
		"/{a}/{a}": "twice", "/a//b": "doubled", "/a/..": "leads to", "/a{b}": "whole segment", "/*/a": "only at the end",
		"/:id": "{id}", "/a;b": "without it", "/a?b&c": "one condition", "/a?": "one condition",
	} {
		if _, err := Parse(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", pattern, err, want)
		}
	}
}

func TestEverySpellingOfAHostMatches(t *testing.T) {
	for pattern, hosts := range map[string]string{"a.test/x": "a.test A.TEST. a.test: a.test:80:81 a.test:]", "[::1]/x": "[::1] [::1]:80"} {
		for host := range strings.FieldsSeq(hosts) {
			if len(tableOf(t, pattern).Match(nil, host, "/x")) != 1 {
				t.Errorf("%s misses %s", host, pattern)
			}
		}
	}
	if len(tableOf(t, "a.test/x").Match(nil, "b.a.test", "/x")) != 0 {
		t.Error("a subdomain matches")
	}
}

const tangled = `//h/a;b/%252e%252e/c%3Bd\..\e//../%5Cf/./g;h#/i/../j`

func TestPathWithTooManyReadingsDodgesNothing(t *testing.T) {
	if m := tableOf(t, "/login").Match(nil, "", tangled); len(m) != 1 || m[0].Exact || !m[0].Ambiguous {
		t.Errorf("got %+v", m)
	}
	if m := tableOf(t, "/login").Match(nil, "", "/img/https%253A%252F%252Fa.test%2Fb.png;w=1/"); len(m) != 0 {
		t.Errorf("an ordinary path matches %+v", m)
	}
}

func BenchmarkMatch(b *testing.B) {
	for _, n := range []int{10, 1000} {
		table := new(Table)
		for i := range n {
			p, _ := Parse(fmt.Sprintf("GET /api/r%d/{id}", i))
			table.Add(&p, i)
		}
		for _, c := range [][2]string{{"plain", "/api/r7/42"}, {"respelled", "//API/r7/%34%32"}, {"tangled", tangled}} {
			b.Run(fmt.Sprint(c[0], "/", n), func(b *testing.B) {
				var dst []Match
				for b.Loop() {
					dst = table.Match(dst[:0], "a.test", c[1])
				}
			})
		}
	}
}
