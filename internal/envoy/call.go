package envoy

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"strings"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/decide"
)

// call is the scratch space of one ShouldRateLimit. It is pooled.
type call struct {
	request  request
	response response

	pooled    []entry
	shared    aforo.Request     // what the questions have in common
	cost      uint64            // from descriptors that only supply entries
	questions []aforo.NamedRule // one without a name asks about the request's routes
	asks      []int             // each descriptor's question; -1 if it only supplies entries
}

func (c *call) reset() {
	clear(c.response.header)
	*c = call{
		request:  c.request,
		response: response{statuses: c.response.statuses[:0], header: c.response.header},
		shared:   aforo.Request{Keys: c.shared.Keys[:0], Also: c.shared.Also[:0]},
		pooled:   c.pooled[:0], questions: c.questions[:0], asks: c.asks[:0],
	}
}

// answer makes one decision of all the questions.
func (c *call) answer(ctx context.Context, s *decide.Service) error {
	if err := c.read(s.Limiter.Policy()); err != nil {
		return err
	}
	first := max(c.index(""), 0)
	for i, q := range c.questions {
		if i == first {
			c.shared.Rule, c.shared.Cost = q.Rule, q.Cost
		} else {
			c.shared.Also = append(c.shared.Also, q)
		}
	}
	d, err := s.DecideForProxy(ctx, c.shared)
	if err != nil {
		return cmp.Or(decide.UnknownRule(s.Limiter.Policy(), &c.shared), err)
	}
	if d.Allowed {
		decide.AnswerProbe(c.response.header, &c.shared)
		d.SetHeaders(c.response.header)
	} else {
		c.refuse(d)
	}
	rule, _, _ := strings.Cut(d.Limit, ".")
	tightest := c.index(rule)
	if tightest < 0 {
		tightest = first
	}
	for _, i := range c.asks {
		status := status{remaining: d.Remaining}
		if d.Limit == "" {
			status.remaining = math.MaxInt64
		} else if i < 0 || i == tightest {
			status.refused, status.wait = !d.Allowed, d.RetryAfter
		}
		c.response.statuses = append(c.response.statuses, status)
	}
	return nil
}

func (c *call) refuse(refusal http.Handler) {
	decide.AnswerProbe(c.response.header, &c.shared)
	c.response.refused = true
	client := http.Header{}
	if origin := c.shared.Header.Get("Origin"); origin != "" {
		client.Set("Origin", strings.ToValidUTF8(origin, ""))
	}
	_, c.response.body = decide.Record(refusal, c.response.header, client)
}

func (c *call) refuseAll(refusal http.Handler) {
	c.refuse(refusal)
	for range c.request.descriptors {
		c.response.statuses = append(c.response.statuses, status{refused: true})
	}
}
