package policy

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/unicode/norm"
)

const oneRule = "rules:\n  a: {by: ip, limit: 1/1m}\n"

func encode(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestTheWayAFileIsSavedChangesNeitherMeaningNorPositions(t *testing.T) {
	replace := func(old, with string) func(string) string {
		return func(s string) string { return strings.ReplaceAll(s, old, with) }
	}
	outcome := func(text string) string {
		p, err := Parse("", []byte(text))
		if err != nil {
			return err.Error()
		}
		return meaning(t, p)
	}
	for name, save := range map[string]func(string) string{
		"CRLF":               replace("\n", "\r\n"),
		"CR":                 replace("\n", "\r"),
		"trailing blanks":    replace("\n", " \t \n"),
		"tabs between":       replace(", l", ",\tl"),
		"no-break spaces":    replace("  ", "\u00a0\u00a0"),
		"no final newline":   func(s string) string { return strings.TrimSuffix(s, "\n") },
		"decomposed accents": norm.NFD.String,
		"Latin-1 comment":    func(s string) string { return s + "\t# a\xf1o\n" },
		"BOM":                func(s string) string { return "\ufeff" + s },
		"UTF-16LE":           func(s string) string { return encode(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), s) },
		"UTF-16BE":           func(s string) string { return encode(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), s) },
	} {
		for _, path := range append(fixtures(t, "good"), "testdata/bad/misspelt.yaml", "testdata/bad/shapes.yaml") {
			text := read(t, path)
			if got, want := outcome(save(text)), outcome(text); got != want {
				t.Errorf("%s with %s:\ngot  %s\nwant %s", path, name, got, want)
			}
		}
	}
}

func TestUnreadableAndOutsizeFilesGetOneMessage(t *testing.T) {
	laughs := "x-0: &a0 [ha, ha]\n"
	for i := 1; i < 80; i++ {
		laughs += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for want, text := range map[string]string{
		`^2:3: this text is not UTF-8`:        encode(t, charmap.Windows1252, "rules:\n  sesión: {by: ip, limit: 1/1m}\n"),
		`^the file is not UTF-8 text`:         encode(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), oneRule),
		`^the file is empty`:                  "",
		`^the file is larger than 4 MiB`:      oneRule + strings.Repeat("#", maxFile),
		`^1:16: nested more than 16`:          strings.Repeat("[", 10_000),
		`^1:33: nested more than 16`:          strings.Repeat("- ", 10_000),
		`^1:2002: more than 1000 values`:      "{" + strings.Repeat("a,", 10_000) + "}",
		`^1002:1: more than 1000 values`:      strings.Repeat("a:\n", 10_000),
		`^1:1: the text before the colon is`:  strings.Repeat("a", 2000) + ": 1",
		`^20:\d+: aliases repeat more than 1`: laughs + oneRule,
	} {
		_, err := Parse("", []byte(text))
		if list, _ := err.(Errors); len(list) != 1 || !regexp.MustCompile(want).MatchString(list.Error()) { //nolint:errorlint // Parse does not wrap
			t.Errorf("got %v; want %s", err, want)
		}
	}
}

func TestAFloodOfMistakesIsCutShort(t *testing.T) {
	_, err := Parse("", []byte(strings.ReplaceAll(manyRules(500), "by:", "bye:")))
	if got := fmt.Sprint(err); strings.Count(got, "\n") != maxErrors || !strings.HasSuffix(got, "stopped after 200 mistakes; there may be more") {
		t.Errorf("got %s", got)
	}
}

// manyRules writes rules in turn in each of the layouts that a fold must keep.
func manyRules(n int) string {
	layouts := []string{
		"  r%d: {route: /r%[1]d, by: ip, limit: %[1]d/1m}\n",
		"  r%d:\n    route:\n    - /r%[1]d\n    by: ip\n\n    # A note.\n    limit: %[1]d/1m\n",
		"  \"r%d\": &a%[1]d\n    route: >-\n      /r%[1]d\n    limits:\n      one: {by: ip,\n        limit: %[1]d/1m\n      }\n",
	}
	var b strings.Builder
	b.WriteString("rules:\n")
	for i := range n {
		fmt.Fprintf(&b, layouts[i%len(layouts)], i)
	}
	return b.String() + "mode: shadow\n"
}

func TestLongMappingsKeepTheirOrderAndPositions(t *testing.T) {
	const n = 4 * foldEvery
	text := manyRules(n) + "overrides:\n  o:\n    limits: {r0: unlimited}\n    when:\n"
	keys := "keys:\n"
	for i := range n {
		text += fmt.Sprintf("      k%d:\n      - a\n      - b\n", i)
		keys += fmt.Sprintf("  k%d: {}\n", i)
	}
	p, lines := mustParse(t, text+keys), strings.Split(text, "\n")
	if len(p.Rules) != n || len(p.Keys) != n || len(p.Overrides[0].When) != n || p.Mode != Shadow {
		t.Fatalf("%d rules, %d keys, %d conditions, mode %q", len(p.Rules), len(p.Keys), len(p.Overrides[0].When), p.Mode)
	}
	for i, r := range p.Rules {
		name := fmt.Sprint("r", i)
		if r.Name != name || r.Routes[0] != "/"+name || r.Limits[0].Rate.Max != int64(i) || r.Pos.Column != 3 || !strings.Contains(lines[r.Pos.Line-1], name) {
			t.Fatalf("rule %d is %+v", i, r)
		}
		if cond := p.Overrides[0].When[i]; cond.Key != p.Keys[i].Name || len(cond.Values) != 2 {
			t.Fatalf("condition %d is %+v", i, cond)
		}
	}
	_, err := Parse("", []byte(strings.Replace(manyRules(n), "  r300:", "  r0:", 1)))
	if !strings.Contains(fmt.Sprint(err), `"r0" is already given on line 2`) {
		t.Errorf("a name repeated across folds: %v", err)
	}
}

// Allocated bytes follow the parser's work and, unlike time, do not depend on the machine.
func TestWorkGrowsInStepWithTheRules(t *testing.T) {
	allocated := func(rules int) uint64 {
		text := manyRules(rules)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		mustParse(t, text)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if small, large := allocated(500), allocated(5000); large > 12*small {
		t.Errorf("500 rules take %d bytes and 5000 take %d", small, large)
	}
}

func BenchmarkParse(b *testing.B) {
	for _, n := range []int{50, 500, 5000, 20000} {
		text := manyRules(n)
		b.Run(fmt.Sprint(n, "rules"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				mustParse(b, text)
			}
		})
	}
}

func TestUnquotedValuesKeepWhatWasTyped(t *testing.T) {
	for _, value := range []string{
		"sha256:9f86", "2001:db8::1", "::1", "a:b:c", "https://example.com:8443/a?b=c", "2027-06-30T18:00:00-05:00",
		"+573001234567", "007", "0x4AAA", "1e3", "1.10", "1_000", "NO", "True", "a#b", "ana@example.com", "O'Neil", "a*b", "a - b", "-1",
	} {
		for _, layout := range []string{" {k: %s}", " {k: [%s, z]}", " {k: %s, ip: 192.0.2.1}", "\n      k: %s"} {
			when := fmt.Sprintf(layout, value)
			p, err := Parse("", []byte("keys: {k: {}}\n"+oneRule+"overrides:\n  o:\n    limits: {a: unlimited}\n    when:"+when))
			if err != nil {
				t.Errorf("%q: %v", when, err)
			} else if got := p.Overrides[0].When[0].Values[0]; got != value {
				t.Errorf("%q: got %q", when, got)
			}
		}
	}
}
