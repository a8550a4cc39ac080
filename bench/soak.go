package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"time"
)

// soak holds the gateway at full load for d, rewriting its policy every few
// seconds and stopping Redis for the middle fifth. It prints the process's
// memory and goroutines as it goes, and fails on any 5xx.
func soak(l *lab, d time.Duration) {
	policy := func(limit int) string {
		return fmt.Sprintf(`
keys: {user: {from: header.X-User}}
rules:
  api:
    route: /*
    success: [200]
    limits:
      rate:  {by: user, limit: %d/10s}
      paths: {by: user, limit: 100/1m, distinct: path}
      wrong: {by: user, limit: 100/1m, count: failures}
      busy:  {by: user, concurrent: 8}
`, limit)
	}
	addr, admin, redis := freeAddress(), freeAddress(), freeAddress()
	stopRedis := l.redisAt(redis)
	l.serve(addr, policy(10), "--listen", addr, "--upstream", "http://"+l.upstream(), "--store", "redis://"+redis, "--admin", admin)
	script := l.write("soak.lua", `
		local threads = {}
		function setup(thread) threads[#threads + 1] = thread end
		function request() return wrk.format("GET", "/items/" .. math.random(50), {["X-User"] = "user-" .. math.random(10000)}) end
		failed = 0
		function response(status) if status >= 500 then failed = failed + 1 end end
		function done() print("5xx: " .. threads[1]:get("failed")) end`)

	const steps = 100
	var requests, failures float64
	fmt.Println("  time   k/s   5xx   RSS MB  heap MB  goroutines")
	start := time.Now()
	for step := range steps {
		switch step {
		case steps * 2 / 5:
			time.AfterFunc(time.Second, stopRedis)
			fmt.Println("Redis stops")
		case steps * 3 / 5:
			l.redisAt(redis)
			fmt.Println("Redis returns")
		}
		reload := time.AfterFunc(d/steps/2, func() { l.writePolicy(addr, policy(10+step%2)) })
		out := l.run("wrk", "-t1", "-c64", fmt.Sprintf("-d%.0fs", max((d/steps).Seconds(), 2)), "-s", script, "http://"+addr)
		reload.Stop()
		requests += figure(out, `(\d+) requests in`)
		failures += figure(out, `5xx: (\d+)`) + figure(out, `(?:connect|read|write|timeout) (\d+)`)
		if step%5 == 4 {
			m := metrics(admin)
			fmt.Printf("%6v %5.1f %5.0f %8.1f %8.1f %11.0f\n", time.Since(start).Round(time.Second), figure(out, `Requests/sec: +(\S+)`)/1e3, failures,
				figure(m, `\nprocess_resident_memory_bytes (\S+)`)/1e6, figure(m, `\ngo_memstats_heap_inuse_bytes (\S+)`)/1e6, figure(m, `\ngo_goroutines (\S+)`))
		}
	}
	for line := range strings.Lines(metrics(admin)) {
		if strings.HasPrefix(line, "aforo_") && strings.Contains(line, "reloads") {
			fmt.Print(line)
		}
	}
	fmt.Printf("%.0f requests, %.0f answered 5xx or not at all\n", requests, failures)
	if failures > 0 {
		log.Panic("the soak failed")
	}
}

func metrics(admin string) string {
	reply, err := http.Get("http://" + admin + "/metrics")
	check(err)
	defer reply.Body.Close()
	return string(must(io.ReadAll(reply.Body)))
}
