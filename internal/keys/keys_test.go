package keys

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/aforo-go/aforo/policy"
)

const form, parts = "application/x-www-form-urlencoded", "multipart/form-data; boundary=XyZ"

// outcome returns the canonical value, or the fault's status.
func outcome(t *testing.T, p policy.Policy, in *Input) string {
	r, err := NewReader(&p)
	if err != nil {
		t.Fatal(err)
	}
	var out []byte
	raw, _, f := r.Key("").Read(in)
	if f == nil {
		out, f = r.Key("").Append(nil, raw)
	}
	if f != nil {
		return strconv.Itoa(f.Status)
	}
	return string(out)
}

func posted(t *testing.T, contentType, body string) string {
	r := httptest.NewRequest("POST", "/", strings.NewReader(body))
	r.Header.Set("Content-Type", contentType)
	in := &Input{Method: "POST", Header: r.Header, HTTP: r, MaxBody: 300}
	key := policy.Key{From: []string{"body.u"}, As: []policy.Form{policy.AsEmail, policy.AsPhone}, Region: "CO"}
	got := outcome(t, policy.Policy{Keys: []policy.Key{key}}, in)
	if cleanup := in.Cleanup(); cleanup != nil {
		defer cleanup()
	}
	in.Reset()
	if back, err := io.ReadAll(r.Body); err != nil || string(back) != body {
		t.Errorf("body came back as %q, %v", back, err)
	}
	return got
}

func TestBodyGivesOneValueOrAFault(t *testing.T) {
	part := "--XyZ\r\nContent-Disposition: form-data; name=\"u\"\r\n\r\na\r\n"
	file := "--XyZ\r\nContent-Disposition: form-data; name=\"f\"; filename=\"f\"\r\n\r\n" + strings.Repeat("x", 999) + "\r\n"
	for _, c := range [][3]string{
		{form, "u=A%2Bt@x.test+", "a@x.test"}, {form, `{"u":"Ａ"}`, "a"}, {"text/plain", `{"u":1e1}`, "10"},
		{form, "u=300+123+4567", "+573001234567"}, {form, "u=a&u=a", "a"}, {form, "u=a&U=b", "400"},
		{form, "u[]=a", "400"}, {form, "u=a&x=1;u=b", "400"}, {form, "u=a@x,b@y", "400"},
		{form, strings.Repeat("x", 301), "413"}, {"text/xml", "<u/>", "415"},
		{"application/json", `{"u":"a"}{}`, "400"}, {"application/json", `{"u":"a","u":"b"}`, "400"},
		{parts, file + part + "--XyZ--\r\n", "a"}, {parts, part + "--XyZ--\r\n" + part, "400"},
	} {
		if got := posted(t, c[0], c[1]); got != c[2] {
			t.Errorf("%.60q: got %q, want %q", c[1], got, c[2])
		}
	}
}

func FuzzBodyComesBackIntact(f *testing.F) {
	f.Add(form, `{"u":"a"}`)
	f.Add(parts, "--XyZ\r\nContent-Disposition: form-data; name=u\r\n\r\na\r\n--XyZ--")
	f.Fuzz(func(t *testing.T, contentType, body string) { posted(t, contentType, body) })
}

func TestClaimCountsOnlyWhileItsTokenVerifies(t *testing.T) {
	t.Setenv("SECRET", "right")
	p := policy.Policy{JWT: &policy.JWT{SecretEnv: "SECRET"}, Keys: []policy.Key{{From: []string{"jwt.sub"}}}}
	for _, c := range []struct {
		secret, want string
		now          int64
	}{{"right", "ana", 99}, {"right", "", 100}, {"wrong", "", 99}} {
		text, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"sub": "ana", "exp": 100}).SignedString([]byte(c.secret))
		if got := outcome(t, p, &Input{Header: http.Header{"Authorization": {"bearer " + text}}, Now: time.Unix(c.now, 0)}); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestClientIsTheNearestUntrustedAddress(t *testing.T) {
	x, _ := NewProxies(&policy.Policy{TrustedProxies: []string{"10.0.0.2"}})
	for _, c := range [][3]string{
		{"203.0.113.9", "192.0.2.1", "203.0.113.9"}, {"10.0.0.2", "192.0.2.1:5001", "192.0.2.1"},
		{"10.0.0.2", "192.0.2.66|10.8.0.7", "10.8.0.7"}, {"10.0.0.2", "192.0.2.66, junk", "10.0.0.2"},
	} {
		if got := x.Client(netip.MustParseAddr(c[0]), http.Header{"X-Forwarded-For": strings.Split(c[1], "|")}); got.String() != c[2] {
			t.Errorf("%v: got %v", c, got)
		}
	}
}
