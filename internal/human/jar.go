package human

import (
	"encoding/binary"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aforo-go/aforo/internal/sign"
)

// A tag stands for a limit, a rule or an account without revealing it.
type tag [12]byte

func tagOf(secret []byte, name string) tag { return tag(sign.Sum(secret, "tag", []byte(name))) }

// An entry is one thing that a client has earned. Its encoding is the tag, the
// expiry in Unix milliseconds and the value; the token around it has the version.
type entry struct {
	tag     tag
	expires int64
	value   uint64
}

const entrySize = len(tag{}) + 8 + 8

// A jar is a signed cookie with a few entries, newest first. Each expires by
// itself, so adding one lengthens no other.
type jar struct {
	cookie string // also the signature's purpose
	life   time.Duration
	size   int
}

// maxTokens bounds the signatures checked for one cookie or header of a request.
const maxTokens = 4

// tokens returns the values of the jar's cookie in a request.
func (j jar) tokens(h http.Header) []string {
	var tokens []string
	for _, c := range (&http.Request{Header: h}).CookiesNamed(j.cookie) {
		tokens = append(tokens, c.Value)
	}
	return tokens
}

// open returns the live entries of those tokens that are ours.
func (j jar) open(secret []byte, tokens []string, now time.Time) []entry {
	var entries []entry
	for _, token := range tokens[:min(len(tokens), maxTokens)] {
		b, _ := sign.Open(secret, j.cookie, token, now)
		for ; len(b) >= entrySize; b = b[entrySize:] {
			numbers := b[len(tag{}):]
			e := entry{tag(b), int64(binary.BigEndian.Uint64(numbers)), binary.BigEndian.Uint64(numbers[8:])}
			if now.UnixMilli() < e.expires {
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// find returns the entry for t that lives longest.
func find(entries []entry, t tag) (found entry, ok bool) {
	for _, e := range entries {
		if e.tag == t && e.expires > found.expires {
			found, ok = e, true
		}
	}
	return found, ok
}

// seal returns a token with a new entry for each tag, and as many of the
// entries in older tokens as fit.
func (j jar) seal(secret []byte, tags []tag, value uint64, older []string, now time.Time) string {
	expires := now.Add(j.life)
	var entries []entry
	for _, t := range tags {
		entries = append(entries, entry{t, expires.UnixMilli(), value})
	}
	for _, e := range j.open(secret, older, now) {
		if _, replaced := find(entries, e.tag); !replaced {
			entries = append(entries, e)
		}
	}
	var b []byte
	for _, e := range entries[:min(len(entries), j.size)] {
		b = append(b, e.tag[:]...)
		b = binary.BigEndian.AppendUint64(b, uint64(e.expires))
		b = binary.BigEndian.AppendUint64(b, e.value)
	}
	return sign.Seal(secret, j.cookie, b, expires)
}

// add sets the cookie to what the browser holds, plus a new entry for each tag.
func (j jar) add(w http.ResponseWriter, r *http.Request, secret []byte, tags []tag, value uint64, now time.Time) {
	h, older := w.Header(), j.tokens(r.Header)
	// A second call for one answer builds on the first.
	h["Set-Cookie"] = slices.DeleteFunc(slices.Clone(h["Set-Cookie"]), func(line string) bool {
		c, err := http.ParseSetCookie(line)
		if err != nil || c.Name != j.cookie {
			return false
		}
		older = []string{c.Value}
		return true
	})
	http.SetCookie(w, &http.Cookie{
		Name: j.cookie, Value: j.seal(secret, tags, value, older, now),
		Path: "/", MaxAge: int(j.life / time.Second),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: overTLS(r),
	})
}

// overTLS believes X-Forwarded-Proto from anyone: a lie costs only the liar's own cookie.
func overTLS(r *http.Request) bool {
	first, _, _ := strings.Cut(r.Header.Get("X-Forwarded-Proto"), ",")
	return r.TLS != nil || strings.EqualFold(strings.TrimSpace(first), "https")
}
