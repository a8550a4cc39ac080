package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/aforo-go/aforo/internal/audit"
	"github.com/aforo-go/aforo/internal/openapi"
	"github.com/aforo-go/aforo/internal/scaffold"
	"github.com/aforo-go/aforo/policy"
)

func newInit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a first policy, from an API description or from presets",
		Long: `Init writes a short commented policy with loose numbers, and marks with TODO what
it could not work out. It never overwrites a file; --policy - prints instead.`,
		Example: `  aforo init --openapi openapi.yaml
  aforo init --preset login,search`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("to read %s, give it as --openapi FILE; to write it, as --policy FILE", args[0])
			}
			return nil
		},
	}
	file := policyFlag(cmd)
	description := cmd.Flags().String("openapi", "", "an OpenAPI 3 or Swagger 2 `FILE` that describes your application")
	presets := cmd.Flags().StringSlice("preset", scaffold.Presets, "the `KINDS` of route to write rules for")
	cmd.MarkFlagsMutuallyExclusive("openapi", "preset")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		draft, err := scaffold.FromPresets(*presets)
		if err != nil {
			return fmt.Errorf("--preset: %w", err)
		}
		if cmd.Flags().Changed("openapi") {
			ops, err := openapi.Read(*description)
			if err != nil {
				return err
			}
			draft = scaffold.FromOperations(filepath.Base(*description), ops)
		}
		text := draft.String()
		p, err := policy.Parse(*file, []byte(text))
		if err != nil {
			return fmt.Errorf("no valid policy can be made from the description, so nothing was written:\n%w", err)
		}
		if *file == "-" {
			_, err := io.WriteString(cmd.OutOrStdout(), text)
			return err
		}
		if err := create(*file, text); err != nil {
			return err
		}
		_, err = io.WriteString(cmd.OutOrStdout(), initSummary(p, text))
		return err
	}
	return cmd
}

// create writes a new file, or leaves everything as it was.
func create(name, text string) error {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists and was left alone; name another file with --policy, or print with --policy -", name)
	} else if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}

func initSummary(p *policy.Policy, text string) string {
	const shown = 4
	var b strings.Builder
	fmt.Fprintf(&b, "Wrote %s.\n\n", p.File)
	width := 0
	for _, r := range p.Rules {
		width = max(width, len(r.Name))
	}
	for _, r := range p.Rules {
		routes := strings.Join(r.Routes[:min(shown, len(r.Routes))], ", ")
		if len(r.Routes) > shown {
			routes += fmt.Sprintf(" and %d more", len(r.Routes)-shown)
		}
		fmt.Fprintf(&b, "  %-*s  %s\n", width, r.Name, routes)
	}
	for i, todo := range scaffold.Todos(text) {
		if i == 0 {
			b.WriteString("\nLeft for you to fill in:\n")
		}
		fmt.Fprintf(&b, "  %s:%d: %s\n", p.File, todo.Line, todo.Text)
	}
	if report := audit.Check(p, audit.Middleware, time.Now()); report.Count(audit.Error) > 0 {
		b.WriteString("\nIt serves traffic as it is, but aforo check reports errors until the missing keys are filled in.\n")
	}
	flag := ""
	if p.File != defaultPolicy {
		flag = " --policy " + p.File
	}
	fmt.Fprintf(&b, "\nNext:\n  aforo check%s\n  aforo serve%[1]s --upstream http://localhost:3000\n", flag)
	return b.String()
}
