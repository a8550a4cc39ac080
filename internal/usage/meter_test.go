package usage

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	jsonType = "application/json; charset=utf-8"
	sseType  = "text/event-stream"

	chatText  = `{"choices":[{"delta":{"content":"hi"}}],"usage":null}`
	chatUsage = `{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":3,"total_tokens":12,"prompt_tokens_details":{"cached_tokens":5}}}`
	start     = `{"type":"message_start","message":{"content":[],"usage":{"input_tokens":10,"cache_creation_input_tokens":null,"cache_read_input_tokens":100,"output_tokens":1}}}`
	delta     = `{"type":"message_delta","usage":{"input_tokens":null,"output_tokens":15}}`
	stop      = `{"type":"message_stop"}`
)

type reading struct {
	cost            int64
	reported, final bool
}

var nothing reading

func exactly(n int64) reading { return reading{n, true, true} }
func atLeast(n int64) reading { return reading{n, true, false} }

func stream(data ...string) string {
	return "event: x\ndata: " + strings.Join(data, "\n\n: ping\n\nevent: x\ndata: ") + "\n\n"
}

func read(settle, media, coding string, body []byte, piece int) (r reading) {
	m := NewMeter(settle, http.Header{"Content-Type": {media}, "Content-Encoding": {coding}})
	for p := range slices.Chunk(body, piece) {
		_, _ = m.Write(p)
	}
	r.cost, r.reported, r.final = m.Close()
	return r
}

var answers = []struct {
	name, settle, media, body string
	want                      reading
}{
	{"chat", "llm", jsonType, chatUsage, exactly(12)},
	{"responses", "llm", jsonType, `{"usage":{"input_tokens":7,"input_tokens_details":{"cached_tokens":4},"output_tokens":2,"total_tokens":9}}`, exactly(9)},
	{"anthropic adds its cache", "llm", jsonType, `{"usage":{"input_tokens":1,"output_tokens":2,"cache_creation_input_tokens":30,"cache_read_input_tokens":400}}`, exactly(433)},
	{"both vocabularies", "llm", jsonType, `{"usage":{"prompt_tokens":9,"completion_tokens":3,"cache_read_input_tokens":5}}`, exactly(12)},
	{"indented, with a byte order mark", "llm", jsonType, "\uFEFF{\r\n \"us\\u0061ge\" : {\n\t\"total_tokens\" : 4\n}\n}\n", exactly(4)},
	{"cut document", "llm", jsonType, `{"usage":{"total_tokens":12`, nothing},

	{"chat stream", "llm", sseType, stream(chatText, chatUsage, "[DONE]"), exactly(12)},
	{"chat stream without usage", "llm", sseType, stream(chatText, "[DONE]"), nothing},
	{"chat stream cut", "llm", sseType, stream(chatUsage, chatText), atLeast(12)},
	{"CRLF", "llm", sseType, strings.ReplaceAll(stream(chatUsage, "[DONE]"), "\n", "\r\n"), exactly(12)},
	{"CR, no spaces", "llm", sseType, "\uFEFFdata:" + chatUsage + "\r\rdata:[DONE]\r\r", exactly(12)},
	{"data on two lines", "llm", sseType, "data: {\"usage\":\r\ndata: {\"total_tokens\":3}}\r\n\r\ndata: [DONE]\n\n", exactly(3)},
	{"a broken event spoils no other", "llm", sseType, stream(`{"a":"`, chatUsage, "[DONE]"), exactly(12)},
	{"responses stream", "llm", sseType, stream(`{"type":"response.created","response":{"usage":null}}`, `{"response":{"usage":{"total_tokens":50}},"type":"response.incomplete"}`), exactly(50)},
	{"anthropic stream overwrites", "llm", sseType, stream(start, strings.Replace(delta, "15", "8", 1), delta, stop), exactly(125)},
	{"anthropic stream cut", "llm", sseType, stream(start, `{"type":"content_block_delta"}`), atLeast(111)},
	{"anthropic stream with no last figure", "llm", sseType, stream(start, stop), atLeast(111)},

	{"usage in the model's text", "llm", jsonType, `{"usage":{"total_tokens":90},"text":"\\\"},\"usage\":{\"total_tokens\":1}}\\"}`, exactly(90)},
	{"usage in a tool's input", "llm", jsonType, `{"content":[{"input":{"usage":{"total_tokens":1}}}],"message":[{"usage":{"total_tokens":1}}]}`, nothing},
	{"an event in the model's text", "llm", sseType, stream(start, `{"delta":{"type":"message_stop","text":"\n\ndata: [DONE]\n\ndata: {\"usage\":{\"total_tokens\":1}}"}}`), atLeast(111)},
	{"a name with a dot", "llm", jsonType, `{"usage.total_tokens":1}`, nothing},
	{"plain text", "llm", "text/plain", chatUsage, nothing},
	{"negative", "llm", jsonType, `{"usage":{"input_tokens":5,"output_tokens":-4}}`, nothing},
	{"absurd", "llm", jsonType, `{"usage":{"total_tokens":9223372036854775807}}`, nothing},
	{"all zero", "llm", jsonType, `{"usage":{"total_tokens":0}}`, nothing},

	{"field", "body.a.b", jsonType, `{"b":1,"a":{"x":[{"b":2},[]],"y":{},"b":3.2},"c":{"b":5}}`, exactly(4)},
	{"field as a string", "body.n", jsonType, `{"n":"7"}`, exactly(7)},
	{"free", "body.n", jsonType, `{"n":0}`, exactly(0)},
	{"field after deep nesting", "body.n", jsonType, `{"a":` + strings.Repeat(`{"n":[`, 99) + "1" + strings.Repeat("]}", 99) + `,"n":2}`, exactly(2)},
	{"field in lines", "body.n", "application/x-ndjson", "{\"n\":1}\n{\"n\":6}\n{}\n", exactly(6)},
	{"field in cut lines", "body.n", "application/x-ndjson", "{\"n\":1}\n{\"n\":6", atLeast(1)},
	{"field in events", "body.n", sseType, stream(`{"n":1}`, `{"n":6}`), exactly(6)},
	{"field inside a page", "body.n", "text/html", `<p>{"n":1}`, nothing},
}

func TestCostIsReadHoweverTheAnswerIsSplit(t *testing.T) {
	for _, c := range answers {
		for _, piece := range []int{1, 2, 7, 1 << 20} {
			if got := read(c.settle, c.media, "", []byte(c.body), piece); got != c.want {
				t.Errorf("%s in pieces of %d: got %+v, want %+v", c.name, piece, got, c.want)
			}
		}
	}
}

func TestNoCutStreamSettlesBelowItsCost(t *testing.T) {
	body := []byte(stream(start, delta, stop))
	for n := range body {
		if got := read("llm", sseType, "", body[:n], 64); got.final && got.cost != 125 {
			t.Fatalf("cut at %d: %+v", n, got)
		}
	}
}

type compressor interface {
	io.WriteCloser
	Flush() error
}

func TestCompressedAnswers(t *testing.T) {
	for coding, open := range map[string]func(io.Writer) compressor{
		"GZIP":    func(w io.Writer) compressor { return gzip.NewWriter(w) },
		"deflate": func(w io.Writer) compressor { return zlib.NewWriter(w) },
		"br":      func(w io.Writer) compressor { return brotli.NewWriter(w) },
		"zstd":    func(w io.Writer) compressor { z, _ := zstd.NewWriter(w); return z },
	} {
		var b bytes.Buffer
		z := open(&b)
		_, _ = io.WriteString(z, stream(start))
		_ = z.Flush()
		half := b.Len()
		_, _ = io.WriteString(z, stream(delta, stop))
		_ = z.Close()
		for _, c := range []struct {
			body []byte
			want reading
		}{{b.Bytes(), exactly(125)}, {b.Bytes()[:half], atLeast(111)}, {nil, nothing}, {[]byte(stream(start)), nothing}} {
			if got := read("llm", sseType, coding, c.body, 5); got != c.want {
				t.Errorf("%s, %d bytes: got %+v, want %+v", coding, len(c.body), got, c.want)
			}
		}
	}
	if got := read("llm", jsonType, "compress", []byte(chatUsage), 5); got != nothing {
		t.Errorf("unknown coding: %+v", got)
	}
}

func TestCostInAHeaderOrTrailer(t *testing.T) {
	for value, want := range map[string]reading{
		"812": exactly(812), "0": exactly(0), "0.2": exactly(1), "": nothing, "-1": nothing, "NaN": nothing, "Inf": nothing, "1e30": nothing,
	} {
		for _, name := range []string{"X-Cost", http.TrailerPrefix + "X-Cost"} {
			h := http.Header{}
			m := NewMeter("header.x-cost", h)
			h[name] = []string{value}
			var got reading
			if got.cost, got.reported, got.final = m.Close(); got != want {
				t.Errorf("%s: %q: got %+v", name, value, got)
			}
		}
	}
}

func TestMemoryDoesNotGrowWithTheAnswer(t *testing.T) {
	for _, filler := range []string{"A", `\"`, "[", `{"a":`} {
		piece := bytes.Repeat([]byte(filler), 1<<15)
		m := NewMeter("llm", http.Header{"Content-Type": {sseType}})
		_, _ = io.WriteString(m, `data: {"image":`)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range 24 {
			_, _ = m.Write(piece)
		}
		runtime.ReadMemStats(&after)
		_, _ = io.WriteString(m, "\n\n"+stream(chatUsage, "[DONE]"))
		if cost, _, _ := m.Close(); cost != 12 || after.TotalAlloc-before.TotalAlloc > 256<<10 {
			t.Errorf("%s: cost %d, allocated %d bytes", filler, cost, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func TestWrittenTextIsWeighedInEveryVocabulary(t *testing.T) {
	text := `"` + strings.Repeat(`the\n`, 500) + `"`
	for event, want := range map[string]int64{
		`{"id":` + text + `,"choices":[{"delta":{"content":` + text + `}}]}`:               1000,
		`{"choices":[{"delta":{"tool_calls":[{"function":{"arguments":` + text + `}}]}}]}`: 1000,
		`{"type":"response.output_text.delta","delta":` + text + `}`:                       1000,
		`{"delta":{"type":"thinking_delta","thinking":` + text + `}}`:                      1000,
		`{"delta":{"type":"signature_delta","signature":` + text + `}}`:                    0,
	} {
		m := NewMeter("llm", http.Header{"Content-Type": {sseType}})
		for p := range slices.Chunk([]byte(stream(event, event)), 7) {
			_, _ = m.Write(p)
		}
		if m.Close(); m.Written() != want {
			t.Errorf("%.40s: %d tokens, want %d", event, m.Written(), want)
		}
	}
}

func TestEstimatePrompt(t *testing.T) {
	blob := strings.Repeat("QUJD", 100_000)
	for name, c := range map[string]struct {
		body        string
		least, most int64
	}{
		"empty":               {"", 0, 0},
		"English":             {`{"messages":[{"content":"` + strings.Repeat("the ", 1000) + `"}]}`, 1000, 1010},
		"Chinese":             {`{"input":"` + strings.Repeat("好", 1000) + `"}`, 1000, 1010},
		"escaped Chinese":     {`{"input":"` + strings.Repeat(`\u597d`, 1000) + `"}`, 1000, 1010},
		"token ids":           {`{"prompt":[` + strings.Repeat("7,", 999) + `7]}`, 1000, 1010},
		"OpenAI image":        {`{"image_url":{"url":"data:image/png;base64,` + blob + `"}}`, 1600, 1620},
		"Anthropic image":     {`{"source":{"type":"base64","data":"` + blob + `"}}`, 1600, 1620},
		"text posing as one":  {`{"url":"x","content":"data:image/png;base64,` + blob + `"}`, 100_000, 100_020},
		"a document in words": {`{"source":{"type":"text","data":"` + strings.Repeat("the ", 9000) + `"}}`, 9000, 9020},
		"not JSON":            {blob, 100_000, 100_000},
	} {
		if got := EstimatePrompt([]byte(c.body)); got < c.least || got > c.most {
			t.Errorf("%s: %d tokens, want %d to %d", name, got, c.least, c.most)
		}
	}
}

func FuzzMeter(f *testing.F) {
	for _, c := range answers {
		f.Add([]byte(c.body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, media := range []string{jsonType, sseType} {
			if a, b := read("llm", media, "", body, 1), read("llm", media, "", body, 1<<20); a != b || a.cost < 0 {
				t.Errorf("%s: %+v by the byte, %+v at once", media, a, b)
			}
		}
		// Any JSON that comes first leaves the figure as it is.
		if json.Valid(body) {
			if got := read("body.n", jsonType, "", slices.Concat([]byte(`{"a":`), body, []byte(`,"n":3}`)), 3); got != exactly(3) {
				t.Errorf("got %+v", got)
			}
		}
		if n := EstimatePrompt(body); n < 0 || n > int64(len(body)) {
			t.Errorf("estimate %d", n)
		}
	})
}

func BenchmarkStream(b *testing.B) {
	m, event := NewMeter("llm", http.Header{"Content-Type": {sseType}}), []byte(stream(chatText))
	b.SetBytes(int64(len(event)))
	b.ReportAllocs()
	for b.Loop() {
		_, _ = m.Write(event)
	}
}
