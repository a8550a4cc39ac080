package shared

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/aforo-go/aforo/internal/redistest"
	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/internal/testkit"
)

func counts(t *testing.T, url string) {
	t.Helper()
	s := open(t, url, Options{})
	if r := try(t, s, url, store.Enforce); !r.Charged || r.Local || s.State().Degraded {
		t.Errorf("%s: %+v, %+v", url, r, s.State())
	}
}

func refuses(t *testing.T, url, want string) {
	t.Helper()
	s, err := Open(url, Options{Timeout: timeout})
	if err == nil {
		t.Errorf("%s opened: %+v", url, s.State())
		s.Close()
	} else if t.Log(err); !strings.Contains(err.Error(), want) || regexp.MustCompile("hunter|secret").MatchString(err.Error()) {
		t.Errorf("%s: got %q, want %q", url, err, want)
	}
}

func TestPasswords(t *testing.T) {
	for _, start := range []func(testing.TB, ...string) *redistest.Server{redistest.Start, redistest.StartValkey} {
		server := start(t, "--requirepass", "hunter/2")
		counts(t, "redis://:hunter%2F2@"+server.Addr+"/5")
		refuses(t, "redis://:hunter3@"+server.Addr, "password is wrong")
		refuses(t, server.URL, "needs a password")
		refuses(t, "redis://:hunter%2F2@"+server.Addr+"/99", "no such database")
		refuses(t, "redis+cluster://:hunter%2F2@"+server.Addr, "not in cluster mode")
	}
}

func TestWrongPasswordIsRefusedThoughTheFirstTryFails(t *testing.T) {
	server := redistest.Start(t, "--requirepass", "hunter2")
	front := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer front.Close()
	go func() {
		for first := true; ; first = false {
			client, err := front.Accept()
			if err != nil {
				return
			}
			if first {
				client.Close()
				continue
			}
			back := testkit.Must(net.Dial("tcp", server.Addr))
			go func() { _, _ = io.Copy(back, client); back.Close() }()
			go func() { _, _ = io.Copy(client, back); client.Close() }()
		}
	}()
	refuses(t, "redis://:hunter3@"+front.Addr().String(), "password is wrong")
}

func TestWrongKindOfServer(t *testing.T) {
	group := redistest.StartSentinel(t)
	refuses(t, "redis+sentinel://"+group.Sentinel.Addr+"/other", "no primary of that name")
	refuses(t, "redis+sentinel://"+group.Primary.Addr+"/main", "of the kind that the URL names")
	refuses(t, group.Sentinel.URL, "of the kind that the URL names")

	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	refuses(t, "redis://"+web.Listener.Addr().String(), "does not speak the Redis protocol")
}

func TestDocumentedACLIsEnoughAndNeeded(t *testing.T) {
	docs, err := os.ReadFile("../../../docs/redis.md")
	if err != nil {
		t.Fatal(err)
	}
	rule := strings.Fields(regexp.MustCompile(`(?m)^ACL SETUSER .*`).FindString(string(docs)))
	cluster, server := redistest.StartCluster(t), redistest.Start(t)
	for _, s := range append(cluster.Shards, server) {
		s.Do(rule...)
		s.Do("ACL", "SETUSER", "aforo", ">hunter2")
	}
	counts(t, "redis://aforo:hunter2@"+cluster.Shards[0].Addr)
	url := "redis://aforo:hunter2@" + server.Addr
	counts(t, url)
	refuses(t, url+"?prefix=other:", "lacks a permission")
	server.Do("ACL", "SETUSER", "aforo", "-zcount")
	refuses(t, url, "may not run ZCOUNT")
}

func TestUnixSocket(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	redistest.Start(t, "--unixsocket", socket)
	counts(t, "unix://"+socket)
}

func TestTLS(t *testing.T) {
	// httptest has a self-signed certificate for 127.0.0.1 and example.com.
	web := httptest.NewTLSServer(http.NotFoundHandler())
	web.Close()
	der, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	cert, key, port := write("CERTIFICATE", web.Certificate().Raw), write("PRIVATE KEY", der), testkit.FreePort(t)
	redistest.Start(t, "--tls-port", port, "--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no")

	url := "rediss://127.0.0.1:" + port
	counts(t, url+"?ca="+cert)
	counts(t, url+"?server_name=example.com&ca="+cert+"&cert="+cert+"&key="+key)
	refuses(t, url, "not trusted")
	refuses(t, url+"?server_name=other.test&ca="+cert, "not trusted")
}

func TestWarnsOfAnEvictingServer(t *testing.T) {
	for policy, want := range map[string]bool{"noeviction": false, "volatile-lru": true} {
		var log bytes.Buffer
		server := redistest.Start(t, "--maxmemory", "100mb", "--maxmemory-policy", policy)
		open(t, server.URL, Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}).Close()
		if strings.Contains(log.String(), "maxmemory-policy") != want {
			t.Errorf("%s: log %q", policy, &log)
		}
	}
}
