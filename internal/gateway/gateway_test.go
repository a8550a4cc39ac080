package gateway

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/testkit"
)

func TestUpstreamAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"localhost:3000":       "http://localhost:3000",
		"https://app.test/":    "https://app.test",
		"h2c://[::1]:50051":    "h2c://[::1]:50051",
		"http://app.test/api":  "write http://app.test",
		"http://u:pw@app.test": "write http://app.test",
		"ftp://app.test":       "use http, https or h2c",
		"http://":              "not an address",
		"3000":                 "not an address",
	} {
		u, err := ParseUpstream(address)
		if got := fmt.Sprint(u, err); !strings.Contains(got, want) || strings.Contains(got, "pw") {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestTargetAndHostArriveAsSent(t *testing.T) {
	address := front(t, loose, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host, " ", r.RequestURI) })
	for _, target := range []string{
		"/", "//login", "/%6cogin", "/a/../b/./", "/a%2fb", `/a%2Fb"|é`, "//a%2Fb", "/a;b=c", "/?", "/?a=1;b=2&c=%zz&a", "/[x]",
	} {
		testkit.Equal(t, target, ask(t, address, "GET "+target, "").body, "shop.test "+target)
	}
	testkit.Equal(t, "odd bytes after two slashes", ask(t, address, `GET //a%2Fb"`, "").body, "shop.test //a%2Fb%22")
	testkit.Equal(t, "absolute form", ask(t, address, "GET http://other.test/%6c?x", "").body, "other.test /%6c?x")
}

func echoHeaders(w http.ResponseWriter, r *http.Request) { _ = r.Header.Write(w) }

func TestForwardingHeaders(t *testing.T) {
	const sent = "X-Forwarded-For: 192.0.2.66\r\nX-Forwarded-For: 203.0.113.9\r\nX-Real-IP: 192.0.2.1\r\nX_Real_IP: 192.0.2.1\r\n" +
		"Forwarded: for=203.0.113.9\r\nX-Forwarded-Proto: https\r\nX-Forwarded-Host: outer.test\r\nX-Forwarded-Port: 443\r\n"
	for _, c := range []struct{ name, policy, sent, want string }{
		{
			"from a stranger", "trusted_proxies: [10.0.0.1]\nclient_ip_header: X-Visitor\n",
			sent + "X-Visitor: 192.0.2.1\r\nCF-Connecting-IP: 192.0.2.1\r\nX-Original-URL: /login\r\n",
			"X-Forwarded-For: 127.0.0.1\nX-Forwarded-Host: shop.test\nX-Forwarded-Proto: http\nX-Real-Ip: 127.0.0.1\n",
		},
		{
			"from a trusted proxy", "trusted_proxies: [127.0.0.1]\n", sent,
			"Forwarded: for=203.0.113.9\nX-Forwarded-For: 192.0.2.66, 203.0.113.9, 127.0.0.1\nX-Forwarded-Host: outer.test\n" +
				"X-Forwarded-Port: 443\nX-Forwarded-Proto: https\nX-Real-Ip: 203.0.113.9\n",
		},
	} {
		got := ask(t, front(t, c.policy+loose, echoHeaders), "GET /", c.sent).body
		testkit.Equal(t, c.name, strings.ReplaceAll(got, "\r", ""), c.want)
	}
}

func TestAHeaderThatTheUpstreamWillNotGetEarnsNothing(t *testing.T) {
	address := front(t, "keys: {k: {from: header.X-Key}}\nrules: {r: {route: /*, by: k, limit: 1/1m}}", echoHeaders)
	testkit.Equal(t, "first", ask(t, address, "GET /", "X-Key: 1\r\nConnection: x-key\r\n").status, 200)
	testkit.Equal(t, "second", ask(t, address, "GET /", "X-Key: 2\r\nConnection: x-key\r\n").status, 429)
}

func TestNoTunnelButWebSocket(t *testing.T) {
	address := front(t, loose, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header["Upgrade"]) })
	for upgrade, want := range map[string]string{"h2c": "[]", "websocket, h2c": "[]", "WebSocket": "[WebSocket]"} {
		testkit.Equal(t, upgrade, ask(t, address, "GET /", "Connection: Upgrade\r\nUpgrade: "+upgrade+"\r\n").body, want)
	}
	testkit.Equal(t, "CONNECT", ask(t, address, "CONNECT shop.test:443", "").status, 501)
}

func TestUpstreamRateLimitHeadersStayReadable(t *testing.T) {
	address := front(t, "rules: {all: {route: /*, by: path, limit: 100/1m}}", func(w http.ResponseWriter, r *http.Request) {
		for name, v := range r.URL.Query() {
			w.Header().Set(name, v[0])
		}
	})
	for target, want := range map[string]string{
		"/tighter?X-RateLimit-Limit=5&X-RateLimit-Remaining=4":    `[5] [4] ["all";r=99;t=60]`,
		"/looser?X-RateLimit-Limit=900&X-RateLimit-Remaining=800": `[100] [99] ["all";r=99;t=60]`,
		"/partial?X-RateLimit-Limit=5":                            `[5] [] ["all";r=99;t=60]`,
		"/list?RateLimit=%22app%22%3Br=1":                         `[100] [99] ["all";r=99;t=60 "app";r=1]`,
		"/older?RateLimit=limit=5,remaining=4":                    `[100] [99] [limit=5,remaining=4]`,
	} {
		h := ask(t, address, "GET "+target, "").header
		testkit.Equal(t, target, fmt.Sprint(h["X-Ratelimit-Limit"], h["X-Ratelimit-Remaining"], h["Ratelimit"]), want)
	}
}

func TestEarlyHintsPassAndCostNoHeader(t *testing.T) {
	c := dial(t, front(t, loose, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", "</a.css>; rel=preload")
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Del("Link")
		w.Header()["Content-Type"] = nil
		fmt.Fprint(w, "<html>")
	})).send("GET / HTTP/1.1\r\nHost: a\r\n\r\n")
	hint, final := c.reply(), c.reply()
	testkit.Equal(t, "hint", fmt.Sprint(hint.status, hint.header), "103 map[Link:[</a.css>; rel=preload]]")
	testkit.Equal(t, "remaining", final.header.Get("X-RateLimit-Remaining"), "99")
	testkit.Equal(t, "added headers", final.header.Get("Link")+final.header.Get("Content-Type"), "")
}

const oneFailure = "rules: {r: {route: /try, success: [200], by: ip, limit: 1/1m, count: failures}}"

func TestARequestThatWasNeverSentIsGivenBack(t *testing.T) {
	address := serve(t, newGateway(t, oneFailure, "http://127.0.0.1:"+testkit.FreePort(t)), stated)
	for range 3 {
		r := ask(t, address, "POST /try", "")
		testkit.Equal(t, "answer", fmt.Sprint(r.status, " ", r.header.Get("Content-Type")), "502 application/problem+json")
	}
}

func TestARequestThatKilledTheUpstreamStaysCharged(t *testing.T) {
	var upstream *httptest.Server
	upstream = httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/try" {
			upstream.Listener.Close()
			panic(http.ErrAbortHandler)
		}
	}))
	upstream.Start()
	defer upstream.Close()
	address := serve(t, newGateway(t, oneFailure, upstream.URL), stated)
	ask(t, address, "GET /", "") // on a used connection a GET is retried, and ends as a failed dial
	testkit.Equal(t, "first", ask(t, address, "GET /try", "").status, 502)
	testkit.Equal(t, "second", ask(t, address, "GET /try", "").status, 429)
}

func TestAPostIsNeverSentTwice(t *testing.T) {
	var posts atomic.Int64
	address := front(t, loose, func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Idempotency-Key") == "1" {
			posts.Add(1)
			panic(http.ErrAbortHandler)
		}
	})
	ask(t, address, "GET /", "")
	testkit.Equal(t, "status", ask(t, address, "POST /", "Idempotency-Key: 1\r\n").status, 502)
	testkit.Equal(t, "posts", posts.Load(), 1)
}

func TestASilentUpstreamIsAGatewayTimeout(t *testing.T) {
	g := newGateway(t, oneFailure, application(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	g.transport.ResponseHeaderTimeout = 20 * time.Millisecond
	address := serve(t, g, stated)
	testkit.Equal(t, "first", ask(t, address, "GET /try", "").status, 504)
	testkit.Equal(t, "second", ask(t, address, "GET /try", "").status, 429)
}

func TestABrokenBodyIsTheClientsFault(t *testing.T) {
	address := front(t, loose, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	c := dial(t, address).send("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\nnot a chunk\r\n")
	testkit.Equal(t, "status", c.reply().status, 400)
}

func TestHTTP2AndTrailersPassBothWays(t *testing.T) {
	upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(w, r.Body)
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", r.Proto+" "+r.Header.Get("Te"))
	}))
	upstream.Config.Protocols = h2cOnly()
	upstream.Start()
	defer upstream.Close()
	address := serve(t, newGateway(t, loose, "h2c://"+upstream.Listener.Addr().String()), stated)

	req := testkit.Must(http.NewRequest("POST", "http://"+address, strings.NewReader("hello")))
	req.Header.Set("Te", "trailers")
	res := testkit.Must(clients(t)["HTTP/2.0"].Do(req)) //nolint:bodyclose // on the next line
	defer res.Body.Close()
	testkit.Equal(t, "body", string(testkit.Must(io.ReadAll(res.Body))), "hello")
	testkit.Equal(t, "trailer", res.Trailer.Get("Grpc-Status"), "HTTP/2.0 trailers")
}

func TestATargetThatIsNoPathIsNotPassedOn(t *testing.T) {
	address := front(t, loose, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the upstream got %s", r.RequestURI) })
	for _, target := range []string{"x:login", "x:http://admin.test/login"} {
		r := ask(t, address, "GET "+target, "")
		testkit.Equal(t, target, r.status, http.StatusBadRequest)
		testkit.Equal(t, target, r.body, "The request's target must be a path or an http URL.\n")
	}
}
