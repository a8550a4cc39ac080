package envoy

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/decide"
	"github.com/aforo-go/aforo/policy"
)

// call is the scratch space of one ShouldRateLimit. It is pooled.
type call struct {
	request  request
	response response

	pooled    []entry
	shared    aforo.Request // what the questions have in common
	cost      uint64        // from descriptors that only supply entries
	questions []question
	asks      []int // each descriptor's question; -1 if it only supplies entries
	order     []int
}

func (c *call) reset() {
	clear(c.response.header)
	*c = call{
		request:  c.request,
		response: response{statuses: c.response.statuses[:0], header: c.response.header},
		shared:   aforo.Request{Keys: c.shared.Keys[:0]},
		pooled:   c.pooled[:0], questions: c.questions[:0], asks: c.asks[:0], order: c.order[:0],
	}
}

// answer asks the questions in turn, and stops at a refusal.
func (c *call) answer(ctx context.Context, s *decide.Service) error {
	if err := c.read(s.Limiter.Policy()); err != nil {
		return err
	}
	decide.AnswerProbe(c.response.header, &c.shared)
	c.plan(ctx, s.Limiter)
	tightest := status{remaining: math.MaxInt64}
	for _, i := range c.order {
		q, req := &c.questions[i], c.shared
		req.Rule, req.Cost = q.rule, q.cost
		d, err := s.DecideForProxy(ctx, req)
		if err != nil {
			return err
		}
		q.status = status{refused: !d.Allowed, remaining: d.Remaining, wait: d.RetryAfter}
		if !d.Allowed {
			tightest = q.status
			c.refuse(d)
			break
		}
		if d.Limit == "" {
			q.status.remaining = math.MaxInt64
		} else if d.Remaining < tightest.remaining {
			tightest = q.status
			d.SetHeaders(c.response.header)
		}
	}
	for _, i := range c.asks {
		status := tightest
		if i >= 0 {
			status = c.questions[i].status
		}
		c.response.statuses = append(c.response.statuses, status)
	}
	return nil
}

// plan orders the questions. The engine's all or nothing covers one question,
// so of several, those that look spent go first, and their refusal charges no
// other. Routes come next, as the ones whose counters are not all seen here.
func (c *call) plan(ctx context.Context, limiter *aforo.Limiter) {
	for i := range c.questions {
		c.order = append(c.order, i)
	}
	if len(c.order) == 1 {
		return
	}
	keys := slices.DeleteFunc(slices.Clone(c.shared.Keys), func(kv aforo.KeyValue) bool { return strings.TrimSpace(kv.Value) == "" })
	if c.shared.Peer.IsValid() {
		keys = append(keys, aforo.Key(policy.KeyIP, c.shared.Peer.String()))
	}
	// Without the counters, only the order suffers.
	own, _ := limiter.Inspect(ctx, keys...)
	everyones, _ := limiter.Inspect(ctx)
	counters := slices.Concat(own, everyones)
	rank := func(i int) int {
		q := c.questions[i]
		if q.rule == "" {
			return 1
		}
		rule, _ := decide.FindRule(limiter.Policy(), q.rule)
		if slices.ContainsFunc(counters, func(n aforo.Counter) bool { return n.Rule == q.rule && spent(rule, n, q.cost) }) {
			return 0
		}
		return 2
	}
	slices.SortStableFunc(c.order, func(a, b int) int { return rank(a) - rank(b) })
}

// spent reports whether n has too little left for a request of that cost.
func spent(rule *policy.Rule, n aforo.Counter, cost int64) bool {
	if rule != nil && rule.Cost != nil {
		for i := range rule.Limits {
			if l := &rule.Limits[i]; l.Count == policy.CountCost && rule.LimitID(l) == n.Limit {
				return n.RetryAfter > 0 || n.Remaining < cmp.Or(cost, rule.Cost.Default)
			}
		}
	}
	return n.RetryAfter > 0
}

func (c *call) refuse(refusal http.Handler) {
	clear(c.response.header)
	decide.AnswerProbe(c.response.header, &c.shared)
	c.response.refused = true
	origin := strings.ToValidUTF8(c.shared.Header.Get("Origin"), "")
	_, c.response.body = decide.Record(refusal, c.response.header, origin)
}

func (c *call) refuseAll(refusal http.Handler) {
	c.refuse(refusal)
	for range c.request.descriptors {
		c.response.statuses = append(c.response.statuses, status{refused: true})
	}
}
