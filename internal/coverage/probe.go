package coverage

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Result is what a probe found.
type Result string

// The results.
const (
	// Through answers passed through aforo, and Bypassed ones did not.
	Through  Result = "through"
	Bypassed Result = "bypassed"
	// Unreachable addresses took no connection from here.
	Unreachable Result = "unreachable"
	// Unclear ones took a connection and gave no answer, or one that only redirects.
	Unclear Result = "unclear"
)

// Probe is the outcome of one OPTIONS request to an entrypoint.
type Probe struct {
	Result Result `json:"result"`
	Status int    `json:"status,omitempty"`
	Detail string `json:"detail,omitempty"`
}

const (
	probeHeader  = "Aforo-Probe"
	probesAtOnce = 16
	maxProblem   = 4 << 10 // bytes of a body that are looked at
)

// Probe sends each entrypoint one OPTIONS request, and waits up to timeout for
// each. It follows no redirect and uses no proxy, so nothing else is contacted.
func (r *Report) Probe(ctx context.Context, timeout time.Duration) {
	transport := &http.Transport{
		DialContext:       (&net.Dialer{Timeout: timeout}).DialContext,
		DisableKeepAlives: true, // a request on a reused connection may be sent twice
	}
	client := &http.Client{
		Transport:     transport,
		Timeout:       2 * timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	var wg sync.WaitGroup
	slots := make(chan struct{}, probesAtOnce)
	for _, w := range r.Ways {
		if w.url != "" {
			slots <- struct{}{}
			wg.Go(func() {
				w.Probe = r.probe(ctx, client, w.url)
				<-slots
			})
		}
	}
	wg.Wait()
}

func (r *Report) probe(ctx context.Context, client *http.Client, address string) *Probe {
	req, err := http.NewRequestWithContext(ctx, http.MethodOptions, address, nil)
	if err != nil {
		return &Probe{Result: Unclear, Detail: err.Error()}
	}
	req.Header.Set(probeHeader, "1")
	req.Header.Set("User-Agent", "aforo-coverage")
	resp, err := client.Do(req)
	if err != nil {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
			return &Probe{Result: Unreachable, Detail: op.Err.Error()}
		}
		return &Probe{Result: Unclear, Detail: err.Error()}
	}
	defer resp.Body.Close()
	p := &Probe{Result: Bypassed, Status: resp.StatusCode}
	to, _ := resp.Location()
	switch {
	case resp.Header.Get(probeHeader) == "seen", r.signed(resp):
		p.Result = Through
	case to != nil && to.Scheme != req.URL.Scheme && to.Hostname() == req.URL.Hostname() && to.Path == req.URL.Path:
		p.Result, p.Detail = Unclear, "it only redirects to "+to.Scheme+"; list that URL"
	}
	return p
}

// signed reports whether an answer names one of the policy's limits. Any other
// name is that of the application's own limiter.
func (r *Report) signed(resp *http.Response) bool {
	var problem struct {
		Policies []string `json:"violated-policies"`
	}
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "application/problem+json") {
		_ = json.NewDecoder(io.LimitReader(resp.Body, maxProblem)).Decode(&problem) // an unreadable body is no evidence
	}
	advertised := strings.Join(resp.Header.Values("RateLimit-Policy"), ",")
	for _, rule := range r.policy.Rules {
		for _, l := range rule.Limits {
			if id := rule.LimitID(&l); slices.Contains(problem.Policies, id) || strings.Contains(advertised, strconv.Quote(id)+";") {
				return true
			}
		}
	}
	return false
}
