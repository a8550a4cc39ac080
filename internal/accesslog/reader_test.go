package accesslog

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	w.Close()
	return b.String()
}

// line is a request so many seconds into the log.
func line(second int) string {
	return fmt.Sprintf("ts=%d ip=192.0.2.1 method=GET path=/%d status=200\n", 1772442000+second, second)
}

func lines(from, to, step int) string {
	var b strings.Builder
	for i := from; i < to; i += step {
		b.WriteString(line(i))
	}
	return b.String()
}

func TestLogsAsPeopleSaveThem(t *testing.T) {
	const clean = "time,ip,method,path,status,account\n2026-03-02T09:00:00Z,192.0.2.1,GET,/a,200,josé\n2026-03-02T09:00:01Z,192.0.2.2,POST,/b,401,\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want, _ := readAll(t, withKeys, save(t, clean))
	if len(want) != 2 {
		t.Fatal(brief(want))
	}
	for name, text := range map[string]string{
		"CRLF":           strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":             strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":            "\ufeff" + clean,
		"UTF-16":         utf16,
		"gzip":           gzipped(clean),
		"blank lines":    "\n" + strings.ReplaceAll(clean, "\n", "\n \n,,,,,\n"),
		"title":          "Access log, March\n\n" + clean,
		"semicolons":     "sep=;\n" + strings.ReplaceAll(clean, ",", ";"),
		"tabs":           strings.ReplaceAll(clean, ",", "\t"),
		"padding":        strings.ReplaceAll(clean, ",", " , "),
		"quotes":         `"` + strings.NewReplacer(",", `","`, "\n", "\"\n\"").Replace(strings.TrimSpace(clean)) + `"`,
		"no last break":  strings.TrimSpace(clean),
		"header again":   strings.Replace(clean, "josé\n", "josé\n\ufefftime,ip,method,path,status,account\n", 1),
		"unnamed column": strings.ReplaceAll("\t"+strings.ReplaceAll(clean, "\n2", "\n0\t2"), ",", "\t"),
	} {
		if got, stats := readAll(t, withKeys, save(t, text)); brief(got) != brief(want) {
			t.Errorf("%s:\n%s\n%+v", name, brief(got), stats)
		}
	}
}

func inOrder(t *testing.T, entries []*Entry, n int) {
	t.Helper()
	if len(entries) != n {
		t.Fatalf("read %d requests, want %d", len(entries), n)
	}
	for i, e := range entries {
		if e.Target != fmt.Sprint("/", i) {
			t.Fatalf("request %d is %s", i, e.Target)
		}
	}
}

func TestRotatedFilesOfSeveralServersMergeInAnyOrder(t *testing.T) {
	const files, each = 30, 5000
	var paths []string
	for i := range files {
		for server := range 2 {
			paths = append(paths, save(t, lines(i*each+server, (i+1)*each, 2)))
		}
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
	r, err := Open(append(paths, paths[0]), Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	var entries []*Entry
	for e, err := r.Next(); err == nil; e, err = r.Next() {
		entries = append(entries, e)
		open := 0
		for _, in := range r.inputs {
			if in.source != nil {
				open++
			}
		}
		if open > 2 || r.count > lookAhead+each {
			t.Fatalf("%d files open and %d requests held", open, r.count)
		}
	}
	inOrder(t, entries, files*each)
}

func TestDisorderWithinAFileIsMended(t *testing.T) {
	const n = 5000
	var reversed string
	for i := n; i > 0; i -= 10 {
		reversed += lines(i-10, i, 1)
	}
	entries, _ := readAll(t, Options{}, save(t, reversed))
	inOrder(t, entries, n)
}

func TestALineFromTheFutureHoldsNothingBack(t *testing.T) {
	const n = lookAhead + 10_000
	entries, _ := readAll(t, Options{}, save(t, line(1e9)+lines(0, n, 1)))
	inOrder(t, entries[:len(entries)-1], n)
}

func TestLinesFarOutOfOrderAreCountedNotMisdated(t *testing.T) {
	entries, stats := readAll(t, Options{}, save(t, lines(1000, 1000+lookAhead+10_000, 1)+lines(0, 3, 1)))
	if len(entries) != lookAhead+10_000 || stats.Skipped != 3 || stats.Unread[0].Reason != string(outOfOrder) {
		t.Errorf("read %d, %+v", len(entries), stats)
	}
}

func TestACutGzipFileGivesWhatItHas(t *testing.T) {
	whole := gzipped(lines(0, 5000, 1))
	entries, stats := readAll(t, Options{}, save(t, whole[:len(whole)/2]))
	if inOrder(t, entries, len(entries)); len(entries) < 1000 || stats.Skipped != 1 || stats.Unread[0].Reason != string(cutShort) {
		t.Errorf("read %d, %+v", len(entries), stats)
	}
}

func TestWhatIsNoLogIsRefusedByName(t *testing.T) {
	for path, want := range map[string]string{
		t.TempDir():                 "is a directory",
		save(t, "PK\x03\x04....."):  "zip archive",
		save(t, "\x28\xb5\x2f\xfd"): "zstd",
	} {
		if _, err := Open([]string{path}, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := Open([]string{"absent.log"}, Options{}); !os.IsNotExist(err) {
		t.Errorf("got %v for a missing file", err)
	}
}

func TestACellMaySpanLines(t *testing.T) {
	const header, rows = "time,ip,note,method,path,status\n", 3000 // several blocks
	row := "2026-03-02T09:00:00Z,192.0.2.1,\"one\r\n\n\"\"two\"\", three\",GET,/a,200\n"
	got, stats := readAll(t, Options{}, save(t, header+strings.Repeat(row, rows)+"broken\n"))
	if len(got) != rows || stats.Skipped != 1 || stats.Unread[0].Samples[0].Line != 3*rows+2 {
		t.Errorf("%d requests, %+v", len(got), stats)
	}

	stray, plain := "2026-03-02T09:00:00Z,192.0.2.1,\"cut\n", "2026-03-02T09:00:00Z,192.0.2.1,,GET,/a,200\n"
	got, stats = readAll(t, Options{}, save(t, header+strings.Repeat(stray+plain+plain, rows)))
	if len(got) != 2*rows || stats.Skipped != rows {
		t.Errorf("after stray quotes: %d requests, %+v", len(got), stats)
	}
}

func TestTimesOfOneDayAreReadAsAnyOther(t *testing.T) {
	c := clock{zone: time.UTC}
	for _, text := range []string{
		"02/Mar/2026:09:00:00 +0100", "02/Mar/2026:23:59:59 +0100", "02/Mar/2026:00:00:01 +0100", "02/Mar/2026:24:00:00 +0100",
		"02/Mar/2026:09:60:00 +0100", "02/Mar/2026:09:0x:00 +0100", "02/Mar/2026:09:00:00 +0200", "03/Mar/2026:09:00:00 +0200",
	} {
		want, err := time.Parse("02/Jan/2006:15:04:05 -0700", text)
		if got, why := c.parse(text); (why == "") != (err == nil) || !got.Equal(want) {
			t.Errorf("%s: %v %q", text, got, why)
		}
	}
}

func TestJSONMembersMayMoveAndBePadded(t *testing.T) {
	got, stats := readAll(t, Options{}, save(t, `{"ts":1772442000,"ip":"192.0.2.1","method":"GET","path":"/a","status":200}
{"status":200,"path":"/a","ip":" 192.0.2.1 ","method":" GET ","ts":1772442000}`))
	if len(got) != 2 || brief(got[:1]) != brief(got[1:]) {
		t.Errorf("%s %+v", brief(got), stats)
	}
}
