package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/aforo-go/aforo/internal/console"
	"github.com/aforo-go/aforo/internal/policytext"
	"github.com/aforo-go/aforo/internal/server"
)

func newInspect() *cobra.Command {
	return counterCommand(&cobra.Command{
		Use:   "inspect [KEY=VALUE...]",
		Short: "Show one key's counters on a running service",
		Long: `Show one key's counters on a running service, or with no key those that everyone
shares. A limit that counts a pair needs both keys. A secret may be given as its
sha256: digest.`,
		Example: `  aforo inspect email=ana@example.com
  aforo inspect ip=203.0.113.7 --admin 10.0.0.5:9280`,
	}, console.Client.Inspect, func(w io.Writer, counters []console.Counter) {
		printCounters(w, counters)
		for _, c := range counters {
			if c.RetryAfter > 0 && c.Paste != "" && !c.KnownDevices {
				fmt.Fprintf(w, "\nFor more room in %s, paste this first among the policy's overrides.\n", c.Limit)
				if c.Sensitive {
					fmt.Fprintln(w, "Whoever is guessing or spamming gets the extra room too; aforo reset may be enough.")
				}
				fmt.Fprint(w, "\n", c.Paste)
			}
		}
	})
}

// counterCommand completes a command that puts one question to the admin address.
func counterCommand(
	cmd *cobra.Command,
	ask func(console.Client, context.Context, console.Question) (console.Answer, error),
	show func(io.Writer, []console.Counter),
) *cobra.Command {
	asJSON, findClient := jsonFlag(cmd), adminFlags(cmd)
	limit := cmd.Flags().String("limit", "", "only the limit or rule with this `ID`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		keys, err := console.ParseKeys(args)
		if err != nil {
			return err
		}
		client, err := findClient()
		if err != nil {
			return err
		}
		answer, err := ask(client, cmd.Context(), console.Question{Keys: keys, Limit: *limit})
		if err != nil {
			return err
		}
		for _, trouble := range answer.Troubles {
			fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", policytext.Line(trouble))
		}
		switch out := cmd.OutOrStdout(); {
		case *asJSON:
			return printJSON(out, answer)
		case len(answer.Counters) > 0:
			show(out, answer.Counters)
		case *limit != "":
			fmt.Fprintf(out, "%s is not counted by the keys given.\n", *limit)
		case len(keys) == 0:
			fmt.Fprintln(out, "No limit is shared by everyone. Name a key, as in ip=203.0.113.7.")
		default:
			fmt.Fprintln(out, "No limit is counted by the keys given. One that counts a pair needs both.")
		}
		return nil
	}
	return cmd
}

// adminFlags adds the flags that say which service to ask. The function that it
// returns completes them from the service's state folder.
func adminFlags(cmd *cobra.Command) func() (console.Client, error) {
	file, state := policyFlag(cmd), stateFlag(cmd)
	address := cmd.Flags().String("admin", "", "the service's admin `ADDRESS` (default: that of the service on this machine)")
	token := cmd.Flags().String("admin-token", "", "the admin `TOKEN`, better given as AFORO_ADMIN_TOKEN (default: from the state folder)")
	return func() (client console.Client, err error) {
		var card server.Card
		switch {
		case *address != "" && *token != "":
		case *address != "" && *state == "":
			// A token that was merely found goes only to the address that it belongs to.
			cards := server.Cards()
			if i := slices.IndexFunc(cards, func(c server.Card) bool { return c.Admin == server.Reachable(*address) }); i >= 0 {
				card = cards[i]
			}
		default:
			if card, err = findService(cmd, *state, *file); err != nil {
				return client, err
			}
		}
		client = console.Client{URL: server.Reachable(cmp.Or(*address, card.Admin, server.DefaultAdmin)), Token: strings.TrimSpace(*token)}
		if client.Token == "" && card.Dir != "" {
			client.Token, err = card.Token()
		}
		if client.Token == "" && err == nil {
			err = errors.New("found no admin token: set AFORO_ADMIN_TOKEN, or name the running service's folder with --state DIR")
		}
		return client, err
	}
}

func printCounters(w io.Writer, counters []console.Counter) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "LIMIT\tUSED\tNEXT REQUEST\tKEY")
	for _, c := range counters {
		var keys []string
		for _, k := range c.Keys {
			keys = append(keys, k.Name+"="+k.Value)
		}
		who := cmp.Or(strings.Join(keys, " "), "everyone")
		if c.KnownDevices {
			who += " (known devices)"
		}
		if c.Override != "" {
			who += " (override " + c.Override + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", c.Limit, c.Usage(), c.State(), policytext.Line(who))
	}
	table.Flush()
}
