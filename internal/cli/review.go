package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/aforo-go/aforo/internal/journal"
	"github.com/aforo-go/aforo/internal/server"
	"github.com/aforo-go/aforo/internal/store/redis"
	"github.com/aforo-go/aforo/policy"
)

// storePatience suits a person who is far from the store, where a request is near.
const storePatience = 3 * time.Second

func newReview() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "review",
		Short: "Report who hit the limits, from the journal of real refusals",
		Long: `Report who hit the limits, from the journal that aforo serve keeps: in its state
folder, or for a whole fleet in the shared store. The service may be running.

With no flags it finds the service that was started on this machine.`,
		Example: `  aforo review --since 7d
  aforo review --store redis://redis:6379 --html week.html`,
		Args: cobra.NoArgs,
	}
	file, finish := policyFlag(cmd), reportFlags(cmd)
	since := cmd.Flags().String("since", "7d", "how far back to look: a `DURATION` of up to 30d")
	state := stateFlag(cmd)
	store := cmd.Flags().String("store", "memory", "the shared store's redis:// `URL`, if the service has one")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		span, err := policy.ParseDuration(*since)
		if err != nil {
			return fmt.Errorf("--since: %w", err)
		} else if span <= 0 {
			return errors.New("--since must be above zero, as in 7d")
		}
		var shelf journal.Shelf
		var card server.Card
		if *store != "memory" {
			remote, err := openRedis(cmd.Context(), *store)
			if err != nil {
				return fmt.Errorf("--store: %w", err)
			}
			defer remote.Close()
			shelf = journal.Redis(remote)
		} else {
			if card, err = findService(cmd, *state, *file); err != nil {
				return err
			} else if card.Dir == "" {
				return errors.New("found no journal: name the service's folder with --state DIR, or its shared store with --store URL")
			} else if card.Store != "" {
				return fmt.Errorf("the service keeps its journal in the shared store at %s; name that with --store URL", card.Store)
			}
			shelf = journal.Folder(card.Dir)
		}

		p, err := reviewPolicy(cmd, *file, card)
		if err != nil {
			return err
		}
		review, err := journal.Read(cmd.Context(), shelf, span, p)
		if err != nil {
			return fmt.Errorf("reading the journal: %w", err)
		}
		if span > journal.MaxAge {
			review.Notes = append(review.Notes, "The journal keeps 30 days.")
		}
		switch {
		case review.Requests == 0:
			review.Notes = append(review.Notes, "The journal has no request from the last "+policy.FormatDuration(span)+".")
		case p == nil:
			review.Notes = append(review.Notes, "Without the policy, guessing and shared addresses cannot be told; name it with --policy.")
		default:
			review.Notes = append(review.Notes, "Findings rest on the requests that went over a limit. To see abuse that stays under them, replay an access log.")
		}
		return finish(review.Report)
	}
	return cmd
}

// openRedis connects without joining the fleet, whose size sets each instance's share in an outage.
func openRedis(ctx context.Context, url string) (*redis.Store, error) {
	remote, err := redis.New(url, redis.Options{Timeout: storePatience})
	if err != nil {
		return nil, err
	}
	if err := remote.Ping(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("store at %s: %w", remote.Address(), err), remote.Close())
	}
	return remote, nil
}

// reviewPolicy loads the policy that was named, else the service's, else the
// default. It is nil if there is none.
func reviewPolicy(cmd *cobra.Command, file string, card server.Card) (*policy.Policy, error) {
	if cmd.Flags().Changed("policy") {
		return policy.Load(file)
	}
	for _, path := range []string{card.Policy, file} {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return policy.Load(path)
		}
	}
	return nil, nil
}

func stateFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("state", "", "the service's state `DIR`, if it was started with one")
}

// findService returns the card in the folder named. With none named, it is that
// of the last service started with the policy file or, unless that was named,
// of the machine's only one or of the last at the default admin address. It is
// zero if there is none.
func findService(cmd *cobra.Command, state, policyFile string) (server.Card, error) {
	if state == "none" {
		return server.Card{}, nil
	} else if state != "" {
		return server.ReadCard(state)
	}
	file, err := filepath.Abs(policyFile)
	if err != nil {
		return server.Card{}, err
	}
	cards := server.Cards()
	i := slices.IndexFunc(cards, func(c server.Card) bool { return c.Policy == file })
	if i < 0 && !cmd.Flags().Changed("policy") {
		i = slices.IndexFunc(cards, func(c server.Card) bool { return len(cards) == 1 || c.Admin == server.Reachable(server.DefaultAdmin) })
	}
	if i < 0 {
		return server.Card{}, nil
	}
	return cards[i], nil
}
