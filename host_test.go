package aforo_test

import (
	"testing"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/policy"
)

func TestARequestsHostIsAKey(t *testing.T) {
	p, err := policy.Parse("p.yaml", []byte("keys: {site: {from: header.Host}}\nrules: {r: {by: site, limit: 1/1h}}"))
	if err != nil {
		t.Fatal(err)
	}
	l, err := aforo.New(p, aforo.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	for i, host := range []string{"a.test", "b.test", "a.test"} {
		if d, err := l.Decide(t.Context(), aforo.Request{Rule: "r", Host: host}); err != nil || d.Allowed != (i < 2) {
			t.Errorf("request %d, to %s: allowed is %v, error %v", i, host, d.Allowed, err)
		}
	}
}
