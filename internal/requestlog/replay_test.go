package requestlog

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/tidwall/gjson"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/accesslog"
	"github.com/aforo-go/aforo/internal/binarytest"
	"github.com/aforo-go/aforo/internal/replay"
	"github.com/aforo-go/aforo/internal/testkit"
	"github.com/aforo-go/aforo/policy"
)

func TestMain(m *testing.M) { binarytest.Main(m) }

const shop = `
trusted_proxies: [127.0.0.1]
keys:
  email:   {from: body.email, as: email}
  api_key: {from: [header.X-API-Key, query.key], secret: true}
  hook:    {from: param.hook, secret: true}
rules:
  quick: {route: GET /quick, by: ip, limit: 1/100ms, burst: 2}
  hooks: {route: "/hooks/{hook}", by: hook, limit: 12/1h}
  login:
    route: POST /login
    protects: login
    success: [200]
    limits:
      account: {by: email, limit: 8/1h, count: failures}
      address: {by: ip, limit: 40/1h, count: failures}
      spray:   {by: ip, limit: 4/1h, distinct: email, action: challenge}
  chat:
    route: POST /chat
    require: api_key
    cost: {reserve: body.max_tokens, default: 10, settle: header.Cost}
    limits:
      tokens: {by: api_key, limit: 700/1h, count: cost}
      watch:  {by: ip, limit: 3/1h, mode: shadow}
  contact: {route: POST /contact, form: {page: /contact, honeypot: website}, by: ip, limit: 5/1h}
  export: {cost: 1, by: all, limit: 100/1h, count: cost}
  sms:
    success: [200]
    cost: {default: 5, settle: header.Cost}
    limits:
      failures: {by: email, limit: 3/1h, count: failures}
      bill:     {by: all, limit: 100/1h, count: cost}
`

func application(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/login" && r.FormValue("password") != "hush-right" {
		w.WriteHeader(http.StatusUnauthorized)
	} else if cost := r.FormValue("spend"); cost == "0" {
		w.WriteHeader(http.StatusUnprocessableEntity)
	} else if cost != "" {
		w.Header().Set("Cost", cost)
	}
}

func send(client *http.Client, method, url, body string, headers ...string) (int, []byte) {
	req := testkit.Must(http.NewRequest(method, url, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	res, err := client.Do(req)
	if err != nil {
		panic(err)
	}
	defer res.Body.Close()
	return res.StatusCode, testkit.Must(io.ReadAll(res.Body))
}

// replayed checks that each line gets the verdict that it had, and returns the lines' statuses.
func replayed(t *testing.T, log string) (statuses []int, verdicts map[string]int) {
	t.Helper()
	verdicts = map[string]int{}
	testkit.Must(replay.Run(t.Context(), []string{log}, replay.Options{
		Policy: testkit.Must(policy.Parse("shop.yaml", []byte(shop))),
		Decided: func(e *accesslog.Entry, d aforo.Decision) {
			live := e.Decision
			statuses = append(statuses, e.Status)
			verdicts[strings.TrimSpace(live.Verdict+" "+live.Limit)]++
			if d.Verdict.String() != live.Verdict || !d.Allowed && d.Limit != live.Limit {
				t.Errorf("request %d, %s %v: %s %s live, %s %s replayed", len(statuses), e.Target, e.Fields, live.Verdict, live.Limit, d.Verdict, d.Limit)
			}
		},
	}))
	return statuses, verdicts
}

func TestReplayingTheGatewaysLogGivesTheLiveVerdicts(t *testing.T) {
	app := httptest.NewServer(http.HandlerFunc(application))
	defer app.Close()
	log := filepath.Join(t.TempDir(), "access.log")
	p := binarytest.Serve(t, shop, "--upstream", app.URL, "--access-log", log)

	owner, stranger := &http.Client{Jar: testkit.Must(cookiejar.New(nil))}, &http.Client{}
	random := rand.New(rand.NewPCG(1, 2))
	var live []int
	do := func(client *http.Client, method, target, body string, headers ...string) int {
		from := []string{"X-Forwarded-For", []string{"192.0.2.1", "192.0.2.2", "2001:db8::1", "2001:db8::2"}[random.IntN(4)]}
		status, _ := send(client, method, p.URL+target, body, append(from, headers...)...)
		live = append(live, status)
		return status
	}
	logIn := func(client *http.Client, user int, password string) int {
		return do(client, "POST", "/login", fmt.Sprintf("email=User%d@x.test&password=hush-%s", user, password))
	}
	logIn(owner, 0, "right")
	for range 10 {
		logIn(stranger, 0, "wrong")
	}
	if a, b := logIn(stranger, 0, "right"), logIn(owner, 0, "right"); a != 429 || b != 200 {
		t.Fatalf("a stranger got %d, and the known device %d", a, b)
	}
	for range 600 {
		switch n := random.IntN(3); random.IntN(10) {
		case 0:
			logIn(owner, 0, []string{"right", "right", "wrong"}[n])
		case 1, 2:
			logIn(stranger, random.IntN(6), []string{"right", "wrong", "wrong"}[n])
		case 3:
			do(stranger, "POST", "/login", []string{"", "email=a@x.test&email=b@x.test", "email=nonsense"}[n])
		case 4, 5:
			do(stranger, "POST", fmt.Sprint("/chat?key=hush-", n), fmt.Sprintf("max_tokens=%d&spend=%d", random.IntN(90), 15*random.IntN(5)))
		case 6:
			do(stranger, "POST", "/chat", []string{"max_tokens=9999", "max_tokens=lots", ""}[random.IntN(3)], "X-API-Key", []string{"", "hush-0", "hush-9"}[n])
		case 7:
			do(stranger, "GET", fmt.Sprintf([]string{"/hooks/hush-%d", "/Hooks//hush-%d/"}[random.IntN(2)], n), "")
		case 8:
			do(stranger, "GET", "/quick?password=hush", "")
		case 9:
			do(stranger, "POST", "/contact", "website=spam")
		}
	}
	p.Stop()

	logged, verdicts := replayed(t, log)
	if !slices.Equal(logged, live) {
		t.Errorf("statuses logged:\n%v\nand received:\n%v", logged, live)
	}
	for _, want := range []string{
		"allowed", "refused login.account", "challenged login.spray", "invalid login.account", "refused chat.tokens",
		"invalid chat.tokens", "unauthorized chat.require", "refused hooks", "caught contact.form",
	} {
		if verdicts[want] == 0 {
			t.Errorf("the traffic never met %q, only %q", want, slices.Sorted(maps.Keys(verdicts)))
		}
	}
	for line := range strings.Lines(string(testkit.Must(os.ReadFile(log)))) {
		if strings.Contains(line, "hush") {
			t.Fatal("a secret is in the log:", line)
		}
	}
}

func TestTheDecisionAPIIsLoggedWithItsSettlements(t *testing.T) {
	log := filepath.Join(t.TempDir(), "access.log")
	p := binarytest.Serve(t, shop, "--decide", "127.0.0.1:0", "--access-log", log)
	api := p.Listener("decide")
	for n := range 30 {
		_, answer := send(http.DefaultClient, "POST", api+"/v1/check", `{"rule":"sms","keys":{"email":"u`+strconv.Itoa(n%2)+`@x.test"}}`)
		if ticket := gjson.GetBytes(answer, "ticket").Str; ticket != "" && n != 2 { // one is never settled
			send(http.DefaultClient, "POST", api+"/v1/settle", fmt.Sprintf(`{"ticket":%q,"success":%t,"cost":8}`, ticket, n%2 == 0))
		}
	}
	send(http.DefaultClient, "GET", api+"/v1/auth/caddy", "", "Aforo-Method", "GET", "Aforo-Target", "/hooks/hush", "Aforo-Peer", "192.0.2.1")
	p.Stop()

	statuses, verdicts := replayed(t, log)
	if len(statuses) != 31 || verdicts["refused sms.failures"] == 0 || verdicts["refused sms.bill"] == 0 || verdicts["allowed"] != 14 {
		t.Errorf("%d lines: %v", len(statuses), verdicts)
	}
	if text := string(testkit.Must(os.ReadFile(log))); !strings.Contains(text, `"cost":5,"settled":8,"result":"failed"`) {
		t.Error(text)
	}
}

func TestEnvoysQuestionsAreLoggedWithAllTheirRules(t *testing.T) {
	log := filepath.Join(t.TempDir(), "access.log")
	p := binarytest.Serve(t, shop, "--envoy", "127.0.0.1:0", "--access-log", log)
	conn := testkit.Must(grpc.NewClient(strings.TrimPrefix(p.Listener("envoy"), "grpc://"), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	descriptor := func(pairs ...string) *common.RateLimitDescriptor {
		d := &common.RateLimitDescriptor{}
		for pair := range slices.Chunk(pairs, 2) {
			d.Entries = append(d.Entries, &common.RateLimitDescriptor_Entry{Key: pair[0], Value: pair[1]})
		}
		return d
	}
	for n := range 20 {
		descriptors := []*common.RateLimitDescriptor{descriptor("method", "GET", "path", "/hooks/hush", "remote_address", "192.0.2.1")}
		if n < 6 {
			export := descriptor("rule", "export")
			export.HitsAddend = wrapperspb.UInt64(30)
			descriptors = append(descriptors, export)
		}
		testkit.Must(rls.NewRateLimitServiceClient(conn).ShouldRateLimit(t.Context(), &rls.RateLimitRequest{Domain: "shop", Descriptors: descriptors}))
	}
	p.Stop()

	if _, verdicts := replayed(t, log); !maps.Equal(verdicts, map[string]int{"allowed": 12, "refused export": 3, "refused hooks": 5}) {
		t.Error(verdicts)
	}
	if text := string(testkit.Must(os.ReadFile(log))); strings.Contains(text, "hush") {
		t.Error("a secret is in the log:", text)
	}
}
