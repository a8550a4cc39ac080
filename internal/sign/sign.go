// Package sign seals small payloads that a client holds and sends back.
package sign

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"time"
)

// A token is the version, the expiry in Unix milliseconds, the payload, and
// the Sum of those three.
const (
	version = 1
	headLen = 1 + 8
)

var encoding = base64.RawURLEncoding.Strict()

// Seal returns a token that is safe in a URL or a cookie. The payload is
// signed, not hidden.
func Seal(secret []byte, purpose string, payload []byte, expires time.Time) string {
	b := make([]byte, 0, headLen+len(payload)+sha256.Size)
	b = append(b, version)
	b = binary.BigEndian.AppendUint64(b, uint64(expires.UnixMilli()))
	b = append(b, payload...)
	return encoding.EncodeToString(append(b, Sum(secret, purpose, b)...))
}

// Open returns the payload of a token sealed with this secret and purpose, if
// now is before its expiry. Only the spelling that Seal returned opens, and
// nothing opens with an empty secret.
func Open(secret []byte, purpose, token string, now time.Time) (payload []byte, ok bool) {
	b, err := encoding.DecodeString(token)
	// The decoder skips line breaks, which the length gives away.
	if err != nil || len(secret) == 0 || len(b) < headLen+sha256.Size || encoding.EncodedLen(len(b)) != len(token) {
		return nil, false
	}
	end := len(b) - sha256.Size
	if b[0] != version || !hmac.Equal(b[end:], Sum(secret, purpose, b[:end])) {
		return nil, false
	}
	if now.UnixMilli() >= int64(binary.BigEndian.Uint64(b[1:])) {
		return nil, false
	}
	return b[headLen:end:end], true
}

// Sum is the HMAC-SHA-256 of data for one purpose. Do not reveal the Sum of a
// client's data under a purpose that is also given to Seal.
func Sum(secret []byte, purpose string, data []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	head := binary.AppendUvarint(make([]byte, 0, 64), uint64(len(purpose)))
	mac.Write(append(head, purpose...))
	mac.Write(data)
	return mac.Sum(head[:0])
}
