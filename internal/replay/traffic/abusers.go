package traffic

import (
	"fmt"
	"net/netip"
	"time"
)

func (g *generator) abusers() {
	for range 5 {
		g.guess()
		g.spray()
		g.scrape()
	}
	g.flood("GET", "/search?q=x%d", "GET /search")
	g.flood("POST", "/cart?n=%d", "POST /cart")
}

func (g *generator) abuser(finding string, names ...string) *Client {
	c := g.client(finding, names...)
	c.Finding, c.Abuser = finding, true
	return c
}

func (g *generator) botnet(n int) (bots []*device) {
	alike := g.chance(0.5)
	for i := range n {
		if bots = append(bots, g.browser(g.address())); alike {
			bots[i].agent = bots[0].agent
		}
	}
	return bots
}

// guess tries a real user's password or code, from 6 to 400 addresses, over 5 minutes to 3 days.
func (g *generator) guess() {
	victim, bots := pick(g, g.accounts), g.botnet(between(g, 6, 400))
	g.abuser("distributed-guessing", victim)
	length, target := between(g, 5*time.Minute, 3*day), pick(g, []string{"/login", "/login/verify"})
	start, inTurn := g.before(length), g.chance(0.5)
	tries := len(bots) * between(g, 1, 6)
	for i := range tries {
		bot := bots[i%len(bots)]
		if inTurn { // each address is used up before the next
			bot = bots[i*len(bots)/tries]
		}
		g.send(start+length/time.Duration(tries)*time.Duration(i), bot, "POST", target, victim, 401)
	}
}

// spray tries 15 to 1,500 accounts over 20 minutes to 5 days, from one address
// or from across a /24. A few of the passwords work.
func (g *generator) spray() {
	bots := g.botnet(1)
	c := g.abuser("spraying", name(bots[0].addr))
	if a := bots[0].addr; a.Is4() && g.chance(0.3) {
		c.Names = append(c.Names, netip.PrefixFrom(a, 24).Masked().String())
		for range between(g, 5, 200) {
			host := a.As4()
			host[3] = byte(1 + g.IntN(254))
			bots = append(bots, g.browser(netip.AddrFrom4(host)))
			c.Names = append(c.Names, name(netip.AddrFrom4(host)))
		}
	}
	tries, length, luck := between(g, 15, 1500), between(g, 20*time.Minute, 5*day), g.Float64()*0.05
	start := g.before(length)
	for i := range tries {
		account, status := fmt.Sprintf("leak%d@example.org", g.Uint32()), 401
		if g.chance(0.3) {
			account = pick(g, g.accounts)
		}
		if g.chance(luck) {
			status = 302
		}
		g.send(start+length/time.Duration(tries)*time.Duration(i), pick(g, bots), "POST", "/login", account, status)
	}
}

// scrape reads 400 to 8,000 pages over 1 to 10 days: in order or shuffled, on a
// beat or at random, all day or in office hours, from one address or with one key from many.
func (g *generator) scrape() {
	bots := g.botnet(1)
	c := g.abuser("slow-scraping", name(bots[0].addr))
	if g.chance(0.3) {
		key, digest := g.apiKey()
		bots, c.Names = g.botnet(between(g, 2, 50)), []string{digest}
		for _, bot := range bots {
			bot.apiKey = key
		}
	}
	pages, length := between(g, 400, 8000), min(between(g, day, 10*day), g.length)
	order := g.Perm(products)
	if g.chance(0.6) {
		for i, step := 0, 1+g.IntN(2); i < pages; i++ {
			order[i] = 1 + i*step
		}
	}
	target := pick(g, []string{"/products/%d", "/products/%d", "/api/products/%d", "/products?page=%d"})
	at, gap, jitter := g.before(length), length/time.Duration(pages), pick(g, []float64{0.05, 0.5, -1})
	officeHours, headless := g.chance(0.25), g.chance(0.2)
	if officeHours {
		gap /= 3
	}
	for _, id := range order[:pages] {
		if jitter < 0 {
			at += time.Duration(float64(gap) * g.ExpFloat64())
		} else {
			at += time.Duration(float64(gap) * (1 + jitter*(2*g.Float64()-1)))
		}
		if officeHours && at%day > 17*time.Hour {
			at += 16 * time.Hour
		}
		if bot := pick(g, bots); headless {
			g.page(at, bot, fmt.Sprintf(target, id), "", true)
		} else {
			g.send(at, bot, "GET", fmt.Sprintf(target, id), "", 200)
		}
	}
}

// flood sends 600 to 6,000 requests a minute for 2 to 10 minutes, from 50 to 1,500 addresses.
func (g *generator) flood(method, target, route string) {
	g.abuser("distributed-flood", route)
	bots, minutes := g.botnet(between(g, 50, 1500)), between(g, 2, 10)
	length := time.Duration(minutes) * time.Minute
	start, failing := g.before(length), g.Float64()
	for i := range minutes * between(g, 600, 6000) {
		status := 200
		if g.chance(failing) {
			status = 503
		}
		g.send(start+time.Duration(g.Int64N(int64(length))), pick(g, bots), method, fmt.Sprintf(target, i), "", status)
	}
}
