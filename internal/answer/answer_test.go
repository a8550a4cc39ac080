package answer

import (
	"encoding/json"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
)

const browserAccept = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"

func request(headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return r
}

func write(p Problem, headers ...string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	Write(w, request(headers...), p)
	return w
}

func TestRefusalForAProgram(t *testing.T) {
	w := write(Problem{Kind: Refused, RetryAfter: 4200 * time.Millisecond, Policies: []string{"a", "b.c"}})
	const want = `{"type":"https://iana.org/assignments/http-problem-types#quota-exceeded","title":"Too many requests","status":429,` +
		`"detail":"A limit was reached. Wait before you try again.","retry_after":5,"violated-policies":["a","b.c"]}` + "\n"
	if w.Code != 429 || w.Body.String() != want {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
	for name, want := range map[string]string{"Retry-After": "5", "Cache-Control": "no-store", "Content-Type": ProblemType, "Access-Control-Allow-Origin": ""} {
		if got := w.Header().Get(name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
	if got := write(Problem{Kind: Closed}).Header()["Retry-After"]; got != nil {
		t.Errorf("with no wait, Retry-After = %q", got)
	}
}

func TestWaitsRoundUp(t *testing.T) {
	for d, want := range map[time.Duration]int64{-1: 0, 0: 0, 1: 1, time.Second: 1, time.Second + 1: 2, math.MaxInt64: 9223372037} {
		if got := Seconds(d); got != want {
			t.Errorf("Seconds(%v) = %d, want %d", d, got, want)
		}
	}
	for d, want := range map[time.Duration]Text{
		900 * time.Millisecond:   {"1 second", "1 segundo"},
		59500 * time.Millisecond: {"1 minute", "1 minuto"},
		61 * time.Second:         {"2 minutes", "2 minutos"},
		121 * time.Minute:        {"3 hours", "3 horas"},
		365 * 24 * time.Hour:     {"365 days", "365 días"},
	} {
		if got := (Text{Wait(d, English), Wait(d, Spanish)}); !strings.Contains(got.English, ">"+want.English+"<") || !strings.Contains(got.Spanish, ">"+want.Spanish+"<") {
			t.Errorf("Wait(%v) = %q", d, got)
		}
	}
}

func TestOnlyThoseWhoPreferHTMLGetAPage(t *testing.T) {
	for accept, want := range map[string]bool{
		browserAccept: true, "text/html": true, "": false, "*/*": false,
		"application/json, text/html":       false,
		"text/html;q=0.5, application/json": false,
		"text/html;q=0":                     false,
	} {
		if got := WantsPage(request("Accept", accept)); got != want {
			t.Errorf("WantsPage(%q) = %v", accept, got)
		}
	}
}

func TestLanguageFollowsPreference(t *testing.T) {
	for list, want := range map[string]Language{
		"": English, "es-CO,es;q=0.9,en;q=0.8": Spanish, "ES": Spanish, "es-419": Spanish, "en;q=0.5,es": Spanish,
		"ca,es;q=0.9,en;q=0.8": Spanish, "fr": English, "es;q=0": English, "est": English, "en-US,es": English, ";;": English,
		"es," + strings.Repeat("fr-CA;q=0.1,", 9999): Spanish,
	} {
		if got := LanguageOf(request("Accept-Language", list)); got != want {
			t.Errorf("LanguageOf(%.40q) = %v", list, got)
		}
	}
}

func TestAnotherOriginCanReadTheRefusal(t *testing.T) {
	h := write(Problem{}, "Origin", "https://app.example").Header()
	if h.Get("Access-Control-Allow-Origin") != "https://app.example" || h.Get("Access-Control-Allow-Credentials") != "true" ||
		!strings.Contains(h.Get("Access-Control-Expose-Headers"), "Retry-After, RateLimit,") || h.Get("Vary") != "Origin" {
		t.Errorf("headers: %v", h)
	}
}

func TestDetailStaysTextInAPage(t *testing.T) {
	body := write(Problem{Kind: Invalid, Detail: "<script>x</script>"}, "Accept", browserAccept).Body.String()
	if !strings.Contains(body, "&lt;script&gt;x") || strings.Contains(body, "<script") {
		t.Error(body)
	}
}

func FuzzWrite(f *testing.F) {
	f.Add("a \"quoted\"\n\xff", browserAccept, "es;q=0.5")
	f.Fuzz(func(t *testing.T, detail, accept, languages string) {
		p := Problem{Kind: Invalid, Detail: detail + ".", Policies: []string{detail}}
		var got struct{ Detail string }
		if err := json.Unmarshal(JSON(p), &got); err != nil || got.Detail != string([]rune(p.Detail)) {
			t.Errorf("%s: %v", JSON(p), err)
		}
		if w := write(p, "Accept", accept, "Accept-Language", languages); w.Code != 400 {
			t.Errorf("status %d", w.Code)
		}
	})
}

type discard http.Header

func (d discard) Header() http.Header       { return http.Header(d) }
func (discard) WriteHeader(int)             {}
func (discard) Write(p []byte) (int, error) { return len(p), nil }

func BenchmarkWrite(b *testing.B) {
	for name, accept := range map[string]string{"json": "*/*", "page": browserAccept} {
		b.Run(name, func(b *testing.B) {
			w, r := discard{}, request("Accept", accept)
			p := Problem{RetryAfter: time.Minute, Policies: []string{"flood"}}
			b.ReportAllocs()
			for b.Loop() {
				Write(w, r, p)
			}
		})
	}
}
