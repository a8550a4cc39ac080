package crawler

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"time"
)

// Resolver is the part of *net.Resolver that a Verifier uses.
type Resolver interface {
	LookupAddr(ctx context.Context, addr string) ([]string, error)
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

const (
	checkTimeout = 5 * time.Second
	maxNames     = 4 // the address's owner chooses how many it has
)

var engines = [...]struct {
	name   string
	agents []string // one of these is in the User-Agent
	domain string
}{
	{"google", []string{"Google"}, ".googlebot.com."},
	{"bing", []string{"bingbot", "Bingbot", "BingPreview", "adidxbot"}, ".search.msn.com."},
	{"apple", []string{"Applebot"}, ".applebot.apple.com."},
}

// owner returns the engine that crawls from a host, given in lower case with its final dot.
func owner(host string) string {
	for _, e := range engines {
		if strings.HasSuffix(host, e.domain) {
			return e.name
		}
	}
	// Other hosts under google.com fetch whatever Google's users ask for.
	if label, domain, _ := strings.Cut(host, "."); domain == "google.com." && strings.HasPrefix(label, "rate-limited-proxy-") {
		return "google"
	}
	return ""
}

// identify returns the engine that addr belongs to, or "". An error means that DNS could not say.
func identify(ctx context.Context, r Resolver, addr netip.Addr) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	hosts, err := r.LookupAddr(ctx, addr.String())
	failure := unlessNotFound(err)
	for _, host := range hosts[:min(len(hosts), maxNames)] {
		// The final dot keeps the resolver from trying its search domains.
		host = strings.ToLower(strings.TrimSuffix(host, ".")) + "."
		name := owner(host)
		if name == "" {
			continue
		}
		addrs, err := r.LookupNetIP(ctx, "ip", host)
		failure = errors.Join(failure, unlessNotFound(err))
		for _, a := range addrs {
			if a.Unmap() == addr {
				return name, nil
			}
		}
	}
	return "", failure
}

func unlessNotFound(err error) error {
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return nil
	}
	return err
}
