package features

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/aforo-go/aforo"
)

func BenchmarkJWT(b *testing.B) {
	private := must(rsa.GenerateKey(rand.Reader, 2048))
	file := filepath.Join(b.TempDir(), "public.pem")
	check(os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "RSA PUBLIC KEY", Bytes: x509.MarshalPKCS1PublicKey(&private.PublicKey)}), 0o600))
	secret := rand.Text()
	b.Setenv("JWT_SECRET", secret)

	start := func(b *testing.B, verifiedBy string, method jwt.SigningMethod, key any, n, roles int) (*aforo.Limiter, []string, func(token string)) {
		r := newRandom()
		tokens := several(n, func() string {
			return "Bearer " + must(jwt.NewWithClaims(method, jwt.MapClaims{
				"sub": r.id(), "iss": "https://id.example.com", "aud": "shop", "exp": time.Now().Add(time.Hour).Unix(),
				"email": r.email(), "roles": several(roles, r.word),
			}).SignedString(key))
		})
		l := newLimiter(b, `
keys: {account: {from: jwt.sub}}
jwt: {`+verifiedBy+`, issuer: "https://id.example.com", audience: shop}
rules: {api: {route: /*, require: account, by: account, limit: `+ample+`}}`, aforo.Options{})
		c := newClient(l.Middleware(answering(http.StatusOK)), http.MethodGet, "/orders")
		send := func(token string) {
			c.Header.Set("Authorization", token)
			c.send(b, nil, http.StatusOK)
		}
		return l, tokens, send
	}
	b.Run("new-RS256", func(b *testing.B) {
		atSizes(b, 20, "roles", func(b *testing.B, roles int) {
			l, tokens, send := start(b, fmt.Sprintf("public_key: %q", file), jwt.SigningMethodRS256, private, 200, roles)
			for i := 0; b.Loop(); i = (i + 1) % len(tokens) {
				if i == 0 {
					b.StopTimer()
					check(l.Reload(l.Policy())) // which forgets the verified tokens
					b.StartTimer()
				}
				send(tokens[i])
			}
		})
	})
	// A token that was verified before costs the same whatever signed it.
	b.Run("seen", func(b *testing.B) {
		atSizes(b, 5000, "tokens", func(b *testing.B, n int) {
			_, tokens, send := start(b, "secret_env: JWT_SECRET", jwt.SigningMethodHS256, []byte(secret), n, 5)
			warm(b, tokens, send)
		})
	})
}

func BenchmarkBodyKey(b *testing.B) {
	run := func(b *testing.B, contentType string, encode func(fields url.Values) []byte) {
		atSizes(b, 20, "fields", func(b *testing.B, n int) {
			r := newRandom()
			bodies := several(200, func() []byte {
				fields := url.Values{"email": {r.email()}}
				for len(fields) < n {
					fields.Set(r.word(), r.prose(r.IntN(60)))
				}
				return encode(fields)
			})
			l := newLimiter(b, `
keys: {email: {from: body.email, as: email}}
rules: {signup: {route: POST /signup, require: email, by: email, limit: `+ample+`}}`, aforo.Options{})
			c := newClient(l.Middleware(answering(http.StatusOK)), http.MethodPost, "/signup")
			c.Header.Set("Content-Type", contentType)
			for b.Loop() {
				c.send(b, pick(r, bodies), http.StatusOK)
			}
		})
	}
	b.Run("json", func(b *testing.B) {
		run(b, "application/json", func(fields url.Values) []byte {
			o := object{}
			for name := range fields {
				o[name] = fields.Get(name)
			}
			return toJSON(o)
		})
	})
	b.Run("form", func(b *testing.B) {
		run(b, "application/x-www-form-urlencoded", func(fields url.Values) []byte { return []byte(fields.Encode()) })
	})
	b.Run("multipart", func(b *testing.B) {
		const boundary = "----FormBoundary7MA4YWxkTrZu0gW"
		run(b, "multipart/form-data; boundary="+boundary, func(fields url.Values) []byte {
			var body bytes.Buffer
			w := multipart.NewWriter(&body)
			check(w.SetBoundary(boundary))
			for name := range fields {
				check(w.WriteField(name, fields.Get(name)))
			}
			check(w.Close())
			return body.Bytes()
		})
	})
}

func BenchmarkPhoneKey(b *testing.B) {
	atSizes(b, 10_000, "numbers", func(b *testing.B, n int) {
		r := newRandom()
		spellings := []string{"300 %03d %04d", "+57310%03d%04d", "+1 (415) %03d-%04d", "+44 740 %03d%04d", "+34 61%03d%04d"}
		numbers := several(n, func() string { return fmt.Sprintf(pick(r, spellings), 200+r.IntN(800), r.IntN(10_000)) })
		l := newLimiter(b, `
keys: {phone: {as: phone, region: CO}}
rules: {sms: {by: phone, limit: `+ample+`}}`, aforo.Options{})
		for b.Loop() {
			allow(b, l, "sms", aforo.Key("phone", pick(r, numbers)))
		}
	})
}

// Half of the overrides name a customer and half a network. Half of the requests meet one.
func BenchmarkOverrides(b *testing.B) {
	atSizes(b, 500, "overrides", func(b *testing.B, n int) {
		r := newRandom()
		customers, addresses := several(n, r.id), several(n, r.address)
		var text strings.Builder
		text.WriteString(`
keys: {customer: {}}
rules: {api: {limits: {customer: {by: customer, limit: ` + ample + `}, address: {by: ip, limit: ` + ample + `}}}}
overrides:
`)
		for i := range n / 2 {
			network := addresses[i][:strings.LastIndexByte(addresses[i], '.')] + ".0/24"
			fmt.Fprintf(&text, "  c%d: {when: {customer: [%s]}, limits: {api.customer: %d/1h}}\n", i, customers[i], 2e9+r.Int64N(1e9))
			fmt.Fprintf(&text, "  n%d: {when: {ip: [%s]}, limits: {api.address: %d/1h}}\n", i, network, 2e9+r.Int64N(1e9))
		}
		l := newLimiter(b, text.String(), aforo.Options{})
		for b.Loop() {
			allow(b, l, "api", aforo.Key("customer", pick(r, customers)), aforo.Key("ip", pick(r, addresses)))
		}
	})
}
