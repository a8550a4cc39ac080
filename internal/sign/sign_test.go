package sign

import (
	"net/url"
	"testing"
	"time"
)

var (
	secret  = []byte("secret")
	expires = time.Unix(1_800_000_000, 0)
	before  = expires.Add(-time.Millisecond)
)

func TestTokenOpensOnlyWithItsSecretPurposeAndTime(t *testing.T) {
	token := Seal(secret, "pass", []byte("\x00\xff;"), expires)
	if got, ok := Open(secret, "pass", token, before); !ok || string(got) != "\x00\xff;" {
		t.Fatalf("Open = %q, %v", got, ok)
	}
	if url.QueryEscape(token) != token {
		t.Errorf("%q needs escaping", token)
	}
	for name, c := range map[string]struct {
		secret, purpose, token string
		now                    time.Time
	}{
		"at its expiry":     {"secret", "pass", token, expires},
		"another secret":    {"secreT", "pass", token, before},
		"a shorter purpose": {"secret", "pas", token, before},
		"a longer purpose":  {"secret", "pass\x01", token, before},
		"no secret":         {"", "pass", Seal(nil, "pass", nil, expires), before},
	} {
		if _, ok := Open([]byte(c.secret), c.purpose, c.token, c.now); ok {
			t.Errorf("opened with %s", name)
		}
	}
}

func TestTokenHasOneSpelling(t *testing.T) {
	for _, payload := range []string{"", "a", "ab"} {
		token := Seal(secret, "p", []byte(payload), expires)
		for i := range len(token) + 1 {
			others := []string{token[:i]}
			for c := range 256 {
				edited := token[:i] + string([]byte{byte(c)})
				others = append(others, edited+token[i:], edited+token[min(i+1, len(token)):])
			}
			for _, other := range others {
				if _, ok := Open(secret, "p", other, before); ok && other != token {
					t.Fatalf("%q opens as %q does", other, token)
				}
			}
		}
	}
}

const version1 = "AQAAAaMYXFAAaGVsbG86tYbyvipkt_aySj979DVtMlNL4MK7d2Uf3yUFIXUTWw"

func TestVersion1TokenOpens(t *testing.T) {
	if got, ok := Open(secret, "p", version1, before); !ok || string(got) != "hello" {
		t.Errorf("Open = %q, %v", got, ok)
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(version1)
	f.Fuzz(func(t *testing.T, token string) {
		if _, ok := Open(secret, "p", token, before); ok && token != version1 {
			t.Errorf("%q opens", token)
		}
	})
}
