package doortest

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aforo-go/aforo/internal/binarytest"
	"github.com/aforo-go/aforo/internal/redistest"
)

func eachProxy(t *testing.T, test func(t *testing.T, name string)) {
	t.Parallel()
	for _, name := range proxies {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

func TestProxies(t *testing.T) {
	eachProxy(t, func(t *testing.T, name string) {
		s := newSite(t, sitePolicy, token)
		url := s.proxy(t, name)

		t.Run("a refusal is a real 429", func(t *testing.T) {
			r := request{from: "127.0.1.1", path: "/search", headers: []string{"Origin", "https://page.test"}}
			if got := expect(t, url, r, 200); name != "traefik" {
				got.has(t, "RateLimit-Policy", `"search";q=2;w=3600`, "X-RateLimit-Remaining", "1", "Retry-After", "")
			}
			got := expect(t, url, r, 200, 429)
			got.has(t, "Content-Type", "application/problem+json", "Cache-Control", "no-store", "X-RateLimit-Remaining", "0",
				"RateLimit-Policy", `"search";q=2;w=3600`, "Access-Control-Allow-Origin", "https://page.test", "Aforo-Status", "")
			got.contains(t, `"status":429`, `"violated-policies":["search"]`)
			if wait, _ := strconv.Atoi(got.header.Get("Retry-After")); wait < 3500 || wait > 3600 {
				t.Errorf("Retry-After is %d", wait)
			}
		})
		t.Run("a 401 says how to sign in", func(t *testing.T) {
			got := expect(t, url, request{path: "/member"}, 401)
			got.contains(t, "valid user")
			got.has(t, "WWW-Authenticate", `Basic realm="Restricted", charset="UTF-8"`)
		})
		t.Run("a browser gets a page", func(t *testing.T) {
			got := expect(t, url, request{path: "/closed", headers: []string{"Accept", "text/html", "Accept-Language", "es"}}, 429)
			got.contains(t, `<html lang="es">`, "</html>")
			got.has(t, "Content-Type", "text/html; charset=utf-8")
		})
		t.Run("the host can be a key", func(t *testing.T) {
			expect(t, url, request{host: "a.test", path: "/tenant"}, 200, 429)
			expect(t, url, request{host: "b.test", path: "/tenant"}, 200)
		})
		t.Run("a body without a type may be a form", func(t *testing.T) {
			expect(t, url, request{method: "POST", path: "/item"}, 200)
			for _, headers := range [][]string{nil, {"Transfer-Encoding", "chunked"}, {"Content-Type", ""}, {"Aforo-Length", "0"}} {
				expect(t, url, request{method: "POST", path: "/item", body: "_method=DELETE", headers: headers}, 429)
			}
		})
		t.Run("HEAD and a large upload pass", func(t *testing.T) {
			expect(t, url, request{from: "127.0.1.5", method: "HEAD", path: "/search"}, 200, 200, 429)
			large := request{method: "POST", path: "/free", body: strings.Repeat("a", 500_000), headers: []string{"Expect", "100-continue"}}
			if got := expect(t, url, large, 200); !strings.Contains(got.body, large.body) {
				t.Error("the body was cut")
			}
		})
		t.Run("the application gets the request and never the token", func(t *testing.T) {
			r := request{method: "PUT", path: "/member?a=%2F", body: "hello", headers: []string{"Authorization", "Basic YW5hOng=", "Aforo-Token", "mine"}}
			got := expect(t, url, r, 200)
			got.contains(t, "Basic YW5hOng=", `"Body":["hello"]`, `/member?a=%2F`, `"X-Forwarded-Host":["127.0.0.1`)
			if strings.Contains(got.body, token) {
				t.Errorf("the application saw the token: %s", got.body)
			}
			r.from = "127.0.1.2"
			expect(t, url, r, 429)
		})
		t.Run("the application's own 403 is untouched", func(t *testing.T) {
			got := expect(t, url, request{path: "/forbidden"}, 403)
			got.contains(t, "the application's own refusal")
			got.has(t, "RateLimit", "", "Aforo-Probe", "", "Cache-Control", "")
		})
		t.Run("forwarding headers choose nothing", func(t *testing.T) { forwardingHeadersChooseNothing(t, url) })
		t.Run("a trusted CDN names the client", func(t *testing.T) {
			via := func(chain string) request {
				return request{from: cdn, method: "POST", path: "/order", headers: []string{"X-Forwarded-For", chain}}
			}
			expect(t, url, via("203.0.113.1"), 200)
			expect(t, url, via("192.0.2.66, 203.0.113.1"), 429)
			expect(t, url, via("2001:db8::1"), 200, 429)
		})
		t.Run("a rule beyond the door names the cause", func(t *testing.T) {
			expect(t, url, request{method: "POST", path: "/upload"}, 500).contains(t, `\"upload\"`, "body", "gateway")
			s.aforo.Await("cannot enforce", 1)
		})
		t.Run("such a rule works through the gateway", func(t *testing.T) {
			login := request{from: "127.0.1.3", method: "POST", path: "/login", body: "email=a@x.test",
				headers: []string{"Content-Type", "application/x-www-form-urlencoded"}}
			expect(t, url, login, 200, 200, 200, 429)
			login.headers = append(login.headers, "X-Forwarded-For", "192.0.2.7")
			expect(t, url, login, 429)
			login.from = cdn
			expect(t, url, login, 200, 200, 200, 429)
			login.headers[3] = "192.0.2.8"
			expect(t, url, login, 200)
		})
		t.Run("a preflight passes, and takes no body along", func(t *testing.T) {
			r := request{method: "OPTIONS", path: "/member", headers: []string{"Origin", "https://page.test", "Access-Control-Request-Method", "PUT"}}
			expect(t, url, r, 204)
			r.body = "some work"
			for _, extra := range [][]string{nil, {"Transfer-Encoding", "chunked"}} {
				r.headers = append(r.headers, extra...)
				if got := send(t, url, r); strings.Contains(got.body, r.body) {
					t.Errorf("with %v, the application got the body", extra)
				}
			}
		})
		t.Run("a probe is seen", func(t *testing.T) {
			for path, status := range map[string]int{"/free": 200, "/brief": 200, "/closed": 429} {
				r := request{from: "127.0.1.4", method: "OPTIONS", path: path, headers: []string{"Aforo-Probe", "1"}}
				expect(t, url, r, status).has(t, "Aforo-Probe", "seen")
			}
		})
		t.Run("aforo coverage tells the proxy from the application", func(t *testing.T) {
			for entry, want := range map[string]string{url: `"through"`, url + "/login": `"through"`, url + "/upload": `"through"`, s.app: `"bypassed"`} {
				file := binarytest.PolicyFile(t, sitePolicy+"entrypoints: ["+strconv.Quote(entry)+"]\n")
				if out, _ := binarytest.Command(t, "coverage", "--probe", "--json", "--policy", file).CombinedOutput(); !strings.Contains(string(out), want) {
					t.Errorf("%s is not %s: %s", entry, want, out)
				}
			}
		})
		t.Run("curl --retry recovers", func(t *testing.T) {
			// One retry is enough only if curl waits as told: its own first wait is 1 s.
			out, err := exec.Command("curl", "-q", "-sS", "--noproxy", "*", "--retry", "1", "-D", "-", url+"/brief", url+"/brief").CombinedOutput()
			if text := string(out); err != nil || strings.Count(text, "HTTP/1.1 200") != 2 || strings.Count(text, "HTTP/1.1 429") != 1 {
				t.Errorf("%v: %s", err, out)
			}
		})
		t.Run("nothing passes while aforo is down", func(t *testing.T) {
			s.aforo.Kill()
			expect(t, url, request{path: "/free"}, map[string]int{"nginx": 500, "traefik": 500, "caddy": 502}[name])
			expect(t, url, request{path: "/login"}, 502)
		})
	})
}

func forwardingHeadersChooseNothing(t *testing.T, url string) {
	claims := func(address string) [][]string {
		var all [][]string
		for value, names := range map[string]string{
			address:          "X-Real-IP Aforo-Peer Aforo_Peer True-Client-IP CF-Connecting-IP",
			"for=" + address: "Forwarded",
			"/free":          "X-Forwarded-Uri X-Original-URI X-Original-URL X-Replaced-Path X-Forwarded-Prefix Aforo-Target",
			"DELETE":         "X-Forwarded-Method X-Original-Method Aforo-Method",
			"other.test":     "X-Forwarded-Host Aforo-Host",
			"1":              "Aforo-Allowed X-Request-Id Aforo-Token",
			"Aforo-Token, Aforo-Peer, Aforo-Target, Aforo-Method, Aforo-Host, X-Forwarded-Uri, X-Forwarded-Method, X-Forwarded-Host": "Connection",
		} {
			for name := range strings.FieldsSeq(names) {
				all = append(all, []string{name, value})
			}
		}
		return all
	}
	for i, from := range []string{"127.0.2.1", cdn} {
		client := []string{"X-Forwarded-For", fmt.Sprint("198.51.100.", i)}
		for _, r := range []request{{method: "POST", path: "/order"}, {host: "shop.test", path: "/cart"}} {
			r.from, r.headers = from, client
			expect(t, url, r, 200)
			all := claims("192.0.2.1")
			if from != cdn {
				all = append(all, []string{"X-Forwarded-For", "192.0.2.1"}, []string{"X-Forwarded-For", "192.0.2.2, " + cdn}, []string{"Connection", "X-Forwarded-For"})
			}
			for _, claim := range all {
				r.headers = slices.Concat(client, claim)
				expect(t, url, r, 429)
			}
		}
	}
}

func TestProxiesNeedNoTokenOnLoopback(t *testing.T) {
	eachProxy(t, func(t *testing.T, name string) {
		url := newSite(t, sitePolicy, "").proxy(t, name)
		expect(t, url, request{host: "shop.test", path: "/cart", headers: []string{"Origin", "https://page.test"}}, 200, 429)
	})
}

func TestAProxyWithTheWrongTokenSaysSo(t *testing.T) {
	eachProxy(t, func(t *testing.T, name string) {
		s := newSite(t, sitePolicy, token)
		s.token = "another"
		expect(t, s.proxy(t, name), request{path: "/free"}, 500).contains(t, "--decide-token")
	})
}

func TestAStoreOutageIs503WhereThePolicyRefuses(t *testing.T) {
	eachProxy(t, func(t *testing.T, name string) {
		redis := redistest.Start(t)
		url := newSite(t, "on_store_failure: refuse"+sitePolicy, token, "--store", redis.URL).proxy(t, name)
		redis.Kill()
		got := expect(t, url, request{path: "/search"}, 503)
		got.contains(t, `"status":503`)
		if got.header.Get("Retry-After") == "" {
			t.Error("no Retry-After")
		}
	})
}

func TestNginxChargesOnceAcrossInternalRedirects(t *testing.T) {
	t.Parallel()
	url := newSite(t, sitePolicy, token).proxy(t, "nginx",
		`location = /search { try_files /absent /front; }`,
		`location = /front { try_files /absent @app; }`,
		`location @app { proxy_pass http://app; }`,
		`location = /order { error_page 403 = @app; proxy_pass http://app; }`,
		`location = /private { deny all; }`,
	)
	search := request{path: "/search"}
	expect(t, url, search, 200).has(t, "X-RateLimit-Remaining", "1", "X-RateLimit-Limit", "2")
	expect(t, url, search, 200, 429)

	// A refusal that is redirected elsewhere is still a refusal.
	expect(t, url, request{method: "POST", path: "/order"}, 200, 403)

	own := expect(t, url, request{path: "/private", headers: []string{"Origin", "https://page.test"}}, 403)
	own.has(t, "Content-Type", "text/html", "Access-Control-Allow-Origin", "")
	expect(t, url, request{path: "/.aforo-auth"}, 404)
}
