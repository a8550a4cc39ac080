// Package cli holds aforo's commands. Each only reads its flags, calls the
// package that does the job, and prints.
package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by release builds.
var version string

// errFindings ends a command that has already printed findings which need action.
var errFindings = errors.New("findings need action")

// Main runs the command line and returns the exit status: 0 fine, 1 findings
// that need action, 2 could not run.
func Main() int {
	switch err := newRoot().Execute(); {
	case err == nil:
		return 0
	case errors.Is(err, errFindings):
		return 1
	default:
		fmt.Fprintln(os.Stderr, "aforo:", err)
		return 2
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "aforo",
		Short: "A rate limiter and abuse guard",
		Long: `aforo is a rate limiter and abuse guard. Start with "aforo demo" to see it work,
or "aforo init" to write a policy for your application.

Each flag can be set by a variable: --store-timeout by AFORO_STORE_TIMEOUT.
Exit status: 0 fine, 1 findings that need action, 2 could not run.`,
		Version:           buildVersion(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: flagsFromEnvironment,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
	})
	root.AddCommand(
		newDemo(),
		newServe(),
		newInit(),
		newCheck(),
		newCoverage(),
		newReplay(),
		newReview(),
		newInspect(),
		newReset(),
	)
	return root
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
