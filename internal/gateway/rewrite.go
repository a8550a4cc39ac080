package gateway

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"sync"

	"github.com/aforo-go/aforo/internal/keys"
	"github.com/aforo-go/aforo/policy"
)

// trust is the part of the policy that says whose forwarding headers are true.
type trust struct {
	proxies      *keys.Proxies
	clientHeader string
	log          *slog.Logger
	hint         sync.Once
}

// Follow makes the gateway trust the proxies that p does. It must be called
// before the first request, and whenever the limiter's policy changes.
func (g *Gateway) Follow(p *policy.Policy) error {
	proxies, err := keys.NewProxies(p)
	if err != nil {
		return err
	}
	g.trust.Store(&trust{proxies: proxies, clientHeader: http.CanonicalHeaderKey(p.ClientIPHeader), log: g.logger})
	return nil
}

func (g *Gateway) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.User = g.upstream.Scheme, g.upstream.Host, nil
	keepTarget(r.Out.URL, r.In)
	g.trust.Load().setForwarding(r.Out.Header, r.In)

	// The transport would send a POST twice on seeing one of these, but looks for
	// them only in canonical spelling.
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if v, ok := r.Out.Header[name]; ok {
			delete(r.Out.Header, name)
			r.Out.Header[strings.ToLower(name)] = v
		}
	}
}

// keepTarget undoes net/http's tidying of the path and query, so that the
// upstream reads the same text as the limiter did.
func keepTarget(out *url.URL, in *http.Request) {
	out.RawQuery = in.URL.RawQuery
	sent := in.URL.RawPath
	switch {
	case sent == "": // it is the usual encoding of Path
	case !strings.HasPrefix(sent, "//"):
		out.Opaque = sent
	default:
		// In Opaque this would be taken for a host. RawPath is kept as it is if
		// it holds only characters that a URL may.
		var valid strings.Builder
		for _, c := range []byte(sent) {
			if c > '~' || strings.IndexByte(" \"#<>\\^`{|}", c) >= 0 {
				fmt.Fprintf(&valid, "%%%02X", c)
			} else {
				valid.WriteByte(c)
			}
		}
		out.RawPath = valid.String()
	}
}

func (t *trust) setForwarding(out http.Header, in *http.Request) {
	from, _ := netip.ParseAddrPort(in.RemoteAddr)
	peer := from.Addr().Unmap().WithZone("")
	trusted := t.proxies.Trusted(peer)
	for name := range out {
		// CGI and WSGI read X_Real_IP as X-Real-IP, and no proxy writes the former.
		if dashed := strings.ReplaceAll(name, "_", "-"); (!trusted || dashed != name) && t.isForwarding(http.CanonicalHeaderKey(dashed)) {
			delete(out, name)
		}
	}

	address, proto := peer.String(), "http"
	if in.TLS != nil {
		proto = "https"
	}
	v := []string{address, address, in.Host, proto}
	out["X-Forwarded-For"], out["X-Real-Ip"], out["X-Forwarded-Host"], out["X-Forwarded-Proto"] = v[0:1:1], v[1:2:2], v[2:3:3], v[3:]
	if !trusted {
		if in.Header["X-Forwarded-For"] != nil && (peer.IsPrivate() || peer.IsLoopback()) {
			t.hint.Do(func() {
				t.log.Warn("ignoring X-Forwarded-For; if this peer is your proxy, add it to trusted_proxies, or all its clients count as one", "peer", peer)
			})
		}
		return
	}
	if chain := in.Header["X-Forwarded-For"]; len(chain) > 0 {
		v[0] = strings.Join(chain, ", ") + ", " + address
	}
	v[1] = t.proxies.Client(peer, in.Header).String()
	for _, name := range [...]string{"Forwarded", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if given, ok := in.Header[name]; ok {
			out[name] = given
		}
	}
}

// isForwarding reports whether applications take a header as a proxy's word on
// the client, the scheme or the path.
func (t *trust) isForwarding(name string) bool {
	switch name {
	case t.clientHeader, "Forwarded", "Forwarded-For", "X-Forwarded", "X-Real-Ip", "X-Client-Ip", "Client-Ip",
		"True-Client-Ip", "Cf-Connecting-Ip", "Fastly-Client-Ip", "X-Cluster-Client-Ip", "X-Envoy-External-Address",
		"X-Original-Forwarded-For", "X-Original-Url", "X-Rewrite-Url":
		return true
	}
	return strings.HasPrefix(name, "X-Forwarded-")
}

// dropConnectionHeaders runs before the limiter, so that it judges what the
// upstream will get. A client could otherwise have a key or Content-Type removed
// in between, by naming it in Connection. It also drops any upgrade but to
// WebSocket: one to h2c would be a tunnel for requests that nobody counts.
func dropConnectionHeaders(h http.Header) {
	for _, line := range h["Connection"] {
		for name := range strings.SplitSeq(line, ",") {
			name = strings.TrimSpace(name)
			if !strings.EqualFold(name, "keep-alive") && !strings.EqualFold(name, "upgrade") && !strings.EqualFold(name, "te") {
				h.Del(name)
			}
		}
	}
	if v, ok := h["Upgrade"]; ok && (len(v) != 1 || !strings.EqualFold(v[0], "websocket")) {
		delete(h, "Upgrade")
	}
}
