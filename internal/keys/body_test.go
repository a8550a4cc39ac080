package keys

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/aforo-go/aforo/internal/route"
	"github.com/aforo-go/aforo/policy"
)

const typeJSON, opaque = "application/json", "application/octet-stream"

var padding = strings.Repeat(" ", 2000)

// chunked is a POST whose body has no declared length and comes a byte at a time.
// When the test ends, the body must still be whole.
func chunked(t *testing.T, query, contentType, body string) *Input {
	r := httptest.NewRequest("POST", "/", iotest.OneByteReader(strings.NewReader(body)))
	r.Header.Set("Content-Type", contentType)
	in := &Input{Method: "POST", Query: query, Header: r.Header, HTTP: r, MaxBody: 1000, MaxUpload: 5000}
	t.Cleanup(func() {
		if back, err := io.ReadAll(r.Body); err != nil || string(back) != body {
			t.Errorf("body came back as %.60q, %v", back, err)
		}
		if cleanup := in.Cleanup(); cleanup != nil {
			cleanup()
		}
	})
	return in
}

func from(source string) policy.Policy {
	return policy.Policy{Keys: []policy.Key{{From: []string{source}}}}
}

func upload(field, file string) string {
	return "--XyZ\r\nContent-Disposition: form-data; name=\"f\"; filename=\"f\"\r\n\r\n" + file +
		"\r\n--XyZ\r\nContent-Disposition: form-data; name=\"u\"\r\n\r\n" + field + "\r\n--XyZ--\r\n"
}

func TestQueryKeyIsComparedWithAnyBodyThatCouldReplaceIt(t *testing.T) {
	for _, c := range [][3]string{
		{typeJSON, `{"u":"a"}`, "a"}, {typeJSON, `{"u":"b"}`, "400"}, {typeJSON, "\uFEFF \n" + `{"u":"b"}`, "400"},
		{"text/plain; x=/json", `{"u":"b"}`, "400"}, {typeJSON, `/**/{"u":"b"}`, "400"},
		{typeJSON, `{"u":"b"}` + padding, "413"}, {typeJSON, padding + `{"u":"b"}`, "413"},
		{parts, upload("a", padding), "a"}, {parts, upload("b", padding), "400"}, {parts, upload("b", strings.Repeat(padding, 3)), "413"},
		{typeJSON, "[1," + padding + "2]", "a"}, {form, "[1,2]", "a"}, {typeJSON, "", "a"},
		{"application/jsonl", "{}\n{}\n", "a"}, {"application/jsonl", `{"u":"b"}{}`, "400"},
		{"application/x-ndjson", "{}" + padding, "a"}, {opaque, "{" + padding, "a"},
	} {
		if got := outcome(t, from("query.u"), chunked(t, "u=a", c[0], c[1])); got != c[2] {
			t.Errorf("%s %.40q: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestRoutesSeeJSONHoweverItIsSent(t *testing.T) {
	for _, c := range []struct {
		pattern, contentType, body string
		met, read                  bool
	}{
		{"/?g=p", opaque, `{"g":"p"}`, true, true},
		{"/?g=p", opaque, `{"g":"r"}`, false, true},
		{"/?g=p", opaque, `[{"g":"p"}]`, true, true},
		{"/?g=p", opaque, padding + `{"g":"p"}`, true, true},
		{"/?g=p", opaque, "\xff\xfe{\x00}\x00", true, true},
		{"/?g=p", opaque, "\xff\xd8\xff\xe0" + padding, false, false},
		{"/?g=p", opaque, strings.Repeat("\x00", 2000), false, false},
		{"/?g=p", "text/plain", "notes" + padding, false, false},
		{"PUT /", typeJSON, `{"_method":"put"}`, true, true},
		{"PUT /", typeJSON, `{"_method":"put"}` + padding, true, true},
		{"PUT /", typeJSON, `{"a":{"_method":"put"}}`, false, true},
		{"PUT /", typeJSON, `[{"_method":"put"}]`, false, false},
		{"PUT /", "application/connect+json", "\x00\x00\x00\x00\x02{}", false, false},
		{"POST /", typeJSON, "{}", true, false},
	} {
		p, _ := route.Parse(c.pattern)
		in := chunked(t, "", c.contentType, c.body)
		if met, _ := in.Meets(&p); met != c.met || in.BodyRead() != c.read {
			t.Errorf("%s, %s %.40q: met %v, read %v", c.pattern, c.contentType, c.body, met, in.BodyRead())
		}
	}
}

func TestBodyCutShortDuringAGlanceStaysCutShort(t *testing.T) {
	r := httptest.NewRequest("POST", "/", iotest.TimeoutReader(strings.NewReader(" ")))
	(&Input{Header: r.Header, HTTP: r}).opening()
	if _, err := io.ReadAll(r.Body); !errors.Is(err, iotest.ErrTimeout) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyJSONMayBeCompressed(t *testing.T) {
	for _, c := range [][4]string{
		{"gzip", typeJSON, `{"u":"a"}`, "a"}, {"gzip", typeJSON, `{"u":"a"}` + padding, "413"},
		{"gzip", form, "u=a", "415"}, {"br", typeJSON, `{"u":"a"}`, "415"},
	} {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		fmt.Fprint(w, c[2])
		w.Close()
		in := chunked(t, "", c[1], packed.String())
		in.Header.Set("Content-Encoding", c[0])
		if got := outcome(t, from("body.u"), in); got != c[3] {
			t.Errorf("%.20q: got %q", c, got)
		}
	}
}

func TestTooManyFieldsAreRefused(t *testing.T) {
	for n, want := range map[int]string{maxFields - 1: "a", maxFields: "413"} {
		in := chunked(t, "", form, strings.Repeat("x&", n)+"u=a")
		in.MaxBody = 0
		if got := outcome(t, from("body.u"), in); got != want {
			t.Errorf("%d more fields: got %q", n, got)
		}
	}
}

func TestUploadsOnDiskAreBoundedTogether(t *testing.T) {
	const others = maxOnDisk - 3000
	onDisk.Add(others)
	defer onDisk.Add(-others)
	for range 2 {
		t.Run("round", func(t *testing.T) {
			for _, want := range []string{"a", "413"} {
				if got := outcome(t, from("body.u"), chunked(t, "", parts, upload("a", padding))); got != want {
					t.Errorf("got %q, want %q", got, want)
				}
			}
		})
	}
}

func TestFormAndFieldGiveWhatWasPosted(t *testing.T) {
	for _, c := range [][4]string{
		{form, "u=a+b&u=c", "map[u:[a b c]] true", "[q a b c]"},
		{parts, upload("a", "x"), "map[u:[a]] false", "[q a]"},
		{typeJSON, `{"u":"a"}`, "map[] false", "[q a]"},
	} {
		in := chunked(t, "u=q", c[0], c[1])
		values, f := in.Field("u")
		if got := fmt.Sprint(in.Form()); got != c[2] || f != nil || fmt.Sprint(values) != c[3] {
			t.Errorf("%q: form %s, field %v, %v", c[1], got, values, f)
		}
	}
}

func TestPreflightHasNoBodyAndNoOverride(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*http.Request)
		want   bool
	}{
		"plain":        {func(*http.Request) {}, true},
		"wrapped body": {func(r *http.Request) { r.Body = http.MaxBytesReader(nil, r.Body, 1) }, true},
		"body":         {func(r *http.Request) { r.Body, r.ContentLength = io.NopCloser(strings.NewReader("x")), -1 }, false},
		"override":     {func(r *http.Request) { r.Header.Set("X-HTTP-Method-Override", "POST") }, false},
		"no origin":    {func(r *http.Request) { r.Header.Del("Origin") }, false},
	} {
		r := httptest.NewRequest("OPTIONS", "/", nil)
		r.Header = http.Header{"Origin": {"https://a.test"}, "Access-Control-Request-Method": {"POST"}}
		c.change(r)
		if got := (&Input{Method: r.Method, Header: r.Header, HTTP: r}).Preflight(); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func FuzzMatchingLeavesTheBodyIntact(f *testing.F) {
	f.Add(typeJSON, `{"_method":"put","g":"p"}`)
	f.Add(opaque, "\xff\xfe {")
	p, _ := route.Parse("POST /?g=p")
	f.Fuzz(func(t *testing.T, contentType, body string) {
		in := chunked(t, "", contentType, body)
		if met, _ := in.Meets(&p); in.MeetsExactly(&p) && !met {
			t.Error("exact but not met")
		}
	})
}
