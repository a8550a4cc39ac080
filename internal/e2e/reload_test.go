package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aforo-go/aforo/internal/binarytest"
	"github.com/aforo-go/aforo/internal/testkit"
)

func save(t *testing.T, file, text string) {
	t.Helper()
	testkit.Check(t, os.MkdirAll(filepath.Dir(file), 0o700))
	testkit.Check(t, os.WriteFile(file, []byte(text), 0o600))
}

func asPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func limitOf(p *binarytest.Process) string { return get(p.URL).header.Get("X-RateLimit-Limit") }

func TestAReloadKeepsCountersAndAppliesNewNumbers(t *testing.T) {
	t.Parallel()
	p := newApp(t, nil).gateway(t, perAddress("5/1h"))
	ten := func() string { return statuses(10, 1, func(int) reply { return get(p.URL) }) }
	testkit.Equal(t, "at first", ten(), "200:5 429:5")
	p.Signal(syscall.SIGHUP)
	p.Await("policy reloaded", 1)
	testkit.Equal(t, "the same policy", ten(), "429:10")
	save(t, p.PolicyFile+".new", perAddress("8/1h"))
	testkit.Check(t, os.Rename(p.PolicyFile+".new", p.PolicyFile))
	p.Await("policy reloaded", 2)
	testkit.Equal(t, "a higher limit", ten(), "200:3 429:7")
}

func TestAConfigMapsSwapIsSeen(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	publish := func(version, limit string) {
		save(t, filepath.Join(dir, version, "aforo.yaml"), perAddress(limit))
		testkit.Check(t, os.Symlink(version, filepath.Join(dir, "..data_tmp")))
		testkit.Check(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	}
	publish("..1", "5/1h")
	testkit.Check(t, os.Symlink("..data/aforo.yaml", filepath.Join(dir, "aforo.yaml")))
	p := newApp(t, nil).gateway(t, "", "--policy", filepath.Join(dir, "aforo.yaml"))
	publish("..2", "6/1h")
	p.Await("policy reloaded", 1)
	testkit.Equal(t, "limit", limitOf(p), "6")
}

func TestABadFileLeavesThePolicyAndSaysWhy(t *testing.T) {
	t.Parallel()
	p := newApp(t, nil).gateway(t, perAddress("50/1h"))
	for i, text := range []string{perAddress("9/1h, brust: 2"), "", behindProxy} {
		save(t, p.PolicyFile, text)
		eventually(t, "the reload has failed", func() bool { return metric(p, `aforo_reloads_total{result="failed"}`) == float64(i+1) })
		testkit.Equal(t, "limit", limitOf(p), "50")
	}
	p.Await(`did you mean \"burst\"?`, 1)
	testkit.Check(t, os.Remove(p.PolicyFile))
	p.Await("no such file", 1)
	testkit.Equal(t, "current", metric(p, "aforo_policy_current"), 0)

	save(t, p.PolicyFile, perAddress("60/1h"))
	p.Await("policy reloaded", 1)
	testkit.Equal(t, "limit", limitOf(p), "60")
	testkit.Equal(t, "current", metric(p, "aforo_policy_current"), 1)
}

func TestHalfAPolicyIsNotLoadedWhileItsWriterPauses(t *testing.T) {
	t.Parallel()
	const half, rest = "rules:\n  a: {route: /a, by: ip, limit: 9/1h}\n", "  b: {route: /, by: ip, limit: 50/1h}\n"
	p := newApp(t, nil).gateway(t, half+rest)
	save(t, p.PolicyFile, half)
	p.Await("may be half written", 1)
	testkit.Equal(t, "during the pause", limitOf(p), "50")
	save(t, p.PolicyFile, half+strings.Replace(rest, "50", "60", 1))
	p.Await("policy reloaded", 1)
	testkit.Equal(t, "afterwards", limitOf(p), "60")
}

func TestSIGHUPReadsTheFilesThatThePolicyNames(t *testing.T) {
	t.Parallel()
	ranges, pemFile := filepath.Join(t.TempDir(), "proxies.txt"), filepath.Join(t.TempDir(), "key.pem")
	// newKey saves a new public key, and returns the header of a token that fits it.
	newKey := func() string {
		public, private, err := ed25519.GenerateKey(nil)
		testkit.Check(t, err)
		save(t, pemFile, asPEM("PUBLIC KEY", testkit.Must(x509.MarshalPKIXPublicKey(public))))
		encode := base64.RawURLEncoding.EncodeToString
		text := encode([]byte(`{"alg":"EdDSA"}`)) + "." + encode([]byte(`{"sub":"ana","exp":9999999999}`))
		return "Authorization: Bearer " + text + "." + encode(ed25519.Sign(private, []byte(text)))
	}
	save(t, ranges, "192.0.2.1\n")
	before := newKey()
	p := newApp(t, nil).gateway(t, fmt.Sprintf(`trusted_proxies: [%q]
jwt: {public_key: %q}
keys: {user: {from: jwt.sub}}
rules:
  address: {route: /address, by: ip, limit: 1/1h}
  user: {route: /user, by: user, limit: 1/1h}
`, ranges, pemFile))
	addresses := func() string { return statuses(3, 1, func(i int) reply { return get(p.URL+"/address", from(i)) }) }
	testkit.Equal(t, "behind an unknown proxy", addresses(), "200:1 429:2")
	testkit.Equal(t, "the user", get(p.URL+"/user", before).status, 200)

	save(t, ranges, "127.0.0.1\n")
	after := newKey()
	p.Signal(syscall.SIGHUP)
	p.Await("policy reloaded", 1)
	testkit.Equal(t, "behind a trusted proxy", addresses(), "200:3")
	testkit.Equal(t, "the same user, by the new key", get(p.URL+"/user", after).status, 429)
}

func TestARenewedCertificateIsServedAfterSIGHUP(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "both.pem")
	// renew saves a new certificate and key, and returns a client that trusts only them.
	renew := func() *http.Client {
		public, private, err := ed25519.GenerateKey(nil)
		testkit.Check(t, err)
		template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
		der := testkit.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))
		save(t, file, asPEM("CERTIFICATE", der)+asPEM("PRIVATE KEY", testkit.Must(x509.MarshalPKCS8PrivateKey(private))))
		roots := x509.NewCertPool()
		roots.AddCert(testkit.Must(x509.ParseCertificate(der)))
		return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	}
	before := renew()
	p := newApp(t, nil).gateway(t, perAddress("5/1h"), "--tls-cert", file, "--tls-key", file)
	testkit.Equal(t, "before", send(before, "GET", p.URL, "").status, 200)
	after := renew()
	p.Signal(syscall.SIGHUP)
	p.Await("certificate reloaded", 1)
	testkit.Equal(t, "after", send(after, "GET", p.URL, "").status, 200)
}

func TestReloadsDropNoRequest(t *testing.T) {
	t.Parallel()
	p := newApp(t, nil).gateway(t, perAddress("1000000/1h"))
	var (
		done    atomic.Bool
		clients sync.WaitGroup
	)
	defer clients.Wait()
	defer done.Store(true)
	for range 4 {
		clients.Go(func() {
			for !done.Load() {
				testkit.Equal(t, "status", get(p.URL).status, 200)
			}
		})
	}
	for i := range 50 {
		p.Signal(syscall.SIGHUP)
		p.Await("policy reloaded", i+1)
	}
}
