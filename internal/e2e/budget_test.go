package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aforo-go/aforo/internal/redistest"
	"github.com/aforo-go/aforo/internal/testkit"
)

const (
	budget     = 10000
	question   = `{"max_tokens":1000,"stream":true,"messages":[{"role":"user","content":"hi"}]}`
	paidPolicy = `
rules:
  chat:
    route: POST /chat
    cost: {reserve: body.max_tokens, default: 100, settle: llm}
    limits: {bill: {by: all, limit: 10000/1d, count: cost}}`
)

// model streams a word, waits for release, and then bills a different amount each time.
func model(release <-chan struct{}, billed *atomic.Int64) http.HandlerFunc {
	var calls atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: {\"choices\":[{\"delta\":{\"content\":\"Hi\"}}],\"usage\":null}\n\n")
		w.(http.Flusher).Flush()
		select {
		case <-r.Context().Done():
		case <-release:
			n := 100 + 7*calls.Add(1)
			billed.Add(n)
			fmt.Fprintf(w, "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":9,\"completion_tokens\":%d,\"total_tokens\":%d}}\n\ndata: [DONE]\n\n", n-9, n)
		}
	}
}

// left reads the budget from the refusal of a call that does not fit.
func left(url string) string {
	return post(url+"/chat", `{"max_tokens":9990}`).header.Get("X-RateLimit-Remaining")
}

func TestParallelStreamsStayInBudgetAndSettleToTheUpstreamsTotal(t *testing.T) {
	t.Parallel()
	var billed, refused atomic.Int64
	release := make(chan struct{})
	a := newApp(t, model(release, &billed))
	f := a.fleet(t, paidPolicy, redistest.Start(t).URL)

	result := make(chan string, 1)
	go func() {
		result <- statuses(30, 30, func(i int) reply {
			defer refused.Add(1) // until the release, only refusals return
			return post(f.url(i)+"/chat", question)
		})
	}()
	eventually(t, "every call is streaming or refused", func() bool { return a.reached.Load()+refused.Load() == 30 })
	close(release)
	testkit.Equal(t, "calls of 1000 tokens and a prompt", <-result, "200:9 429:21")
	eventually(t, "the budget is down by what was billed", func() bool { return left(f.url(0)) == fmt.Sprint(budget-billed.Load()) })
}

func TestAStreamCutOffHalfwayIsNotFree(t *testing.T) {
	t.Parallel()
	p := newApp(t, model(nil, nil)).gateway(t, paidPolicy)
	res, err := client.Post(p.URL+"/chat", "application/json", strings.NewReader(question))
	testkit.Check(t, err)
	testkit.Contains(t, testkit.Must(bufio.NewReader(res.Body).ReadString('\n')), "Hi")
	res.Body.Close()

	p.Stop() // which waits for the settlement
	testkit.Equal(t, "budget", left(p.Again().URL), res.Header.Get("X-RateLimit-Remaining"))
}
