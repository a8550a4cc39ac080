package boundedlog

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFloodOfErrorsMakesFewLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := New(slog.New(slog.NewTextHandler(&out, nil)), "failed")
		for range 1000 {
			log.Print("two\nlines")
		}
		time.Sleep(11 * time.Second)
		log.Print("later")
		if text := out.String(); strings.Count(text, "\n") != 6 || !strings.Contains(text, "not_logged=995") {
			t.Error(text)
		}
	})
}
