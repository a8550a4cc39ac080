package scaffold_test

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/audit"
	"github.com/aforo-go/aforo/internal/openapi"
	"github.com/aforo-go/aforo/internal/scaffold"
	"github.com/aforo-go/aforo/policy"
)

func parse(t testing.TB, d *scaffold.Draft) *policy.Policy {
	t.Helper()
	p, err := policy.Parse("aforo.yaml", []byte(d.String()))
	if err != nil {
		t.Fatalf("%v\n%s", err, d)
	}
	return p
}

func draft(t testing.TB, file string) *scaffold.Draft {
	t.Helper()
	ops, err := openapi.Read(file)
	if err != nil {
		t.Fatal(err)
	}
	return scaffold.FromOperations(filepath.Base(file), ops)
}

// protections gives each route's purpose, the sources of its first limit's key, and its successes.
func protections(p *policy.Policy) map[string]string {
	got := map[string]string{}
	for _, r := range p.Rules {
		words := []string{string(r.Protects)}
		if k := p.Key(r.Limits[0].By[0]); k != nil {
			words = append(words, k.From...)
		}
		for _, status := range r.Success {
			words = append(words, fmt.Sprint(status))
		}
		for _, route := range r.Routes {
			got[route] = strings.TrimSpace(strings.Join(words, " "))
		}
	}
	return got
}

// sender returns a function that gives the status of "METHOD TARGET [BODY]" through the policy, before an application that answers status.
func sender(t *testing.T, p *policy.Policy, status int) func(address int, request string) int {
	limiter, err := aforo.New(p, aforo.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { limiter.Close() })
	handler := limiter.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
	return func(address int, request string) int {
		parts := strings.SplitN(request+" ", " ", 3)
		body := strings.TrimSpace(parts[2])
		r, w := httptest.NewRequest(parts[0], parts[1], strings.NewReader(body)), httptest.NewRecorder()
		r.RemoteAddr = fmt.Sprintf("192.0.2.%d:1", address)
		if strings.HasPrefix(body, "{") {
			r.Header.Set("Content-Type", "application/json")
		} else if body != "" {
			r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		}
		handler.ServeHTTP(w, r)
		return w.Code
	}
}

func TestDescriptionsBecomeSoundPolicies(t *testing.T) {
	for _, c := range []struct {
		file     string
		want     map[string]string
		errors   int
		todo     string
		ordinary []string // the first is a login
		guesses  int      // that reach it, if not 10
	}{
		{
			file: "tienda.yaml",
			want: map[string]string{
				"/*":                            "header.X-Llave",
				"POST /api/v1/iniciar-sesión":   "login body.usuario 204",
				"POST /api/v1/codigo/verificar": "otp body.celular",
				"POST /api/v1/codigo/enviar":    "message body.celular",
				"POST /api/v1/recuperar-clave":  "message body.correo",
				"POST /api/v1/contacto":         "message",
				"POST /api/v1/usuarios":         "signup",
				"GET /api/v1/productos":         "search",
			},
			todo: "region",
			ordinary: []string{
				"POST /api/v1/iniciar-sesi%C3%B3n usuario=ana&contrase%C3%B1a=x",
				`POST /api/v1/codigo/enviar {"celular":"300 123 4567"}`,
				`POST /api/v1/codigo/verificar {"celular":"+573001234567","codigo":123456}`,
				`POST /api/v1/contacto {"mensaje":"hola"}`,
				"GET /api/v1/productos",
			},
		},
		{
			file: "saas.yaml",
			want: map[string]string{
				"/*":                                    "",
				"POST /{version}/sessions":              "login body.data.attributes.email 201",
				"POST /oauth/token?grant_type=password": "login body.username 200",
				"POST /{version}/users/{userId}/2fa/verify": "otp param.userId",
				"POST /{version}/password/forgot":           "message body.email body.phoneNumber",
				"POST /{version}/password/reset":            "",
				"POST /{version}/onboarding":                "signup",
				"POST /{version}/assistant":                 "paid header.Authorization",
				"POST /{version}/documents/search":          "search",
			},
			todo: "resolver",
			ordinary: []string{
				`POST /v1/sessions {"data":{"attributes":{"email":"ana@example.com","password":"x"}}}`,
				"POST /oauth/token grant_type=refresh_token&refresh_token=abc",
				"POST /oauth/token grant_type=password&username=ana&password=x",
				`POST /v2/password/forgot {"phoneNumber":"+14155550123"}`,
				`POST /v2/password/forgot {"email":"ana@example.com","phoneNumber":null}`,
				`POST /v2/password/forgot {"email":"ana@example.com","phoneNumber":""}`,
				`POST /v2/password/reset {"token":"abc","newPassword":"x"}`,
				`POST /v2/users/7/2fa/verify {"token":"123456"}`,
				`POST /v2/assistant {"prompt":"hello"}`,
			},
		},
		{
			file: "defaults.yaml",
			want: map[string]string{
				"/*":                  "",
				"POST /users/sign_in": "login body.email body.username",
				"POST /form/signin":   "login query.userName",
				"POST /login/sms":     "message body.phone",
			},
			todo: "list in success",
			ordinary: []string{
				`POST /users/sign_in.json {"username":"Ana Ruiz","email":"","password":"x"}`,
				"POST /form/signin?userName=ana&password=x",
			},
			guesses: 30,
		},
		{
			file: "legacy.json",
			want: map[string]string{
				"/*":                               "",
				"POST /token":                      "login body.username 200",
				"GET /user/login":                  "login query.username",
				"POST /admin/login":                "login basic.user",
				"POST /sso/signin":                 "login",
				"POST /accounts/{accountId}/login": "login body.user[email]",
			},
			errors: 1,
			todo:   "what names the account in POST /sso/signin",
			ordinary: []string{
				"POST /token username=ana&password=x", "GET /user/login", "POST /admin/login", `POST /sso/signin {"who":"ana"}`,
				"POST /accounts/7/login account=acme&user%5Bemail%5D=ana@example.com",
			},
		},
	} {
		t.Run(c.file, func(t *testing.T) {
			d := draft(t, "testdata/"+c.file)
			p := parse(t, d)
			if got := protections(p); !maps.Equal(got, c.want) {
				t.Errorf("got %q\nwant %q", got, c.want)
			}
			report := audit.Check(p, audit.Middleware, time.Now())
			if report.Count(audit.Error) != c.errors || report.Count(audit.Warning) != 0 {
				t.Errorf("want %d errors and no warning, got %+v", c.errors, report.Findings)
			}
			if todos := fmt.Sprint(scaffold.Todos(d.String())); !strings.Contains(todos, c.todo) {
				t.Errorf("%q is not among what is left to do: %s", c.todo, todos)
			}
			send := sender(t, p, http.StatusOK)
			for _, request := range c.ordinary {
				if status := send(1, request); status != http.StatusOK {
					t.Errorf("%s got %d", request, status)
				}
			}
			guess, guesses := sender(t, p, http.StatusUnauthorized), 0
			for address := range 40 {
				if guess(address, c.ordinary[0]) == http.StatusUnauthorized {
					guesses++
				}
			}
			if want := cmp.Or(c.guesses, 10); guesses != want {
				t.Errorf("%d guesses from 40 addresses reached the application, want %d", guesses, want)
			}
		})
	}
}

func TestWhatIsLeftToFillInIsSpelledOut(t *testing.T) {
	for want, d := range map[string]*scaffold.Draft{
		"account: {from: body.identifier, missing: address}": draft(t, "testdata/flows.json"),
		"Each new body.otpId gets fresh guesses":             sketch(t, "POST /otp/verify otpId! code!"),
		"fills two sources of account differently gets 400":  sketch(t, "POST /login email username password!"),
	} {
		if todos := fmt.Sprint(scaffold.Todos(d.String())); !strings.Contains(todos, want) {
			t.Errorf("%q is not among %s", want, todos)
		}
	}
}

func TestSchemasOfLikeNameAreAHintAndNoMore(t *testing.T) {
	p := parse(t, draft(t, "testdata/flows.json"))
	if len(p.Keys) != 1 || p.Keys[0].From[0] != "header.X-Api-Key" {
		t.Errorf("want the API key alone, got %+v", p.Keys)
	}
}

func TestEachChoiceOfPresetsPassesCheck(t *testing.T) {
	for choice := 1; choice < 1<<len(scaffold.Presets); choice++ {
		var names []string
		for i, name := range scaffold.Presets {
			if choice>>i&1 == 1 {
				names = append(names, name)
			}
		}
		d, err := scaffold.FromPresets(names)
		if err != nil {
			t.Fatal(err)
		}
		p := parse(t, d)
		if r := audit.Check(p, audit.Middleware, time.Now()); r.Count(audit.Error)+r.Count(audit.Warning) > 0 || len(p.Rules) != len(names)+1 {
			t.Errorf("%v: %d rules, %+v", names, len(p.Rules), r.Findings)
		}
	}
}

func TestADescriptionsTextStaysText(t *testing.T) {
	file := filepath.Join(t.TempDir(), "api.json")
	body := `{"content": {"application/json": {"schema": {"properties": {%q: {}, "password": {}}}}}}`
	text := `{"openapi": "3.0.0", "paths": {
		"/a\nmode: shadow/login": {"post": {}},
		"/b,c]'\"/login": {"post": {"requestBody": ` + fmt.Sprintf(body, "email}, x: {#") + `}},
		"/d/login": {"post": {"requestBody": ` + fmt.Sprintf(body, "email\nmode: shadow") + `}}}}`
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	p := parse(t, draft(t, file))
	if got := protections(p)[`POST /b,c]'"/login`]; p.Mode != "" || got != "login" {
		t.Errorf("mode %q, protection %q", p.Mode, got)
	}
}

func BenchmarkLargeDescription(b *testing.B) {
	for _, n := range []int{1000, 4000, 16000} {
		b.Run(fmt.Sprint(n, " paths"), func(b *testing.B) {
			var paths, schemas strings.Builder
			for i := range n {
				fmt.Fprintf(&paths, "  /r%da/%s: {post: {requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/S%[1]d'}}}}}}\n",
					i, []string{"login", "search", "items", "orders"}[i%4])
				fmt.Fprintf(&schemas, "    S%d: {properties: {email: {}, password: {}, a: {$ref: '#/components/schemas/S%d'}, b: {$ref: '#/components/schemas/S%d'}}}\n",
					i, (i+1)%n, (i*7)%n)
			}
			file := filepath.Join(b.TempDir(), "api.yaml")
			if err := os.WriteFile(file, []byte("openapi: 3.0.0\npaths:\n"+paths.String()+"components:\n  schemas:\n"+schemas.String()), 0o600); err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				audit.Check(parse(b, draft(b, file)), audit.Middleware, time.Now())
			}
		})
	}
}
