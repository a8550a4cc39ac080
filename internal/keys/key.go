package keys

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/aforo-go/aforo/internal/keys/fold"
	"github.com/aforo-go/aforo/policy"
)

// The longest values, in bytes.
const (
	maxValue  = 1 << 10
	maxSecret = 8 << 10
)

// Reader holds a policy's keys. Its keys and sources are safe for concurrent use.
type Reader struct {
	keys     map[string]*Key
	verifier *verifier // nil without a jwt section
	closing  sync.Once
}

// NewReader prepares p's keys and loads what verifies its tokens. A key set is
// fetched in the background.
func NewReader(p *policy.Policy) (*Reader, error) {
	r := &Reader{keys: make(map[string]*Key, len(p.Keys))}
	if p.JWT != nil {
		var err error
		if r.verifier, err = newVerifier(p); err != nil {
			return nil, fmt.Errorf("jwt: %w", err)
		}
	}
	for i := range p.Keys {
		r.keys[p.Keys[i].Name] = r.newKey(&p.Keys[i])
	}
	return r, nil
}

// Close ends any fetch that no other reader needs. Reads go on working with the signing keys at hand.
func (r *Reader) Close() {
	if r.verifier != nil && r.verifier.remote != nil {
		r.closing.Do(r.verifier.remote.release)
	}
}

// Key returns the declared key of that name, or nil.
func (r *Reader) Key(name string) *Key { return r.keys[name] }

// Source returns the place that from names. An unknown place holds nothing.
// Ask for every source before the first read: of a token, only their claims are kept.
func (r *Reader) Source(from string) *Source { return newSource(from, r.verifier) }

// Key is something to count by.
type Key struct {
	Name   string
	Secret bool
	// InBody and InRoute say whether any source is a body field or a route parameter.
	InBody, InRoute bool
	// Vouched says that no client can type the value: it comes from a verified
	// token or from code.
	Vouched bool

	sources       []*Source
	exact         bool
	form          fold.Form
	authorization bool // a secret that comes with a scheme
	limit         int

	conflict, tooLong, malformed *Fault
}

func (r *Reader) newKey(decl *policy.Key) *Key {
	k := &Key{
		Name: decl.Name, Secret: decl.Secret, limit: maxValue, Vouched: true,
		form: fold.Form{Email: slices.Contains(decl.As, policy.AsEmail), Phone: slices.Contains(decl.As, policy.AsPhone), Region: decl.Region},
	}
	k.exact = !k.form.Email && !k.form.Phone && (k.Secret || slices.Contains(decl.As, policy.AsExact))
	if k.Secret {
		k.limit = maxSecret
	}
	for _, from := range decl.From {
		s := r.Source(from)
		k.sources = append(k.sources, s)
		k.InBody = k.InBody || s.place == inBody
		k.InRoute = k.InRoute || s.place == inParam
		k.Vouched = k.Vouched && s.place == inJWT
		k.authorization = k.authorization || k.Secret && s.place == inHeader && sameName(s.name, "Authorization")
	}
	// An issuer spells each account one way, so its josé is not its jose.
	k.form.CaseOnly = k.Vouched && len(k.sources) > 0
	shape := k.form.String()
	if k.authorization {
		shape = "one token"
	}
	k.conflict = badRequest(fmt.Sprintf("The request gives two different values for %q. Send one.", k.Name))
	k.tooLong = badRequest(fmt.Sprintf("The value of %q is longer than %d bytes.", k.Name, k.limit))
	k.malformed = badRequest(fmt.Sprintf("The value of %q must be %s.", k.Name, shape))
	return k
}

// Read returns the key's value as it was typed. One that is empty or null is
// found; a token that does not verify is not. Of several sources, those that are
// not empty must agree.
func (k *Key) Read(in *Input) (raw string, found bool, f *Fault) {
	for _, s := range k.sources {
		text, ok, f := s.Read(in)
		switch {
		case f != nil:
			return "", false, f
		case !ok:
		case fold.Trim(raw) == "":
			raw, found = text, true
		case fold.Trim(text) != "" && !k.same(raw, text):
			return "", false, k.conflict
		}
	}
	return raw, found, nil
}

func (k *Key) same(a, b string) bool {
	if a == b || !k.authorization {
		return a == b
	}
	a, okA := credential(a)
	b, okB := credential(b)
	return okA && okB && a == b
}

// Append appends the one form that the spellings of raw share: nothing if it is
// empty, and its sha256: digest if it is secret.
func (k *Key) Append(dst []byte, raw string) ([]byte, *Fault) {
	if len(raw) > k.limit {
		return dst, k.tooLong
	}
	text, ok := fold.Trim(raw), true
	if k.authorization {
		text, ok = credential(text)
	}
	start := len(dst)
	switch {
	case !ok || text == "":
	case k.exact:
		dst = append(dst, text...)
	default:
		dst, ok = k.form.Append(dst, text)
	}
	switch {
	case !ok:
		return dst[:start], k.malformed
	case k.Secret && len(dst) > start:
		return appendDigest(dst[:start], dst[start:]), nil
	}
	return dst, nil
}

// Identity returns the form of raw that no other account shares. It forgives only
// the case of an email address and the layout of a phone number.
func (k *Key) Identity(raw string) string {
	if k.form.Phone && !strings.ContainsFunc(raw, unicode.IsLetter) {
		canonical, _ := k.Append(nil, raw)
		return string(canonical)
	}
	if k.form.Email && isASCII(raw) {
		raw = strings.ToLower(raw)
	}
	if k.Secret {
		return string(appendDigest(nil, []byte(raw)))
	}
	return raw
}

func appendDigest(dst, secret []byte) []byte {
	sum := sha256.Sum256(secret)
	return hex.AppendEncode(append(dst, "sha256:"...), sum[:])
}
