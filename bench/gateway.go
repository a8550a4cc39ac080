package main

import (
	"fmt"
	"log"
	"regexp"
	"strconv"
	"time"
)

// gateway times proxies with wrk, in front of an nginx that answers at once.
// Allowed traffic has 10,000 keys in a header; a refused flood has one.
func gateway(shared, allowed bool) func(*lab) []contender {
	return func(l *lab) []contender {
		upstream, limit, keys := l.upstream(), plenty, 10_000
		if !allowed {
			limit, keys = 1, 1
		}
		timed := func(name, addr string) contender {
			return contender{name: name, aside: name == "nginx limit_req", measure: func(d time.Duration) float64 {
				perSecond, total, failed := l.wrk(addr, keys, d)
				if allowed && failed > 0 || !allowed && failed < total-1 {
					log.Panicf("%s refused %v of %v requests", name, failed, total)
				}
				return perSecond / 1e3
			}}
		}

		ours := func(route string) string {
			addr := freeAddress()
			args := []string{"--listen", addr, "--upstream", "http://" + upstream}
			if shared {
				args = append(args, l.storeFlags()...)
			}
			l.serve(addr, fmt.Sprintf("keys: {user: {from: header.X-User}}\nrules: {api: {route: %s, by: user, limit: %d/1m}}", route, limit), args...)
			return addr
		}
		contenders := []contender{timed("aforo", ours("/*")), timed("Traefik", l.traefik(upstream, limit, shared))}
		if !shared {
			contenders = append(contenders, timed("aforo, no rule matching", ours("/other")), timed("nginx limit_req", l.nginx("auto", `
				limit_req_zone $http_x_user zone=api:16m rate=1000000r/m;
				upstream app { server `+upstream+`; keepalive 128; keepalive_requests 1000000000; }`, `
				limit_req zone=api burst=1000000 nodelay;
				proxy_http_version 1.1; proxy_set_header Connection ""; proxy_pass http://app;`)))
		}
		return contenders
	}
}

func (l *lab) upstream() string { return l.nginx("1", "", `return 200 "ok";`) }

func (l *lab) nginx(workers, http, location string) string {
	addr := freeAddress()
	name := "nginx" + port(addr)
	conf := l.write(name+".conf", fmt.Sprintf(`
		daemon off; worker_processes %s; pid %s.pid;
		events { worker_connections 4096; }
		http {
			access_log off; keepalive_requests 1000000000;
			client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
			%s
			server { listen %s; location / { %s } }
		}`, workers, name, http, addr, location))
	l.start(addr, nil, "nginx", "-p", l.dir, "-e", "stderr", "-c", conf)
	return addr
}

// relaxedGC gives peers written in Go the benefit that aforo's binary gives itself.
const relaxedGC = "GOGC=400"

func (l *lab) traefik(upstream string, limit int, shared bool) string {
	addr, store := freeAddress(), ""
	if shared {
		store = fmt.Sprintf("redis: {endpoints: [%q], poolSize: 64}", l.redis())
	}
	dynamic := l.write("traefik-dynamic.yaml", fmt.Sprintf(`
http:
  routers: {app: {rule: 'PathPrefix("/")', service: app, middlewares: [limit]}}
  services: {app: {loadBalancer: {servers: [{url: "http://%s"}]}}}
  middlewares:
    limit:
      rateLimit: {average: %d, burst: %[2]d, period: 1m, sourceCriterion: {requestHeaderName: X-User}, %s}
`, upstream, limit, store))
	l.start(addr, []string{relaxedGC}, "traefik", "--entrypoints.web.address="+addr, "--providers.file.filename="+dynamic,
		"--serverstransport.maxidleconnsperhost=256", "--global.checknewversion=false", "--global.sendanonymoususage=false")
	time.Sleep(time.Second) // it listens before it has read its routes
	return addr
}

// wrk sends requests over 64 connections for d, and returns their rate, their
// number, and how many were not answered 2xx.
func (l *lab) wrk(addr string, keys int, d time.Duration) (perSecond, total, failed float64) {
	script := l.write("keys.lua", fmt.Sprintf(`
		local requests = {}
		function init() for i = 1, %d do requests[i] = wrk.format("GET", "/api/items", {["X-User"] = "user-" .. i}) end end
		function request() return requests[math.random(#requests)] end`, keys))
	out := l.run("wrk", "-t1", "-c64", fmt.Sprintf("-d%.0fs", max(d.Seconds(), 1)), "-s", script, "http://"+addr)
	return figure(out, `Requests/sec: +(\S+)`), figure(out, `(\d+) requests in`), figure(out, `Non-2xx or 3xx responses: (\d+)`)
}

// figure returns the sum of the numbers that pattern captures in text.
func figure(text, pattern string) (sum float64) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		sum += must(strconv.ParseFloat(m[1], 64))
	}
	return sum
}
