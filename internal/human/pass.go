package human

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aforo-go/aforo/internal/sign"
)

// PassLife is how long a pass lasts.
const PassLife = time.Hour

const (
	passHeader  = "Aforo-Pass"
	maxSolution = 8 << 10 // bytes
	// readTimeout bounds how long a client may take to send its solution.
	readTimeout = 10 * time.Second
)

var passes = jar{cookie: "aforo_pass", life: PassLife, size: 16}

var (
	errScope  = invalid(http.StatusBadRequest, "This address is not one that a refusal gave. Repeat your request to get a new one.")
	errWrong  = invalid(http.StatusForbidden, "The solution is wrong or has expired. Solve a new challenge.")
	errSpent  = invalid(http.StatusForbidden, "The solution has already been used. Solve a new challenge.")
	errNoPass = invalid(http.StatusForbidden, "The request carries no pass.")
)

func limitTag(secret []byte, limit string) tag { return tagOf(secret, "limit "+limit) }

// Pass returns the id of the request's pass for a limit, from its cookie or
// its Aforo-Pass header. Each solution earns one id.
func (g *Guard) Pass(ctx context.Context, h http.Header, limit string) (id string, ok bool) {
	sent, cookies := headerPasses(h), passes.tokens(h)
	if len(sent)+len(cookies) == 0 {
		return "", false
	}
	secret, err := g.config.Secret(ctx)
	if err != nil {
		return "", false
	}
	now := g.config.Now()
	e, ok := find(append(passes.open(secret, sent, now), passes.open(secret, cookies, now)...), limitTag(secret, limit))
	if !ok {
		return "", false
	}
	return strconv.FormatUint(e.value, 16), true
}

func headerPasses(h http.Header) []string {
	var tokens []string
	for _, line := range h[passHeader] {
		for token := range strings.SplitSeq(line, ",") {
			if len(tokens) == maxTokens {
				return tokens
			}
			tokens = append(tokens, strings.TrimSpace(token))
		}
	}
	return tokens
}

// sealScope returns the token that names the limits which a solution will
// lift. It earns nothing by itself, so it never expires, and so every offer for
// the same limits has the same bytes.
func sealScope(secret []byte, limits []string) string {
	var b []byte
	for _, limit := range limits[:min(len(limits), passes.size)] {
		t := limitTag(secret, limit)
		b = append(b, t[:]...)
	}
	return sign.Seal(secret, "scope", b, time.Unix(1<<40, 0))
}

// openScope returns the tags, joined, that the address of r names.
func (g *Guard) openScope(r *http.Request, secret []byte) ([]byte, error) {
	scope, ok := sign.Open(secret, "scope", r.URL.Query().Get("for"), g.config.Now())
	if !ok {
		return nil, errScope
	}
	return scope, nil
}

// grantPass trades a solution for a pass.
func (g *Guard) grantPass(w http.ResponseWriter, r *http.Request, secret []byte) ([]byte, error) {
	body, err := readSolution(w, r)
	if err != nil {
		return nil, err
	}
	verify := g.verifyPuzzle
	if g.turnstile != nil {
		verify = g.verifyTurnstile
	}
	id, scope, err := verify(r, secret, body)
	if err != nil {
		return nil, err
	}
	if first, err := g.config.Once(r.Context(), id); err != nil {
		return nil, err
	} else if !first {
		return nil, errSpent
	}

	var tags []tag
	for b := range slices.Chunk(scope, len(tag{})) {
		tags = append(tags, tag(b))
	}
	// Instances cut off from the store may each accept a solution. It is the same pass that they give.
	passID, now := binary.BigEndian.Uint64(sign.Sum(secret, "pass id", []byte(id))), g.config.Now()
	passes.add(w, r, secret, tags, passID, now)
	// Any origin may read this body, so it holds nothing from the cookie.
	token := passes.seal(secret, tags, passID, headerPasses(r.Header), now)
	return fmt.Appendf(nil, `{"pass":%q,"header":%q,"expires_in":%d}`+"\n", token, passHeader, PassLife/time.Second), nil
}

func readSolution(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(readTimeout)) // where unsupported, the server's own timeout holds
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxSolution))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, invalid(http.StatusRequestEntityTooLarge, "A solution takes at most 8 KiB.")
	} else if err != nil {
		return nil, invalid(http.StatusBadRequest, "The solution did not arrive whole.")
	}
	_ = control.SetReadDeadline(time.Time{}) // or its passing would cancel the request's context
	return body, nil
}

// confirmPass tells the page whether the browser kept the cookie. Without it,
// repeating the request would only bring the page back, for ever.
func (g *Guard) confirmPass(_ http.ResponseWriter, r *http.Request, secret []byte) ([]byte, error) {
	if len(passes.open(secret, passes.tokens(r.Header), g.config.Now())) == 0 {
		return nil, errNoPass
	}
	return []byte("{}\n"), nil
}
