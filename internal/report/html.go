package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
)

//go:embed templates/*.html
var templates embed.FS

//go:embed templates/style.css
var style string

// StyleSource is the style-src of a Content-Security-Policy that admits the
// layout's stylesheet. The templates need no other source of any kind.
var StyleSource = func() string {
	sum := sha256.Sum256([]byte(style))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}()

// Templates returns a new set of the templates, to which a page may add its own.
//
//	layout       a whole page; redefine its blocks "title", "head", "nav" and "content"
//	summary      totals and chart of a *Report
//	findings     the findings of a *Report
//	limit-table  one row for each limit of a *Report
//	limits       a card for each limit of a *Report, with its chart and who was refused
//	clients      a table of []Client
//	chart        a Series
//
// The functions number, plural, percent and period format as the report does.
func Templates() *template.Template {
	return template.Must(template.New("report").Funcs(template.FuncMap{
		"style":  func() template.CSS { return template.CSS(style) },
		"svg":    Series.svg,
		"number": number, "plural": plural, "percent": percent, "period": period,
	}).ParseFS(templates, "templates/*.html"))
}

// WriteHTML writes the report as one page that loads nothing and runs no script.
func (r *Report) WriteHTML(w io.Writer) error {
	head := `{{define "head"}}<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src ` + StyleSource + `">{{end}}`
	return template.Must(Templates().Parse(head)).ExecuteTemplate(w, "layout", r)
}
