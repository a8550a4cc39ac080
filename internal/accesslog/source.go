package accesslog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	blockSize = 64 << 10
	maxLine   = 1 << 20
)

// otherFormats are the first bytes of files that are logs no longer.
var otherFormats = map[string]string{
	"PK\x03\x04": "a zip archive or a workbook", "\x28\xb5\x2f\xfd": "compressed with zstd", "\xfd7zXZ": "compressed with xz", "BZh9": "compressed with bzip2",
}

// source reads one file in batches.
type source struct {
	name   string
	file   *os.File
	text   io.Reader // nil at the end
	parser *parser
	stats  *Stats

	buf      []byte // read but not yet parsed
	openRow  string // starts with a row whose quoted cell may end in the next block
	line     int
	overlong bool // the rest of a line is being thrown away
}

// counted adds the bytes read to n.
type counted struct {
	io.Reader
	n *atomic.Int64
}

func (c counted) Read(b []byte) (int, error) {
	n, err := c.Reader.Read(b)
	c.n.Add(int64(n))
	return n, err
}

func openSource(path string, p *parser, stats *Stats, read *atomic.Int64) (_ *source, err error) {
	s := &source{name: path, file: os.Stdin, parser: p, stats: stats, buf: make([]byte, 0, blockSize)}
	if path == "-" {
		s.name = "standard input"
	} else if s.file, err = os.Open(path); err != nil {
		return nil, err
	}
	raw := bufio.NewReaderSize(counted{s.file, read}, blockSize)
	s.text = raw
	magic, _ := raw.Peek(6) // an error comes again with the first read
	for prefix, kind := range otherFormats {
		if bytes.HasPrefix(magic, []byte(prefix)) {
			err = fmt.Errorf("it is %s; give the log as text or gzip", kind)
		}
	}
	if bytes.HasPrefix(magic, []byte("\x1f\x8b")) {
		s.text, err = gzip.NewReader(raw)
	}
	if err != nil {
		s.close()
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	s.text = transform.NewReader(s.text, unicode.BOMOverride(transform.Nop))
	return s, nil
}

func (s *source) close() {
	if s.file != os.Stdin {
		s.file.Close()
	}
	s.text = nil
}

// batch returns the next entries, sorted by time, or none at the end of the file.
func (s *source) batch() ([]Entry, error) {
	for s.text != nil {
		block, err := s.block()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
		if entries := s.parse(block); len(entries) > 0 {
			byTime := func(a, b Entry) int { return a.Time.Compare(b.Time) }
			if !slices.IsSortedFunc(entries, byTime) {
				slices.SortStableFunc(entries, byTime)
			}
			return entries, nil
		}
	}
	return nil, nil
}

// block returns the next whole lines.
func (s *source) block() (string, error) {
	var err error
	for len(s.buf) < cap(s.buf) && err == nil {
		var n int
		n, err = s.text.Read(s.buf[len(s.buf):cap(s.buf)])
		s.buf = s.buf[:len(s.buf)+n]
	}
	if bytes.IndexByte(s.buf, '\n') < 0 && bytes.Count(s.buf, []byte{'\r'}) > 1 {
		copy(s.buf, bytes.ReplaceAll(s.buf, []byte{'\r'}, []byte{'\n'}))
	}
	start, end := 0, bytes.LastIndexByte(s.buf, '\n')+1
	if s.overlong {
		if start = bytes.IndexByte(s.buf, '\n') + 1; start == 0 {
			start, end = len(s.buf), len(s.buf)
		} else {
			s.overlong = false
		}
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		s.stats.Lines++
		s.skip(cutShort, s.line+bytes.Count(s.buf, []byte{'\n'})+1, "")
		s.close()
	case errors.Is(err, io.EOF):
		end = len(s.buf)
		s.close()
	case err != nil:
		return "", err
	case end == 0 && len(s.buf) > maxLine:
		s.line++
		s.stats.Lines++
		s.skip(tooLong, s.line, "")
		s.overlong, start, end = true, len(s.buf), len(s.buf)
	case end == 0:
		s.buf = append(make([]byte, 0, min(2*len(s.buf), maxLine+1)), s.buf...)
	}
	block := string(s.buf[start:end])
	s.buf = s.buf[:copy(s.buf, s.buf[end:])]
	return block, nil
}

func (s *source) parse(block string) []Entry {
	entries := make([]Entry, 0, min(strings.Count(block, "\n")+1, len(block)/32+1))
	if s.openRow != "" {
		block, s.openRow = s.openRow+block, ""
	}
	for folded := 0; block != ""; s.line += folded {
		end := strings.IndexByte(block, '\n') + 1
		if folded = 0; end == 0 {
			end = len(block)
		} else if t := s.parser.table; t != nil && strings.Count(block[:end], `"`)%2 == 1 {
			if row := t.rowLength(block); row > 0 {
				end, folded = row, strings.Count(block[:row-1], "\n")
			} else if s.text != nil && len(block) < maxRow {
				s.openRow = block
				break
			}
		}
		line := block[:end]
		block = block[end:]
		s.line++
		// Joined files have byte-order marks inside, and truncated ones a hole of zeros.
		line = strings.TrimPrefix(line, "\ufeff")
		line = strings.TrimRightFunc(strings.TrimLeftFunc(line, isPadding), isEnding)
		if !strings.ContainsFunc(line, isContent) {
			continue
		}
		entries = append(entries, Entry{})
		e := &entries[len(entries)-1]
		why := s.parser.parse(line, e)
		if why != notData {
			s.stats.Lines++
		}
		if why == "" {
			e.line = s.line
			if s.parser.clock.zoneless {
				s.stats.Zoneless++
			}
			continue
		}
		entries = entries[:len(entries)-1]
		if why != notData {
			s.skip(why, s.line, line)
		}
	}
	return entries
}

func isPadding(r rune) bool { return r == ' ' || r == 0 }
func isEnding(r rune) bool  { return r == '\n' || r == '\r' || r == ' ' || r == '\t' || r == '\x1a' }
func isContent(r rune) bool { return !strings.ContainsRune(",;|\t\"[] ", r) }

func (s *source) skip(why problem, line int, text string) {
	s.stats.skip(why, func() Sample { return Sample{File: s.name, Line: line, Text: s.excerpt(why, text)} })
}

// maybeSecret finds a query, a word that announces a credential, or a long token.
var maybeSecret = regexp.MustCompile(`(?i)\?|key|token|secret|auth|bearer|passw|cookie|session|[\w+=-]{20}`)

// excerpt returns the start of a line, up to whatever may be a key's value.
func (s *source) excerpt(why problem, line string) string {
	// The cells of a row have no names to tell a secret by.
	if s.parser.table != nil || unnamedCells.MatchString(line[:min(len(line), 200)]) {
		if why == badTime || why == unclearDate || why == noSeconds {
			when := strings.TrimSpace(s.parser.values[slotDate].text + " " + s.parser.values[slotTime].text)
			return strings.Clone(when[:min(len(when), 40)])
		}
		return ""
	}
	line = commonUser.ReplaceAllString(line[:min(len(line), 1000)], "$1-$2")
	end := min(len(line), 120)
	if at := maybeSecret.FindStringIndex(line[:min(len(line), end+20)]); at != nil {
		end = min(end, at[0])
	}
	for _, at := range fieldName.FindAllStringIndex(line[:end], -1) {
		if slices.ContainsFunc(s.parser.bindings(line[at[0]:at[1]]), func(b binding) bool { return b.slot >= fixedSlots }) {
			end = at[0]
			break
		}
	}
	if end < len(line) {
		return strings.ToValidUTF8(line[:end], "\ufffd") + "…"
	}
	return strings.Clone(strings.ToValidUTF8(line, "\ufffd"))
}

var (
	fieldName    = regexp.MustCompile(`[\w.-]+`)
	unnamedCells = regexp.MustCompile(`^[^{=\[]*([,;|\t][^{=\[]*){3}`)
	// commonUser is the user of a common line, which some APIs use for the key.
	commonUser = regexp.MustCompile(`( - )[^\[]+( \[)`)
)
