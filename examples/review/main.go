// Review prints access.log, an hour of a made-up shop that runs before.yaml.
package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/aforo-go/aforo"
)

type request struct {
	at                  time.Duration
	address             string
	method, path, named string
	status              int
}

func story() (all []request) {
	random := rand.New(rand.NewPCG(1, 2))
	add := func(at time.Duration, address, method, path, named string, status int) {
		all = append(all, request{at, address, method, path, named, status})
	}
	product := func() string { return fmt.Sprint("/catalog/", 100+random.IntN(60)) }

	// Forty customers enter a code, and look at a few products.
	for i := range 40 {
		at, address := time.Duration(random.IntN(3400))*time.Second, fmt.Sprint("192.0.2.", 10+i)
		account := fmt.Sprintf("account=customer%d@example.com", i)
		add(at, address, "POST", "/login/verify", account, http.StatusOK)
		for range 2 + random.IntN(9) {
			at += time.Duration(3+random.IntN(15)) * time.Second
			add(at, address, "GET", product(), account+` api_key=""`, http.StatusOK)
		}
	}
	// One mistypes the code once.
	add(12*time.Minute, "192.0.2.200", "POST", "/login/verify", "account=typist@example.com", http.StatusUnauthorized)
	add(12*time.Minute+9*time.Second, "192.0.2.200", "POST", "/login/verify", "account=typist@example.com", http.StatusOK)
	// Fourteen addresses take turns at one account's code, each well under its limit.
	for i := range 56 {
		add(20*time.Minute+time.Duration(i)*7*time.Second, fmt.Sprint("198.51.100.", 1+i%14*17), "POST", "/login/verify", "account=victim@example.com", http.StatusUnauthorized)
	}
	// Five branches behind one address check their stock, each at 24 requests a minute.
	for i, branch := range []string{"north", "south", "east", "west", "centre"} {
		for n := range 48 {
			at := 40*time.Minute + time.Duration(n)*2500*time.Millisecond + time.Duration(i)*400*time.Millisecond
			add(at, "203.0.113.7", "GET", product(), fmt.Sprintf("account=branch-%s api_key=example-key-%[1]s", branch), http.StatusOK)
		}
	}
	slices.SortStableFunc(all, func(a, b request) int { return cmp.Compare(a.at, b.at) })
	return all
}

// write logs the story, with a 429 wherever the policy refuses.
func write(w io.Writer, policy string) error {
	var now time.Time
	limiter, err := aforo.Load(policy, aforo.Options{Now: func() time.Time { return now }})
	if err != nil {
		return err
	}
	defer limiter.Close()
	for _, r := range story() {
		now = time.Date(2026, time.March, 2, 9, 0, 0, 0, time.UTC).Add(r.at)
		d, err := limiter.Decide(context.Background(), aforo.Request{Method: r.method, Target: r.path, Peer: netip.MustParseAddr(r.address)})
		if err != nil {
			return err
		}
		if !d.Allowed {
			r.status = d.Status()
		}
		if _, err := fmt.Fprintf(w, "time=%s ip=%s method=%s path=%s status=%d %s\n",
			now.Format("2006-01-02T15:04:05.0Z"), r.address, r.method, r.path, r.status, r.named); err != nil {
			return err
		}
	}
	return nil
}

func main() {
	if err := write(os.Stdout, "before.yaml"); err != nil {
		log.Fatal(err)
	}
}
