package doortest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/binarytest"
	"github.com/aforo-go/aforo/internal/testkit"
)

func TestMain(m *testing.M) { binarytest.Main(m) }

// Every 127.x.x.x address is this machine, so clients can differ by address.
const (
	token = "a-token-for-tests"
	cdn   = "127.0.0.9"
)

const sitePolicy = `
trusted_proxies: [127.0.0.1, ` + cdn + `]
keys:
  api_key: {from: header.X-API-Key, secret: true}
  user:    {from: basic.user}
  email:   {from: body.email, as: email}
  tenant:  {from: header.Host}
rules:
  tenant:  {route: /tenant, by: tenant, limit: 1/1h}
  remove:  {route: DELETE /item, by: ip, limit: 0/1h}
  search:  {route: GET /search, by: ip, limit: 2/1h}
  order:   {route: POST /order, by: ip, limit: 1/1h}
  shop:    {route: shop.test/cart, by: ip, limit: 1/1h}
  brief:   {route: /brief, by: ip, limit: 1/2s}
  closed:  {route: /closed, by: ip, limit: 0/1h}
  member:  {route: /member, require: user, by: user, limit: 1/1h}
  upload:  {route: /upload, by: email, limit: 5/1h}
  api:
    route: /api/*
    require: api_key
    limits:
      key:     {by: api_key, limit: 2/1h}
      address: {by: ip, limit: 5/1h}
  login:
    route: POST /login
    protects: login
    success: [200]
    limits:
      account: {by: email, limit: 1/1h, count: failures}
      address: {by: ip, limit: 3/1h}
`

// site is an application and an aforo with every door open.
type site struct {
	app   string
	aforo *binarytest.Process
	token string // that proxies are given
}

// application answers with the headers that it got.
func application(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/forbidden" {
		http.Error(w, "the application's own refusal", http.StatusForbidden)
		return
	}
	body, _ := io.ReadAll(r.Body)
	if r.Header.Get("Access-Control-Request-Method") != "" && len(body) == 0 {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	r.Header.Set("Body", string(body))
	r.Header.Set("Target", r.RequestURI)
	_ = json.NewEncoder(w).Encode(r.Header)
}

func newSite(t *testing.T, policy, token string, args ...string) *site {
	t.Helper()
	app := httptest.NewServer(http.HandlerFunc(application))
	t.Cleanup(app.Close)
	args = append(args, "--upstream", app.URL, "--decide", "127.0.0.1:0", "--envoy", "127.0.0.1:0", "--decide-token", token)
	return &site{app: app.URL, aforo: binarytest.Serve(t, policy, args...), token: token}
}

func hostOf(url string) string {
	_, host, _ := strings.Cut(url, "://")
	return host
}

var proxies = []string{"nginx", "traefik", "caddy"}

// proxy runs a proxy on its files under deploy/, with only addresses changed,
// and returns its URL. nginxExtra goes into nginx's server block.
func (s *site) proxy(t *testing.T, name string, nginxExtra ...string) string {
	t.Helper()
	dir, port := t.TempDir(), testkit.FreePort(t)
	address := "127.0.0.1:" + port
	addresses := strings.NewReplacer(
		"127.0.0.1:3000", hostOf(s.app), "127.0.0.1:8080", hostOf(s.aforo.URL), "127.0.0.1:9281", hostOf(s.aforo.Listener("decide")),
		"listen 8000;", "listen "+address+";"+strings.Join(nginxExtra, "\n"), `":8000"`, `"`+address+`"`, ":8000 {", ":"+port+" {",
		"trustedIPs: []", "trustedIPs: ["+cdn+"]",
	)
	write := func(file, text string) {
		if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	files, _ := filepath.Glob(filepath.Join("..", "..", "deploy", name, "*"))
	for _, file := range files {
		write(filepath.Base(file), addresses.Replace(read(t, file)))
	}
	var cmd *exec.Cmd
	switch name {
	case "nginx":
		if s.token != "" {
			write("aforo-token.conf", `proxy_set_header Aforo-Token "`+s.token+`";`)
		}
		write("nginx.conf", `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
			http { access_log off; client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
			uwsgi_temp_path tmp; scgi_temp_path tmp; include site.conf; }`)
		cmd = exec.Command("nginx", "-e", "stderr", "-p", dir, "-c", filepath.Join(dir, "nginx.conf"))
	case "traefik":
		cmd = exec.Command("traefik", "--configFile", "traefik.yaml")
	case "caddy":
		write("Main", "{\n\tadmin off\n\tdefault_bind 127.0.0.1\n}\nimport Caddyfile\n")
		cmd = exec.Command("caddy", "run", "--adapter", "caddyfile", "--config", "Main")
	}
	cmd.Dir = dir
	cmd.Env = []string{"HOME=" + dir, "AFORO_DECIDE_TOKEN=" + s.token}
	run(t, cmd)
	await(t, "http://"+address+"/ready")
	return "http://" + address
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// run starts a program that is stopped when the test ends.
func run(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("output of %s:\n%s", cmd.Args[0], &output)
		}
	})
}

// await waits for an answer. Traefik answers 404 until it has read its routes.
func await(t *testing.T, url string) {
	t.Helper()
	for end := time.Now().Add(30 * time.Second); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		if r, err := http.Get(url); err == nil {
			r.Body.Close()
			if r.StatusCode != http.StatusNotFound {
				return
			}
		}
	}
	t.Fatalf("%s does not answer", url)
}

// request is what a client at the address from sends.
type request struct {
	from, method, host, path, body string
	headers                        []string // names and values
}

func (r request) header() http.Header {
	h := http.Header{}
	for i := 0; i < len(r.headers); i += 2 {
		h.Add(r.headers[i], r.headers[i+1])
	}
	return h
}

type reply struct {
	status int
	header http.Header
	body   string
}

func dialer(from string) *net.Dialer {
	return &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(cmp.Or(from, "127.0.0.2"))}}
}

func send(t *testing.T, url string, r request) reply {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), r.method, url+r.path, strings.NewReader(r.body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header, req.Host = r.header(), r.host
	if req.Header.Get("Transfer-Encoding") != "" {
		req.TransferEncoding = []string{"chunked"}
	}
	transport := &http.Transport{DialContext: dialer(r.from).DialContext}
	defer transport.CloseIdleConnections()
	res, err := transport.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		t.Fatal(err)
	}
	return reply{res.StatusCode, res.Header, string(body)}
}

// expect sends r once for each status, and returns the last reply.
func expect(t *testing.T, url string, r request, statuses ...int) (got reply) {
	t.Helper()
	for i, want := range statuses {
		if got = send(t, url, r); got.status != want {
			t.Errorf("%+v, time %d: status %d, want %d: %.300s", r, i+1, got.status, want, got.body)
		}
	}
	return got
}

func (r reply) contains(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.body, text) {
			t.Errorf("the body lacks %q: %s", text, r.body)
		}
	}
}

// has checks pairs of names and values. Each header must appear once, or for "" not at all.
func (r reply) has(t *testing.T, headers ...string) {
	t.Helper()
	for i := 0; i < len(headers); i += 2 {
		got, want := r.header.Values(headers[i]), headers[i+1]
		if want == "" && got != nil || strings.Join(got, "|") != want {
			t.Errorf("%s is %q, want %q", headers[i], got, want)
		}
	}
}
