package accesslog

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func save(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "access.log")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readAll(t testing.TB, o Options, paths ...string) (entries []*Entry, stats Stats) {
	t.Helper()
	r, err := Open(paths, o)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	for {
		e, err := r.Next()
		if errors.Is(err, io.EOF) {
			return entries, r.Stats()
		} else if err != nil {
			t.Fatal(err)
		}
		entries = append(entries, e)
	}
}

// brief spells entries as "time address (forwarded) method host+target status agent fields".
func brief(entries []*Entry) string {
	var lines []string
	for _, e := range entries {
		line := fmt.Sprintf("%s %s (%s) %s %s%s %d %s %v", e.Time.Format("Jan2T15:04:05.999"), e.Addr, e.Forwarded, e.Method, e.Host, e.Target, e.Status, e.UserAgent, e.Fields)
		lines = append(lines, strings.Join(strings.Fields(strings.NewReplacer("()", "", "[]", "").Replace(line)), " "))
	}
	return strings.Join(lines, "\n")
}

var withKeys = Options{Fields: map[string][]string{"account": {"remote_user"}, "api_key": HeaderNames("X-API-Key")}}

const clfStart = `192.0.2.1 - - [02/Mar/2026:10:00:00 +0100] `

var samples = []struct{ name, line, want string }{
	{"common", clfStart + `"GET /a HTTP/1.0" 200 -`, "Mar2T09:00:00 192.0.2.1 GET /a 200"},
	{"combined", `2001:db8::1 - ana [02/Mar/2026:09:00:00 +0000] "POST /a?b=1 HTTP/2.0" 401 5 "-" "x \"y\" \x41"`, `Mar2T09:00:00 2001:db8::1 POST /a?b=1 401 x "y" A [{account ana}]`},
	{"space in the path", clfStart + `"GET /a b HTTP/1.1" 400 0`, "Mar2T09:00:00 192.0.2.1 GET /a b 400"},
	{"CONNECT", clfStart + `"CONNECT h:80 HTTP/1.1" 405 0`, "Mar2T09:00:00 192.0.2.1 CONNECT h:80 405"},
	{"nginx main", clfStart + `"GET / HTTP/1.1" 200 1 "-" "ua" "198.51.100.2, 10.0.0.1" api_key=k rt=0.1`, "Mar2T09:00:00 192.0.2.1 (198.51.100.2, 10.0.0.1) GET / 200 ua [{api_key k}]"},
	{"virtual host", `shop.example:443 ` + clfStart + `"GET / HTTP/1.1" 200 1`, "Mar2T09:00:00 192.0.2.1 GET shop.example:443/ 200"},
	{"address as virtual host", `10.0.0.5:80 ` + clfStart + `"GET / HTTP/1.1" 200 1`, "Mar2T09:00:00 192.0.2.1 GET 10.0.0.5:80/ 200"},
	{"syslog prefix", `Mar  2 09:00:01 web nginx[7]: ` + clfStart + `"GET / HTTP/1.1" 200 1`, "Mar2T09:00:00 192.0.2.1 GET / 200"},
	{"forged user", `192.0.2.1 - 198.51.100.9 [01/Jan/2020:00:00:00 +0000] [02/Mar/2026:09:00:00 +0000] "GET / HTTP/1.1" 401 1`, "Mar2T09:00:00 192.0.2.1 GET / 401 [{account 198.51.100.9 [01/Jan/2020:00:00:00 +0000]}]"},
	{"Traefik", clfStart + `"GET / HTTP/1.1" - - "-" "ua" 7 "web@docker" "http://10.0.0.2" 3ms`, "Mar2T09:00:00 192.0.2.1 GET / 0 ua"},
	{"Traefik JSON", `{"ClientHost":"192.0.2.1","DownstreamStatus":200,"OriginStatus":0,"RequestHost":"h","RequestMethod":"GET","RequestPath":"/a","ServiceURL":{"Host":"x","Path":"/no"},"StartUTC":"2026-03-02T09:00:00.25Z","request_X-Api-Key":"k","time":"2026-03-02T09:00:09Z"}`,
		"Mar2T09:00:00.25 192.0.2.1 GET h/a 200 [{api_key k}]"},
	{"Caddy, with headers named as fields", `{"ts":1772442000.5,"request":{"remote_ip":"10.0.0.1","client_ip":"192.0.2.1","method":"GET","host":"h","uri":"/a","headers":{"User-Agent":["ua"],"Account":["forged"],"X-Forwarded-For":["a","b"]}},"status":200}`,
		"Mar2T09:00:00.5 192.0.2.1 (a, b) GET h/a 200 ua"},
	{"Envoy", `[2026-03-02T09:00:00.310Z] "POST /a HTTP/2" 204 - 154 0 226 100 "198.51.100.2, 192.0.2.1" "ua" "id" "h" "tcp://10.0.2.1:80"`, "Mar2T09:00:00.31 192.0.2.1 (198.51.100.2) POST h/a 204 ua"},
	{"Istio", `[2026-03-02T09:00:00.000Z] "GET /a HTTP/1.1" 200 - via_upstream - "-" 0 135 4 4 "-" "ua" "id" "h" "10.0.0.2:80" outbound|80||h 10.0.0.3:1 10.0.0.4:80 192.0.2.1:5 - default`, "Mar2T09:00:00 192.0.2.1 GET h/a 200 ua"},
	{"Kubernetes", `2026-03-02T09:00:01Z stdout F {"start_time":"2026-03-02T09:00:00Z","downstream_remote_address":"[2001:db8::1]:4","method":"GET","x-envoy-origin-path":"/a","response_code":0}`, "Mar2T09:00:00 2001:db8::1 GET /a 0"},
	{"Docker", `{"log":"192.0.2.1 - - [02/Mar/2026:09:00:00 +0000] \"GET / HTTP/1.1\" 200 1\n","stream":"stdout","time":"2026-03-02T09:00:01Z"}`, "Mar2T09:00:00 192.0.2.1 GET / 200"},
	{"HAProxy", `Mar  2 09:00:01 lb haproxy[1]: 2001:db8::1:4711 [02/Mar/2026:09:00:00.127] in~ app/a 1/0/0/3/4 429 739 - - ---- 1/1/0/0/0 0/0 {h|x} {} "GET /a HTTP/1.1"`, "Mar2T09:00:00.127 2001:db8::1 GET /a 429"},
	{"ALB", `h2 2026-03-02T09:00:00.186641Z app/lb/1 192.0.2.1:2817 - -1 -1 -1 503 - 34 366 "GET https://h:443/a?b HTTP/2.0" "ua" - -`, "Mar2T09:00:00.186 192.0.2.1 GET h:443/a?b 503 ua"},
	{"nested JSON", `{"@timestamp":1772442000250,"client":{"ip":"192.0.2.1"},"http":{"method":"get","path":"/a","status":"200"},"keys":{"account":7,"api_key":null}}`, "Mar2T09:00:00.25 192.0.2.1 GET /a 200 [{account 7} {api_key }]"},
	{"nginx JSON", `{"time_local":"02/Mar/2026:09:00:00 +0000","remote_addr":"::ffff:192.0.2.1","request":"GET /a HTTP/1.1","status":"200"}`, "Mar2T09:00:00 192.0.2.1 GET /a 200"},
	{"key=value", `time="2026-03-02 09:00:00" ip=192.0.2.1 api_key= method=GET path=/a query=b=1 status=200 account="a b"`, "Mar2T09:00:00 192.0.2.1 GET /a?b=1 200 [{account a b} {api_key }]"},
	{"key=value after a time", `2026-03-02 09:00:00,250 INFO ip=192.0.2.1 method=GET path=/a status=200`, "Mar2T09:00:00.25 192.0.2.1 GET /a 200"},
	{"CSV", "Date,Time,Client IP,Method,URL,Status Code,Account\n2026-03-02,09:00:00,192.0.2.1,GET,\"/a,\"\"b\",200,ana", `Mar2T09:00:00 192.0.2.1 GET /a,"b 200 [{account ana}]`},
}

func TestEachFormatIsRead(t *testing.T) {
	for _, s := range samples {
		t.Run(s.name, func(t *testing.T) {
			entries, stats := readAll(t, withKeys, save(t, s.line))
			if got := brief(entries); got != s.want || stats.Skipped > 0 {
				t.Errorf("got  %s\nwant %s\n%+v", got, s.want, stats)
			}
		})
	}
}

func TestFormatsMayBeMixedInOneFile(t *testing.T) {
	var log string
	for _, s := range samples {
		log += s.line + "\n"
	}
	if entries, stats := readAll(t, withKeys, save(t, log+log)); len(entries) != 2*len(samples) || stats.Skipped > 0 {
		t.Errorf("read %d of %d: %+v", len(entries), 2*len(samples), stats)
	}
}

func TestSpellingsOfOneTime(t *testing.T) {
	bogota := time.FixedZone("", -5*3600)
	for _, text := range []string{
		"2026-03-02T14:00:00Z", "2026-03-02T09:00:00", "2026-03-02 15:00:00+01", "2026-03-02 14:00:00 UTC", "2026/3/2 9:00:00", "2/3/2026 9:00:00 AM",
		"02.03.2026 09:00:00", "2 Mar 2026 09:00:00", "Mar 2, 2026 @ 09:00:00.000", "Mon, 02 Mar 2026 14:00:00 GMT", "1772460000", "1772460000000000000",
	} {
		c := clock{zone: bogota, order: DayFirst}
		if got, why := c.parse(text); !got.Equal(time.Date(2026, 3, 2, 14, 0, 0, 0, time.UTC)) {
			t.Errorf("%s: got %v %s", text, got, why)
		}
	}
}

func TestUnreadLinesNameTheirCause(t *testing.T) {
	const header = "time,ip,method,path,status\n"
	for log, want := range map[string]problem{
		"2026/03/02 09:00:00 [error] 3#3: open() failed":              unknownFormat,
		clfStart + `"\x16\x03\x01" 400 0`:                             notRequest,
		clfStart + `"GET /cut`:                                        badStatus,
		`host.example - - [02/Mar/2026:10:00:00 +0100] "GET /" 200 1`: badAddress,
		`{"time":"2026-03-02T09:00:00Z","ip":"192.0.2.1","me`:         badJSON,
		`  "time": "2026-03-02T09:00:00Z",`:                           badJSON,
		header + "2026-03-02 09:00:00,192.0.2.1,GET.,/,200":           badMethod,
		`{"aforo":2,"target":"/"}`:                                    newerRecord,
		`when=1772460000 ip=192.0.2.1 method=GET path=/ status=200`:   noTime,
		`time=1772460000 who=192.0.2.1 method=GET path=/ status=200`:  noAddress,
		`time=1772460000 ip=192.0.2.1 method=GET path=/ result=200`:   noStatus,
		header + "03/02/2026 09:00:00,192.0.2.1,GET,/,200":            unclearDate,
		header + "3/2/2026 9:00,192.0.2.1,GET,/,200":                  noSeconds,
		header + "2026-03-02 09:00:00 CST,192.0.2.1,GET,/,200":        badTime,
		header + "2026-03-02 09:00:00,192.0.2.1,GET,/a,b,200":         badRow,
		clfStart + `"GET /` + strings.Repeat("a", 3<<20) + `" 200 1`:  tooLong,
	} {
		entries, stats := readAll(t, Options{}, save(t, log+"\n"+samples[0].line))
		if len(entries) != 1 || stats.Lines != 2 || stats.Skipped != 1 || stats.Unread[0].Reason != string(want) {
			t.Errorf("%.80s: read %d, %+v; want %q", log, len(entries), stats, want)
		}
	}
}

func TestSamplesHoldNoSecrets(t *testing.T) {
	o := Options{Fields: map[string][]string{"tenant": {"remote_user"}}}
	for _, log := range []string{
		`{"ip":"192.0.2.1","api_key":"hunter2","me`,
		`ip=192.0.2.1 tenant=hunter2 method=GET`,
		clfStart + `"GET /a?k=hunter2`,
		`192.0.2.1 - hunter2 [02/Mar/2026:10:00:00 +0100] "-" 400 0`,
		"time,ip,method,path,status,tenant\nnever,192.0.2.1,GET,/a b,200,hunter2",
		"2026-03-02 09:00:00,192.0.2.1,GET,/,200,hunter2",
	} {
		if _, stats := readAll(t, o, save(t, log)); stats.Skipped != 1 || strings.Contains(stats.Unread[0].Samples[0].Text, "hunter2") {
			t.Errorf("%s: %+v", log, stats)
		}
	}
}

func TestRenamedFieldsReplaceTheUsualOnes(t *testing.T) {
	o := Options{Fields: withKeys.Fields, Rename: map[string]string{"address": "visitor.addr", "account": "who"}, ForwardedHeader: "CF-Connecting-IP"}
	entries, _ := readAll(t, o, save(t, `{"ts":1772442000,"ip":"10.0.0.1","visitor":{"addr":"192.0.2.1"},"method":"GET","path":"/","status":200,"account":"no","who":"ana","x_forwarded_for":"no","http_cf_connecting_ip":"198.51.100.2"}`))
	if got, want := brief(entries), "Mar2T09:00:00 192.0.2.1 (198.51.100.2) GET / 200 [{account ana}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, err := Open(nil, Options{Rename: map[string]string{"sender": "x"}}); err == nil || !strings.Contains(err.Error(), "choose from time, date, address") {
		t.Errorf("a misspelt field gave %v", err)
	}
}

func TestOwnLogVersion1(t *testing.T) {
	want := &Entry{
		Time: time.Date(2026, 3, 2, 9, 0, 0, 123000, time.UTC), Addr: netip.MustParseAddr("2001:db8::7"),
		Method: "POST", Host: "shop.example", Target: "/v1/chat?x=1", Status: 429, UserAgent: "curl/8", line: 1,
		Fields: []Field{{"account", "ana"}, {"api_key", ""}, {"aforo.device.login", "yes"}},
		Decision: &Decision{
			Rule: "assistant", Verdict: "refused", Limit: "assistant.user", RetryAfter: 1500001 * time.Microsecond, Cost: 2000, Settled: new(int64(0)), Result: Failed,
		},
	}
	if got, _ := readAll(t, Options{}, "testdata/v1.jsonl"); len(got) != 1 || !reflect.DeepEqual(got[0], want) {
		t.Errorf("read %s", brief(got))
	}
	fixture, _ := os.ReadFile("testdata/v1.jsonl")
	if got := want.Append(nil); string(got) != string(fixture) {
		t.Errorf("wrote %s", got)
	}
}

func FuzzOwnLogKeepsTextAsText(f *testing.F) {
	f.Add("/a\n{\"aforo\":1}\r", "\x1b[2J\xff\"")
	f.Fuzz(func(t *testing.T, target, key string) {
		in := Entry{Time: time.Unix(1772442000, 0), Target: "/" + target, Fields: []Field{{"k", key}}}
		line := string(in.Append(nil))
		s, _ := newSchema(&Options{})
		var out Entry
		why := newParser(s, &Options{Zone: time.UTC}).parse(strings.TrimSuffix(line, "\n"), &out)
		if why != "" || strings.IndexAny(line, "\r\n\x1b") != len(line)-1 {
			t.Fatalf("%q: %s", line, why)
		}
		if strings.ToValidUTF8(target+" "+key, "") == target+" "+key && (out.Target != in.Target || out.Fields[0].Value != key) {
			t.Fatalf("%q came back as %+v", line, out)
		}
	})
}

func FuzzEveryLineIsAccountedFor(f *testing.F) {
	for _, s := range samples {
		f.Add(s.line)
	}
	o := withKeys
	o.Zone = time.UTC
	schema, _ := newSchema(&o)
	f.Fuzz(func(t *testing.T, log string) {
		s := source{parser: newParser(schema, &o), stats: &Stats{}}
		entries := s.parse(log)
		if int64(len(entries))+s.stats.Skipped != s.stats.Lines {
			t.Fatalf("%d entries, %+v", len(entries), s.stats)
		}
		for _, e := range entries {
			if !plausible(e.Time) || e.Decision == nil && (!e.Addr.IsValid() || e.Method == "" || e.Target == "") {
				t.Fatalf("incomplete entry %+v", e)
			}
		}
	})
}
