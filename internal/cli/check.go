package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/aforo-go/aforo/internal/audit"
	"github.com/aforo-go/aforo/policy"
)

func newCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Validate a policy, and ask whether each limit protects what its route is for",
		Long: `Check reports every mistake in a policy. If there is none, it audits the policy:
does each limit protect what its route is for?

It exits 1 if it finds an error, and 0 for warnings and notes alone. To keep
something as it is, give the reason on the rule or at the top of the file:

  accept: {wrong-key: "the application locks accounts itself"}`,
		Example: `  aforo check
  aforo check --via nginx
  aforo check --explain 'POST /login'`,
		Args: cobra.MaximumNArgs(1),
	}
	file, asJSON := policyFlag(cmd), jsonFlag(cmd)
	via := cmd.Flags().String("via", "", "also judge the `DOOR` that requests come through: gateway, middleware, nginx, traefik, caddy, envoy, api, grpc or go")
	request := cmd.Flags().String("explain", "", "show the limits that a `REQUEST` such as 'POST /login' meets, in place of the audit")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		door, err := audit.ParseDoor(cmp.Or(*via, string(audit.Middleware)))
		if err != nil {
			return fmt.Errorf("--via: %w", err)
		}
		if len(args) == 1 {
			*file = args[0]
		}
		out := cmd.OutOrStdout()
		p, err := policy.Load(*file)
		report, invalid := audit.Invalid(err)
		switch {
		case invalid:
		case err != nil:
			return fmt.Errorf(`%w; name one with --policy, or write one with "aforo init"`, err)
		case cmd.Flags().Changed("explain"):
			return explain(out, p, *request, door, *asJSON)
		default:
			report = audit.Check(p, door, time.Now())
		}
		if *asJSON {
			err = printJSON(out, report)
		} else {
			err = report.WriteText(out, *file)
		}
		if err == nil && report.Count(audit.Error) > 0 {
			return errFindings
		}
		return err
	}
	return cmd
}

func explain(out io.Writer, p *policy.Policy, request string, door audit.Door, asJSON bool) error {
	e, err := audit.Explain(p, request, door, time.Now())
	switch {
	case err != nil:
		return fmt.Errorf("--explain: %w", err)
	case asJSON:
		return printJSON(out, e)
	}
	return e.WriteText(out)
}
