package keys

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/aforo-go/aforo/policy"
)

func TestUnknownKeyIDsCauseFewFetches(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	var fetches atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":"0","x":%q}]}`, base64.RawURLEncoding.EncodeToString(public))
	}))
	defer server.Close()
	r, _ := NewReader(&policy.Policy{JWT: &policy.JWT{JWKS: server.URL}})
	defer r.Close()
	<-r.verifier.remote.done
	for i := range 20 {
		token := jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.MapClaims{"sub": "ana"})
		token.Header["kid"] = fmt.Sprint(i)
		text, _ := token.SignedString(private)
		in := &Input{Header: http.Header{"Authorization": {"Bearer " + text}}, Now: time.Unix(1e9, 0)}
		if _, found, _ := r.Source("jwt.sub").Read(in); found != (i == 0) {
			t.Errorf("kid %d: found %v", i, found)
		}
	}
	if n := fetches.Load(); n > 2 {
		t.Errorf("%d fetches", n)
	}
}

func TestSecretInAHeaderAllocatesNothing(t *testing.T) {
	r, _ := NewReader(&policy.Policy{Keys: []policy.Key{{Name: "k", From: []string{"header.X-API-Key"}, Secret: true}}})
	h := http.Header{"X-Api-Key": {"0123456789012345678901234567890123456789"}}
	in, out := new(Input), make([]byte, 0, 128)
	n := testing.AllocsPerRun(10, func() {
		in.Reset()
		in.Header = h
		raw, _, _ := r.Key("k").Read(in)
		out, _ = r.Key("k").Append(out[:0], raw)
	})
	if n != 0 || len(out) != len("sha256:")+64 {
		t.Errorf("%v allocations for %s", n, out)
	}
}
