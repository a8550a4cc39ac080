package features

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/decide"
	"github.com/aforo-go/aforo/internal/store/memory"
	"github.com/aforo-go/aforo/policy"
)

// manyRules returns a policy, and its rules' names. The rule NAME covers /api/NAME/*.
func manyRules(r random, n int) (text string, names []string) {
	var out strings.Builder
	out.WriteString("keys: {api_key: {from: header.X-API-Key, secret: true}}\nrules:\n")
	for i := range n {
		names = append(names, fmt.Sprint(r.word(), i))
		fmt.Fprintf(&out, `  %s:
    route: GET /api/%[1]s/*
    limits:
      client:  {by: api_key, limit: %s}
      address: {by: ip, limit: %[2]s}
`, names[i], ample)
	}
	return out.String(), names
}

func decisionService(b *testing.B, text string) http.Handler {
	return decide.New(newLimiter(b, text, aforo.Options{}), "", quiet).Handler()
}

func BenchmarkForwardAuth(b *testing.B) {
	atSizes(b, 100, "rules", func(b *testing.B, n int) {
		r := newRandom()
		text, names := manyRules(r, n)
		questions := several(5000, func() [3]string {
			return [3]string{"/api/" + pick(r, names) + "/" + r.id() + "?page=2", r.address(), r.id()}
		})
		c := newClient(decisionService(b, text), http.MethodGet, "/v1/auth/nginx")
		c.Header.Set("Aforo-Method", http.MethodGet)
		c.Header.Set("Aforo-Host", "shop.example.com")
		warm(b, questions, func(q [3]string) {
			c.Header["Aforo-Target"], c.Header["Aforo-Peer"], c.Header["X-Api-Key"] = q[0:1], q[1:2], q[2:3]
			c.send(b, nil, http.StatusNoContent)
		})
	})
}

func BenchmarkDecisionAPI(b *testing.B) {
	b.Run("check", func(b *testing.B) {
		atSizes(b, 100, "rules", func(b *testing.B, n int) {
			r := newRandom()
			text, names := manyRules(r, n)
			questions := several(5000, func() []byte {
				return toJSON(object{"rule": pick(r, names), "ip": r.address(), "keys": object{"api_key": r.id()}})
			})
			c := newClient(decisionService(b, text), http.MethodPost, "/v1/check")
			warm(b, questions, func(q []byte) { c.send(b, q, http.StatusOK) })
		})
	})
	b.Run("check+settle", func(b *testing.B) {
		atSizes(b, 1000, "users", func(b *testing.B, n int) {
			r := newRandom()
			questions := several(n, func() []byte {
				return toJSON(object{"rule": "assistant", "cost": 2000, "keys": object{"api_key": r.id()}})
			})
			service := decisionService(b, assistant)
			ask, settle := newClient(service, http.MethodPost, "/v1/check"), newClient(service, http.MethodPost, "/v1/settle")
			for b.Loop() {
				var reply struct{ Ticket string }
				check(json.Unmarshal(ask.send(b, pick(r, questions), http.StatusOK), &reply))
				settle.send(b, fmt.Appendf(nil, `{"ticket":"%s","cost":%d}`, reply.Ticket, r.IntN(2000)), http.StatusOK)
			}
		})
	})
}

// A reload reads the file, validates it and puts it in force.
func BenchmarkReload(b *testing.B) {
	atSizes(b, 100, "rules", func(b *testing.B, n int) {
		text, _ := manyRules(newRandom(), n)
		file := filepath.Join(b.TempDir(), "aforo.yaml")
		check(os.WriteFile(file, []byte(text), 0o600))
		l := newLimiter(b, text, aforo.Options{})
		for b.Loop() {
			check(l.Reload(must(policy.Load(file))))
		}
	})
}

func BenchmarkSnapshot(b *testing.B) {
	filled := func(b *testing.B, n int) (*memory.Store, *bytes.Buffer) {
		r, store := newRandom(), memory.New(memory.Options{})
		l := newLimiter(b, "keys: {user: {}}\nrules: {api: {by: user, limit: 100/1h}}", aforo.Options{Store: store})
		for range n {
			allow(b, l, "api", aforo.Key("user", r.id()))
		}
		var snapshot bytes.Buffer
		check(store.Save(&snapshot))
		return store, &snapshot
	}
	b.Run("save", func(b *testing.B) {
		atSizes(b, 100_000, "keys", func(b *testing.B, n int) {
			store, snapshot := filled(b, n)
			for b.Loop() {
				snapshot.Reset()
				check(store.Save(snapshot))
			}
		})
	})
	b.Run("load", func(b *testing.B) {
		atSizes(b, 100_000, "keys", func(b *testing.B, n int) {
			_, snapshot := filled(b, n)
			for b.Loop() {
				check(must(memory.Load(snapshot.Bytes(), memory.Options{})).Close())
			}
		})
	})
}
