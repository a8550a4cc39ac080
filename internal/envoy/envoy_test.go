package envoy

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/decide"
	"github.com/aforo-go/aforo/internal/testkit"
	"github.com/aforo-go/aforo/policy"
)

const testPolicy = `
keys:
  user:  {}
  email: {from: body.email}
rules:
  one:    {by: user, limit: 1/1h}
  site:   {by: all, limit: 10/1h}
  model:  {cost: 10, by: user, limit: 100/1h, count: cost}
  money:  {cost: 1, by: all, limit: 50/1h, count: cost}
  search: {route: GET /search, by: ip, limit: 3/1h}
  login:  {route: POST /login, by: email, limit: 3/1h}
  wide:   {by: user, limit: 1000000000/1m}
`

type client struct {
	testing.TB
	ctx  context.Context
	conn *grpc.ClientConn
}

func serve(t testing.TB, token string) (*Server, client) {
	p, err := policy.Parse("aforo.yaml", []byte(testPolicy))
	testkit.Check(t, err)
	limiter, err := aforo.New(p, aforo.Options{})
	testkit.Check(t, err)
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	s := NewServer(decide.New(limiter, token, slog.New(slog.DiscardHandler)))
	go func() { _ = s.Serve(socket) }()
	conn, err := grpc.NewClient(socket.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	testkit.Check(t, err)
	t.Cleanup(func() { conn.Close(); s.Close(); limiter.Close() })
	return s, client{t, t.Context(), conn}
}

// asking takes each descriptor as "key=value key=value".
func asking(descriptors ...string) *rls.RateLimitRequest {
	req := &rls.RateLimitRequest{Domain: "any"}
	for _, text := range descriptors {
		d := &common.RateLimitDescriptor{}
		for pair := range strings.FieldsSeq(text) {
			key, value, _ := strings.Cut(pair, "=")
			d.Entries = append(d.Entries, &common.RateLimitDescriptor_Entry{Key: key, Value: value})
		}
		req.Descriptors = append(req.Descriptors, d)
	}
	return req
}

// expect checks the verdict, and what the first descriptors have left.
func (c client) expect(req *rls.RateLimitRequest, allowed bool, remaining ...uint32) *rls.RateLimitResponse {
	c.Helper()
	res, err := rls.NewRateLimitServiceClient(c.conn).ShouldRateLimit(c.ctx, req)
	testkit.Check(c, err)
	if uint64(res.OverallCode) != code(!allowed) || len(res.Statuses) != len(req.Descriptors) {
		c.Fatalf("%v: got %v", req, res)
	}
	for i, want := range remaining {
		if got := res.Statuses[i].LimitRemaining; got != want {
			c.Errorf("%v: descriptor %d has %d left, want %d", req, i, got, want)
		}
	}
	return res
}

func TestARefusalHasItsWaitHeadersAndBody(t *testing.T) {
	_, c := serve(t, "")
	req := asking("rule=one user=ana")
	if res := c.expect(req, true, 0); len(res.ResponseHeadersToAdd) != 5 || res.RawBody != nil {
		t.Error(res)
	}
	res := c.expect(req, false, 0)
	status, text := res.Statuses[0], res.String()
	if status.Code != rls.RateLimitResponse_OVER_LIMIT || status.DurationUntilReset.AsDuration() < 59*time.Minute ||
		!strings.Contains(text, "Retry-After") || !strings.Contains(text, "application/problem+json") || !strings.Contains(text, "quota-exceeded") {
		t.Error(res)
	}
}

func TestHitsAreTheCost(t *testing.T) {
	_, c := serve(t, "")
	req := asking("rule=model user=ana")
	c.expect(req, true, 90)
	req.HitsAddend = 30
	c.expect(req, true, 60)
	req.Descriptors[0].HitsAddend = wrapperspb.UInt64(5)
	c.expect(req, true, 55)
	req.Descriptors[0].HitsAddend = wrapperspb.UInt64(1 << 63)
	c.expect(req, false)
}

func TestDescriptorsDescribeOneRequest(t *testing.T) {
	_, c := serve(t, "")
	c.expect(asking("rule=site", "rule=site user=ana"), true, 9, 9)
	c.expect(asking("method=GET path=/search", "remote_address=192.0.2.1", "path=/search ip=192.0.2.1"), true, 2, 2, 2)
}

func TestARefusalByOneDescriptorSpendsNoOther(t *testing.T) {
	_, c := serve(t, "")
	req := asking("rule=site", "method=GET path=/search ip=192.0.2.1", "rule=one user=ana")
	c.expect(req, true, 0, 0, 0)
	for range 5 {
		if res := c.expect(req, false); res.Statuses[0].Code != rls.RateLimitResponse_OK || res.Statuses[2].Code != rls.RateLimitResponse_OVER_LIMIT {
			t.Error(res)
		}
	}
	costly := asking("rule=site", "rule=model user=ana")
	costly.HitsAddend = 60
	c.expect(costly, true, 40, 40)
	c.expect(costly, false)
	c.expect(asking("rule=site"), true, 7)
	c.expect(asking("method=GET path=/search ip=192.0.2.1"), true, 1)
}

func TestRacingCallsChargeOnlyWhatTheyLetThrough(t *testing.T) {
	_, c := serve(t, "")
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() {
			if _, err := rls.NewRateLimitServiceClient(c.conn).ShouldRateLimit(c.ctx, asking("rule=site", "rule=one user=ana")); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	c.expect(asking("rule=site"), true, 8)
}

func TestEachDescriptorHasItsOwnCost(t *testing.T) {
	_, c := serve(t, "")
	req := asking("rule=model user=ana", "rule=money")
	req.Descriptors[0].HitsAddend, req.Descriptors[1].HitsAddend = wrapperspb.UInt64(30), wrapperspb.UInt64(2)
	c.expect(req, true)
	c.expect(asking("rule=model user=ana"), true, 60)
	c.expect(asking("rule=money"), true, 47)
}

func TestWhatCannotBeDecidedIsRefusedWithItsCause(t *testing.T) {
	_, c := serve(t, "")
	override, refund := asking("rule=site"), asking("rule=site")
	override.Descriptors[0].Limit, refund.Descriptors[0].IsNegativeHits = &common.RateLimitDescriptor_RateLimitOverride{}, true
	for cause, req := range map[string]*rls.RateLimitRequest{
		"the request's body":    asking("method=POST path=/login ip=192.0.2.1"),
		`did you mean \"site\"`: asking("rule=sit"),
		`did you mean \"user\"`: asking("rule=one usr=ana"),
		"needs the key":         asking("rule=one"),
		"need the entry":        asking("path=/search"),
		"descriptors need":      asking(),
		`\"user\" has two`:      asking("rule=one user=a", "user=b"),
		`\"rule\" has two`:      asking("rule=one rule=site user=a"),
		"charge it twice":       asking("method=GET path=/search ip=192.0.2.1", "rule=search"),
		"address is given":      asking("rule=search ip=here"),
		"more than 256":         asking(slices.Repeat([]string{"rule=site"}, 257)...),
		"overrides the limit":   override,
		"is_negative_hits":      refund,
	} {
		if body := string(c.expect(req, false).RawBody); !strings.Contains(body, cause) {
			t.Errorf("%s lacks %q", body, cause)
		}
	}
	c.expect(asking("rule=site"), true, 9)
}

func TestAValueThatIsNotUTF8IsCounted(t *testing.T) {
	_, c := serve(t, "")
	data, err := proto.Marshal(asking("rule=site header.Cookie=@ header.Origin=@"))
	testkit.Check(t, err)
	var res rls.RateLimitResponse
	raw := mem.SliceBuffer(strings.ReplaceAll(string(data), "@", "\xff"))
	for range 11 {
		testkit.Check(t, c.conn.Invoke(c.ctx, rls.RateLimitService_ShouldRateLimit_FullMethodName, raw, &res, grpc.ForceCodecV2(codec{encoding.GetCodecV2("proto")})))
	}
	if !strings.Contains(string(res.RawBody), "quota-exceeded") {
		t.Error(&res)
	}
}

func TestTheTokenGuardsDecisionsButNotHealth(t *testing.T) {
	s, c := serve(t, "secret")
	if body := string(c.expect(asking("rule=site"), false).RawBody); !strings.Contains(body, "--decide-token") {
		t.Error(body)
	}
	watch, err := grpc_health_v1.NewHealthClient(c.conn).Watch(c.ctx, &grpc_health_v1.HealthCheckRequest{Service: serviceName})
	testkit.Check(t, err)
	c.ctx = metadata.AppendToOutgoingContext(c.ctx, "authorization", "Bearer secret")
	c.expect(asking("rule=site"), true, 9)

	for _, want := range []string{"SERVING", "NOT_SERVING"} {
		if got, err := watch.Recv(); err != nil || got.Status.String() != want {
			t.Fatalf("health is %v (%v), want %s", got, err, want)
		}
		go func() { _ = s.Shutdown(t.Context()) }()
	}
}

func FuzzDecodeAgreesWithGeneratedCode(f *testing.F) {
	seed := asking("rule=a user=b", "", "path=/")
	seed.HitsAddend, seed.Descriptors[1].HitsAddend, seed.Descriptors[2].IsNegativeHits = 7, wrapperspb.UInt64(9), true
	data, err := proto.Marshal(seed)
	testkit.Check(f, err)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want request
		var theirs rls.RateLimitRequest
		err := got.decode(data)
		if proto.Unmarshal(data, &theirs) != nil {
			return
		}
		for _, d := range theirs.Descriptors {
			for _, e := range d.Entries {
				want.entries = append(want.entries, entry{e.Key, e.Value})
			}
			want.descriptors = append(want.descriptors, descriptor{len(want.entries), d.HitsAddend.GetValue(), d.Limit != nil, d.IsNegativeHits})
		}
		if err != nil || got.hits != uint64(theirs.HitsAddend) || !slices.Equal(got.entries, want.entries) || !slices.Equal(got.descriptors, want.descriptors) {
			t.Errorf("got %+v (%v), want %v", got, err, &theirs)
		}
	})
}

func BenchmarkCall(b *testing.B) {
	s, _ := serve(b, "")
	data, err := proto.Marshal(asking("rule=wide user=ana"))
	testkit.Check(b, err)
	decode := func(v any) error { return v.(*request).decode(data) }
	b.ReportAllocs()
	for b.Loop() {
		if _, err := s.shouldRateLimit(nil, b.Context(), decode, nil); err != nil {
			b.Fatal(err)
		}
	}
}
