package main

import (
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	ululeredis "github.com/ulule/limiter/v3/drivers/store/redis"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/afororedis"
)

// redisLibrary is a limiter that counts on the server at addr.
type redisLibrary struct {
	name, addr string
	allow      func(key string) bool
}

// aforoOn is aforo with one rule, counting on the server at addr.
func (l *lab) aforoOn(addr, name, rule string) redisLibrary {
	return redisLibrary{name, addr, l.allower(rule, storeAt(addr))}
}

// redisLibraries returns limiters whose requests meet one limit, or three.
func (l *lab) redisLibraries(callers, limits int) []redisLibrary {
	ours := func(name, rule string) redisLibrary {
		if limits == 3 {
			rule = "{limits: {a: " + rule + ", b: " + rule + ", c: " + rule + "}}"
		}
		return l.aforoOn(l.redis(), name, rule)
	}
	// The peers take one limit a call.
	peer := func(name string, open func(*redis.Client) func(string) bool) redisLibrary {
		addr := l.redis()
		allow := open(l.redisClient(addr, callers))
		return redisLibrary{name, addr, func(key string) bool {
			return allow(key) && (limits == 1 || allow("b:"+key) && allow("c:"+key))
		}}
	}
	return []redisLibrary{
		ours("aforo, token bucket", bucket),
		ours("aforo, sliding window", window),
		peer("ulule/limiter", func(c *redis.Client) func(string) bool { return l.ululeAllower(must(ululeredis.NewStore(c))) }),
		peer("redis_rate", func(c *redis.Client) func(string) bool {
			gcra := redis_rate.NewLimiter(c)
			return func(key string) bool {
				result, err := gcra.Allow(l.ctx, key, redis_rate.Limit{Rate: 1, Period: time.Minute, Burst: plenty})
				return err == nil && result.Allowed == 1
			}
		}),
	}
}

// storeTimeout is long, so that a stall of the machine cannot pass for an outage
// and be counted locally.
const storeTimeout = 5 * time.Second

// storeFlags give aforo serve a Redis of its own.
func (l *lab) storeFlags() []string {
	return []string{"--store", "redis://" + l.redis(), "--store-timeout", storeTimeout.String()}
}

func storeAt(addr string) aforo.Store {
	return must(afororedis.Open("redis://"+addr, afororedis.Options{Timeout: storeTimeout}))
}

func (l *lab) redisClient(addr string, connections int) *redis.Client {
	c := redis.NewClient(&redis.Options{Addr: addr, PoolSize: connections})
	l.atEnd(func() { c.Close() })
	return c
}

func onRedis(callers, limits int) func(*lab) []contender {
	return func(l *lab) (contenders []contender) {
		keys := keyNames(100_000)
		for _, lib := range l.redisLibraries(callers, limits) {
			contenders = append(contenders, contender{name: lib.name, measure: func(d time.Duration) float64 {
				return rate(d, callers, keys, lib.allow) / 1e3
			}})
		}
		return contenders
	}
}
