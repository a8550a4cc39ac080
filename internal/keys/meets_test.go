package keys

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aforo-go/aforo/internal/route"
)

func TestMethodsAndConditionsAreMetHoweverSpelt(t *testing.T) {
	for _, c := range []struct {
		pattern, method, query, body string
		ok, exact                    bool
	}{
		{"GET /", "HEAD", "", "", true, true},
		{"GET /", "POST", "", "a=1", false, false},
		{"PUT /", "POST", "", "_method=put", true, false},
		{"POST /", "POST", "", "_method=put", true, false},
		{"/?g=p", "POST", "", "g=p", true, true},
		{"/?g=p", "POST", "g=r", "g=p", true, false},
		{"/?g=p", "POST", "", "g=r", false, false},
	} {
		p, _ := route.Parse(c.pattern)
		r := httptest.NewRequest(c.method, "/", strings.NewReader(c.body))
		r.Header.Set("Content-Type", form)
		in := &Input{Method: c.method, Query: c.query, Header: r.Header, HTTP: r}
		if ok, _ := in.Meets(&p); ok != c.ok || in.MeetsExactly(&p) != c.exact {
			t.Errorf("%+v: met %v", c, ok)
		}
	}
}
