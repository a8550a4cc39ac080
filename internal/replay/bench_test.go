package replay_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/aforo-go/aforo/internal/replay/traffic"
)

func BenchmarkReplayCombined(b *testing.B) {
	const lines = 1_000_000
	path := filepath.Join(b.TempDir(), "access.log")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	if err := traffic.WriteCombined(file, 1, lines); err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for b.Loop() {
		if r := run(b, traffic.Policy, path); r.Requests != lines {
			b.Fatalf("read %d requests, want %d", r.Requests, lines)
		}
	}
	b.ReportMetric(float64(b.N)*lines/b.Elapsed().Seconds(), "lines/s")
}
