package human

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"math/big"
	"net/http"
	"time"

	altcha "github.com/altcha-org/altcha-lib-go/v2"

	"github.com/aforo-go/aforo/internal/sign"
)

// Setting a puzzle takes one key derivation, solving it puzzleRange/2 on
// average, and checking it none. Anyone may ask for a puzzle, so the work is in
// the range rather than in the derivation.
const (
	puzzleIterations = 500
	puzzleRange      = 20000
	puzzleLife       = 10 * time.Minute // well within what Config.Once remembers
)

func puzzleKey(secret []byte, use string) string {
	return hex.EncodeToString(sign.Sum(secret, "puzzle key", []byte(use)))
}

// newPuzzle returns an ALTCHA challenge for the scope in the address of r.
func (g *Guard) newPuzzle(_ http.ResponseWriter, r *http.Request, secret []byte) ([]byte, error) {
	scope, err := g.openScope(r, secret)
	if err != nil {
		return nil, err
	}
	n, err := rand.Int(rand.Reader, big.NewInt(g.puzzleRange))
	if err != nil {
		return nil, err
	}
	puzzle, err := altcha.CreateChallenge(altcha.CreateChallengeOptions{
		Algorithm: "PBKDF2/SHA-256",
		Cost:      puzzleIterations,
		Counter:   new(int(n.Int64())),
		DeriveKey: altcha.DeriveKeyPBKDF2(),
		// The expiry is ours, because the library and the widget would each
		// judge theirs by a clock of their own.
		Data:                   map[string]any{"for": sign.Seal(secret, "puzzle", scope, g.config.Now().Add(puzzleLife))},
		HMACSignatureSecret:    puzzleKey(secret, "challenge"),
		HMACKeySignatureSecret: puzzleKey(secret, "solution"),
	})
	if err != nil {
		return nil, err
	}
	return json.Marshal(puzzle)
}

// verifyPuzzle returns the id and the scope of the puzzle that body solves.
func (g *Guard) verifyPuzzle(_ *http.Request, secret, body []byte) (id string, scope []byte, err error) {
	var p altcha.Payload
	if json.Unmarshal(body, &p) != nil {
		return "", nil, invalid(http.StatusBadRequest, `Send JSON: {"challenge": the challenge, "solution": {"counter": …, "derivedKey": …}}.`)
	}
	result, err := altcha.VerifySolution(altcha.VerifySolutionOptions{
		Challenge:              p.Challenge,
		Solution:               p.Solution,
		HMACSignatureSecret:    puzzleKey(secret, "challenge"),
		HMACKeySignatureSecret: puzzleKey(secret, "solution"),
	})
	sealed, _ := p.Challenge.Parameters.Data["for"].(string)
	scope, live := sign.Open(secret, "puzzle", sealed, g.config.Now())
	if err != nil || !result.Verified || !live {
		return "", nil, errWrong
	}
	return "puzzle " + p.Challenge.Parameters.Nonce, scope, nil
}
