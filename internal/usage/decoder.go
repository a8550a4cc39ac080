package usage

import (
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

const (
	// maxDecoded bounds the work that a small compressed answer can cause.
	maxDecoded = 1 << 30
	// zstdWindow is the most that HTTP allows (RFC 9659).
	zstdWindow = 8 << 20
)

// decoder decompresses what is written to it. Decompressors pull their input,
// so it runs one in a goroutine, which waits for nothing but the next Write.
type decoder struct {
	*io.PipeWriter
	finished chan struct{}
	err      error
}

func newDecoder(coding string, to io.Writer) *decoder {
	r, w := io.Pipe()
	d := &decoder{PipeWriter: w, finished: make(chan struct{})}
	go func() {
		defer close(d.finished)
		d.err = decode(coding, to, r)
		_ = r.Close() // later writes fail at once
	}()
	return d
}

// close waits for the last bytes, and reports whether the stream was whole.
func (d *decoder) close() error {
	_ = d.Close() // a pipe always closes
	<-d.finished
	return d.err
}

func decode(coding string, to io.Writer, from io.Reader) (err error) {
	switch strings.TrimSpace(coding) {
	case "gzip", "x-gzip":
		from, err = gzip.NewReader(from)
	case "deflate":
		from, err = zlib.NewReader(from)
	case "br":
		from = brotli.NewReader(from)
	case "zstd":
		var z *zstd.Decoder
		if z, err = zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow)); err == nil {
			defer z.Close()
			from = z
		}
	default:
		err = fmt.Errorf("unknown content coding %q", coding)
	}
	if err != nil {
		return err
	}
	n, err := io.Copy(to, io.LimitReader(from, maxDecoded))
	if n == maxDecoded {
		return fmt.Errorf("answer is over %d bytes", maxDecoded)
	}
	return err
}
