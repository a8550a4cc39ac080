package redis

import (
	"fmt"
	"strings"
	"testing"
)

func TestURLs(t *testing.T) {
	for url, want := range map[string]string{
		"redis://cache":                               "cache:6379 db=0 : aforo:",
		"REDIS://cache:7000/3\r\n":                    "cache:7000 db=3 : aforo:",
		"valkeys://ana:p%40ss@[::1]/?prefix=shop:":    "[::1]:6379 db=0 ana:p@ss shop: tls",
		"redis://:p@ss:w,rd@redis_1?db=2":             "redis_1:6379 db=2 :p@ss:w,rd aforo:",
		"unix://:pw@/run/redis.sock?db=1":             "/run/redis.sock db=1 :pw aforo:",
		"rediss+cluster://a:1,[::1]:2,c":              "a:1,[::1]:2,c:6379 db=0 : aforo: tls cluster",
		"redis+sentinel://:pw@a,b:5/main/4":           "a:26379,b:5 db=4 :pw aforo: main/",
		"valkey+sentinel://a/m?sentinel_password=%23": "a:26379 db=0 : aforo: m/#",
	} {
		target, err := parseURL(url)
		o := target.option
		got := fmt.Sprintf("%s db=%d %s:%s %s", strings.Join(o.InitAddress, ","), o.SelectDB, o.Username, o.Password, target.prefix)
		if o.TLSConfig != nil {
			got += " tls"
		}
		if target.cluster {
			got += " cluster"
		}
		if o.Sentinel.MasterSet != "" {
			got += " " + o.Sentinel.MasterSet + "/" + o.Sentinel.Password
		}
		if err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", url, got, err, want)
		}
	}
}

func TestBadURLsAreExplainedWithoutThePassword(t *testing.T) {
	for url, want := range map[string]string{
		"localhost:6379":                     "must start with redis://",
		"http://:hunter2@cache":              "must start with redis://",
		"redis://":                           "cannot be read",
		"redis://::1":                        "cannot be read",
		"redis://user:hunter2":               "cannot be read",
		"redis://user:12/hunter2@cache":      "percent-encode",
		"redis://user:12#hunter2@cache":      "percent-encode",
		"redis://user:12?hunter2@cache":      "percent-encode",
		"redis://:hunter2%@cache":            "percent-encode",
		"redis://cache:70000":                "between 1 and 65535",
		"redis://cache/hunter2":              "must be a number",
		"redis://cache?hunter2=x":            "unknown or repeated option",
		"redis://cache?prefix={a}":           "one shard",
		"redis://a,b":                        "several hosts",
		"redis+sentinel://:hunter2@a":        "name the primary",
		"unix://redis.sock":                  "full path",
		"redis://cache?ca=ca.pem":            "needs rediss://",
		"rediss://:hunter2@cache?ca=gone":    "ca: open gone",
		"rediss://:hunter2@cache?ca=url.go":  "no PEM certificate",
		"rediss://:hunter2@cache?key=url.go": "cert and key",
	} {
		if _, err := New(url, Options{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", url, err, want)
		}
	}
}

func FuzzURLKeepsThePasswordOutOfSight(f *testing.F) {
	f.Add("redis://u:", "@h:1/2?prefix=a")
	f.Add("redis+sentinel://:1/", "@a,b/m")
	f.Add("unix://:/", "@/s")
	f.Fuzz(func(t *testing.T, before, after string) {
		const password = "hunter2"
		if strings.Contains(before+after, "hunter") {
			t.Skip()
		}
		s, err := New(before+password+after, Options{})
		if err != nil && strings.Contains(err.Error(), password) && !strings.Contains(before, "?") {
			t.Errorf("error %q", err)
		}
		if err == nil && strings.HasPrefix(before, "redis") && strings.Contains(after, "@") && strings.Contains(s.Address(), password) {
			t.Errorf("address %q", s.Address())
		}
	})
}
