package human

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aforo-go/aforo/internal/answer"
	"github.com/aforo-go/aforo/policy"
)

const (
	turnstileOrigin   = "https://challenges.cloudflare.com"
	turnstileTimeout  = 5 * time.Second
	maxTurnstileCalls = 32   // at once
	maxTurnstileToken = 2048 // Cloudflare's own limit
	maxTurnstileReply = 16 << 10
)

// turnstile asks Cloudflare whether its widget issued a token.
type turnstile struct {
	origin          string
	siteKey, secret string
	calls           chan struct{}
}

func newTurnstile(c *policy.Turnstile) (*turnstile, error) {
	secret := strings.TrimSpace(os.Getenv(c.SecretEnv))
	if secret == "" {
		return nil, fmt.Errorf("turnstile: set the environment variable %s to the widget's secret key", c.SecretEnv)
	}
	return &turnstile{turnstileOrigin, c.SiteKey, secret, make(chan struct{}, maxTurnstileCalls)}, nil
}

// verifyTurnstile returns an id for the token in body, and the scope in the address of r.
func (g *Guard) verifyTurnstile(r *http.Request, secret, body []byte) (id string, scope []byte, err error) {
	if scope, err = g.openScope(r, secret); err != nil {
		return "", nil, err
	}
	var solution struct {
		Token string `json:"token"`
	}
	if json.Unmarshal(body, &solution) != nil || solution.Token == "" || len(solution.Token) > maxTurnstileToken {
		return "", nil, invalid(http.StatusBadRequest, `Send JSON: {"token": the Turnstile token}.`)
	}
	if err := g.turnstile.verify(r.Context(), solution.Token); err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("turnstile %x", sha256.Sum256([]byte(solution.Token))), scope, nil
}

func (t *turnstile) verify(ctx context.Context, token string) error {
	select {
	case t.calls <- struct{}{}:
		defer func() { <-t.calls }()
	default:
		return errors.New("turnstile: too many calls at once")
	}
	ctx, cancel := context.WithTimeout(ctx, turnstileTimeout)
	defer cancel()
	form := url.Values{"secret": {t.secret}, "response": {token}}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, t.origin+"/turnstile/v0/siteverify", strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	var reply struct {
		Success bool     `json:"success"`
		Errors  []string `json:"error-codes"`
	}
	if err := json.NewDecoder(io.LimitReader(res.Body, maxTurnstileReply)).Decode(&reply); err != nil {
		return err
	}
	switch {
	case reply.Success:
		return nil
	case slices.Contains(reply.Errors, "invalid-input-response"), slices.Contains(reply.Errors, "timeout-or-duplicate"):
		return errWrong
	case slices.Contains(reply.Errors, "invalid-input-secret"):
		return refusal{answer.Problem{Kind: answer.Unavailable, Detail: "Cloudflare does not accept this site's Turnstile secret key."}}
	}
	return fmt.Errorf("turnstile: status %d, errors %q", res.StatusCode, reply.Errors)
}
