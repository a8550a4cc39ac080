package cli

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/aforo-go/aforo/internal/accesslog"
	"github.com/aforo-go/aforo/internal/coverage"
	"github.com/aforo-go/aforo/internal/openapi"
	"github.com/aforo-go/aforo/policy"
)

// probeTimeout is how long an entrypoint has to take a connection.
const probeTimeout = 3 * time.Second

func newCoverage() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "coverage [LOG...]",
		Short: "List the ways into the code that pass no limit",
		Long: `Coverage lists the operations and webhooks of an API description, the routes seen
in access logs and the policy's entrypoints, each as specifically limited, under
a catch-all only, or not limited.

It exits 1 if a way in has no limit, if a sensitive one has only a catch-all, or
if a probed entrypoint answers without passing through aforo.`,
		Example: `  aforo coverage --openapi openapi.yaml
  aforo coverage /var/log/nginx/access.log
  aforo coverage --probe`,
	}
	file, asJSON, logOptions := policyFlag(cmd), jsonFlag(cmd), logFlags(cmd)
	description := cmd.Flags().String("openapi", "", "an OpenAPI 3 or Swagger 2 `FILE` that describes your application")
	probe := cmd.Flags().Bool("probe", false, "send each of the policy's entrypoints one OPTIONS request, to see whether it passes through aforo")
	cmd.RunE = func(cmd *cobra.Command, logs []string) error {
		p, err := policy.Load(*file)
		switch {
		case err != nil:
			return err
		case len(p.Entrypoints) > 0:
		case *probe:
			return errors.New("--probe has nothing to try; list URLs in the policy, as in entrypoints: [\"http://10.0.0.5:3000/\"]")
		case *description == "" && len(logs) == 0:
			return errors.New("there is nothing to look at; give --openapi FILE or access logs, or list entrypoints in the policy")
		}
		report := coverage.New(p)
		if *description != "" {
			ops, err := openapi.Read(*description)
			if err != nil {
				return err
			}
			report.AddOperations(ops)
		}
		if len(logs) > 0 {
			options, err := logOptions()
			if err != nil {
				return err
			}
			options.Dates = cmp.Or(options.Dates, accesslog.DayFirst) // times play no part here
			reader, err := accesslog.Open(logs, options)
			if err != nil {
				return err
			}
			defer reader.Close()
			if err := report.AddLogs(reader); err != nil {
				return err
			}
		}
		if *probe {
			report.Probe(cmd.Context(), probeTimeout)
		}
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), report)
		} else {
			err = report.WriteText(cmd.OutOrStdout())
		}
		if err == nil && report.NeedsAction() > 0 {
			return errFindings
		}
		return err
	}
	return cmd
}
