package report

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/chromedp/chromedp"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/accesslog"
	"github.com/aforo-go/aforo/internal/browsertest"
	"github.com/aforo-go/aforo/policy"
)

const hostile = "<script>document.title='ran'</script><img src=x>\x1b[2J\r\n\u009b\u202e\xff\"'"

func hostileReport(t *testing.T) *Report {
	var s story
	s.add(14, time.Minute, func(i int) Observation {
		o := refusal("login.account", i, 1, aforo.Key("email", hostile+strings.Repeat("w", 5000)))
		o.Keys = o.Checks[0].Keys
		return o
	})
	s.add(500, 5*time.Minute, func(i int) Observation { return get(99, "/"+hostile[:8]+`"#:{x}`+"/"+number(int64(i)), 200) })
	s.add(60, time.Second, func(int) Observation { return get(98, "/\x1b[2J", 429) })
	r := s.report(Options{Policy: journalPolicy(t)})
	r.SetLog(accesslog.Stats{Skipped: 1, Unread: []accesslog.Unread{{Lines: 1, Samples: []accesslog.Sample{{File: hostile, Text: hostile}}}}})
	if len(r.Findings) != 3 {
		t.Fatal(summary(r))
	}
	return r
}

func TestTextFromARequestStaysText(t *testing.T) {
	r := hostileReport(t)
	var out strings.Builder
	if err := errors.Join(r.WriteText(&out), json.NewEncoder(&out).Encode(r), r.WriteHTML(&out)); err != nil {
		t.Fatal(err)
	}
	if i := strings.IndexFunc(out.String(), func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) || r == unicode.ReplacementChar }); i >= 0 {
		t.Errorf("unprintable at %q", out.String()[i:i+10])
	}
	if !strings.Contains(out.String(), `\x1b[2J\r\n\u009b\u202e\xff`) {
		t.Error("the account is not shown with escapes")
	}
	for _, f := range r.Findings {
		if _, err := policy.Parse("remedy", []byte(f.Policy)); f.Policy != "" && err != nil {
			t.Errorf("%v\n%s", err, f.Policy)
		}
	}
}

func TestPageFitsAPhoneAndRunsNothing(t *testing.T) {
	browser, r := browsertest.New(t), hostileReport(t)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if err := r.WriteHTML(w); err != nil {
			t.Error(err)
		}
	}))
	defer site.Close()
	browsertest.Do(browser, t, chromedp.EmulateViewport(360, 700), chromedp.Navigate(site.URL))
	for _, claim := range []string{
		`document.querySelectorAll("script, img, link, [style]").length == 0`,
		`document.body.innerText.includes("<script>document.title")`,
		`document.documentElement.scrollWidth <= 360`,
		`getComputedStyle(document.querySelector("svg .refused")).fill != getComputedStyle(document.querySelector("svg .allowed")).fill`,
		`[...document.querySelectorAll("svg")].every(svg => svg.ariaLabel.includes("Most refused"))`,
	} {
		if !browsertest.Get(browser, t, chromedp.Evaluate[bool](claim)) {
			t.Errorf("not so: %s", claim)
		}
	}
}

func TestOnlyAReportOnALogCountsUnreadLines(t *testing.T) {
	for lines, want := range []bool{false, true} {
		var page strings.Builder
		err := (&Report{Lines: int64(lines)}).WriteHTML(&page)
		if err != nil || strings.Contains(page.String(), "Unread lines") != want {
			t.Errorf("with %d lines: %v", lines, err)
		}
	}
}

func TestAPeriodWithinAMinuteIsOneTime(t *testing.T) {
	if got := period(start, start.Add(time.Second)); got != "2026-03-02 09:00 UTC" {
		t.Error(got)
	}
}
