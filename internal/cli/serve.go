package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/aforo-go/aforo/internal/server"
	"github.com/aforo-go/aforo/internal/store/memory"
	"github.com/aforo-go/aforo/internal/store/shared"
)

func newServe() *cobra.Command {
	var config server.Config
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Enforce a policy in front of an application",
		Long: `Enforce a policy in front of an application.

The policy is reloaded when its file changes, and on SIGHUP. SIGTERM or Ctrl+C
lets running requests finish; a second one stops at once.

Each flag can be set by a variable: --store-timeout by AFORO_STORE_TIMEOUT.`,
		Example: `  aforo serve --upstream http://127.0.0.1:3000
  aforo serve --upstream http://app:3000 --store redis://redis:6379`,
		Args: cobra.NoArgs,
	}
	policyFile := policyFlag(cmd)
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&config.Upstream, "upstream", "", "the application's `URL`: http, https or h2c")
	f.StringVar(&config.Listen, "listen", server.DefaultListen, "the gateway's `ADDRESS`; port 0 takes a free one")
	f.StringVar(&config.TLSCert, "tls-cert", "", "the gateway's certificate chain, a PEM `FILE`")
	f.StringVar(&config.TLSKey, "tls-key", "", "the certificate's private key, a PEM `FILE`")
	f.StringVar(&config.Decide, "decide", "", "the `ADDRESS` for the decision API and forward-auth, such as 127.0.0.1:9281")
	f.StringVar(&config.Envoy, "envoy", "", "the `ADDRESS` for Envoy's rate limit service, such as 127.0.0.1:9282")
	f.StringVar(&config.DecideToken, "decide-token", "", "the `TOKEN` that callers of --decide and --envoy give; needed off loopback")
	f.StringVar(&config.Admin, "admin", server.DefaultAdmin, "the `ADDRESS` for health checks, metrics and the console")
	f.StringVar(&config.AdminToken, "admin-token", "", "the console's `TOKEN` (default: generated once, and kept in the state folder)")
	f.StringVar(&config.AccessLog, "access-log", "", "write every request to `FILE`, or - for standard output, as aforo replay reads it")
	f.StringVar(&config.State, "state", "", "the `DIR` for what outlives a restart, or none (default: under ~/.local/state/aforo)")
	f.StringVar(&config.Store, "store", "memory", "where counters are kept: memory, or a redis:// `URL`")
	f.DurationVar(&config.StoreTimeout, "store-timeout", shared.DefaultTimeout, "the longest wait for a shared store")
	f.IntVar(&config.Instances, "instances", 1, "how many instances share the store, until it can tell")
	f.IntVar(&config.MaxKeys, "max-keys", memory.DefaultMaxKeys, "the memory store's cap on counters")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case config.StoreTimeout <= 0:
			return errors.New("--store-timeout must be above zero, as in 100ms")
		case config.Instances < 1:
			return errors.New("--instances must be at least 1")
		case config.MaxKeys < 1:
			return errors.New("--max-keys must be at least 1")
		}
		config.PolicyFile, config.PolicyOptional = *policyFile, !f.Changed("policy")
		config.Log = newLog(cmd)
		var err error
		if config.State, err = stateFolder(config); err != nil {
			return err
		}
		ctx := untilStopped(cmd.Context())
		relaxGC()
		s, err := server.Start(config)
		if err != nil {
			return err
		}
		return s.Run(ctx)
	}
	return cmd
}

func stateFolder(config server.Config) (string, error) {
	switch config.State {
	case "none":
		return "", nil
	case "":
		dir, err := server.DefaultState(config.PolicyFile, config.Listen)
		if err != nil {
			return "", fmt.Errorf("no folder to keep counters in (%w); name one with --state DIR, or use --state none", err)
		}
		return dir, nil
	}
	return config.State, nil
}

func newLog(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
}

// untilStopped ends at the first signal to stop, and lets a second kill the process.
func untilStopped(ctx context.Context) context.Context {
	ctx, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore)
	return ctx
}

// ballast is never touched, so it takes no memory, but the collector counts it
// as live. A small heap is then collected after this much garbage, not after
// 4 MiB, while a large one still only doubles.
var ballast []byte

// relaxGC trades some memory for throughput, unless the operator has chosen.
func relaxGC() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, 48<<20)
		runtime.KeepAlive(ballast)
	}
}
