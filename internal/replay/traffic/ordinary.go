package traffic

import (
	"fmt"
	"net/netip"
	"time"
)

const products = 20_000

var assets = []string{"/static/app.css", "/static/app.js", "/static/logo.svg"}

// person is someone with an account, and the places that they connect from.
type person struct {
	*Client
	account, agent string
	where          func() netip.Addr
	clumsy         float64 // chance of a typo
}

func (g *generator) ordinary(people int) {
	// Phones share the addresses of a few carriers, and change them often.
	var carrier []netip.Addr
	for i := range max(people/40, 8) {
		carrier = append(carrier, netip.AddrFrom4([4]byte{100, 64, byte(i % 3), byte(1 + i/3%254)}))
	}
	roaming := func() netip.Addr { return pick(g, carrier) }
	at := func(addr netip.Addr) func() netip.Addr { return func() netip.Addr { return addr } }

	for range people {
		switch home, n := at(g.address()), g.IntN(100); {
		case n < 45:
			g.visits(g.person("shopper", home, 0.05), between(g, 1, 8))
		case n < 70:
			g.visits(g.person("mobile", roaming, 0.15), between(g, 1, 14))
		case n < 85:
			g.visits(g.person("typist", home, 0.6), between(g, 1, 8))
		case n < 90:
			g.forget(g.person("forgetful", pick(g, []func() netip.Addr{home, roaming}), 0))
		case n < 98:
			g.tabs(g.person("five tabs", home, 0.05))
		case n < 99:
			g.binge(g.person("keen reader", home, 0.05))
		default:
			g.stale(g.person("stale password", roaming, 0))
		}
	}
	for range 1 + people/1000 {
		office := at(g.address())
		for range between(g, 15, 120) {
			g.visits(g.person("office", office, 0.2), between(g, 2, 10))
		}
		g.poller()
		g.poller()
		g.integration()
	}
	g.rush(people / 4)
	g.crawler("Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)")
	g.crawler("Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)")
	g.retryLoop()
}

func (g *generator) person(sort string, where func() netip.Addr, clumsy float64) *person {
	account := fmt.Sprintf("user%d@example.com", len(g.accounts))
	g.accounts = append(g.accounts, account)
	return &person{g.client(sort, account), account, g.browser(netip.Addr{}).agent, where, clumsy}
}

func (g *generator) arrive(p *person) *device {
	d := &device{addr: p.where(), agent: p.agent}
	p.Names = append(p.Names, name(d.addr))
	return d
}

// product favours the popular ones.
func (g *generator) product() string { return fmt.Sprint("/products/", between(g, 1, products)) }

func (g *generator) page(at time.Duration, d *device, target, account string, cached bool) {
	g.send(at, d, "GET", target, account, 200)
	if !cached {
		for _, asset := range assets {
			g.send(at+between(g, 20*time.Millisecond, time.Second), d, "GET", asset, account, 200)
		}
	}
	if g.chance(0.5) {
		g.send(at+between(g, 20*time.Millisecond, time.Second), d, "GET", fmt.Sprintf("/img/%d.jpg", g.IntN(products)), account, 200)
	}
}

// login mistypes the password, and now and then the name, before it gets in.
func (g *generator) login(at time.Duration, p *person, d *device) time.Duration {
	for tries := 0; tries < 4 && g.chance(p.clumsy); tries++ {
		account := p.account
		if g.chance(0.2) {
			account = fmt.Sprint(g.IntN(10), account)
		}
		g.send(at, d, "POST", "/login", account, 401)
		at += g.think(8 * time.Second)
	}
	g.send(at, d, "POST", "/login", p.account, 302)
	if g.chance(0.3) {
		if at += g.think(20 * time.Second); g.chance(p.clumsy) {
			g.send(at, d, "POST", "/login/verify", p.account, 401)
			at += g.think(10 * time.Second)
		}
		g.send(at, d, "POST", "/login/verify", p.account, 200)
	}
	return at
}

func (g *generator) visits(p *person, n int) {
	for visit := range n {
		at, d, account := g.daytime(), g.arrive(p), ""
		g.page(at, d, "/", "", visit > 0 && g.chance(0.7))
		if g.chance(0.4 + p.clumsy) {
			at, account = g.login(at+g.think(10*time.Second), p, d), p.account
		}
		for range between(g, 1, 25) {
			at += g.think(15 * time.Second)
			switch n := g.IntN(20); {
			case n < 3:
				g.page(at, d, fmt.Sprint("/search?q=word", between(g, 1, 500)), account, true)
			case n < 4:
				g.send(at, d, "POST", "/cart", account, 200)
			case n < 5 && p.Sort == "mobile":
				d = g.arrive(p)
			default:
				g.page(at, d, g.product(), account, true)
			}
		}
	}
}

// forget tries from wherever the person is, a few times, and mostly resets the password.
func (g *generator) forget(p *person) {
	at := g.daytime()
	var d *device
	for range 1 + g.IntN(3) {
		d, at = g.arrive(p), at+g.think(20*time.Minute)
		for range between(g, 2, 8) {
			at += g.think(10 * time.Second)
			g.send(at, d, "POST", "/login", p.account, 401)
		}
	}
	if g.chance(0.7) {
		g.send(at+time.Minute, d, "POST", "/password/forgot", p.account, 200)
		g.send(at+5*time.Minute, d, "POST", "/login", p.account, 302)
	}
}

// stale is a phone that keeps trying an old password for a day or two.
func (g *generator) stale(p *person) {
	at, d := g.daytime(), g.arrive(p)
	for end := at + between(g, 2*time.Hour, 2*day); at < end; at += 30 * time.Minute {
		if g.chance(0.1) {
			d = g.arrive(p)
		}
		g.send(at, d, "POST", "/login", p.account, 401)
	}
	g.send(at, d, "POST", "/login", p.account, 302)
}

// tabs restores five tabs at once. Each then polls, and some polls are refused.
func (g *generator) tabs(p *person) {
	at, d := g.daytime(), g.arrive(p)
	every, length := between(g, 15*time.Second, time.Minute), between(g, 2*time.Minute, 30*time.Minute)
	for tab := range 5 {
		g.page(at, d, g.product(), p.account, false)
		for t := at + between(g, time.Millisecond, every); t < at+length; t += every {
			status := 200
			if tab >= 3 {
				status = 429
			}
			g.send(t, d, "GET", "/api/notifications", p.account, status)
		}
	}
}

// binge pages through lists in order and opens hundreds of products, over several evenings.
func (g *generator) binge(p *person) {
	d := g.arrive(p)
	for range between(g, 2, 6) {
		at := g.daytime()
		for page := range between(g, 5, 40) {
			at += g.think(20 * time.Second)
			g.page(at, d, fmt.Sprint("/products?page=", page+1), p.account, page > 0)
			for range g.IntN(7) {
				at += g.think(15 * time.Second)
				g.page(at, d, fmt.Sprint("/products/", g.IntN(products)), p.account, true)
			}
		}
	}
}

// poller asks for one thing on a beat, day and night, with a URL that is never the same.
func (g *generator) poller() {
	d := &device{addr: g.address(), agent: "python-requests/2.32"}
	g.client("poller", name(d.addr))
	target := pick(g, []string{"/api/orders?since=%d", "/health?_=%d", "/api/stock?cursor=%x"})
	for at, every := g.before(0)%time.Minute, between(g, time.Minute, 10*time.Minute); at < g.length; at += every {
		g.send(at, d, "GET", fmt.Sprintf(target, Start.Add(at).Unix()), "", 200)
	}
}

// integration reads each new order, in order, and acknowledges it.
func (g *generator) integration() {
	key, digest := g.apiKey()
	d := &device{g.address(), "erp-connector/4.1", key}
	g.client("integration", name(d.addr), digest)
	for at, order := time.Duration(0), 1000; at < g.length; at, order = at+g.think(10*time.Minute), order+1 {
		g.send(at, d, "GET", fmt.Sprint("/api/orders/", order), "", 200)
		g.send(at+time.Second, d, "POST", fmt.Sprintf("/api/orders/%d/ack", order), "", 200)
	}
}

// rush is the crowd that follows a link within minutes.
func (g *generator) rush(people int) {
	start, target := g.daytime(), g.product()
	for range people {
		at, d := start+g.think(time.Minute), g.browser(g.address())
		g.client("rush", name(d.addr))
		cached := g.chance(0.5)
		for range between(g, 1, 4) {
			g.page(at, d, target, "", cached)
			at += g.think(10 * time.Second)
		}
	}
}

func (g *generator) crawler(agent string) {
	c := g.client("crawler")
	c.Finding = "crawler"
	var hosts []*device
	for range 4 {
		hosts = append(hosts, &device{addr: g.address(), agent: agent})
		c.Names = append(c.Names, name(hosts[len(hosts)-1].addr))
	}
	for at, id := time.Duration(0), 1; at < g.length; at, id = at+g.think(2*time.Minute), id+1 {
		g.send(at, pick(g, hosts), "GET", fmt.Sprint("/products/", id), "", 200)
	}
}

func (g *generator) retryLoop() {
	key, digest := g.apiKey()
	d := &device{g.address(), "okhttp/4.12.0", key}
	g.client("retry loop", digest).Finding = "retry-loop"
	at, every := g.before(time.Hour), between(g, 50*time.Millisecond, 2*time.Second)
	for range between(g, 250, 1500) {
		at += every
		g.send(at, d, "GET", "/api/stock", "", 429)
	}
}
