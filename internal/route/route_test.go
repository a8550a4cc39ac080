package route

import (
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
