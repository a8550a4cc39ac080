package aforogrpc_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/aforogrpc"
	"github.com/aforo-go/aforo/internal/testkit"
)

func TestRefusalSaysHowLongToWait(t *testing.T) {
	eachKind(t, func(t *testing.T, c call) {
		r := new(rig).start(t, `rules: {api: {route: POST api.example.com/grpc.testing.TestService/*, by: ip, limit: 1/1m}}`)
		var trailer metadata.MD
		_, err := c(t.Context(), r, "", grpc.Trailer(&trailer))
		testkit.Check(t, err)
		if got := strings.Join(trailer["x-ratelimit-remaining"], ","); got != "0" {
			t.Errorf("an allowed call's trailer is %v", trailer)
		}

		r.elapsed.Store(int64(1500 * time.Microsecond))
		_, err = c(t.Context(), r, "", grpc.Trailer(&trailer))
		s := status.Convert(err)
		if s.Code() != codes.ResourceExhausted || len(s.Details()) != 1 {
			t.Fatalf("got %v with %v", err, s.Details())
		}
		if got := s.Details()[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration(); got != time.Minute-1500*time.Microsecond {
			t.Errorf("RetryInfo says %v", got)
		}
		if got := strings.Join(trailer["grpc-retry-pushback-ms"], ","); got != "59999" {
			t.Errorf("pushback is %q", got)
		}
	})
}

// Its own backoff would outlast the test, so only pushback can bring a retry in time.
const retrying = `{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 2, "initialBackoff": "3600s",
	"maxBackoff": "3600s", "backoffMultiplier": 1, "retryableStatusCodes": ["RESOURCE_EXHAUSTED"]}}]}`

func TestRetryPolicyRecoversByPushback(t *testing.T) {
	eachKind(t, func(t *testing.T, c call) {
		const period = 100 * time.Millisecond
		r := (&rig{serviceConfig: retrying, tick: period}).start(t, `rules: {api: {route: /*, by: ip, limit: 1/100ms}}`)
		r.expect(t, c, codes.OK, "first")
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		began := time.Now()
		echo, err := c(ctx, r, "second")
		if took := time.Since(began); err != nil || echo != "second" || took < period || len(r.ended) != 3 {
			t.Fatalf("got %q, %v after %v and %d calls in all", echo, err, took, len(r.ended))
		}
	})
}

func TestHopelessCallsAreNotRetried(t *testing.T) {
	for _, limit := range []string{"0/1m", "1/30d"} {
		r := (&rig{serviceConfig: retrying}).start(t, `rules: {api: {route: /*, by: all, limit: `+limit+`}}`)
		_, err := r.limiter.Allow(t.Context(), "api")
		testkit.Check(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		_, err = unary(ctx, r, "")
		cancel()
		if status.Code(err) != codes.ResourceExhausted || len(r.ended) != 1 {
			t.Errorf("%s: got %v after %d calls", limit, err, len(r.ended))
		}
	}
}

func TestKeysAndVerdicts(t *testing.T) {
	const account = "keys: {account: {from: header.X-Account}}\nrules: {api: {route: /*, require: account, by: account, limit: 1/1m}}"
	t.Run("metadata", func(t *testing.T) {
		eachKind(t, func(t *testing.T, c call) {
			r := new(rig).start(t, account)
			r.expect(t, c, codes.Unauthenticated, "")
			r.expect(t, c, codes.InvalidArgument, "", "x-account", "a", "x-account", "b")
			r.expect(t, c, codes.OK, "", "x-account", "a")
			r.expect(t, c, codes.OK, "", "x-account", "b")
			r.expect(t, c, codes.ResourceExhausted, "", "x-account", "a")
		})
	})
	t.Run("an earlier interceptor wins over metadata", func(t *testing.T) {
		r := new(rig).start(t, account)
		r.expect(t, unary, codes.OK, "", "session", "a")
		r.expect(t, unary, codes.ResourceExhausted, "", "session", "a", "x-account", "b")
	})
	t.Run("only a trusted proxy names the client", func(t *testing.T) {
		for trust, second := range map[string]codes.Code{"127.0.0.1": codes.OK, "10.0.0.1": codes.ResourceExhausted} {
			r := new(rig).start(t, "trusted_proxies: "+trust+"\nrules: {api: {route: /*, by: ip, limit: 1/1m}}")
			r.expect(t, unary, codes.OK, "", "x-forwarded-for", "203.0.113.1")
			r.expect(t, unary, second, "", "x-forwarded-for", "203.0.113.2")
		}
	})
	t.Run("a route is one method", func(t *testing.T) {
		r := new(rig).start(t, `rules: {api: {route: /grpc.testing.TestService/UnaryCall, by: ip, limit: 0/1m}}`)
		r.expect(t, unary, codes.ResourceExhausted, "")
		r.expect(t, duplex, codes.OK, "")
	})
	t.Run("a challenge refuses", func(t *testing.T) {
		r := new(rig).start(t, `rules: {api: {route: /*, by: ip, limit: 1/1m, action: challenge}}`)
		r.expect(t, unary, codes.OK, "")
		r.expect(t, unary, codes.ResourceExhausted, "")
	})
	t.Run("the authority is the Host header", func(t *testing.T) {
		r := new(rig).start(t, "keys: {tenant: {from: header.Host}}\nrules: {api: {route: /*, require: tenant}}")
		r.expect(t, unary, codes.OK, "")
	})
	t.Run("a key in the body must be supplied", func(t *testing.T) {
		const text = "keys: {account: {from: body.account}}\nrules: {api: {route: /*, by: account, limit: 1/1m%s}}"
		eachKind(t, func(t *testing.T, c call) {
			_, err := c(t.Context(), new(rig).start(t, fmt.Sprintf(text, "")), "")
			if status.Code(err) != codes.Internal || !strings.Contains(err.Error(), `the key "account"`) {
				t.Fatalf("got %v", err)
			}
		})
		new(rig).start(t, fmt.Sprintf(text, "")).expect(t, unary, codes.OK, "", "session", "a")
		new(rig).start(t, fmt.Sprintf(text, ", mode: shadow")).expect(t, unary, codes.OK, "")
	})
	t.Run("a rule that needs a browser is an error", func(t *testing.T) {
		r := new(rig).start(t, `rules: {api: {route: /*, require: human}}`)
		if _, err := unary(t.Context(), r, ""); status.Code(err) != codes.Internal || !strings.Contains(err.Error(), "challenge page") {
			t.Fatalf("got %v", err)
		}
	})
}

func TestMessageGivesKeysAndCostAndStillArrives(t *testing.T) {
	text := func(m proto.Message) string {
		return string(m.(interface{ GetPayload() *pb.Payload }).GetPayload().GetBody())
	}
	options := aforogrpc.Options{
		Keys: func(_ string, m proto.Message) []aforo.KeyValue { return []aforo.KeyValue{aforo.Key("word", text(m))} },
		Cost: func(_ string, m proto.Message) int64 { return int64(len(text(m))) },
	}
	for _, c := range []call{unary, serverStream} {
		r := (&rig{options: options}).start(t, "keys: {word: {}}\nrules: {api: {route: /*, cost: 1, by: word, limit: 5/1m, count: cost}}")
		r.expect(t, c, codes.OK, "one")
		r.expect(t, c, codes.OK, "two")
		r.expect(t, c, codes.ResourceExhausted, "one")
		r.expect(t, c, codes.InvalidArgument, "eleven")
		r.expect(t, duplex, codes.OK, "one")
	}
}

func TestEveryEndingSettles(t *testing.T) {
	const text = `
rules:
  api:
    route: /*
    success: [200]
    cost: {default: 10, settle: header.X-Cost}
    limits:
      failures: {by: all, limit: 5/1h, count: failures}
      cost:     {by: all, limit: 100/1h, count: cost}
      busy:     {by: all, concurrent: 1}`
	fail := func(code codes.Code) func(context.Context, func()) error {
		return func(context.Context, func()) error { return status.Error(code, "no") }
	}
	report := func(o aforo.Outcome, err error) func(context.Context, func()) error {
		return func(ctx context.Context, _ func()) error { aforo.Report(ctx, o); return err }
	}
	for name, tc := range map[string]struct {
		handle                          func(ctx context.Context, hangUp func()) error
		failures, unaryCost, streamCost int64
	}{
		"success":          {fail(codes.OK), 0, 10, 10},
		"server's error":   {fail(codes.Internal), 1, 10, 10},
		"client's error":   {fail(codes.InvalidArgument), 1, 0, 10},
		"panic":            {func(context.Context, func()) error { panic("oops") }, 1, 10, 10},
		"client left":      {func(ctx context.Context, hangUp func()) error { hangUp(); <-ctx.Done(); return nil }, 1, 10, 10},
		"reported failure": {report(aforo.Outcome{Result: aforo.Failed}, nil), 1, 10, 10},
		"reported success": {report(aforo.Outcome{Result: aforo.Succeeded}, errors.New("later")), 0, 10, 10},
		"reported status":  {report(aforo.Outcome{Status: 401}, nil), 1, 0, 0},
		"reported cost":    {report(aforo.Outcome{Cost: new(int64(37))}, nil), 0, 37, 37},
		"never began":      {report(aforo.Outcome{Result: aforo.Unreached}, errors.New("down")), 0, 0, 0},
	} {
		for kind, c := range calls {
			t.Run(name+"/"+kind, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				r := (&rig{handle: func(ctx context.Context) error { return tc.handle(ctx, cancel) }}).start(t, text)
				_, _ = c(ctx, r, "")
				<-r.ended

				counters, err := r.limiter.Inspect(t.Context())
				testkit.Check(t, err)
				got := map[string]int64{}
				for _, counter := range counters {
					got[counter.Limit] = counter.Max - counter.Remaining
				}
				want := map[string]int64{"api.failures": tc.failures, "api.cost": tc.streamCost, "api.busy": 0}
				if kind == "unary" {
					want["api.cost"] = tc.unaryCost
				}
				if !maps.Equal(got, want) {
					t.Errorf("spent %v, want %v", got, want)
				}
			})
		}
	}
}

func TestCallHoldsItsSlotUntilItEnds(t *testing.T) {
	eachKind(t, func(t *testing.T, c call) {
		r := new(rig)
		var second error
		r.handle = func(context.Context) error {
			_, second = c(t.Context(), r, "")
			return nil
		}
		r.start(t, `rules: {api: {route: /*, by: ip, concurrent: 1}}`)
		r.expect(t, c, codes.OK, "")
		r.expect(t, c, codes.OK, "")
		if status.Code(second) != codes.ResourceExhausted {
			t.Fatalf("a call during another got %v", second)
		}
	})
}
