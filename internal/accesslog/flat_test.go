package accesslog

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func FuzzAFlatObjectReadsAsAnyOther(f *testing.F) {
	for _, members := range []string{
		`"time":"2026-03-02T09:00:00Z","ip":"192.0.2.1","method":"GET","path":"/a,b}","status":200}`,
		` "ts": 1.5e3, "account": null, "api_key": " k ", "status": true }`,
		`"ip":"a","ip":"b","":1}`, `"ip":{"a":1}}`, `"ip":[1,2]}`, `"status":2 0}`, `"ip":"cut`, `"ip":"a"}{"ip":"b"}`,
	} {
		f.Add(members)
	}
	o := withKeys
	s, err := newSchema(&o)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, members string) {
		line, quick, slow := "{"+members, newParser(s, &o), newParser(s, &o)
		// A raw control character in a string is not JSON, but its line is worth reading.
		if !quick.flat(line) || strings.ContainsFunc(line, func(r rune) bool { return r < ' ' }) {
			return
		}
		slow.walk(gjson.Parse(line), 0, true)
		if !gjson.Valid(line) || !slices.Equal(quick.values, slow.values) {
			t.Errorf("%q: %v, want %v", line, quick.values, slow.values)
		}
	})
}
