package doortest

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"
	"time"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/aforogrpc"
	"github.com/aforo-go/aforo/afororedis"
	"github.com/aforo-go/aforo/internal/binarytest"
	"github.com/aforo-go/aforo/internal/redistest"
	"github.com/aforo-go/aforo/internal/testkit"
)

// door returns the HTTP status that stands for its verdict on a request.
type door func(request) int

func httpDoor(t *testing.T, url string) door {
	return func(r request) int { return send(t, url, r).status }
}

func statusIn(t *testing.T, text []byte) int {
	t.Helper()
	var body struct{ Status int }
	testkit.Check(t, json.Unmarshal(text, &body))
	return body.Status
}

func (s *site) api(t *testing.T) door {
	return func(r request) int {
		body, err := json.Marshal(map[string]any{"method": r.method, "path": r.path, "ip": r.from, "headers": r.header()})
		testkit.Check(t, err)
		call := request{method: "POST", path: "/v1/check", body: string(body), headers: []string{"Authorization", "Bearer " + s.token}}
		return statusIn(t, []byte(expect(t, s.aforo.Listener("decide"), call, 200).body))
	}
}

func dial(t *testing.T, address, from string) *grpc.ClientConn {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, to string) (net.Conn, error) {
			return dialer(from).DialContext(ctx, "tcp", to)
		}))
	testkit.Check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// envoy sends the descriptor that the actions in deploy/envoy describe.
func (s *site) envoy(t *testing.T) door {
	client, actions := rls.NewRateLimitServiceClient(dial(t, hostOf(s.aforo.Listener("envoy")), "")), envoyActions(t)
	return func(r request) int {
		h, d := r.header(), &common.RateLimitDescriptor{}
		h[":method"], h[":path"] = []string{r.method}, []string{r.path}
		for _, action := range actions {
			key, value := "remote_address", r.from
			if from := action.GetRequestHeaders(); from != nil {
				key, value = from.DescriptorKey, h.Get(from.HeaderName)
			}
			if value != "" {
				d.Entries = append(d.Entries, &common.RateLimitDescriptor_Entry{Key: key, Value: value})
			}
		}
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+s.token)
		res, err := client.ShouldRateLimit(ctx, &rls.RateLimitRequest{Descriptors: []*common.RateLimitDescriptor{d}})
		testkit.Check(t, err)
		if res.OverallCode == rls.RateLimitResponse_OK {
			return http.StatusOK
		}
		return statusIn(t, res.RawBody)
	}
}

func goCall(t *testing.T, l *aforo.Limiter) door {
	return func(r request) int {
		d, err := l.Decide(t.Context(), aforo.Request{Method: r.method, Target: r.path, Header: r.header(), Peer: netip.MustParseAddr(r.from)})
		testkit.Check(t, err)
		return d.Status()
	}
}

func grpcDoor(t *testing.T, l *aforo.Limiter) door {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	server := grpc.NewServer(grpc.StreamInterceptor(aforogrpc.Stream(l, aforogrpc.Options{})),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return stream.SendMsg(&emptypb.Empty{}) }))
	go func() { _ = server.Serve(socket) }()
	t.Cleanup(server.Stop)
	statuses := map[codes.Code]int{codes.OK: 200, codes.InvalidArgument: 400, codes.Unauthenticated: 401, codes.ResourceExhausted: 429}
	return func(r request) int {
		ctx := metadata.AppendToOutgoingContext(t.Context(), r.headers...)
		return statuses[status.Code(dial(t, socket.Addr().String(), r.from).Invoke(ctx, r.path, &emptypb.Empty{}, &emptypb.Empty{}))]
	}
}

func newLimiter(t *testing.T, policy string, store aforo.Store) *aforo.Limiter {
	l, err := aforo.Load(binarytest.PolicyFile(t, policy), aforo.Options{Store: store})
	testkit.Check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

// Every request is a POST to a path of two segments, so that gRPC can make it too.
const tablePolicy = `
keys:
  api_key: {from: [header.X-API-Key, cookie.key], secret: true}
rules:
  search: {route: POST /shop/search, by: ip, limit: 2/1h}
  read:   {route: GET /shop/item, by: ip, limit: 0/1h}
  closed: {route: /old/*, except: /old/open, by: ip, limit: 0/1h}
  watch:  {route: /shop/item, by: ip, limit: 1/1h, mode: shadow}
  api:
    route: /api/*
    require: api_key
    limits:
      key:     {by: api_key, limit: 2/1h}
      address: {by: ip, limit: 4/1h}
`

func TestEveryDoorGivesTheSameVerdicts(t *testing.T) {
	t.Parallel()
	s := newSite(t, tablePolicy, token)
	doors := map[string]func(*testing.T) door{
		"gateway":      func(t *testing.T) door { return httpDoor(t, s.aforo.URL) },
		"decision API": s.api,
		"Envoy":        s.envoy,
		"Go call":      func(t *testing.T) door { return goCall(t, newLimiter(t, tablePolicy, nil)) },
		"gRPC":         func(t *testing.T) door { return grpcDoor(t, newLimiter(t, tablePolicy, nil)) },
		"middleware": func(t *testing.T) door {
			server := httptest.NewServer(newLimiter(t, tablePolicy, nil).Middleware(http.HandlerFunc(application)))
			t.Cleanup(server.Close)
			return httpDoor(t, server.URL)
		},
	}
	for _, name := range proxies {
		doors[name] = func(t *testing.T) door { return httpDoor(t, s.proxy(t, name)) }
	}
	n := 0
	for name, open := range doors {
		n++ // each door has clients and keys of its own
		a, b := fmt.Sprintf("127.1.%d.1", n), fmt.Sprintf("127.1.%d.2", n)
		key := func(k string) []string { return []string{"X-API-Key", fmt.Sprint(k, n)} }
		t.Run(name, func(t *testing.T) {
			ask := open(t)
			for i, row := range []struct {
				from, path string
				headers    []string
				want       int
			}{
				{a, "/shop/search", nil, 200},
				{a, "/Shop/%73earch", nil, 200},
				{a, "/shop/search.json", nil, 429},
				{a, "/shop/search", []string{"X-Forwarded-For", "192.0.2.1"}, 429},
				{b, "/shop/search", nil, 200},
				{a, "/shop/item", nil, 200},
				{a, "/shop/item", nil, 200},
				{a, "/shop/item", []string{"X-HTTP-Method-Override", "GET"}, 429},
				{a, "/old/page", nil, 429},
				{a, "/old/open", nil, 200},
				{a, "/api/list", key("k"), 200},
				{b, "/api/item", key("k"), 200},
				{a, "/api/list", key("k"), 429},
				{a, "/api/list", nil, 401},
				{a, "/api/list", append(key("k"), "Cookie", "key=other"), 400},
				{a, "/api/list", key("second"), 200},
				{a, "/api/list", key("second"), 429},
				{b, "/api/list", key("second"), 200},
			} {
				if got := ask(request{from: row.from, method: "POST", path: row.path, headers: row.headers}); got != row.want {
					t.Errorf("row %d, %+v: got %d", i+1, row, got)
				}
			}
		})
	}
}

func TestDoorsSpendOneBudget(t *testing.T) {
	t.Parallel()
	const policy = `
keys: {api_key: {from: header.X-API-Key, secret: true}}
rules: {export: {route: /export, by: api_key, limit: 3/1h}}`
	redis := redistest.Start(t)
	s := newSite(t, policy, token, "--store", redis.URL, "--store-timeout", "10s")
	other := newSite(t, policy, token, "--store", redis.URL, "--store-timeout", "10s")
	store, err := afororedis.Open(redis.URL, afororedis.Options{Timeout: 10 * time.Second})
	testkit.Check(t, err)
	limiter := newLimiter(t, policy, store)
	job := func(r request) int {
		d, err := limiter.Allow(t.Context(), "export", aforo.Key("api_key", r.headers[1]))
		testkit.Check(t, err)
		return d.Status()
	}
	doors := []door{httpDoor(t, s.aforo.URL), other.api(t), job, other.envoy(t)}
	for i, spend := range doors {
		r := request{from: "127.0.0.2", method: "GET", path: "/export", headers: []string{"X-API-Key", fmt.Sprint("Key", i)}}
		if got := [3]int{spend(r), spend(r), spend(r)}; got != [3]int{200, 200, 200} {
			t.Errorf("door %d: %v", i, got)
		}
		for j, ask := range doors {
			if got := ask(r); got != 429 {
				t.Errorf("spent through door %d, but door %d gives %d", i, j, got)
			}
		}
	}
}

func TestTheAccessLogHasEveryRuleOfAnEnvoyCall(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "access.log")
	s := newSite(t, "rules: {first: {by: all, limit: 5/1h}, second: {by: all, limit: 5/1h}}", "", "--access-log", file)
	req := &rls.RateLimitRequest{}
	for _, rule := range []string{"first", "second"} {
		req.Descriptors = append(req.Descriptors, &common.RateLimitDescriptor{Entries: []*common.RateLimitDescriptor_Entry{{Key: "rule", Value: rule}}})
	}
	_, err := rls.NewRateLimitServiceClient(dial(t, hostOf(s.aforo.Listener("envoy")), "")).ShouldRateLimit(t.Context(), req)
	testkit.Check(t, err)
	s.aforo.Stop()
	if log := read(t, file); strings.Count(log, `"first"`) != 1 || strings.Count(log, `"second"`) != 1 {
		t.Error(log)
	}
}

func TestOffLoopbackADoorNeedsAToken(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--decide", "--envoy"} {
		out, err := binarytest.Command(t, "serve", "--admin", "127.0.0.1:0", flag, ":0").CombinedOutput()
		if err == nil || !strings.Contains(string(out), "needs a token: set AFORO_DECIDE_TOKEN") {
			t.Errorf("%s: %v: %s", flag, err, out)
		}
	}
	cmd := binarytest.Command(t, "serve", "--admin", "127.0.0.1:0", "--decide", "127.0.0.1:0", "--envoy", "127.0.0.1:0")
	cmd.Env = append(cmd.Env, "AFORO_DECIDE_TOKEN="+token+"\n")
	p := binarytest.Start(t, cmd)
	expect(t, p.Listener("decide"), request{method: "POST", path: "/v1/check"}, 401)
	if got := (&site{aforo: p, token: token}).envoy(t)(request{from: "192.0.2.1", method: "GET", path: "/"}); got != 200 {
		t.Errorf("status %d", got)
	}
	p.Stop()
}
