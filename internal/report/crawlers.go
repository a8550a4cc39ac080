package report

import (
	"fmt"
	"hash/maphash"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/policy"
)

const (
	// crawlPages makes a crawler worth a mention even if it is never refused.
	crawlPages      = 100
	maxCrawlerHosts = 1000
)

// crawlers follows the clients that call themselves crawlers. It makes no DNS
// query, so it takes their word and says so.
type crawlers struct {
	scope *scope
	names *table[crawl, *crawl]
}

type crawl struct {
	span
	name   string
	pages  distinct
	hosts  map[netip.Addr]int64
	over   int64
	limits map[string]bool // that it went over
}

func (c *crawl) notable() bool { return c.over > 0 || c.pages.count() >= crawlPages }
func (c *crawl) weight() int64 { return c.requests }
func (c *crawl) size() int     { return len(c.hosts) }

func newCrawlers(s *scope) *crawlers { return &crawlers{s, newTable[crawl](s, 48*time.Hour)} }

var crawlerWord = regexp.MustCompile(`(?i)[a-z0-9_.-]{0,40}(bot|spider|crawler|slurp|externalagent|externalhit)\b`)

// crawlerName returns the crawler that a user agent claims to be, or "".
func crawlerName(agent string) string {
	lower := strings.ToLower(agent)
	if !slices.ContainsFunc([]string{"bot", "spider", "crawler", "slurp", "external"}, func(word string) bool { return strings.Contains(lower, word) }) {
		return "" // the usual case, and the regexp is slow
	}
	name := crawlerWord.FindString(agent)
	if strings.EqualFold(name, "cubot") { // a make of phone
		return ""
	}
	return name
}

func (d *crawlers) add(r *request) {
	c, fresh := d.names.touch(maphash.String(seed, r.crawler), r.second)
	if fresh {
		*c = crawl{name: strings.Clone(r.crawler), hosts: map[netip.Addr]int64{}, limits: map[string]bool{}}
	}
	c.add(r)
	c.pages.add(xxhash.Sum64String(r.Target), pageSketch)
	if c.hosts[r.client] > 0 {
		c.hosts[r.client] += r.count
	} else if len(c.hosts) < maxCrawlerHosts {
		c.hosts[r.client] = r.count
		d.names.grew()
	}
	if r.refused || r.shadowed {
		c.over += r.count
	}
	for _, check := range r.Checks {
		if check.refused() && d.scope.limits[check.Limit].Limit != nil && !c.limits[check.Limit] {
			c.limits[strings.Clone(check.Limit)] = true
		}
	}
}

func (d *crawlers) findings(known *suspects) (found []Finding) {
	for c := range d.names.all {
		if !c.notable() {
			continue
		}
		f := c.finding(Crawler, "user_agent", c.name)
		for host, n := range c.hosts {
			if who := d.scope.address(host); !known.has(who) {
				f.Involved = append(f.Involved, Client{Key: who.Name, Value: who.Value, Requests: n})
			}
		}
		if f.Involved == nil {
			continue // a flood in a crawler's name
		}
		for _, host := range f.Involved {
			known.names[aforo.Key(host.Key, host.Value)] = true
		}
		f.Addresses, f.Involved = int64(len(c.hosts)), busiest(f.Involved, maxListed)
		f.Message = fmt.Sprintf("A crawler calling itself %s asked for %s different URLs.", c.name, c.pages.text(c.requests))
		f.Evidence = []string{
			fmt.Sprintf("%s from %s in %s. The name is its own claim.", plural(c.requests, "request"), plural(f.Addresses, "address"), c.length()),
			d.scope.refusals(c.span),
		}
		f.Remedy = "Nothing, if it is welcome. If not, name it in robots.txt."
		engine := slices.IndexFunc(policy.Crawlers, func(name string) bool { return strings.HasPrefix(strings.ToLower(c.name), name+"bot") })
		if engine >= 0 && len(c.limits) > 0 {
			f.Action, f.Remedy, f.Policy = d.exempt(policy.Crawlers[engine], slices.Sorted(maps.Keys(c.limits)))
		}
		found = append(found, f)
	}
	return found
}

func (d *crawlers) exempt(engine string, limits []string) (action bool, remedy, lines string) {
	for _, o := range d.scope.policy.Overrides {
		if slices.ContainsFunc(o.When, func(c policy.Condition) bool { return c.Key == policy.Crawler && slices.Contains(c.Values, engine) }) {
			limits = slices.DeleteFunc(limits, func(id string) bool {
				return slices.ContainsFunc(o.Limits, func(c policy.Change) bool { return c.Limit == id || c.Limit == d.scope.limits[id].rule.Name })
			})
		}
	}
	if len(limits) == 0 {
		return false, "Nothing. The policy has an override for the real one, which is told apart by DNS, and so only in live traffic.", ""
	}
	for i := range limits {
		limits[i] += ": unlimited"
	}
	return true, "A search engine that is refused indexes less. This override is checked by DNS, so an impostor gains nothing from it.",
		d.scope.overrideLines("crawler-"+engine, "crawler: ["+engine+"]", limits...)
}
