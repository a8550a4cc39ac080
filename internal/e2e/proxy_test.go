package e2e

import (
	"bufio"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/coder/websocket"

	"github.com/aforo-go/aforo/internal/browsertest"
	"github.com/aforo-go/aforo/internal/testkit"
)

func echoSocket(w http.ResponseWriter, r *http.Request) {
	c, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	_, _ = io.Copy(websocket.NetConn(r.Context(), c, websocket.MessageText), websocket.NetConn(r.Context(), c, websocket.MessageText))
	_ = c.CloseNow()
}

// openSocket returns a WebSocket that has carried a message both ways.
func openSocket(t *testing.T, url string) *websocket.Conn {
	t.Helper()
	c, _, err := websocket.Dial(t.Context(), url, nil) //nolint:bodyclose // the library does
	testkit.Check(t, err)
	t.Cleanup(func() { _ = c.CloseNow() })
	testkit.Check(t, c.Write(t.Context(), websocket.MessageText, []byte("hello")))
	_, echo, err := c.Read(t.Context())
	testkit.Check(t, err)
	testkit.Equal(t, "echo", string(echo), "hello")
	return c
}

func TestAWebSocketPassesAndHoldsItsSlot(t *testing.T) {
	t.Parallel()
	url := newApp(t, echoSocket).gateway(t, "rules: {sockets: {route: /*, by: ip, concurrent: 1}}").URL
	c := openSocket(t, url)
	testkit.Equal(t, "beside it", get(url).status, 429)
	testkit.Check(t, c.Close(websocket.StatusNormalClosure, ""))
	eventually(t, "the slot is free", func() bool { return get(url).status == http.StatusUpgradeRequired })
}

func TestEventsArriveOneByOne(t *testing.T) {
	t.Parallel()
	seen := make(chan struct{}, 1)
	url := newApp(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for i := range 3 {
			fmt.Fprintf(w, "data: %d\n", i)
			w.(http.Flusher).Flush()
			select {
			case <-seen:
			case <-r.Context().Done():
			}
		}
	}).gateway(t, perAddress("5/1h")).URL
	res, err := client.Get(url)
	testkit.Check(t, err)
	defer res.Body.Close()
	events := bufio.NewReader(res.Body)
	for i := range 3 {
		testkit.Equal(t, "event", testkit.Must(events.ReadString('\n')), fmt.Sprintf("data: %d\n", i))
		seen <- struct{}{}
	}
}

func TestALargeUploadStreamsThrough(t *testing.T) {
	t.Parallel()
	begun, stop := context.WithCancel(t.Context())
	defer stop()
	url := newApp(t, func(w http.ResponseWriter, r *http.Request) {
		stop()
		sum := sha256.New()
		_, _ = io.Copy(sum, r.Body)
		_, _ = w.Write(sum.Sum(nil))
	}).gateway(t, perAddress("5/1h")).URL

	body, upload := io.Pipe()
	sum := sha256.New()
	go func() {
		data := io.TeeReader(rand.NewChaCha8([32]byte{}), sum)
		_, _ = io.CopyN(upload, data, 1<<20)
		<-begun.Done() // a gateway that buffered would wait for ever
		_, err := io.CopyN(upload, data, 64<<20)
		upload.CloseWithError(err)
	}()
	res, err := client.Post(url, "application/octet-stream", body)
	testkit.Check(t, err)
	defer res.Body.Close()
	testkit.Equal(t, "digest", string(testkit.Must(io.ReadAll(res.Body))), string(sum.Sum(nil)))
}

func TestHTTP2WithAndWithoutTLS(t *testing.T) {
	t.Parallel()
	a := newApp(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("X-Forwarded-Proto")) })
	issuer := httptest.NewTLSServer(nil) // for its certificate
	issuer.Close()
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	testkit.Check(t, os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}), 0o600))
	der := testkit.Must(x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey))
	testkit.Check(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600))

	transport := &http.Transport{Protocols: new(http.Protocols), TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()}}
	transport.TLSClientConfig.RootCAs.AddCert(issuer.Certificate())
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(true)
	h2 := &http.Client{Transport: transport}

	secure := a.gateway(t, perAddress("2/1h"), "--tls-cert", cert, "--tls-key", key)
	testkit.Equal(t, "over TLS", send(h2, "GET", secure.URL, "").body, "https")
	testkit.Equal(t, "in the clear", send(h2, "GET", a.gateway(t, perAddress("1/1h")).URL, "").body, "http")

	testkit.Check(t, os.WriteFile(key, nil, 0o600))
	secure.Await("certificate not reloaded", 1)
	transport.CloseIdleConnections()
	testkit.Equal(t, "with the old certificate", statuses(2, 1, func(int) reply { return send(h2, "GET", secure.URL, "") }), "200:1 429:1")
}

func TestAPageOnAnotherOriginCanReadARefusal(t *testing.T) {
	t.Parallel()
	url := newApp(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Access-Control-Allow-Headers", "Content-Type")
		w.Header().Set("Access-Control-Max-Age", "0")
	}).gateway(t, "rules: {api: {route: POST /api, by: ip, limit: 1/1h}}").URL
	page := newApp(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><body><script>
			const call = async () => {
				const r = await fetch(%q, {method: "POST", headers: {"Content-Type": "application/json"}, body: "{}"});
				return [r.status, r.headers.get("X-RateLimit-Remaining"), r.headers.has("Retry-After")].join(" ");
			};
			(async () => document.body.append(await call(), ", ", await call()))();
		</script>`, url+"/api")
	})
	browser := browsertest.New(t)
	browsertest.Do(browser, t, chromedp.Navigate(page.url))
	browsertest.WaitText(browser, t, "200 0 false, 429 0 true")
}

func TestAStrangerCannotChooseItsAddress(t *testing.T) {
	t.Parallel()
	a := newApp(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("X-Real-IP")) })
	p := a.gateway(t, strings.TrimPrefix(perAddress("1/1h"), behindProxy))
	testkit.Equal(t, "the application sees", get(p.URL, from(1), "X-Real-IP: 10.0.0.1").body, "127.0.0.1")
	testkit.Equal(t, "under another name", get(p.URL, from(2), "X-Real-IP: 10.0.0.2").status, 429)
	p.Await("add it to trusted_proxies", 1)

	save(t, p.PolicyFile, perAddress("1/1h"))
	p.Await("policy reloaded", 1)
	testkit.Equal(t, "once the peer is trusted", get(p.URL, from(2)).body, "10.0.0.2")
}
