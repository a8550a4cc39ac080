package keys

import (
	"bufio"
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"regexp"
	"strings"

	"github.com/aforo-go/aforo/internal/route"
)

// Multipart parsers disagree on nearly all that is unusual, so only the usual is read.
var (
	multipartType = regexp.MustCompile(`^(?i:multipart/[a-z-]+)(?:; *(?i:charset)="?[\w-]+"?)?` +
		`; *boundary=(?:"([\w'()+./:=? -]{1,200})"|([\w'+./=-]{1,200}))(?:; *(?i:charset)="?[\w-]+"?)?;?$`)
	nameParam = regexp.MustCompile(`(?i);\s*name\b`)
)

const maxPartHeader = 8 << 10

// parseMultipart reads the spooled body's fields, whose text may take up budget bytes.
func (b *body) parseMultipart(contentType string, budget int64) *Fault {
	m := multipartType.FindStringSubmatch(contentType)
	if m == nil || strings.Count(strings.ToLower(contentType), "boundary=") > 1 {
		return errMultipart
	}
	boundary := m[1] + m[2]
	delimiters := &counter{of: []byte("--" + boundary)}
	src := bufio.NewReader(io.TeeReader(b.spool.reader(), delimiters))
	// A preamble could be a whole JSON body to an application that ignores the type.
	if start, _ := src.Peek(len(delimiters.of) + 2); !bytes.HasPrefix(bytes.TrimLeft(start, "\r\n"), delimiters.of) {
		return errMultipart
	}
	parts := multipart.NewReader(src, boundary)
	for {
		part, err := parts.NextRawPart()
		if err == io.EOF { // a wrapped EOF is a body cut short
			break
		}
		if err != nil {
			return errMultipart
		}
		f, fault := b.readPart(part, budget)
		if fault != nil {
			return fault
		}
		if budget -= int64(len(f.name) + len(f.text)); budget < 0 {
			return errTooLarge
		}
		if !b.add(f) {
			return errManyFields
		}
	}
	// A delimiter that was not taken as one starts a part for a laxer parser.
	if _, err := io.Copy(io.Discard, src); err != nil || delimiters.n != len(b.fields)+1 {
		return errMultipart
	}
	return nil
}

func (b *body) readPart(part *multipart.Part, budget int64) (field, *Fault) {
	disposition := part.Header.Get("Content-Disposition")
	if !usualHeaders(part.Header) {
		return field{}, errMultipart
	}
	names := nameParam.FindAllStringIndex(disposition, 2)
	if len(names) != 1 {
		return field{}, errMultipart
	}
	_, params, err := mime.ParseMediaType(disposition)
	name := params["name"]
	// The name must stand as it is read: not escaped, encoded or in pieces.
	literal := strings.Contains(disposition, `="`+name+`"`) || strings.Contains(disposition, "="+name)
	starred := strings.HasPrefix(strings.TrimSpace(disposition[names[0][1]:]), "*")
	if err != nil || !literal || starred || strings.Contains(name, `\`) || strings.Contains(name, "=?") {
		return field{}, errMultipart
	}
	f := field{name: route.Unescape(name)}
	filename, isFile := params["filename"]
	if filename != "" {
		f.file, f.odd, b.hasFiles = true, true, true
		return f, nil
	}
	if !b.allowCharset(part.Header.Get("Content-Type")) {
		return field{}, errCharset
	}
	text, err := io.ReadAll(io.LimitReader(part, budget+1))
	if err != nil {
		return field{}, errMultipart
	}
	f.text = string(text)
	f.file = isFile && f.text == "" // a file input left empty
	switch strings.ToLower(part.Header.Get("Content-Transfer-Encoding")) {
	case "", "binary", "8bit", "7bit":
	default:
		f.odd = true
	}
	return f, nil
}

// usualHeaders reports whether a part's headers are short, single, and hide no
// second disposition from parsers that search them as one text.
func usualHeaders(h textproto.MIMEHeader) bool {
	size := 0
	for name, lines := range h {
		size += len(name) + len(lines[0])
		if len(lines) > 1 || size > maxPartHeader {
			return false
		}
		if name != "Content-Disposition" {
			if line := strings.ToLower(name + lines[0]); strings.Contains(line, "content-disposition") {
				return false
			}
		}
	}
	return true
}

// counter counts how often a text occurs in all that is written to it.
type counter struct {
	of     []byte
	n      int
	window []byte
}

func (c *counter) Write(p []byte) (int, error) {
	c.window = append(c.window, p...)
	rest := c.window
	for {
		_, after, found := bytes.Cut(rest, c.of)
		if !found {
			break
		}
		c.n, rest = c.n+1, after
	}
	c.window = append(c.window[:0], rest[max(0, len(rest)-len(c.of)+1):]...)
	return len(p), nil
}
