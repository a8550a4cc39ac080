package main

import (
	"log"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aforo-go/aforo"
)

// redisCPU weighs a decision by the processor time that the server reports.
func redisCPU(l *lab) (contenders []contender) {
	keys := keyNames(100_000)
	weigh := func(lib redisLibrary, callers int) {
		server := l.redisClient(lib.addr, 1)
		spent := func() float64 { return figure(must(server.Info(l.ctx, "cpu").Result()), `used_cpu_(?:sys|user):(\S+)`) }
		contenders = append(contenders, contender{name: lib.name, measure: func(d time.Duration) float64 {
			var calls atomic.Int64
			before := spent()
			rate(d, callers, keys, func(key string) bool {
				calls.Add(1)
				return lib.allow(key)
			})
			return (spent() - before) * 1e6 / float64(calls.Load())
		}})
	}
	for _, lib := range l.redisLibraries(64, 1) {
		weigh(lib, 64)
	}
	weigh(l.otherKind("failures", "limit: 100/1m, count: failures"), 64)
	weigh(l.otherKind("distinct", "limit: 100/1m, distinct: item"), 64)
	weigh(l.otherKind("concurrent", "concurrent: 64"), 64)
	weigh(l.aforoOn(l.cluster(), "aforo, window on a Cluster", window), 64)
	weigh(l.aforoOn(l.redis(), "aforo, window, one caller", window), 1)
	return contenders
}

// otherKind is aforo with a limit that the peers lack. Each request succeeds at once.
func (l *lab) otherKind(name, limit string) redisLibrary {
	addr := l.redis()
	limiter := l.limiter("keys: {user: {}, item: {}}\nrules: {api: {by: user, success: [200], "+limit+"}}", storeAt(addr))
	items := keyNames(20)
	return redisLibrary{"aforo, " + name, addr, func(key string) bool {
		d, err := limiter.Allow(l.ctx, "api", aforo.Key("user", key), aforo.Key("item", items[rand.IntN(len(items))]))
		return err == nil && d.Allowed && limiter.Settle(l.ctx, d.Ticket, aforo.Outcome{Status: 200}) == nil
	}}
}

// cluster starts a Cluster of one shard.
func (l *lab) cluster() string {
	addr := freeAddress()
	l.redisAt(addr, "--cluster-enabled", "yes", "--cluster-port", port(freeAddress()),
		"--cluster-announce-ip", "127.0.0.1", "--cluster-config-file", "nodes"+port(addr))
	server := l.redisClient(addr, 1)
	check(server.ClusterAddSlotsRange(l.ctx, 0, 16383).Err())
	if !soon(func() bool { return strings.Contains(must(server.ClusterInfo(l.ctx).Result()), "cluster_state:ok") }) {
		log.Panic("the Cluster did not form")
	}
	return addr
}
