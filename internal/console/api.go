package console

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aforo-go/aforo/internal/policytext"
)

const (
	inspectPath = "/v1/inspect"
	resetPath   = "/v1/reset"
)

// Answer is the API's answer to a [Question].
type Answer struct {
	Counters []Counter `json:"counters"`
	// Troubles is that of [Health]: counters mean less while the store is out of reach.
	Troubles []string `json:"warnings,omitempty"`
}

type problem struct {
	Detail string `json:"detail"`
}

func (c *console) answer(w http.ResponseWriter, r *http.Request) {
	var q Question
	body := json.NewDecoder(r.Body)
	body.DisallowUnknownFields() // a misspelt "limit" must not widen a reset
	if err := body.Decode(&q); err != nil {
		writeJSON(w, http.StatusBadRequest, problem{`send JSON such as {"keys":[{"name":"ip","value":"203.0.113.7"}]}: ` + err.Error()})
		return
	}
	counters, err := c.counters(r.Context(), q, r.URL.Path == resetPath)
	if err != nil {
		writeJSON(w, http.StatusUnprocessableEntity, problem{err.Error()})
		return
	}
	writeJSON(w, http.StatusOK, Answer{counters, c.Health().Troubles})
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller has left
}

// Client asks a running service.
type Client struct {
	// URL is that of the admin address.
	URL, Token string
}

// Inspect returns the counters that q asks about.
func (c Client) Inspect(ctx context.Context, q Question) (Answer, error) {
	return c.ask(ctx, inspectPath, q)
}

// Reset forgets the counters that q asks about, and returns them as they were.
func (c Client) Reset(ctx context.Context, q Question) (Answer, error) {
	return c.ask(ctx, resetPath, q)
}

func (c Client) ask(ctx context.Context, path string, q Question) (a Answer, err error) {
	body, err := json.Marshal(q)
	if err != nil {
		return a, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(c.URL, "/")+path, bytes.NewReader(body))
	if err != nil {
		return a, fmt.Errorf("--admin: %w", err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Authorization", "Bearer "+c.Token)
	res, err := (&http.Client{Timeout: 30 * time.Second}).Do(req)
	if err != nil {
		return a, fmt.Errorf("no answer from %s (%w); if aforo serve is running, name its admin address with --admin", c.URL, errors.Unwrap(err))
	}
	defer res.Body.Close()
	var reply struct {
		Answer
		problem
	}
	err = json.NewDecoder(io.LimitReader(res.Body, 16<<20)).Decode(&reply)
	switch {
	case err == nil && res.StatusCode == http.StatusOK && reply.Counters != nil:
		return reply.Answer, nil
	case err == nil && reply.Detail != "":
		return a, errors.New(policytext.Line(reply.Detail))
	}
	return a, fmt.Errorf("%s answered %d, and not as aforo's admin address does; check --admin", c.URL, res.StatusCode)
}
