package report

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/policy"
)

var start = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

func host(i int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}) }

// story is observations in any order.
type story []Observation

func (s *story) add(n int, every time.Duration, each func(i int) Observation) {
	for i := range n {
		o := each(i)
		if o.Time.IsZero() {
			o.Time = start
		}
		o.Time = o.Time.Add(time.Duration(i) * every)
		*s = append(*s, o)
	}
}

func (s story) report(o Options) *Report {
	slices.SortStableFunc(s, func(a, b Observation) int { return a.Time.Compare(b.Time) })
	c := NewCollector(o)
	for i := range s {
		c.Add(&s[i])
	}
	return c.Report()
}

func login(from int, account string, status int) Observation {
	return Observation{Client: host(from), Method: "POST", Target: "/login", Status: status, Keys: []aforo.KeyValue{aforo.Key("account", account)}}
}

func get(from int, target string, status int) Observation {
	return Observation{Client: host(from), Method: "GET", Target: target, Status: status}
}

func at(target string, o Observation) Observation {
	o.Target = target
	return o
}

func later(d time.Duration, o Observation) Observation {
	o.Time = start.Add(d)
	return o
}

func summary(r *Report) string {
	var lines []string
	for _, f := range r.Findings {
		lines = append(lines, fmt.Sprint(f.Kind, " ", f.Value, " ", f.Addresses, "/", f.Requests))
	}
	return strings.Join(lines, "; ")
}

func TestFindingsInOrdinaryTraffic(t *testing.T) {
	guess := func(s *story) { s.add(28, 10*time.Second, func(i int) Observation { return login(i%14, "ana", 401) }) }
	calm := func(s *story) {
		s.add(60, time.Minute, func(i int) Observation { return later(-30*time.Minute, get(9000+i, "/", 200)) })
	}
	for _, c := range []struct {
		name, want string
		tell       func(*story)
	}{
		{"guessing counts addresses, not lines", "distributed-guessing ana 14/28", guess},
		{"one address that tries often is not distributed", "", func(s *story) {
			s.add(200, time.Second, func(int) Observation { return login(1, "ana", 401) })
		}},
		{"one IPv6 subscriber is one address", "", func(s *story) {
			s.add(20, time.Second, func(i int) Observation {
				o := login(0, "ana", 401)
				o.Client = netip.MustParseAddr(fmt.Sprint("2001:db8::", i))
				return o
			})
		}},
		{"the owner who mistypes during an attack is no part of it", "distributed-guessing ana 14/28", func(s *story) {
			guess(s)
			*s = append(*s, later(100*time.Second, login(99, "ana", 401)), later(110*time.Second, login(99, "ana", 200)))
		}},
		{"a guesser who gets in stays accused", "distributed-guessing ana 14/28", func(s *story) {
			guess(s)
			*s = append(*s, later(time.Hour, login(0, "ana", 200)))
		}},
		{"so does one whose last guess is the right one", "distributed-guessing ana 14/28", func(s *story) {
			guess(s)
			*s = append(*s, later(275*time.Second, login(13, "ana", 200)))
		}},
		{"guessing at a route with no telling name", "distributed-guessing ana 14/15", func(s *story) {
			s.add(15, 40*time.Second, func(i int) Observation { return at("/portal/step", login(i%14, "ana", 401)) })
		}},
		{"a fleet whose token has expired", "", func(s *story) {
			s.add(400, time.Second, func(i int) Observation { return at("/events", login(i%14, "acme", 401)) })
		}},
		{"an office whose sessions have expired", "", func(s *story) {
			s.add(40, time.Second, func(i int) Observation { return at("/orders", login(1, fmt.Sprint("user", i), 401)) })
		}},
		{"a sprayer who meets a plain limit is no office", "spraying 10.0.0.1 1/60", func(s *story) {
			s.add(5, time.Second, func(i int) Observation { return login(1, fmt.Sprint("first", i), 401) })
			s.add(55, time.Second, func(i int) Observation { return later(5*time.Second, login(1, fmt.Sprint("user", i), 429)) })
		}},
		{"an office that meets it is no sprayer", "shared-address 10.0.0.1 1/55", func(s *story) {
			s.add(8, time.Second, func(i int) Observation { return login(1, fmt.Sprint("first", i), []int{401, 200}[i%2]) })
			s.add(55, time.Second, func(i int) Observation { return later(9*time.Second, login(1, fmt.Sprint("user", i), 429)) })
		}},
		{"a flood that straddles two minutes of the clock", "distributed-flood GET /search 100/500", func(s *story) {
			calm(s)
			s.add(500, 120*time.Millisecond, func(i int) Observation { return later(30*time.Second, get(i%100, "/search", 503)) })
		}},
		{"few pages, in order, day and night", "slow-scraping 10.0.0.1 1/150", func(s *story) {
			s.add(150, 29*time.Minute, func(i int) Observation { return get(1, fmt.Sprint("/item/", i), 200) })
		}},
		{"a whole catalog in an afternoon", "slow-scraping 10.0.0.1 1/1500", func(s *story) {
			s.add(1500, 6*time.Second, func(i int) Observation { return get(1, fmt.Sprint("/catalog?page=", i), 200) })
		}},
		{"a comic read over five evenings", "", func(s *story) {
			for day := range 5 {
				s.add(30, time.Minute, func(i int) Observation {
					return later(time.Duration(day)*24*time.Hour, get(1, fmt.Sprint("/strip/", 30*day+i), 200))
				})
			}
		}},
		{"a short, tight retry loop, logged to the second", "retry-loop 10.0.0.1 1/100", func(s *story) {
			for range 10 {
				s.add(10, time.Second, func(int) Observation { return get(1, "/stock", 429) })
			}
		}},
		{"a shared account whose users all learn the new password", "", func(s *story) {
			guess(s)
			s.add(14, time.Minute, func(i int) Observation { return later(time.Hour, login(i, "ana", 200)) })
		}},
		{"an outage is nobody's failure", "", func(s *story) {
			s.add(50, time.Second, func(i int) Observation { return login(i%7, fmt.Sprint("user", i%40/20*i), 500) })
		}},
		{"spraying", "spraying 10.0.0.1 1/40", func(s *story) {
			s.add(40, time.Hour, func(i int) Observation { return login(1, fmt.Sprint("user", i), 401) })
		}},
		{"spraying from across a network", "spraying 10.0.0.0/24 40/40", func(s *story) {
			s.add(40, time.Minute, func(i int) Observation { return login(i, fmt.Sprint("user", i), 401) })
		}},
		{"an office where everyone mistypes", "", func(s *story) {
			s.add(80, time.Second, func(i int) Observation { return login(1, fmt.Sprint("user", i), 401) })
			s.add(80, time.Second, func(i int) Observation { return later(time.Minute, login(1, fmt.Sprint("user", i), 200)) })
		}},
		{"a flood", "distributed-flood GET /search 200/6000", func(s *story) {
			calm(s)
			s.add(6000, 30*time.Millisecond, func(i int) Observation { return get(i%200, fmt.Sprint("/search?q=", i), 200) })
		}},
		{"a crowd that reads one page", "", func(s *story) {
			calm(s)
			s.add(6000, 30*time.Millisecond, func(i int) Observation { return get(i, "/offer", 200) })
		}},
		{"a fleet that always polls", "", func(s *story) {
			s.add(80_000, 60*time.Millisecond, func(i int) Observation { return get(i%100, "/config", 200) })
		}},
		{"scraping in order", "slow-scraping 10.0.0.1 1/500", func(s *story) {
			s.add(500, 5*time.Minute, func(i int) Observation { return get(1, fmt.Sprint("/item/", i), 200) })
		}},
		{"polling with a cache buster", "", func(s *story) {
			s.add(500, 5*time.Minute, func(i int) Observation { return get(1, fmt.Sprint("/feed?_=", i), 200) })
		}},
		{"a crawler is not a scraper", "crawler Googlebot 1/500", func(s *story) {
			s.add(500, 5*time.Minute, func(i int) Observation {
				o := get(1, fmt.Sprint("/item/", i), 200)
				o.UserAgent = "Mozilla/5.0 (compatible; Googlebot/2.1)"
				return o
			})
		}},
		{"a retry loop", "retry-loop 10.0.0.1 1/60", func(s *story) {
			s.add(60, time.Second, func(int) Observation { return get(1, "/stock", 429) })
		}},
		{"five tabs, refused together again and again", "", func(s *story) {
			for range 5 {
				s.add(60, 10*time.Second, func(int) Observation { return get(1, "/inbox", 429) })
			}
		}},
		{"a client cannot ignore a refusal that was only replayed", "", func(s *story) {
			s.add(300, time.Second, func(int) Observation {
				o := get(1, "/stock", 200)
				o.Verdict, o.RetryAfter = aforo.Refused, time.Minute
				return o
			})
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var s story
			c.tell(&s)
			r := s.report(Options{})
			if got := summary(r); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			for _, f := range r.Findings {
				if _, err := policy.Parse("remedy", []byte(f.Policy)); f.Policy != "" && err != nil {
					t.Errorf("%v\n%s", err, f.Policy)
				}
			}
		})
	}
}

func TestOneAddressThatKeepsFailingGetsANote(t *testing.T) {
	var s story
	s.add(200, time.Second, func(int) Observation { return login(1, "ana", 401) })
	if notes := fmt.Sprint(s.report(Options{}).Notes); !strings.Contains(notes, "10.0.0.1 failed 200 times at the account ana") {
		t.Error(notes)
	}
}

func TestNamesRefusedAtALoginAreNotVouchedFor(t *testing.T) {
	var s story
	s.add(30, time.Second, func(i int) Observation { return login(1, fmt.Sprint("user", i), 429) })
	if r := s.report(Options{}); !strings.Contains(fmt.Sprint(r.Findings), "spraying would look the same") {
		t.Error(r.Findings)
	}
}

func TestACrowdAtTheStartOfAShortLogGetsANote(t *testing.T) {
	var s story
	s.add(1200, 40*time.Millisecond, func(i int) Observation { return get(i%200, "/search", 200) })
	if r := s.report(Options{}); !strings.Contains(fmt.Sprint(r.Notes), "GET /search over and over") {
		t.Error(r.Notes)
	}
}

func TestTheRemedyForALimitInShadowStaysInShadow(t *testing.T) {
	var s story
	s.add(5, time.Second, func(i int) Observation {
		o := refusal("api", 1, 10, aforo.Key("api_key", fmt.Sprint("branch", i)))
		o.Status, o.Verdict, o.Checks[0].Shadow = 0, aforo.Allowed, true
		return o
	})
	p, err := policy.Parse("aforo.yaml", []byte("rules: {api: {route: /api/*, by: ip, limit: 60/1m, mode: shadow}}"))
	if err != nil {
		t.Fatal(err)
	}
	found := s.report(Options{Policy: p, RefusalsOnly: true}).Findings
	if len(found) != 1 || !strings.Contains(found[0].Message, "would be refused") || !strings.Contains(found[0].Policy, "mode: shadow") {
		t.Error(found)
	}
}

func journalPolicy(t *testing.T) *policy.Policy {
	p, err := policy.Parse("aforo.yaml", []byte(`
keys: {email: {from: body.email}, api_key: {from: header.Key, secret: true}}
rules:
  api: {route: /api/*, by: ip, limit: 60/1m}
  login:
    route: POST /login
    protects: login
    success: [200]
    limits:
      account: {by: email, limit: 5/1h, count: failures}
      failures: {by: ip, limit: 50/1h, count: failures}
      rate: {by: ip, limit: 10/1m}
      spray: {by: ip, limit: 30/1h, distinct: email}
`))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// refusal is a record of the journal, which stands for count requests.
func refusal(limit string, from int, count int64, keys ...aforo.KeyValue) Observation {
	rule, _, _ := strings.Cut(limit, ".")
	o := Observation{Client: host(from), Count: count, Method: "POST", Target: "/login", Status: 429, Verdict: aforo.Refused, RetryAfter: time.Minute, Keys: keys}
	check := Check{Rule: rule, Limit: limit, Route: "POST /login", Verdict: aforo.Refused, Keys: []aforo.KeyValue{aforo.Key("ip", o.Client.String())}}
	if rule == "api" {
		o.Method, o.Target, check.Route = "GET", "/api/stock", "/api/*"
	} else if limit == "login.account" {
		check.Keys, o.Keys = keys, nil
	}
	o.Checks = []Check{check}
	return o
}

func TestFindingsInFoldedRefusals(t *testing.T) {
	var s story
	s.add(14, time.Minute, func(i int) Observation { return refusal("login.account", i, 3, aforo.Key("email", "ana")) })
	s.add(30, time.Minute, func(i int) Observation {
		return refusal("login.failures", 1000, 1, aforo.Key("email", fmt.Sprint("leak", i)))
	})
	s.add(30, time.Minute, func(i int) Observation {
		return refusal("login.rate", 2000, 1, aforo.Key("email", fmt.Sprint("clerk", i)))
	})
	s.add(5, time.Second, func(i int) Observation {
		return refusal("api", 3000, 10, aforo.Key("api_key", fmt.Sprint("branch", i)))
	})
	s.add(1, 0, func(int) Observation {
		o := refusal("api", 4000, 120)
		o.Last = start.Add(time.Minute)
		return o
	})
	s.add(100, 0, func(i int) Observation { return later(2*time.Hour, refusal("api", 5000+i, 1000)) })
	s = append(s, Observation{Time: start.Add(3 * time.Hour), Count: 7, Verdict: aforo.Refused, Checks: []Check{{Limit: "removed", Verdict: aforo.Refused}}})

	r := s.report(Options{Policy: journalPolicy(t), RefusalsOnly: true})
	const want = "distributed-flood GET /api/stock 100/100000; shared-address 10.0.11.184 1/50; shared-address 10.0.7.208 1/30; " +
		"distributed-guessing ana 14/42; spraying 10.0.3.232 1/30; retry-loop 10.0.15.160 1/120"
	if got := summary(r); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	api := r.Limits["api"]
	if r.Refused != 100_279 || api.Refused != 100_170 || api.Clients != 102 || api.Ordinary != nil || r.Limits["removed"].Refused != 7 {
		t.Errorf("%s %+v", r.Summary(), api)
	}
	var charted int64
	for _, n := range api.Series.Refused {
		charted += n
	}
	if charted != api.Refused || len(api.Series.Refused) != len(r.Series.Refused) || len(r.Series.Refused) > maxPoints {
		t.Errorf("the series %+v does not add up to %d", api.Series, api.Refused)
	}
}

func TestAnAttackOutlastsAFloodOfNewClients(t *testing.T) {
	c := NewCollector(Options{})
	const noise = maxLoad + 20_000
	for i := range noise {
		o := login(0, fmt.Sprint("noise", i), 401)
		o.Client = netip.AddrFrom4([4]byte{10, byte(i), byte(i >> 8), byte(i >> 16)})
		if i < 10 || i >= noise-10 {
			o = login(i%1000, "ana", 401)
		}
		o.Time = start.Add(time.Duration(i) * time.Second)
		c.Add(&o)
		if load := max(c.guessing.accounts.load, c.spraying.sources.load); load > maxLoad+2 {
			t.Fatalf("a table holds %d", load)
		}
	}
	if r := c.Report(); !strings.HasPrefix(summary(r), "distributed-guessing ana 20/20") || !strings.Contains(fmt.Sprint(r.Notes), "forgotten") {
		t.Errorf("%.200s %q", summary(r), r.Notes)
	}
}

func TestTheRemedyNamesALimitOnTheAccountThatIsTooLoose(t *testing.T) {
	var s story
	s.add(14, time.Minute, func(i int) Observation {
		o := login(i, "", 401)
		o.Keys = []aforo.KeyValue{aforo.Key("email", "ana")}
		o.Checks = []Check{{Rule: "login", Limit: "login.account", Route: "POST /login", Keys: o.Keys}}
		return o
	})
	r := s.report(Options{Policy: journalPolicy(t)})
	if len(r.Findings) != 1 || !strings.HasPrefix(r.Findings[0].Remedy, "login.account (5/1h") {
		t.Error(r.Findings)
	}
}

func TestNamesRefusedByALimitOnSprayingAreNoOffice(t *testing.T) {
	var s story
	s.add(30, time.Second, func(i int) Observation {
		return refusal("login.spray", 1, 1, aforo.Key("email", fmt.Sprint("leak", i)))
	})
	if got := summary(s.report(Options{Policy: journalPolicy(t), RefusalsOnly: true})); got != "spraying 10.0.0.1 1/30" {
		t.Error(got)
	}
}
