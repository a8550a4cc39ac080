package answer

import (
	"net/http"
	"strings"

	"github.com/munnerz/goautoneg"
	"golang.org/x/text/language"
)

// Language is a language that pages are written in, as its BCP 47 tag.
type Language string

// The languages of the pages.
const (
	English Language = "en"
	Spanish Language = "es"
)

// Text is one message in each language.
type Text struct{ English, Spanish string }

// In returns the message in one language.
func (t Text) In(l Language) string {
	if l == Spanish {
		return t.Spanish
	}
	return t.English
}

// WantsPage reports whether r prefers HTML to JSON, as a browser's navigation does.
func WantsPage(r *http.Request) bool {
	accept := preferences(r, "Accept")
	if !strings.Contains(accept, "text/html") {
		return false
	}
	for _, a := range goautoneg.ParseAccept(accept) {
		html := a.Type == "text" && a.SubType == "html"
		if a.Q > 0 && (html || strings.HasSuffix(a.SubType, "json")) {
			return html
		}
	}
	return false
}

// LanguageOf returns whichever of our languages r prefers, by default English.
func LanguageOf(r *http.Request) Language {
	tags, _, _ := language.ParseAcceptLanguage(preferences(r, "Accept-Language")) // a malformed list names none
	for _, tag := range tags {
		base, _, _ := tag.Raw()
		if l := Language(base.String()); l == English || l == Spanish {
			return l
		}
	}
	return English
}

// preferences returns the first items of a list header, so that a long one costs no more to read.
func preferences(r *http.Request, name string) string {
	const most = 256
	values := r.Header[name]
	if len(values) == 0 {
		return ""
	}
	list := values[0]
	if len(list) > most {
		list = list[:max(0, strings.LastIndexByte(list[:most], ','))]
	}
	return list
}
