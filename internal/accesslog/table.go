package accesslog

import (
	"bufio"
	"encoding/csv"
	"strings"
)

// table is the layout that a header row gave to the rows below it.
type table struct {
	header  string
	comma   string
	columns [][]binding

	cells  []string
	text   strings.Reader
	buffer bufio.Reader
}

// header starts a table if line names three parts of a request or more.
func (p *parser) header(line string) bool {
	for _, comma := range []string{",", ";", "\t", "|"} {
		if strings.Count(line, comma) < 2 {
			continue
		}
		t := &table{header: line, comma: comma}
		clear(p.values)
		for _, name := range t.split(line) {
			b := p.bindings(name)
			t.columns = append(t.columns, b)
			p.set(b, 0, name)
		}
		if p.known() >= 3 {
			p.table = t
			return true
		}
	}
	return false
}

func (p *parser) row(line string, e *Entry) problem {
	t := p.table
	if line == t.header {
		return notData
	}
	cells := t.split(line)
	if len(cells) < 3 || len(cells) > len(t.columns) && strings.Join(cells[len(t.columns):], "") != "" {
		return badRow
	}
	clear(p.values)
	for i, b := range t.columns {
		var cell string
		if i < len(cells) {
			cell = strings.TrimSpace(cells[i])
		}
		p.set(b, 0, cell)
	}
	// Editors drop a row's empty last cells, but a row cut off before its status is broken.
	if len(cells) < len(t.columns) && p.values[slotStatus].text == "" {
		return badRow
	}
	why := p.named(e)
	if why != "" && p.header(line) {
		return notData
	}
	return why
}

// maxRow is the most bytes in a row of several lines.
const maxRow = 32 << 10

// rowLength returns the length of the well-formed row that text starts with, or 0.
// It is strict, so that a stray quote cannot swallow the rows below it.
func (t *table) rowLength(text string) int {
	r := t.reader(text[:min(len(text), maxRow)])
	r.FieldsPerRecord = len(t.columns)
	if _, err := r.Read(); err != nil || r.InputOffset() == maxRow {
		return 0
	}
	return int(r.InputOffset())
}

func (t *table) reader(text string) *csv.Reader {
	t.text.Reset(text)
	t.buffer.Reset(&t.text)
	r := csv.NewReader(&t.buffer)
	r.Comma, r.TrimLeadingSpace = rune(t.comma[0]), t.comma != "\t"
	return r
}

// split returns the cells of one row, which last until the next call.
func (t *table) split(line string) []string {
	if strings.Contains(line, `"`) {
		r := t.reader(line)
		r.LazyQuotes = true
		cells, _ := r.Read() // a broken row has too few cells
		return cells
	}
	t.cells = t.cells[:0]
	for cell := range strings.SplitSeq(line, t.comma) {
		t.cells = append(t.cells, cell)
	}
	return t.cells
}
