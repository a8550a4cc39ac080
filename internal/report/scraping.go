package report

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/policy"
)

// A scraper has breadth and time, and one mark of a machine: it goes in order,
// or it seldom sees a page twice and keeps a beat, or all hours, or is blind.
// With order and a beat, all hours make up for breadth and breadth for time.
const (
	scrapePages = 200
	fewPages    = 100
	manyPages   = 500
	scrapeTime  = 6 * time.Hour
	inOrder     = 0.8 // of steps go the same way as the one before; chance gives a third
	onBeat      = 0.75
	novel       = 0.6
	pageSketch  = 256
)

type scraping struct {
	scope   *scope
	readers *table[reader, *reader]
	// Whether browsers load assets from this server at all.
	requests, assets int64
}

// reader is one client's requests for pages, assets aside.
type reader struct {
	span
	who       aforo.KeyValue
	pages     distinct
	addresses distinct
	writes    int64
	assets    int64
	agent     uint64
	// shared says that the client has several user agents, and expectsAssets that it
	// calls itself a browser on a site whose browsers load assets.
	shared, expectsAssets bool

	trails         [3]trail
	steps, ordered int64
	gap            time.Duration
	gaps, steady   int64
	watches        [8]int32 // requests by three hours of the day

	// The section with most requests, by majority vote.
	section uint64
	votes   int64
	route   string
}

// trail is where a client last was in one section of the site.
type trail struct {
	section, place uint64
	direction      int8
}

func (c *reader) weight() int64 { return int64(len(c.pages.smallest)) }
func (c *reader) size() int     { return (len(c.pages.smallest) + len(c.addresses.smallest)) / 64 }
func (c *reader) notable() bool { return c.marks() != nil }

func newScraping(s *scope) *scraping {
	return &scraping{scope: s, readers: newTable[reader](s, 48*time.Hour)}
}

func (d *scraping) add(r *request) {
	if d.requests += r.count; r.asset {
		d.assets += r.count
	}
	if r.asset || r.Method != http.MethodGet {
		if c := d.readers.find(r.who(), r.second); c != nil && r.asset {
			c.assets += r.count
		} else if c != nil && r.Method != http.MethodHead {
			c.writes += r.count
		}
		return
	}
	if r.Status >= 300 && r.Status != http.StatusNotModified && !r.turnedAway || r.path == "" {
		return
	}
	c, fresh := d.readers.touch(r.who(), r.second)
	if fresh {
		c.who, c.agent = d.scope.whoName(r), r.agent()
	} else {
		gap := r.Time.Sub(c.to)
		if c.gaps++; gap > 0 && gap <= 2*c.gap && c.gap <= 2*gap {
			c.steady++
		}
		c.gap = gap
	}
	c.add(r)
	c.shared = c.shared || c.agent != r.agent()
	c.expectsAssets = 10*d.assets > d.requests && strings.HasPrefix(r.UserAgent, "Mozilla/")
	c.watches[r.second%86400/(3*3600)]++

	selector := selector(r.query)
	d.readers.load -= c.size()
	c.pages.add(xxhash.Sum64String(r.path)^xxhash.Sum64String(selector)*31, pageSketch)
	if c.who.Name != policy.KeyIP {
		c.addresses.add(hashAddr(r.client), 64)
	}
	d.readers.load += c.size()

	directory := r.shape
	if selector == "" {
		directory = directory[:bytes.LastIndexByte(bytes.TrimSuffix(directory, []byte("/")), '/')+1]
	}
	section := xxhash.Sum64(directory)
	c.step(section, place(r.path, selector))
	switch {
	case c.section == section:
		// Most readers never get far, so the name is not made until one does.
		if c.votes++; c.route == "" && c.requests >= scrapePages/4 {
			c.route = sectionRoute(r, string(directory))
		}
	case c.votes > 0:
		c.votes--
	default:
		c.section, c.route = section, ""
	}
}

func sectionRoute(r *request, directory string) string {
	if i := slices.IndexFunc(r.Checks, func(c Check) bool { return strings.Contains(c.Route, "{") }); i >= 0 {
		return strings.Clone(r.Checks[i].Route)
	}
	if strings.HasSuffix(directory, "/") {
		directory += "*"
	}
	return pattern(http.MethodGet, directory)
}

// selector returns the query's value that picks a page, if any. Times, cursors
// and cache busters make one page look like many, and are left out.
func selector(query string) (value string) {
	for query != "" {
		var pair string
		pair, query, _ = strings.Cut(query, "&")
		switch name, v, _ := strings.Cut(pair, "="); name {
		case "page", "p", "offset", "skip", "pagina", "id", "sku", "item", "product", "product_id":
			return v
		case "q", "query", "search", "s":
			value = v
		}
	}
	return value
}

// place says where a page stands among its neighbours: by its last number, or else by its name.
func place(path, selector string) (n uint64) {
	name := cmp.Or(selector, path)
	if end := strings.LastIndexAny(name, "0123456789") + 1; end > 0 {
		start := end
		for start > 0 && end-start < 18 && '0' <= name[start-1] && name[start-1] <= '9' {
			start--
		}
		if selector != "" || end-start > 1 || start == 0 || name[start-1] != 'v' {
			for _, digit := range []byte(name[start:end]) {
				n = n*10 + uint64(digit-'0')
			}
			return n
		}
	}
	name = strings.TrimSuffix(name, "/")
	name = name[strings.LastIndexByte(name, '/')+1:]
	for i := range 8 {
		if n <<= 8; i < len(name) {
			n |= uint64(name[i])
		}
	}
	return n
}

func (c *reader) step(section, place uint64) {
	i := slices.IndexFunc(c.trails[:], func(t trail) bool { return t.section == section })
	t := trail{section: section, place: place}
	if i < 0 {
		i = len(c.trails) - 1
	} else if t.direction = int8(cmp.Compare(place, c.trails[i].place)); t.direction == 0 {
		t.direction = c.trails[i].direction
	} else if c.steps++; t.direction == c.trails[i].direction {
		c.ordered++
	}
	copy(c.trails[1:], c.trails[:i])
	c.trails[0] = t
}

// marks returns the evidence that the reader is a scraper, or nil.
func (c *reader) marks() (marks []string) {
	pages := c.pages.count()
	// A client that also writes is working with its own records.
	if pages < fewPages || 10*c.writes > c.requests {
		return nil
	}
	ordered := c.steps >= min(pages, scrapePages)/2 && float64(c.ordered) >= inOrder*float64(c.steps)
	steady := float64(c.steady) >= onBeat*float64(c.gaps)
	sleepless := 16*int64(slices.Min(c.watches[:])) >= c.requests && (!c.shared || 10*c.assets < c.requests)
	if (pages < scrapePages || c.to.Sub(c.from) < scrapeTime) && (!ordered || !steady || !sleepless && pages < manyPages) {
		return nil
	}
	if ordered {
		marks = append(marks, fmt.Sprintf("Order: %s of its steps go straight on through the pages.", percent(c.ordered, c.steps)))
	}
	if float64(pages) < novel*float64(c.requests) {
		return marks
	}
	if steady {
		marks = append(marks, fmt.Sprintf("Cadence: %s of its pauses are about as long as the one before.", percent(c.steady, c.gaps)))
	}
	if sleepless {
		marks = append(marks, "Hours: it reads day and night alike.")
	}
	if c.expectsAssets && c.assets == 0 && pages >= 3*scrapePages/2 {
		marks = append(marks, "It calls itself a browser, yet never loads an image, a script or a style.")
	}
	return marks
}

func (d *scraping) findings(known *suspects) (found []Finding) {
	for c := range d.readers.all {
		marks := c.marks()
		if marks == nil {
			continue
		}
		known.names[c.who] = true
		f := c.finding(Scraping, c.who.Name, c.who.Value)
		f.Addresses, f.Route = max(c.addresses.count(), 1), cmp.Or(c.route, "GET /*")
		f.Message = fmt.Sprintf("%s read %s different pages in %s.", subject(c.who), c.pages.text(c.requests), c.length())
		pace := c.to.Sub(c.from) / time.Duration(c.requests)
		f.Evidence = slices.Concat(
			[]string{fmt.Sprintf("Breadth: %s, most to %s, one every %s on average.", plural(c.requests, "request"), f.Route, duration(pace))},
			marks, []string{d.scope.refusals(c.span)})
		if f.Remedy = "The policy is holding it back."; !c.held() {
			f.Action = true
			f.Remedy = "No rate is too slow for a scraper, so limit how many different pages a client sees. Watch it in shadow first."
			count := "distinct: path"
			if !strings.ContainsAny(f.Route, "*{") {
				count, f.Remedy = "count: requests", "No rate is too slow for a scraper, so give each client a budget for the week. Watch it in shadow first."
			}
			weekly := c.pages.count() / int64(1+c.to.Sub(c.from)/(7*24*time.Hour))
			f.Policy = d.scope.ruleLines("breadth-by-"+c.who.Name, f.Route, c.who.Name,
				"protects: search", "by: "+c.who.Name, count, fmt.Sprintf("limit: %d/7d", min(max(nice(weekly/4), 100), 2000)), "mode: shadow")
		}
		found = append(found, f)
	}
	return found
}

// subject names a client at the start of a sentence.
func subject(who aforo.KeyValue) string {
	if who.Name == policy.KeyIP {
		return who.Value
	}
	return "The " + who.Name + " " + who.Value
}
