package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/aforo-go/aforo/internal/console"
)

func newReset() *cobra.Command {
	return counterCommand(&cobra.Command{
		Use:   "reset KEY=VALUE...",
		Short: "Forget one key's counters on a running service",
		Long: `Forget one key's counters on a running service, bans and waits included. With a
shared store this holds for the whole fleet. A counter that everyone shares is
reset only by naming it with --limit.`,
		Example: `  aforo reset email=ana@example.com
  aforo reset ip=203.0.113.7 --limit login.address`,
	}, console.Client.Reset, func(w io.Writer, counters []console.Counter) {
		fmt.Fprint(w, "Reset these counters, shown as they were:\n\n")
		printCounters(w, counters)
	})
}
