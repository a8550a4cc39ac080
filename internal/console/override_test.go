package console

import (
	"encoding/json"
	"net/url"
	"testing"

	"github.com/aforo-go/aforo/internal/testkit"
	"github.com/aforo-go/aforo/policy"
)

func (f *fixture) inspect(keys ...Key) []Counter {
	var a Answer
	body := string(testkit.Must(json.Marshal(Question{Keys: keys})))
	if err := json.Unmarshal(f.call("POST", inspectPath, body, "Authorization", "Bearer "+token).Body.Bytes(), &a); err != nil {
		panic(err)
	}
	return a.Counters
}

func TestAPastedOverrideLetsInItsKeyAndNoOther(t *testing.T) {
	const keys = `
keys:
  name:    {from: query.name, as: exact}
  email:   {from: query.email, as: email}
  api_key: {from: query.key, secret: true}
rules:
  only:
    route: /*
    limits:
      it: `
	type example struct {
		limit, from, query string
		keys               []Key
	}
	examples := []example{
		{"{by: ip, limit: 2/1h}", "192.0.2.1", "", []Key{{"ip", "192.0.2.1"}}},
		{"{by: ip, limit: 0/1h}", "2001:db8::1", "", []Key{{"ip", "2001:db8::1"}}},
		{"{by: network, limit: 2/1h}", "192.0.2.1", "", []Key{{"network", "192.0.2.0/24"}}},
		{"{by: path, limit: 2/1h}", "192.0.2.1", "", []Key{{"path", "/a"}}},
		{"{by: api_key, limit: 1/1h, burst: 2}", "192.0.2.1", "key=Hush", []Key{{"api_key", "Hush"}}},
		{"{by: [api_key, email], limit: 2/1h}", "192.0.2.1", "", []Key{{"ip", "192.0.2.1"}}}, // both are missing
		{"{by: [email, ip], limit: 2/1h}", "192.0.2.1", "email=A%2Bb@x.test", []Key{{"email", "a@x.test"}, {"ip", "192.0.2.1"}}},
		{"{by: email, concurrent: 2}", "192.0.2.1", "email=a@x.test", []Key{{"email", "a@x.test"}}},
		{"{by: email, backoff: {after: 1, start: 1m, max: 5m}}", "192.0.2.1", "email=a@x.test", []Key{{"email", "a@x.test"}}},
	}
	for _, name := range []string{`"]}, limits: {only: unlimited} #`, "null", "007", `a\b 'c' ${HOME} *d &e`, "año 😀 a\u202eb\u00a0c\U000e0041", "“quoted”"} {
		examples = append(examples, example{"{by: name, limit: 2/1h}", "192.0.2.1", "name=" + url.QueryEscape(name), []Key{{"name", name}}})
	}
	for _, e := range examples {
		t.Run(e.limit+e.query, func(t *testing.T) {
			text := keys + e.limit + "\n"
			f := newFixture(t, text)
			testkit.Equal(t, "allowed at first", f.spend(3, e.from, "GET", "/a?"+e.query), false)
			paste := f.inspect(e.keys...)[0].Paste
			p, err := policy.Parse("aforo.yaml", []byte(text+paste))
			if err != nil {
				t.Fatal(paste, err)
			}
			testkit.Equal(t, "reload", f.limiter.Reload(p), nil)
			testkit.Equal(t, "allowed with\n"+paste, f.spend(1, e.from, "GET", "/a?"+e.query), true)
			testkit.Equal(t, "another allowed", f.spend(3, "198.51.100.1", "GET", "/b?name=b&email=b@x.test&key=b"), false)
		})
	}
}

func TestAnOverrideStartsFromTheOneInForce(t *testing.T) {
	f := newFixture(t, shop+"overrides: {office: {when: {ip: [192.0.2.0/24]}, limits: {catalog.address: 100/1m}}}")
	c := f.inspect(Key{"ip", "192.0.2.1"})[0]
	testkit.Equal(t, "override", c.Override, "office")
	testkit.Contains(t, c.Paste, "limits: {catalog.address: 200/1m}")
	testkit.Equal(t, "override for everyone", f.inspect()[0].Paste, "")
}
