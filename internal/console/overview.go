package console

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/journal"
	"github.com/aforo-go/aforo/internal/report"
	"github.com/aforo-go/aforo/policy"
)

type span struct {
	Name, Label string
	length      time.Duration
}

var spans = []span{{"1h", "hour", time.Hour}, {"24h", "day", 24 * time.Hour}, {"7d", "week", 7 * 24 * time.Hour}, {"30d", "month", journal.MaxAge}}

const (
	maxRefusedShown = 12
	// maxRefusedAsked bounds the store calls of one page.
	maxRefusedAsked = 50
)

type overviewPage struct {
	*report.Report
	Search search
	Health Health
	Spans  []span
	Span   span
	Live   bool
	Now    []refusedNow
	// More counts those left out of Now.
	More int64
}

type refusedNow struct {
	journal.Refusal
	Keys []Key
	// Counter is the live one, if it still refuses.
	Counter *Counter
}

func (c *console) overview(w http.ResponseWriter, r *http.Request) {
	p := c.Limiter.Policy()
	page := overviewPage{Search: search{Names: keyNames(p)}, Health: c.Health(), Spans: spans, Live: r.URL.Query().Has("live")}
	page.Span = spans[max(0, slices.IndexFunc(spans, func(s span) bool { return s.Name == r.FormValue("since") }))]
	review, err := c.Journal.Read(r.Context(), page.Span.length, p)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	page.Report = review.Report
	for i, refusal := range review.Recent {
		if i == maxRefusedAsked || len(page.Now) == maxRefusedShown {
			page.More = int64(len(review.Recent) - i)
			break
		}
		now := refusedNow{Refusal: refusal, Keys: distinctKeys(refusal.Keys)}
		if now.Counter = c.stillRefusing(r.Context(), p, refusal); now.Counter != nil || time.Since(refusal.Last) < time.Minute {
			page.Now = append(page.Now, now)
		}
	}
	if page.Live {
		w.Header().Set("Refresh", "5")
	}
	c.render(w, http.StatusOK, "overview", page)
}

// stillRefusing asks the store, since a wait may have ended or been reset.
func (c *console) stillRefusing(ctx context.Context, p *policy.Policy, refusal journal.Refusal) *Counter {
	counters, _ := c.Limiter.Inspect(ctx, refusal.Keys...) // a reload may have removed the key
	i := slices.IndexFunc(counters, func(f aforo.Counter) bool { return f.Limit == refusal.Limit && f.RetryAfter > 0 })
	if i < 0 {
		return nil
	}
	return new(describe(p, counters[i]))
}

// clientLink leads to the counters of a report's client. It is "" if the report
// has cut, escaped or digested a value, which would lead to another's.
func (c *console) clientLink(client report.Client) string {
	if client.Key == policy.KeyAll {
		return keyLink(nil)
	}
	p := c.Limiter.Policy()
	names := strings.Split(client.Key, ", ")
	values := strings.Split(client.Value, ", ")
	if len(values) != len(names) || strings.ContainsAny(client.Value, `\…`) {
		return ""
	}
	var keys []aforo.KeyValue
	for i, name := range names {
		if k := p.Key(name); !slices.Contains(keyNames(p), name) || k != nil && !k.Secret && strings.HasPrefix(values[i], digestPrefix) {
			return ""
		}
		keys = append(keys, aforo.Key(name, values[i]))
	}
	return keyLink(distinctKeys(keys))
}
