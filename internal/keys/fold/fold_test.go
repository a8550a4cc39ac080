package fold

import (
	"strings"
	"testing"
)

func TestSpellingsMeetOrDoNotFit(t *testing.T) {
	email, phone := Form{Email: true}, Form{Phone: true, Region: "CO"}
	for _, c := range []struct {
		form            Form
		spellings, want string // want is empty for those that do not fit
	}{
		{Form{}, "JOSE|josé|jose\u0301|ｊose|jo\u200bse", "jose"},
		{Form{}, "a\x00b|a\xffb", ""},
		{Form{CaseOnly: true}, "JOSÉ", "josé"},
		{email, "A.B+x@gmail.com|ab@googlemail.com.", "ab@gmail.com"},
		{email, "A.B+x@x.test", "a.b@x.test"},
		{email, "Ana+x", "ana+x"},
		{email, `a@x.test,b@x.test|Ana <a@x.test>|"a"@x.test|a@b@x.test`, ""},
		{phone, "300 123 4567|+57 (300) 123-4567|573001234567|３００1234567", "+573001234567"},
		{phone, "12|ana|3001234567,3001234568", ""},
		{Form{Phone: true}, "0057 300 123 4567|573001234567", "+573001234567"},
	} {
		for text := range strings.SplitSeq(c.spellings, "|") {
			if got, fits := c.form.Append(nil, text); fits != (c.want != "") || fits && string(got) != c.want {
				t.Errorf("%q as %s: got %q, %v", text, c.form.String(), got, fits)
			}
		}
	}
}
