package decide

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/answer"
)

const maxBody = 128 << 10

// call answers one body. Its result is encoded if the error is nil.
type call func(ctx context.Context, body []byte) (result any, status int, err error)

func (s *Service) api(c call) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		result, status, err := s.answerCall(w, r, c)
		if err != nil {
			writeProblem(w, status, err.Error())
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalEncode(jsontext.NewEncoder(w), result, json.Deterministic(true)) // the caller has left
	})
}

func (s *Service) answerCall(w http.ResponseWriter, r *http.Request, c call) (any, int, error) {
	// A browser sends Origin with every POST.
	if s.rebound(r) || !s.NeedsToken() && r.Header["Origin"] != nil {
		return nil, http.StatusForbidden, errBrowser
	}
	if err := s.CheckBearer(r.Header.Get("Authorization")); err != nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		return nil, http.StatusUnauthorized, errors.New(err.Error() + "; send it as Authorization: Bearer TOKEN")
	}
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return nil, http.StatusMethodNotAllowed, errors.New("use POST, with a JSON body")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, http.StatusRequestEntityTooLarge, errors.New("the body is larger than 128 KiB")
	} else if err != nil {
		return nil, http.StatusBadRequest, err
	}
	return c(r.Context(), body)
}

type checked struct {
	Allowed    bool              `json:"allowed"`
	Status     int               `json:"status"`
	Verdict    string            `json:"verdict"`
	Limit      string            `json:"limit,omitzero"`
	Remaining  *int64            `json:"remaining,omitzero"`
	RetryAfter int64             `json:"retry_after"`
	Message    string            `json:"message,omitzero"`
	Headers    map[string]string `json:"headers"`
	Ticket     string            `json:"ticket"`
}

func (s *Service) check(ctx context.Context, body []byte) (any, int, error) {
	req, err := parseCheck(s.Limiter.Policy(), body)
	if err != nil {
		return nil, http.StatusBadRequest, err
	}
	d, err := s.Limiter.Decide(ctx, req)
	if err != nil {
		if slip := UnknownRule(s.Limiter.Policy(), &req); slip != nil {
			return nil, http.StatusBadRequest, slip
		}
		return nil, http.StatusUnprocessableEntity, err
	}
	ticket, err := d.Ticket.MarshalText()
	if err != nil {
		return nil, http.StatusInternalServerError, err
	}
	result := &checked{
		Allowed: d.Allowed, Status: d.Status(), Verdict: d.Verdict.String(), Limit: d.Limit, Message: d.Message(),
		RetryAfter: answer.Seconds(d.RetryAfter), Headers: map[string]string{}, Ticket: string(ticket),
	}
	if d.Limit != "" && (d.Allowed || d.RetryAfter > 0) {
		result.Remaining = &d.Remaining
	}
	h := http.Header{}
	d.SetHeaders(h)
	for name, values := range h {
		// JSON names are looked up as spelled, so use the spelling of the standard.
		result.Headers[strings.Replace(name, "Ratelimit", "RateLimit", 1)] = values[0]
	}
	return result, http.StatusOK, nil
}

func (s *Service) settle(ctx context.Context, body []byte) (any, int, error) {
	ticket, outcome, err := parseSettle(body)
	if err != nil {
		return nil, http.StatusBadRequest, err
	}
	switch err := s.Limiter.Settle(ctx, ticket, outcome); {
	case errors.Is(err, aforo.ErrTicket):
		return nil, http.StatusUnprocessableEntity, err
	case errors.Is(err, aforo.ErrSettled):
		return nil, http.StatusConflict, err
	case err != nil:
		return nil, http.StatusServiceUnavailable, err
	}
	return map[string]bool{"settled": true}, http.StatusOK, nil
}
