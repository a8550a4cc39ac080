package main

import (
	"path/filepath"
	"time"

	descriptors "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// envoy times ShouldRateLimit over one connection, as an Envoy worker calls it.
func envoy(l *lab) []contender {
	keys := keyNames(100_000)
	timed := func(name, addr string) contender {
		conn := must(grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials())))
		l.atEnd(func() { conn.Close() })
		client := rls.NewRateLimitServiceClient(conn)
		return contender{name: name, measure: func(d time.Duration) float64 {
			return rate(d, 64, keys, func(key string) bool {
				entries := []*descriptors.RateLimitDescriptor_Entry{{Key: "rule", Value: "api"}, {Key: "user", Value: key}}
				reply, err := client.ShouldRateLimit(l.ctx, &rls.RateLimitRequest{
					Domain: "bench", Descriptors: []*descriptors.RateLimitDescriptor{{Entries: entries}},
				})
				return err == nil && reply.OverallCode == rls.RateLimitResponse_OK && reply.Statuses[0].LimitRemaining > 0
			}) / 1e3
		}}
	}

	ours, theirs := freeAddress(), freeAddress()
	l.serve(ours, "keys: {user: {}}\nrules: {api: "+window+"}", append(l.storeFlags(), "--envoy", ours)...)
	l.write("runtime/ratelimit/config/bench.yaml", `
domain: bench
descriptors:
- {key: rule, value: api, descriptors: [{key: user, rate_limit: {unit: minute, requests_per_unit: 1000000}}]}
`)
	l.start(theirs, []string{
		relaxedGC, "USE_STATSD=false", "LOG_LEVEL=error", "LIMIT_RESPONSE_HEADERS_ENABLED=true",
		"HOST=127.0.0.1", "PORT=" + port(freeAddress()), "DEBUG_HOST=127.0.0.1", "DEBUG_PORT=" + port(freeAddress()),
		"GRPC_HOST=127.0.0.1", "GRPC_PORT=" + port(theirs),
		"RUNTIME_ROOT=" + filepath.Join(l.dir, "runtime"), "RUNTIME_SUBDIRECTORY=ratelimit", "RUNTIME_WATCH_ROOT=false",
		"REDIS_SOCKET_TYPE=tcp", "REDIS_URL=" + l.redis(), "REDIS_POOL_SIZE=1", "REDIS_PIPELINE_WINDOW=150us",
	}, l.build(".", "github.com/envoyproxy/ratelimit/src/service_cmd"))
	return []contender{timed("aforo", ours), timed("envoyproxy/ratelimit", theirs)}
}
