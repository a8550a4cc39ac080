package main

import (
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	ululeredis "github.com/ulule/limiter/v3/drivers/store/redis"

	"github.com/aforo-go/aforo/afororedis"
)

// onRedis times a request that meets one limit, or three.
func onRedis(callers, limits int) func(*lab) []contender {
	return func(l *lab) []contender {
		keys := keyNames(100_000)
		timed := func(name string, allow func(string) bool) contender {
			return contender{name: name, measure: func(d time.Duration) float64 { return rate(d, callers, keys, allow) / 1e3 }}
		}
		// The peers take one limit a call.
		each := func(allow func(string) bool) func(string) bool {
			return func(key string) bool { return allow(key) && (limits == 1 || allow("b:"+key) && allow("c:"+key)) }
		}
		client := func() *redis.Client {
			c := redis.NewClient(&redis.Options{Addr: l.redis(), PoolSize: callers})
			l.atEnd(func() { c.Close() })
			return c
		}
		ours := func(rule string) func(string) bool {
			if limits == 3 {
				rule = "{limits: {a: " + rule + ", b: " + rule + ", c: " + rule + "}}"
			}
			// A long timeout, so that a stall of the machine cannot pass for an outage and be counted locally.
			return l.allower(rule, must(afororedis.Open("redis://"+l.redis(), afororedis.Options{Timeout: 5 * time.Second})))
		}
		gcra := redis_rate.NewLimiter(client())
		return []contender{
			timed("aforo, token bucket", ours(bucket)),
			timed("aforo, sliding window", ours(window)),
			timed("ulule/limiter", each(l.ululeAllower(must(ululeredis.NewStore(client()))))),
			timed("redis_rate", each(func(key string) bool {
				result, err := gcra.Allow(l.ctx, key, redis_rate.PerMinute(plenty))
				return err == nil && result.Allowed == 1
			})),
		}
	}
}
