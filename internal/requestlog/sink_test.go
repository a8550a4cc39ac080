package requestlog

import (
	"bytes"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aforo-go/aforo/internal/testkit"
)

func TestAStuckFileDropsLinesAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var said bytes.Buffer
		reader, stuck := io.Pipe()
		s := newSink(stuck, slog.New(slog.NewTextHandler(&said, nil)))
		line := []byte(strings.Repeat("x", 1023) + "\n")
		s.add(line)
		time.Sleep(time.Second)

		before := time.Now()
		for range maxQueued/len(line) + 100 {
			s.add(line)
		}
		synctest.Wait()
		if time.Since(before) > 0 || s.dropped.Load() != 100 || strings.Count(said.String(), "dropping lines") != 1 {
			t.Errorf("waited %v, dropped %d, said %q", time.Since(before), s.dropped.Load(), &said)
		}

		go s.close()
		if n, _ := io.Copy(io.Discard, reader); n != int64(len(line)+maxQueued) {
			t.Errorf("%d bytes were written", n)
		}
	})
}

func TestATornLineIsEnded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "access.log")
	testkit.Check(t, os.WriteFile(path, []byte("whole\nto"), 0o600))
	s := newSink(testkit.Must(openFile(path)), slog.Default())
	s.add([]byte("next\n"))
	testkit.Check(t, s.close())
	if got := string(testkit.Must(os.ReadFile(path))); got != "whole\nto\nnext\n" {
		t.Errorf("%q", got)
	}
}

func TestAFullFileIsRotated(t *testing.T) {
	path := filepath.Join(t.TempDir(), "access.log")
	full := testkit.Must(os.Create(path))
	testkit.Check(t, full.Truncate(fileMegabytes<<20-2))
	full.Close()
	s := newSink(testkit.Must(openFile(path)), slog.Default())
	s.add([]byte("next\n"))
	testkit.Check(t, s.close())
	if size, files := testkit.Must(os.Stat(path)).Size(), testkit.Must(filepath.Glob(path+"-*")); size != 5 || len(files) == 0 {
		t.Errorf("the file has %d bytes, beside %v", size, files)
	}
}
