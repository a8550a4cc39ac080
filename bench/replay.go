package main

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/aforo-go/aforo/internal/replay/traffic"
)

// replay times each program from start to finished report, on one generated log.
func replay(l *lab) []contender {
	const lines = 500_000
	file := must(os.Create(filepath.Join(l.dir, "access.log")))
	check(traffic.WriteCombined(file, uint64(time.Now().Unix()), lines))
	check(file.Close())
	policy := l.write("replay.yaml", `
rules:
  flood: {route: /*, by: ip, limit: 1200/1m}
  login: {route: POST /login, protects: login, success: [200, 302], by: ip, limit: 100/15m, count: failures}
`)
	timed := func(name, program string, args ...string) contender {
		return contender{name: name, measure: func(time.Duration) float64 {
			cmd, start := exec.CommandContext(l.ctx, program, args...), time.Now()
			out, _ := cmd.Output() // findings make aforo's status 1
			elapsed := time.Since(start)
			if read := figure(string(out), `"(?:lines|total_requests)": ?(\d+)`); read < lines {
				log.Panicf("%s read %v lines of %d", name, read, lines)
			}
			return lines / elapsed.Seconds() / 1e3
		}}
	}
	return []contender{
		timed("aforo", l.aforo(), "replay", "--json", "--policy", policy, file.Name()),
		timed("GoAccess", "goaccess", "--no-global-config", "--no-progress", "--log-format=COMBINED", "--output=json", file.Name()),
	}
}
