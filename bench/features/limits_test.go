package features

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/aforo-go/aforo"
)

// Four logins in five succeed, and get their charges back and a known-device cookie.
func BenchmarkFailures(b *testing.B) {
	onStores(b, 1000, "accounts", func(b *testing.B, o aforo.Options, n int) {
		r := newRandom()
		bodies := several(n, func() []byte { return toJSON(object{"email": r.email(), "password": r.id()}) })
		peers := several(n, func() string { return r.address() + ":40000" })
		l := newLimiter(b, `
keys: {email: {from: body.email, as: email}}
rules:
  login:
    route: POST /login
    protects: login
    success: [200]
    limits:
      account: {by: email, limit: `+ample+`, count: failures}
      address: {by: ip, limit: `+ample+`, count: failures}`, o)
		var status int
		c := newClient(l.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })), http.MethodPost, "/login")
		for b.Loop() {
			status, c.RemoteAddr = http.StatusOK, pick(r, peers)
			if r.IntN(5) == 0 {
				status = http.StatusUnauthorized
			}
			c.send(b, pick(r, bodies), status)
		}
	})
}

// A client's set is full. Half of its requests are for a value in it, and half are refused.
func BenchmarkDistinct(b *testing.B) {
	onStores(b, 1000, "values", func(b *testing.B, o aforo.Options, n int) {
		r := newRandom()
		items := several(2*n, r.id)
		l := newLimiter(b, fmt.Sprintf("keys: {user: {}, item: {}}\nrules: {crawl: {by: user, distinct: item, limit: %d/1d}}", n), o)
		user := aforo.Key("user", r.id())
		for _, item := range items[:n] {
			allow(b, l, "crawl", user, aforo.Key("item", item))
		}
		for b.Loop() {
			i := r.IntN(2 * n)
			if d := must(l.Allow(b.Context(), "crawl", user, aforo.Key("item", items[i]))); d.Allowed != (i < n) {
				b.Fatalf("value %d: %v", i, d.Verdict)
			}
		}
	})
}

const assistant = `
keys: {api_key: {from: header.X-API-Key, secret: true}}
rules:
  assistant:
    route: POST /v1/chat/completions
    cost: {reserve: body.max_tokens, default: 2000, settle: llm}
    limits:
      user: {by: api_key, limit: 1000000000000/1d, count: cost}
      bill: {by: all, limit: 1000000000000/30d, count: cost}`

// chat times requests with prompts of a size, to a model that writes its answer in pieces.
func chat(b *testing.B, o aforo.Options, promptSize int, contentType string, pieces [][]byte) {
	r := newRandom()
	apiKeys := several(1000, r.id)
	bodies := several(50, func() []byte {
		messages := several(promptSize/500, func() object { return object{"role": "user", "content": r.prose(500)} })
		return toJSON(object{"model": "small", "max_tokens": 2000 + r.IntN(2000), "messages": messages})
	})
	l := newLimiter(b, assistant, o)
	c := newClient(l.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		must(io.Copy(io.Discard, r.Body))
		w.Header().Set("Content-Type", contentType)
		for _, piece := range pieces {
			must(w.Write(piece))
			w.(http.Flusher).Flush()
		}
	})), http.MethodPost, "/v1/chat/completions")
	var requests int64
	for b.Loop() {
		c.Header.Set("X-API-Key", pick(r, apiKeys))
		c.send(b, pick(r, bodies), http.StatusOK)
		requests++
	}
	if bill := must(l.Inspect(b.Context()))[0]; bill.Max-bill.Remaining != requests*tokensUsed {
		b.Fatalf("%d requests of %d tokens were settled as %d", requests, tokensUsed, bill.Max-bill.Remaining)
	}
}

const tokensUsed = 900

var usage = object{"prompt_tokens": tokensUsed - 300, "completion_tokens": 300, "total_tokens": tokensUsed}

func BenchmarkCost(b *testing.B) {
	answer := toJSON(object{"choices": []object{{"message": object{"role": "assistant", "content": newRandom().prose(1200)}}}, "usage": usage})
	onStores(b, 4000, "prompt-bytes", func(b *testing.B, o aforo.Options, size int) {
		chat(b, o, size, "application/json", [][]byte{answer})
	})
}

func BenchmarkStreaming(b *testing.B) {
	atSizes(b, 500, "events", func(b *testing.B, n int) {
		r := newRandom()
		event := func(o object) []byte {
			o["id"], o["object"], o["created"], o["model"] = "chatcmpl-"+r.id(), "chat.completion.chunk", 1790000000, "small"
			return fmt.Appendf(nil, "data: %s\n\n", toJSON(o))
		}
		events := several(n, func() []byte {
			return event(object{"choices": []object{{"index": 0, "delta": object{"content": r.prose(1)}, "finish_reason": nil}}})
		})
		events = append(events, event(object{"choices": []object{}, "usage": usage}), []byte("data: [DONE]\n\n"))
		chat(b, aforo.Options{}, 500, "text/event-stream", events)
	})
}
