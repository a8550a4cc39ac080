package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/aforo-go/aforo/internal/replay"
	"github.com/aforo-go/aforo/internal/report"
	"github.com/aforo-go/aforo/policy"
)

func newReplay() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay LOG...",
		Short: "Run access logs through a policy: who would be refused, and what abuse slips by",
		Long: `Run access logs through a policy, on the logs' own clock, and report who would be
refused and what abuse slips by. Without a policy it gives the findings alone.

It reads nginx, Apache, Caddy, Traefik, Envoy, HAProxy, ALB and aforo logs, and
JSON lines, CSV or key=value with a time, address, method, path and status.
Files may be gzipped and in any order. "-", or no file, is standard input.`,
		Example: `  aforo replay /var/log/nginx/access.log*
  aforo replay --field account=user_email --html report.html app.jsonl`,
	}
	var o replay.Options
	file, finish := policyFlag(cmd), reportFlags(cmd)
	logOptions := logFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, logs []string) (err error) {
		if len(logs) == 0 {
			if term.IsTerminal(int(os.Stdin.Fd())) {
				return errors.New("name the logs to replay, as in: aforo replay /var/log/nginx/access.log*")
			}
			logs = []string{"-"}
		}
		if o.Log, err = logOptions(); err != nil {
			return err
		}
		if _, err := os.Stat(*file); cmd.Flags().Changed("policy") || !errors.Is(err, fs.ErrNotExist) {
			if o.Policy, err = policy.Load(*file); err != nil {
				return err
			}
		}
		bar := progressbar.NewOptions64(-1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription("replaying"),
			progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))), progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
		o.Progress = func(read, total int64) {
			if total > 0 && bar.GetMax64() != total {
				bar.ChangeMax64(total)
			}
			_ = bar.Set64(read) // fails only for a log that has grown
		}
		r, err := replay.Run(cmd.Context(), logs, o)
		_ = bar.Clear()
		if err != nil {
			return err
		}
		return finish(r)
	}
	return cmd
}

// reportFlags adds --json and --html. The function that it returns prints a
// report as they ask, and gives the command's result.
func reportFlags(cmd *cobra.Command) func(*report.Report) error {
	asJSON := jsonFlag(cmd)
	page := cmd.Flags().String("html", "", "also write the report to `FILE`, as one page with charts")
	return func(r *report.Report) (err error) {
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), r)
		} else {
			err = r.WriteText(cmd.OutOrStdout())
		}
		if err == nil && *page != "" {
			err = writePage(*page, r)
		}
		if err == nil && r.NeedsAction() {
			return errFindings
		}
		return err
	}
}

func writePage(path string, r *report.Report) error {
	var page bytes.Buffer
	if err := r.WriteHTML(&page); err != nil {
		return err
	}
	// "--html access.log*" must not write over the first log.
	if old, err := os.Open(path); err == nil {
		defer old.Close()
		if info, err := old.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			first := make([]byte, 1)
			if _, err := old.Read(first); err != nil || first[0] != '<' {
				return fmt.Errorf("--html %s: the file exists and is not a page; name another", path)
			}
		}
	}
	return os.WriteFile(path, page.Bytes(), 0o600) // it names accounts and addresses
}
