package usage

import "bytes"

const (
	dataField = "data:"
	doneLine  = "data: [DONE]"
)

// events passes the data of server-sent events to a scanner, holding no whole line.
type events struct {
	scanner *scanner
	done    func()

	head    []byte // the start of the line, one byte longer than doneLine at most
	afterCR bool
	started bool
}

func (e *events) Write(p []byte) (int, error) {
	n := len(p)
	for !e.started && len(p) > 0 && inByteOrderMark(p[0]) {
		p = p[1:]
	}
	e.started = e.started || len(p) > 0
	for len(p) > 0 {
		if e.afterCR && p[0] == '\n' {
			p = p[1:]
		}
		e.afterCR = false
		end := bytes.IndexAny(p, "\r\n")
		if end < 0 {
			e.read(p)
			break
		}
		e.read(p[:end])
		e.endLine()
		e.afterCR = p[end] == '\r'
		p = p[end+1:]
	}
	return n, nil
}

// read takes the next part of a line.
func (e *events) read(p []byte) {
	before := len(e.head)
	e.head = append(e.head, p[:min(len(p), len(doneLine)+1-before)]...)
	if bytes.HasPrefix(e.head, []byte(dataField)) {
		e.scanner.scan(p[max(0, len(dataField)-before):])
	}
}

func (e *events) endLine() {
	switch string(e.head) {
	case "":
		e.scanner.reset()
	case doneLine, "data:[DONE]":
		e.done()
	}
	e.head = e.head[:0]
}
