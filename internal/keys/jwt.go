package keys

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/aforo-go/aforo/policy"
)

const (
	maxToken = 16 << 10
	// cacheSize is the bytes in each of two generations of verified tokens. A token
	// takes about tokenSize, and the claims that are kept of it.
	cacheSize = 16 << 20
	tokenSize = 256
	// issuerLead is how far the issuer's clock may be ahead without a new token failing.
	issuerLead = time.Minute
)

// signingKey is a public key or an HMAC secret. An empty id or alg allows any.
type signingKey struct {
	id, alg string
	key     jwt.VerificationKey
}

// keySet is never changed, so its address tells which keys verified a token.
type keySet struct{ keys []signingKey }

// fits pins the algorithm to the key's type, whatever a token says.
func (k signingKey) fits(alg string) bool {
	if k.alg != "" && k.alg != alg {
		return false
	}
	switch k.key.(type) {
	case *rsa.PublicKey:
		return strings.HasPrefix(alg, "RS") || strings.HasPrefix(alg, "PS")
	case *ecdsa.PublicKey:
		return strings.HasPrefix(alg, "ES")
	case ed25519.PublicKey:
		return alg == "EdDSA"
	case []byte:
		return strings.HasPrefix(alg, "HS")
	}
	return false
}

// token is one whose signature, issuer and audience are right.
type token struct {
	claims             []claim // only those that a source reads
	notBefore, expires *jwt.NumericDate
	by                 *keySet
}

func (t *token) validAt(now time.Time) bool {
	return (t.expires == nil || now.Before(t.expires.Time)) && (t.notBefore == nil || !now.Add(issuerLead).Before(t.notBefore.Time))
}

type claim struct{ name, text string }

func (t *token) claim(name string) (string, bool) {
	for _, c := range t.claims {
		if c.name == name {
			return c.text, true
		}
	}
	return "", false
}

func (t *token) size() int {
	size := tokenSize
	for _, c := range t.claims {
		size += len(c.name) + len(c.text)
	}
	return size
}

// findClaim returns a claim that is not a list or an object. Dots lead into objects,
// unless a claim has them in its name, as one named by a URL does.
func findClaim(claims map[string]any, name string) (string, bool) {
	for {
		if v, ok := claims[name]; ok {
			switch v := v.(type) {
			case string:
				return v, true
			case json.Number:
				return v.String(), true
			case bool:
				return strconv.FormatBool(v), true
			}
			return "", v == nil
		}
		outer, rest, _ := strings.Cut(name, ".")
		inner, ok := claims[outer].(map[string]any)
		if !ok {
			return "", false
		}
		claims, name = inner, rest
	}
}

type verifier struct {
	source           *Source
	issuer, audience string
	parser           *jwt.Parser
	fixed            *keySet
	remote           *remoteKeys // in place of fixed
	wanted           []string    // the claims that sources read

	mu            sync.RWMutex
	recent, older map[[sha256.Size]byte]*token
	recentSize    int
}

func newVerifier(p *policy.Policy) (v *verifier, err error) {
	v = &verifier{
		source: tokenSource(p.JWT.From), issuer: p.JWT.Issuer, audience: p.JWT.Audience,
		parser: jwt.NewParser(jwt.WithoutClaimsValidation(), jwt.WithJSONNumber(), jwt.WithPaddingAllowed()),
	}
	switch {
	case p.JWT.JWKS != "":
		v.remote = follow(p.JWT.JWKS)
	case p.JWT.PublicKey != "":
		if v.fixed, err = loadPEM(p.Resolve(p.JWT.PublicKey)); err != nil {
			return nil, fmt.Errorf("public_key: %w", err)
		}
	default:
		secret := os.Getenv(p.JWT.SecretEnv)
		if secret == "" {
			return nil, fmt.Errorf("secret_env: the variable %s is not set; set it to the secret that signs the tokens", p.JWT.SecretEnv)
		}
		v.fixed = &keySet{[]signingKey{{key: []byte(secret)}}}
	}
	return v, nil
}

// loadPEM reads every public key and certificate in a file.
func loadPEM(file string) (*keySet, error) {
	rest, err := readText(file)
	if err != nil {
		return nil, err
	}
	set := new(keySet)
	for {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			break
		}
		var k signingKey
		switch block.Type {
		case "PUBLIC KEY":
			k.key, err = x509.ParsePKIXPublicKey(block.Bytes)
		case "RSA PUBLIC KEY":
			k.key, err = x509.ParsePKCS1PublicKey(block.Bytes)
		case "CERTIFICATE":
			var cert *x509.Certificate
			if cert, err = x509.ParseCertificate(block.Bytes); err == nil {
				k.key = cert.PublicKey
			}
		default:
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		set.keys = append(set.keys, k)
	}
	if len(set.keys) == 0 {
		return nil, fmt.Errorf("%s holds no PEM public key or certificate; `openssl pkey -in KEY -pubout` makes one from a private key", file)
	}
	return set, nil
}

// tokenOf returns the request's token, or nil if it has none that verifies now.
func (v *verifier) tokenOf(in *Input) (*token, *Fault) {
	if in.tokenBy != v {
		var raw string
		in.tokenBy, in.token = v, nil
		raw, _, in.tokenFault = v.source.Read(in)
		if text, ok := credential(raw); ok && text != "" && len(text) <= maxToken {
			if t := v.verified(text, in.Now); t != nil && t.validAt(in.Now) {
				in.token = t
			}
		}
	}
	return in.token, in.tokenFault
}

func (v *verifier) verified(text string, now time.Time) *token {
	set := v.fixed
	if v.remote != nil {
		set = v.remote.current(now)
	}
	id := sha256.Sum256(append(make([]byte, 0, 2<<10), text...)) // on the stack, for most tokens
	v.mu.RLock()
	t, isRecent := v.recent[id]
	if !isRecent {
		t = v.older[id]
	}
	v.mu.RUnlock()
	if t == nil || t.by != set {
		var unsigned bool
		isRecent = false
		// An issuer may change its key and keep the id, or use none.
		if t, unsigned = v.verify(text, set); unsigned && v.remote != nil {
			if newer := v.remote.await(now); newer != set {
				t, _ = v.verify(text, newer)
			}
		}
	}
	if t != nil && !isRecent {
		v.mu.Lock()
		if v.recent == nil || v.recentSize >= cacheSize {
			v.recent, v.older, v.recentSize = map[[sha256.Size]byte]*token{}, v.recent, 0
		}
		v.recent[id] = t
		v.recentSize += t.size()
		v.mu.Unlock()
	}
	return t
}

// verify returns nil for a token that is not right, and whether other keys could help.
func (v *verifier) verify(text string, set *keySet) (t *token, unsigned bool) {
	claims := jwt.MapClaims{}
	_, err := v.parser.ParseWithClaims(text, claims, func(t *jwt.Token) (any, error) {
		return jwt.VerificationKeySet{Keys: set.candidates(t)}, nil
	})
	if err != nil {
		return nil, !errors.Is(err, jwt.ErrTokenMalformed)
	}
	issuer, _ := claims.GetIssuer()
	audience, _ := claims.GetAudience()
	expires, badExpiry := claims.GetExpirationTime()
	notBefore, badStart := claims.GetNotBefore()
	if badExpiry != nil || badStart != nil ||
		v.issuer != "" && issuer != v.issuer || v.audience != "" && !slices.Contains(audience, v.audience) {
		return nil, false
	}
	t = &token{notBefore: notBefore, expires: expires, by: set}
	for _, name := range v.wanted {
		if text, ok := findClaim(claims, name); ok {
			t.claims = append(t.claims, claim{name, text})
		}
	}
	return t, false
}

func (s *keySet) candidates(t *jwt.Token) []jwt.VerificationKey {
	id, _ := t.Header["kid"].(string)
	var keys []jwt.VerificationKey
	for _, k := range s.keys {
		if (id == "" || k.id == "" || k.id == id) && k.fits(t.Method.Alg()) {
			keys = append(keys, k.key)
		}
	}
	return keys
}
