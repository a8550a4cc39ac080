// Package fold brings the spellings of a name, an email address or a phone
// number together.
package fold

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nyaruka/phonenumbers"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Trim removes surrounding spaces and controls.
func Trim(s string) string {
	if s == "" || visible(s[0]) && visible(s[len(s)-1]) {
		return s
	}
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) || r == '\uFEFF' })
}

func visible(c byte) bool { return ' ' < c && c < 0x7f }

// Rune returns the letter that r shares with its other cases.
func Rune(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

// Form says what a value may be. The zero value is any text.
type Form struct {
	Email, Phone bool
	// Region is the country of phone numbers written without one.
	Region string
	// CaseOnly keeps accents and the like apart.
	CaseOnly bool
}

// IsRegion reports whether code names a country that has phone numbers.
func IsRegion(code string) bool { return phonenumbers.GetCountryCodeForRegion(code) != 0 }

// String says what fits the form, to follow "must be".
func (f *Form) String() string {
	switch {
	case f.Email && f.Phone:
		return "one email address or phone number"
	case f.Email:
		return "one email address, such as name@example.com"
	case f.Phone:
		return "one phone number, such as +1 202 555 0123"
	}
	return "plain UTF-8 text"
}

// Append appends the one spelling of trimmed text, and reports whether it fits.
// Where an email is allowed, text without an @ is taken as a user name.
func (f *Form) Append(dst []byte, text string) ([]byte, bool) {
	start, fold := len(dst), foldUnicode
	if f.CaseOnly {
		fold = strings.ToLower
	}
	dst, ok := appendFolded(dst, text, fold)
	folded := dst[start:]
	switch {
	case !ok || len(folded) == 0:
	case f.Email && bytes.IndexByte(folded, '@') >= 0:
		folded, ok = mailbox(folded)
		dst = append(dst[:start], folded...)
	case f.Phone:
		text, ok = f.number(string(folded))
		dst = append(dst[:start], text...)
	}
	return dst, ok
}

// appendFolded appends text in lower case or, unless it is plain ASCII, as fold
// gives it. It fails on a NUL or bad UTF-8, at which some databases stop reading.
func appendFolded(dst []byte, text string, fold func(string) string) ([]byte, bool) {
	start := len(dst)
	dst = append(dst, text...)
	out := dst[start:]
	for i, c := range out {
		switch {
		case c-'A' <= 'Z'-'A':
			out[i] = c + 'a' - 'A'
		case c-' ' > '~'-' ':
			if strings.ContainsRune(text, 0) || strings.ContainsRune(text, utf8.RuneError) {
				return dst[:start], false
			}
			return append(dst[:start], fold(text)...), true
		}
	}
	return dst, true
}

var (
	foldCase  = cases.Fold()
	ignorable = []*unicode.RangeTable{unicode.Cc, unicode.Cf, unicode.Inherited, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point}
	// baseLetters lists what collations and IDNA equate but Unicode does not decompose.
	baseLetters = strings.NewReplacer("ø", "o", "đ", "d", "ð", "d", "ł", "l", "ħ", "h", "æ", "ae", "œ", "oe", "。", ".")
)

// foldUnicode removes case, compatibility forms, invisible characters and
// accents. MySQL ignores accents by default, so each would be a fresh counter.
func foldUnicode(text string) string {
	text = norm.NFKD.String(foldCase.String(norm.NFKD.String(text)))
	text = strings.Map(func(r rune) rune {
		const voiced, semiVoiced = '\u3099', '\u309A' // these make other Japanese letters
		if unicode.In(r, ignorable...) && r != voiced && r != semiVoiced {
			return -1
		}
		return Rune(r)
	}, text)
	return Trim(norm.NFC.String(baseLetters.Replace(text)))
}

// mailbox rewrites a folded address, in place, without its tag. It fails on the
// lists, names, comments and quoting through which mailers reach a mailbox.
func mailbox(address []byte) ([]byte, bool) {
	local, domain, _ := bytes.Cut(address, []byte("@"))
	if bytes.ContainsAny(address, " \"(),:;<>[\\]") || bytes.IndexByte(domain, '@') >= 0 || bytes.Contains(local, []byte("=?")) {
		return nil, false
	}
	if tag := bytes.IndexByte(local, '+'); tag > 0 {
		local = local[:tag]
	}
	domain = bytes.TrimRight(domain, ".")
	if string(domain) == "gmail.com" || string(domain) == "googlemail.com" {
		local = slices.DeleteFunc(local, func(c byte) bool { return c == '.' }) // Gmail ignores dots
		return append(local, "@gmail.com"...), true
	}
	return append(append(local, '@'), domain...), true
}

// number returns folded text in E.164. If it is no phone number, it passes only
// where it could be a user name.
func (f *Form) number(text string) (string, bool) {
	digits := phonenumbers.NormalizeDigitsOnly(text)
	dialled := digits
	if strings.HasPrefix(strings.TrimLeft(text, "( "), "+") {
		dialled = "+" + digits
	}
	wordy := strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsDigit(r) && !unicode.Is(unicode.Pd, r) && !strings.ContainsRune("+()./ −", r)
	})
	if !wordy {
		if e164, ok := f.parsePhone(dialled, isWhole); ok {
			return e164, true
		}
		return digits, f.Email && digits != ""
	}
	if !f.Email || strings.ContainsAny(text, ",;") {
		return "", false
	}
	// Applications find a number among letters by parsing, or by dropping them.
	for _, candidate := range []string{text, dialled} {
		if e164, ok := f.parsePhone(candidate, phonenumbers.IsValidNumber); ok {
			return e164, true
		}
	}
	return text, true
}

func isWhole(n *phonenumbers.PhoneNumber) bool {
	return phonenumbers.IsPossibleNumberWithReason(n) == phonenumbers.IS_POSSIBLE
}

func (f *Form) parsePhone(text string, accept func(*phonenumbers.PhoneNumber) bool) (string, bool) {
	if f.Region == "" && !strings.HasPrefix(text, "+") {
		text = "+" + strings.TrimPrefix(text, "00")
	}
	n, err := phonenumbers.Parse(text, f.Region)
	if err != nil || !accept(n) {
		return "", false
	}
	return phonenumbers.Format(n, phonenumbers.E164), true
}
