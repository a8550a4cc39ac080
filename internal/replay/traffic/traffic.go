// Package traffic makes up the access log of a shop: ordinary clients of many
// sorts, with abusers planted among them. It measures findings and replay's speed.
//
// Addresses come from ranges that are not routed on the Internet.
package traffic

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// Policy is a loose first policy for the shop, under which every abuser passes.
const Policy = `rules:
  flood:   {route: /*, by: ip, limit: 1200/1m}
  catalog: {route: GET /products/*, protects: search, by: ip, limit: 300/1m}
  login:   {route: POST /login, protects: login, success: [302], by: ip, limit: 300/15m, count: failures}
`

// Start is when the traffic begins, on a Monday.
var Start = time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC)

const day = 24 * time.Hour

// Log is generated traffic, and the truth about it.
type Log struct {
	Clients  []*Client
	requests []request
}

// Client is a person, a program or an attack.
type Client struct {
	// Sort says what it is, such as "typist".
	Sort string
	// Finding is the kind of finding that it deserves, or "".
	Finding string
	Abuser  bool
	// Names are what a report may call it: addresses, an account, an API key's digest, a route.
	Names []string
}

type request struct {
	at             time.Duration
	from           *device
	method, target string
	account        string
	status         int
}

type device struct {
	addr          netip.Addr
	agent, apiKey string
}

// Generate returns days of traffic from so many people, and the programs and
// abusers that go with them. A seed always gives the same log.
func Generate(seed uint64, days, people int) *Log {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), length: time.Duration(days) * day, taken: map[netip.Addr]bool{}}
	g.ordinary(people)
	g.abusers()
	slices.SortStableFunc(g.log.requests, func(a, b request) int { return cmp.Compare(a.at, b.at) })
	return &g.log
}

// Lines returns the number of requests.
func (l *Log) Lines() int { return len(l.requests) }

// WriteCombined writes the log as nginx does by default, with the account as
// the user. API keys follow as api_key=KEY.
func (l *Log) WriteCombined(w io.Writer) error { return l.write(w, len(l.requests), 0) }

// WriteCombined writes exactly so many lines of combined log: one week of
// traffic, repeated for as many weeks as it takes.
func WriteCombined(w io.Writer, seed uint64, lines int) error {
	week := Generate(seed, 7, 3000)
	for shift := time.Duration(0); lines > 0; shift += 7 * day {
		if err := week.write(w, min(lines, week.Lines()), shift); err != nil {
			return err
		}
		lines -= week.Lines()
	}
	return nil
}

func (l *Log) write(w io.Writer, lines int, shift time.Duration) error {
	b := bufio.NewWriterSize(w, 1<<16)
	for _, r := range l.requests[:lines] {
		fmt.Fprintf(b, `%s - %s [%s] "%s %s HTTP/1.1" %d %d "-" "%s"`, r.from.addr, cmp.Or(r.account, "-"),
			Start.Add(r.at+shift).Format("02/Jan/2006:15:04:05 -0700"), r.method, r.target, r.status, 200+97*len(r.target), r.from.agent)
		if r.from.apiKey != "" {
			fmt.Fprint(b, " api_key=", r.from.apiKey)
		}
		fmt.Fprintln(b)
	}
	return b.Flush()
}

type generator struct {
	*rand.Rand
	log      Log
	length   time.Duration
	taken    map[netip.Addr]bool
	accounts []string
}

func (g *generator) client(sort string, names ...string) *Client {
	c := &Client{Sort: sort, Names: names}
	g.log.Clients = append(g.log.Clients, c)
	return c
}

func (g *generator) send(at time.Duration, from *device, method, target, account string, status int) {
	if at < g.length {
		g.log.requests = append(g.log.requests, request{at, from, method, target, account, status})
	}
}

// address returns one that nobody has yet.
func (g *generator) address() netip.Addr {
	for {
		addr := netip.AddrFrom4([4]byte{byte(240 + g.IntN(14)), byte(g.Uint32()), byte(g.Uint32()), byte(1 + g.IntN(254))})
		if g.chance(0.15) {
			addr = netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, byte(g.Uint32()), byte(g.Uint32()), byte(g.Uint32()), byte(g.Uint32()), 15: 1})
		}
		if !g.taken[addr] {
			g.taken[addr] = true
			return addr
		}
	}
}

// name is an address as a report gives it.
func name(addr netip.Addr) string {
	if addr.Is6() {
		return netip.PrefixFrom(addr, 64).Masked().String()
	}
	return addr.String()
}

func (g *generator) apiKey() (key, digest string) {
	key = fmt.Sprintf("key-%016x", g.Uint64())
	return key, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(key)))
}

var browsers = strings.Split(`Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.0.0.0 Safari/537.36
Mozilla/5.0 (Linux; Android 14; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.0.0.0 Mobile Safari/537.36
Mozilla/5.0 (Macintosh; Intel Mac OS X 10.15; rv:%[1]d.0) Gecko/20100101 Firefox/%[1]d.0`, "\n")

func (g *generator) browser(addr netip.Addr) *device {
	return &device{addr: addr, agent: fmt.Sprintf(pick(g, browsers), 130+g.IntN(12))}
}

func pick[T any](g *generator, from []T) T { return from[g.IntN(len(from))] }

func (g *generator) chance(p float64) bool { return g.Float64() < p }

// between is as likely to fall in any order of magnitude from low to high.
func between[T int | time.Duration](g *generator, low, high T) T {
	return T(float64(low) * math.Pow(float64(high)/float64(low), g.Float64()))
}

// think is a person's pause: mostly near typical, sometimes far longer.
func (g *generator) think(typical time.Duration) time.Duration {
	return time.Duration(float64(typical) * math.Exp(g.NormFloat64()))
}

// before returns an instant that leaves room for something so long.
func (g *generator) before(length time.Duration) time.Duration {
	return time.Duration(g.Int64N(int64(max(g.length-length, 1))))
}

// daytime returns an instant at which people are likely to be awake.
func (g *generator) daytime() time.Duration {
	hour := math.Mod(24+15+4*g.NormFloat64(), 24)
	return g.before(0).Truncate(day) + time.Duration(math.Abs(hour)*float64(time.Hour))
}
