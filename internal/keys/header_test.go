package keys

import (
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aforo-go/aforo/policy"
)

func TestHeadersGiveOneValueOrAFault(t *testing.T) {
	for _, c := range [][4]string{
		{"cookie.sid", "Cookie", `a=1; sid="x%41"; b={"c":1}`, "xa"}, {"cookie.sid", "Cookie", "sid=x|sid=x", "x"},
		{"cookie.sid", "Cookie", "sid=x; SID=y", "400"}, {"cookie.sid", "Cookie", "a=1, sid=y; sid=x", "400"},
		{"cookie.sid", "Cookie", "xsid=x", ""},
		{"basic.user", "Authorization", "Basic QW5hOnA=", "ana"}, {"basic.user", "Authorization", "basic  QW5hOnA", "ana"},
		{"basic.user", "Authorization", "Basic !", "400"}, {"basic.user", "Authorization", "Bearer QW5hOnA=", ""},
		{"header.X-Id", "X_id", "A", "a"}, {"header.X-Id", "X-Id", "a|b", "400"}, {"header.X-Id", "X-Id", "José", "jose"},
	} {
		if got := outcome(t, from(c[0]), &Input{Header: http.Header{c[1]: strings.Split(c[2], "|")}}); got != c[3] {
			t.Errorf("%q: got %q", c, got)
		}
	}
}

func TestForwardedIsReadFromTheRight(t *testing.T) {
	x, _ := NewProxies(&policy.Policy{TrustedProxies: []string{"private"}, ClientIPHeader: "forwarded"})
	for header, want := range map[string]string{
		`for=192.0.2.66, For="[2001:db8::1]:80";proto=https, for=10.0.0.3`: "2001:db8::1",
		`for="192.0.2.66, for=192.0.2.1`:                                   "192.0.2.1",
		`for=192.0.2.1;host="a,for=192.0.2.66"`:                            "192.0.2.1",
		`for=192.0.2.66, for=unknown`:                                      "10.0.0.2",
		`for=192.0.2.1;for=192.0.2.66`:                                     "10.0.0.2",
	} {
		if got := x.Client(netip.MustParseAddr("10.0.0.2"), http.Header{"Forwarded": {header}}); got.String() != want {
			t.Errorf("%s: got %v, want %s", header, got, want)
		}
	}
}

// beside writes a file and returns the path of a policy next to it.
func beside(t *testing.T, name, text string) string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "aforo.yaml")
}

func TestRangeFilesReadAsEditorsSaveThem(t *testing.T) {
	const text = "# edge\r\n192.0.2.0/25, 192.0.2.7\r\n::ffff:198.51.100.0/120 # mapped\r\n"
	wide := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	for _, saved := range []string{text, "\uFEFF" + text, wide} {
		x, err := NewProxies(&policy.Policy{TrustedProxies: []string{"edge.txt"}, File: beside(t, "edge.txt", saved)})
		if err != nil {
			t.Fatal(err)
		}
		for addr, want := range map[string]bool{"192.0.2.127": true, "192.0.2.128": false, "198.51.100.9": true} {
			if x.Trusted(netip.MustParseAddr(addr)) != want {
				t.Errorf("%.9q: %s is not %v", saved, addr, want)
			}
		}
	}
	_, err := NewProxies(&policy.Policy{TrustedProxies: []string{"edge.txt"}, File: beside(t, "edge.txt", "::1\n<html>")})
	if err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v", err)
	}
}
