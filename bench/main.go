// Command bench measures aforo beside its peers, taking turns within one run,
// and prints medians and ratios. All load goes to loopback.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

// row is one kind of work and those who do it.
type row struct {
	name string
	unit string
	// less reports that a smaller figure is better.
	less   bool
	target string
	enter  func(*lab) []contender
}

// contender measures one program for about d. Ours have names that start with "aforo".
type contender struct {
	name    string
	measure func(d time.Duration) float64
	// aside marks a figure that is shown, but is not the peer to beat.
	aside bool
}

var rows = []row{
	{"memory: 10,000 keys", "M/s", false, "2×", inMemory(10_000)},
	{"memory: 1,000,000 keys", "M/s", false, "2×", inMemory(1_000_000)},
	{"memory: size of a key", "B", true, "64 B at most", keySize},
	{"middleware", "ns", true, "2×", middleware},
	{"redis: 64 callers", "k/s", false, "2×", onRedis(64, 1)},
	{"redis: 1 caller", "k/s", false, "1×", onRedis(1, 1)},
	{"redis: three limits", "k/s", false, "4×", onRedis(64, 3)},
	{"redis: server's CPU for a decision", "µs", true, "none", redisCPU},
	{"gateway: redis, allowed", "k/s", false, "2×", gateway(true, true)},
	{"gateway: redis, refused", "k/s", false, "2.5×", gateway(true, false)},
	{"gateway: memory, allowed", "k/s", false, "1.5×", gateway(false, true)},
	{"envoy: redis, 64 callers", "k/s", false, "2×", envoy},
	{"replay: combined log", "k lines/s", false, "5×", replay},
}

func main() {
	only := flag.String("only", "", "run the rows whose names match this `pattern`")
	rounds := flag.Int("rounds", 5, "how many turns each program gets")
	turn := flag.Duration("turn", 2*time.Second, "the length of a turn")
	soakFor := flag.Duration("soak", 0, "run the soak for this long instead")
	flag.Parse()
	log.SetFlags(0)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	l := newLab(ctx)
	defer l.close()
	if *soakFor > 0 {
		soak(l, *soakFor)
		return
	}
	fmt.Printf("%d cores, %s, median of %d turns of %v\n", runtime.NumCPU(), runtime.Version(), *rounds, *turn)
	wanted := regexp.MustCompile(*only)
	for _, r := range rows {
		if !wanted.MatchString(r.name) || ctx.Err() != nil {
			continue
		}
		if _, err := exec.LookPath("traefik"); err != nil && strings.HasPrefix(r.name, "gateway") {
			fmt.Printf("\n%s: skipped, since traefik is not installed\n", r.name)
			continue
		}
		r.run(l, *rounds, *turn)
		l.clear()
	}
}

func (r row) run(l *lab, rounds int, turn time.Duration) {
	contenders := r.enter(l)
	figures := make([][]float64, len(contenders))
	for round := range rounds + 1 {
		for i := range contenders {
			i = (i + round) % len(contenders) // nobody always goes first
			runtime.GC()
			if figure := contenders[i].measure(turn); round > 0 { // the first round warms up
				figures[i] = append(figures[i], figure)
			}
		}
	}

	ratio := func(ours, theirs float64) float64 {
		if r.less {
			return theirs / ours
		}
		return ours / theirs
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(figures[i]))[rounds/2] }
	best := -1
	for i, c := range contenders {
		if !strings.HasPrefix(c.name, "aforo") && !c.aside && (best < 0 || ratio(median(i), median(best)) > 1) {
			best = i
		}
	}
	fmt.Printf("\n%s (target: %s)\n", r.name, r.target)
	for i, c := range contenders {
		fmt.Printf("  %-30s %9.1f %-9s %-18s", c.name, median(i), r.unit, fmt.Sprintf("(%.1f–%.1f)", slices.Min(figures[i]), slices.Max(figures[i])))
		if strings.HasPrefix(c.name, "aforo") {
			for j, peer := range contenders {
				if j == best || peer.aside {
					fmt.Printf("  %.2f× %s", ratio(median(i), median(j)), peer.name)
				}
			}
		}
		fmt.Println()
	}
}
