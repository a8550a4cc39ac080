package policy

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"
)

const (
	minIPv6Prefix = 32
	maxBodySize   = 1 << 30
)

var (
	headerPattern = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	envPattern    = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// addressLike matches what was surely meant as an address, not as a file's name.
	addressLike = regexp.MustCompile(`^([0-9]+\.[0-9.*]*|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*)([-/, ].*|:[0-9]+)?$`)
)

func validate(r *report, p *Policy) {
	c := &checker{report: r, policy: p, keys: map[string]*Key{}, targets: map[string]target{}}
	c.settings()
	if p.JWT != nil {
		c.jwt(p.JWT)
	}
	if t := p.Turnstile; t != nil {
		if !given(c, &t.SiteKey) || !given(c, &t.SecretEnv) {
			c.lacks(t, "turnstile needs both site_key and secret_env")
		}
		c.env(&t.SecretEnv)
	}
	c.acceptances(p.Accept)
	if p.Rules == nil && !c.broken[&p.Rules] {
		c.lacks(p, "the policy has no rules; add one, such as:"+firstRule)
	}
	c.declareKeys()
	taken := map[string]bool{}
	for i := range p.Rules {
		c.rule(&p.Rules[i], taken)
	}
	clear(taken)
	for i := range p.Overrides {
		c.override(&p.Overrides[i], taken)
	}
}

func (c *checker) settings() {
	p := c.policy
	for i, proxy := range p.TrustedProxies {
		switch field := &p.TrustedProxies[i]; {
		case proxy == "" || proxy == "*" || addressLike.MatchString(proxy):
			c.address(field)
		case proxy != "private" && strings.EqualFold(proxy, "private"):
			c.fail(field, `unknown proxy %s; did you mean "private"?`, quote(proxy))
		}
	}
	switch {
	case p.ClientIPHeader == "":
	case !headerPattern.MatchString(p.ClientIPHeader):
		c.fail(&p.ClientIPHeader, "%s is not a header's name; write it like CF-Connecting-IP", quote(p.ClientIPHeader))
	case !listed(c, &p.TrustedProxies) && !c.broken[p]:
		c.fail(&p.ClientIPHeader, "client_ip_header is believed only from trusted_proxies; list the proxies that set it")
	}
	checkRange(c, "ipv6_prefix", &p.IPv6Prefix, minIPv6Prefix, 128)
	checkRange(c, "max_body, in bytes,", &p.MaxBody, 1, maxBodySize)
	checkRange(c, "max_upload, in bytes,", &p.MaxUpload, 1, maxBodySize)
	checkWord(c, "mode", &p.Mode, modes)
	checkWord(c, "on_store_failure", &p.OnStoreFailure, failures)
	for i := range p.Entrypoints {
		c.url(&p.Entrypoints[i])
	}
}

func (c *checker) jwt(j *JWT) {
	ways := 0
	for _, way := range []*string{&j.JWKS, &j.PublicKey, &j.SecretEnv} {
		if given(c, way) {
			if ways++; ways > 1 {
				c.fail(way, "jwt takes only one of jwks, public_key and secret_env; remove the others")
			}
		}
	}
	if ways == 0 {
		c.lacks(j, "jwt needs a way to verify tokens; add jwks, public_key or secret_env")
	}
	if j.JWKS != "" {
		c.url(&j.JWKS)
	}
	if strings.Contains(j.PublicKey, "-----BEGIN") {
		c.fail(&j.PublicKey, "public_key is the name of a PEM file; save the key in one")
	}
	c.env(&j.SecretEnv)
	if j.From != "" {
		c.source(&j.From, "header", "cookie")
	}
}

// env never shows the value, which may be the secret itself.
func (c *checker) env(name *string) {
	if *name != "" && !envPattern.MatchString(*name) {
		c.fail(name, "secret_env is the name of an environment variable, such as APP_SECRET, without $ and not the secret itself")
	}
}

func (c *checker) url(field *string) {
	if u, err := url.Parse(*field); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		c.fail(field, "%s is not a full URL; write it like https://example.com/path", quote(*field))
	}
}

func (c *checker) address(field *string) {
	if _, err := netip.ParsePrefix(*field); err == nil {
		return
	}
	if _, err := netip.ParseAddr(*field); err != nil {
		c.fail(field, "%s is not an address or a range; write 203.0.113.7 or 203.0.113.0/24, and several as [a, b]", quote(*field))
	}
}

func (c *checker) acceptances(list []Acceptance) {
	taken := map[string]bool{}
	for i := range list {
		a := &list[i]
		c.name("finding", &a.Finding, taken)
		if strings.TrimSpace(a.Reason) == "" && !c.written(&a.Reason) {
			c.lacks(a, "accepting %s needs a reason", quote(a.Finding))
		}
	}
}
