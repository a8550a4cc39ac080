// Package demo is a small shop with no protection of its own, and the policy
// that protects it. It keeps everything in memory.
package demo

import (
	"context"
	"crypto/rand"
	_ "embed" // the policy
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/internal/server"
	"github.com/aforo-go/aforo/policy"
	"golang.org/x/time/rate"
)

// Policy is the text of the shop's policy.
//
//go:embed policy.yaml
var Policy string

// Run serves the shop behind the gateway until ctx ends, and prints things to
// try on out. Of config it uses the addresses and the log.
func Run(ctx context.Context, config server.Config, out io.Writer) error {
	var err error
	if config.Policy, err = policy.Parse("demo.yaml", []byte(Policy)); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("starting the shop: %w", err)
	}
	shop := &http.Server{Handler: newShop(), ReadHeaderTimeout: 10 * time.Second}
	go shop.Serve(listener) //nolint:errcheck // it ends with Close
	defer shop.Close()

	config.Upstream = listener.Addr().String()
	config.Observe = narrate(config.Log)
	config.AdminToken = rand.Text()
	s, err := server.Start(config)
	if err != nil {
		return err
	}
	url := s.URL(server.Gateway)
	fmt.Fprintf(out, "\nThe shop is open at %s\nLog in as %s with the password %s. Its mail is at %s/outbox\n", url, customer, password, url)
	for i, t := range tries(url) {
		fmt.Fprintf(out, "\n%d. %s. %s\n   %s\n", i+1, t.Title, t.Expect, t.Command)
	}
	fmt.Fprintf(out, "\nSee who was refused, and reset them, in the console:\n   %s\n", s.ConsoleLink())
	fmt.Fprint(out, "\nRefusals appear below. Press Ctrl+C to stop.\n\n")
	return s.Run(ctx)
}

// narrate logs the limits that refuse, or would, as fast as a person can read.
func narrate(log *slog.Logger) func(context.Context, *aforo.Event) {
	pace := rate.NewLimiter(5, 30)
	return func(_ context.Context, e *aforo.Event) {
		for i := range e.Checks {
			c := &e.Checks[i]
			if c.Verdict == aforo.Allowed || c.Shadow && !e.Decision.Allowed || !pace.Allow() {
				continue
			}
			what := c.Verdict.String()
			if c.Shadow {
				what = "would be " + what
			}
			log.Info(what, "limit", c.Limit, "client", e.Client, "wait", c.RetryAfter.Round(time.Second))
		}
	}
}
