package replay_test

import (
	"strings"
	"testing"

	"github.com/aforo-go/aforo/internal/replay/traffic"
)

func BenchmarkReplayCombined(b *testing.B) {
	const lines = 1_000_000
	var log strings.Builder
	if err := traffic.WriteCombined(&log, 1, lines); err != nil {
		b.Fatal(err)
	}
	path := save(b, log.String())
	b.SetBytes(int64(log.Len()))
	log.Reset()
	b.ReportAllocs()
	for b.Loop() {
		if r := run(b, traffic.Policy, path); r.Requests != lines {
			b.Fatalf("read %d requests, want %d", r.Requests, lines)
		}
	}
	b.ReportMetric(float64(b.N)*lines/b.Elapsed().Seconds(), "lines/s")
}
