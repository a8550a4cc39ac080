package replay_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/aforo-go/aforo/internal/replay/traffic"
	"github.com/aforo-go/aforo/internal/report"
)

var (
	firstSeed = flag.Uint64("seed", 1, "first seed of the generated traffic")
	seeds     = flag.Uint64("seeds", 1, "how many seeds to measure findings on")
	people    = flag.Int("people", 1000, "people in each generated fortnight")
)

// score compares findings with the truth.
type score struct {
	planted, found    map[string]int // by kind
	wronged           map[string]int // by sort
	ordinary, accused int
	lines             int
}

func (s *score) add(t *testing.T, seed uint64, log *traffic.Log, r *report.Report) {
	s.lines += log.Lines()
	explained := map[int]bool{}
	for _, c := range log.Clients {
		if c.Finding == "" {
			continue
		}
		found := false
		for i, f := range r.Findings {
			// A crawler's finding has its name as the value, and its addresses beside it.
			if string(f.Kind) == c.Finding && (slices.Contains(c.Names, f.Value) || f.Kind == report.Crawler && slices.Contains(c.Names, f.Involved[0].Value)) {
				explained[i], found = true, true
			}
		}
		if s.planted[c.Finding]++; found {
			s.found[c.Finding]++
		} else {
			t.Logf("seed %d: missed %s %s", seed, c.Finding, c.Names[0])
		}
	}

	// An ordinary client is accused if a false finding is about it, or if a true
	// one lists its address. Everyone behind a shared address counts.
	named := map[string]bool{}
	for i, f := range r.Findings {
		if f.Kind == report.SharedAddress {
			continue
		}
		if !explained[i] {
			t.Logf("seed %d: false %s: %s %q", seed, f.Kind, f.Message, f.Evidence)
			named[f.Value] = true
			if f.Kind == report.Flood || f.Key == "network" {
				s.accused += int(f.Addresses)
			}
		} else if f.Kind.Abuse() {
			for _, c := range f.Involved {
				named[c.Value] = true
			}
		}
	}
	for _, c := range log.Clients {
		if !c.Abuser {
			s.ordinary++
			if slices.ContainsFunc(c.Names, func(name string) bool { return named[name] }) {
				s.wronged[c.Sort]++
				s.accused++
			}
		}
	}
}

func TestFindingsNameAbusersAndSpareOrdinaryClients(t *testing.T) {
	s := score{planted: map[string]int{}, found: map[string]int{}, wronged: map[string]int{}}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		log, path := traffic.Generate(seed, 14, *people), filepath.Join(t.TempDir(), "access.log")
		file, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := log.WriteCombined(file); err != nil {
			t.Fatal(err)
		}
		file.Close()
		s.add(t, seed, log, run(t, traffic.Policy, path))
		os.Remove(path)
	}

	var planted, found int
	for _, kind := range slices.Sorted(maps.Keys(s.planted)) {
		t.Logf("%-22s %d of %d", kind, s.found[kind], s.planted[kind])
		if report.Kind(kind).Abuse() {
			planted, found = planted+s.planted[kind], found+s.found[kind]
		} else if s.found[kind] < s.planted[kind] {
			t.Errorf("%s: found %d of %d", kind, s.found[kind], s.planted[kind])
		}
	}
	result := fmt.Sprintf("%d lines: found %d of %d abusers, accused %d of %d ordinary clients %v", s.lines, found, planted, s.accused, s.ordinary, s.wronged)
	if t.Log(result); 100*found < 95*planted || 1000*s.accused >= s.ordinary {
		t.Error("want 95% found and under 0.1% accused")
	}
}
