// Chi limits the rows that a logged-in account may export.
//
//	go run .
//	curl -i --cookie session=s1 localhost:8080/export
package main

import (
	"fmt"
	"log"
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/aforo-go/aforo"
)

func main() {
	limiter, err := aforo.Load("aforo.yaml", aforo.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer limiter.Close()
	log.Print(http.ListenAndServe("127.0.0.1:8080", newRouter(limiter)))
}

func newRouter(limiter *aforo.Limiter) http.Handler {
	r := chi.NewRouter()
	// Leave out chi's RealIP, which believes any client; name trusted_proxies in the policy.
	r.Use(identify, limiter.Middleware)
	r.Get("/export", export)
	return r
}

var sessions = map[string]string{"s1": "account-1", "s2": "account-1", "s3": "account-2"}

// identify tells the limiter whose session this is. It turns nobody away: the
// policy's `require` does, after counting.
func identify(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if cookie, err := r.Cookie("session"); err == nil {
			r = r.WithContext(aforo.WithKeys(r.Context(), aforo.Key("account", sessions[cookie.Value])))
		}
		next.ServeHTTP(w, r)
	})
}

func export(w http.ResponseWriter, r *http.Request) {
	const rows int64 = 50
	for i := range rows {
		fmt.Fprintln(w, "row", i+1)
	}
	aforo.Report(r.Context(), aforo.Outcome{Cost: new(rows)})
}
