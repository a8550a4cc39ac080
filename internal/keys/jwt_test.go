package keys

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/aforo-go/aforo/policy"
)

var noon = time.Unix(1e9, 0)

func bearing(method jwt.SigningMethod, key any, claims jwt.MapClaims, now time.Time) *Input {
	text, _ := jwt.NewWithClaims(method, claims).SignedString(key)
	return &Input{Header: http.Header{"Authorization": {"Bearer " + text}}, Now: now}
}

// issuer publishes one key, or fails while it has none.
type issuer struct {
	policy *policy.Policy
	key    atomic.Pointer[ed25519.PublicKey]
}

func newIssuer(t *testing.T) *issuer {
	is := new(issuer)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if key := is.key.Load(); key != nil {
			fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","x":%q}]}`, base64.RawURLEncoding.EncodeToString(*key))
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	is.policy = &policy.Policy{JWT: &policy.JWT{JWKS: server.URL}}
	return is
}

func (is *issuer) rotate() ed25519.PrivateKey {
	public, private, _ := ed25519.GenerateKey(nil)
	is.key.Store(&public)
	return private
}

// accepts asks twice, with any fetch ended between, so that a slow machine gives the same answer.
func accepts(r *Reader, key ed25519.PrivateKey, now time.Time) (found bool) {
	for range 2 {
		<-r.verifier.remote.done
		_, found, _ = r.Source("jwt.sub").Read(bearing(jwt.SigningMethodEdDSA, key, jwt.MapClaims{"sub": "ana"}, now))
	}
	return found
}

func TestRotatedKeyWorksAndTheOldOneStops(t *testing.T) {
	is := newIssuer(t)
	old := is.rotate()
	r, _ := NewReader(is.policy)
	defer r.Close()
	if !accepts(r, old, noon) {
		t.Fatal("the first key fails")
	}
	second := is.rotate()
	if !accepts(r, second, noon) || accepts(r, old, noon) {
		t.Error("a token of the new key did not bring it in")
	}
	is.rotate()
	if accepts(r, second, noon.Add(refreshEvery+time.Second)) {
		t.Error("a withdrawn key goes on working")
	}
}

func TestReloadDuringAnOutageKeepsTheKeys(t *testing.T) {
	is := newIssuer(t)
	key := is.rotate()
	before, _ := NewReader(is.policy)
	accepts(before, key, noon)
	is.key.Store(nil)
	after, _ := NewReader(is.policy)
	defer after.Close()
	before.Close()
	before.Close()
	if !accepts(after, key, noon) {
		t.Error("the reload lost the key")
	}
	if !accepts(before, is.rotate(), noon) {
		t.Error("a request in flight cannot fetch a key")
	}
}

func TestPEMKeyVerifiesOnlyItsOwnAlgorithm(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	der, _ := x509.MarshalPKIXPublicKey(public)
	text := "\uFEFF" + strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})), "\n", "\r\n")
	p := from("jwt.sub")
	p.JWT, p.File = &policy.JWT{PublicKey: "key.pem"}, beside(t, "key.pem", text)
	ana := jwt.MapClaims{"sub": "ana"}
	for name, c := range map[string]struct {
		in   *Input
		want string
	}{
		"signed":        {bearing(jwt.SigningMethodEdDSA, private, ana, noon), "ana"},
		"key as secret": {bearing(jwt.SigningMethodHS256, []byte(text), ana, noon), ""},
		"unsigned":      {bearing(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, ana, noon), ""},
		"clock ahead":   {bearing(jwt.SigningMethodEdDSA, private, jwt.MapClaims{"sub": "ana", "nbf": 1e9 + 5}, noon), "ana"},
		"not yet valid": {bearing(jwt.SigningMethodEdDSA, private, jwt.MapClaims{"sub": "ana", "nbf": 1e9 + 61}, noon), ""},
		"accents stay":  {bearing(jwt.SigningMethodEdDSA, private, jwt.MapClaims{"sub": "JOSÉ"}, noon), "josé"},
	} {
		if got := outcome(t, p, c.in); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	p.File = beside(t, "key.pem", "ssh-ed25519 AAAA")
	if _, err := NewReader(&p); err == nil || !strings.Contains(err.Error(), "no PEM public key") {
		t.Errorf("got %v", err)
	}
}

func TestRememberedTokensKeepEachClaimThatIsReadWithinABound(t *testing.T) {
	t.Setenv("JWT_SECRET", "secret")
	r, _ := NewReader(&policy.Policy{JWT: &policy.JWT{SecretEnv: "JWT_SECRET"}})
	sub, plan := r.Source("jwt.sub"), r.Source("jwt.org.plan")
	long := strings.Repeat("x", 10_000)
	r.verifier.recent, r.verifier.recentSize = map[[32]byte]*token{}, cacheSize-3*len(long)
	for i := range 5 {
		name := fmt.Sprint(long, i)
		in := bearing(jwt.SigningMethodHS256, []byte("secret"), jwt.MapClaims{"sub": name, "org": map[string]any{"plan": "pro"}, "unread": "x"}, noon)
		first, _, _ := sub.Read(in)
		second, _, _ := plan.Read(&Input{Header: in.Header, Now: noon})
		if first != name || second != "pro" || len(in.token.claims) != 2 {
			t.Fatalf("token %d: got %.20q and %q, of %d claims", i, first, second, len(in.token.claims))
		}
	}
	if older, recent := len(r.verifier.older), len(r.verifier.recent); older != 3 || recent != 2 {
		t.Errorf("with room for three tokens, the generations hold %d and %d", older, recent)
	}
}
