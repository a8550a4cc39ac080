// Package browsertest runs headless Chromium for tests.
package browsertest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// timeout bounds a whole test, and is generous for a loaded machine.
const timeout = 3 * time.Minute

// New starts a browser with an empty profile, and returns the context of its
// tab. The browser ends with the test. Under -short the test is skipped.
func New(t testing.TB, options ...chromedp.ExecAllocatorOption) context.Context {
	t.Helper()
	if testing.Short() {
		t.Skip("needs Chromium")
	}
	options = slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(find(t)),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium has no sandbox for root
		// Names under .test reach loopback, as other sites without a secure context. No other name resolves.
		chromedp.Flag("host-resolver-rules", "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-proxy-server", true),
		chromedp.WindowSize(1280, 800),
	}, options)

	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	Do(ctx, t, chromedp.Navigate("about:blank"))
	return ctx
}

func find(t testing.TB) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("chromium is not on PATH: install it, or run the tests with -short")
	return ""
}

// Do runs steps, and ends the test if one fails.
func Do(ctx context.Context, t testing.TB, steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	Get(ctx, t, chromedp.Steps(steps...))
}

// Get returns the result of an action, and ends the test if it fails.
func Get[T any](ctx context.Context, t testing.TB, action chromedp.Action[T]) T {
	t.Helper()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		t.Fatalf("browser: %v", err)
	}
	return result
}

// WaitText waits until the page shows text, across any navigations.
func WaitText(ctx context.Context, t testing.TB, text string) {
	t.Helper()
	var shown string
	for deadline := time.Now().Add(timeout / 3); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		// Reading fails while one page replaces another.
		if now, err := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText")); err == nil {
			if shown = now; strings.Contains(shown, text) {
				return
			}
		}
	}
	t.Fatalf("the page never showed %q; it shows:\n%s", text, shown)
}

// Screenshot saves the page as name.png in the folder that AFORO_SCREENSHOTS
// names. Without that variable it does nothing.
func Screenshot(ctx context.Context, t testing.TB, name string) {
	t.Helper()
	dir := os.Getenv("AFORO_SCREENSHOTS")
	if dir == "" {
		return
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, name+".png"), Get(ctx, t, chromedp.FullScreenshot(100)), 0o600); err != nil {
		t.Fatal(err)
	}
}

// CheckLayout fails the test if the page is wider than a small phone or a
// desktop, and takes a Screenshot on each: the phone light, the desktop dark.
func CheckLayout(ctx context.Context, t testing.TB, name string) {
	t.Helper()
	for _, screen := range []struct {
		name, scheme  string
		width, height int64
	}{{"phone", "light", 320, 640}, {"desktop", "dark", 1280, 800}} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}
		if _, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
			t.Fatal(err)
		}
		Do(ctx, t, chromedp.EmulateViewport(screen.width, screen.height))
		if width := Get(ctx, t, chromedp.Evaluate[int64]("document.documentElement.scrollWidth")); width > screen.width {
			t.Errorf("%s is %d pixels wide on a %s of %d", name, width, screen.name, screen.width)
		}
		Screenshot(ctx, t, name+"-"+screen.name)
	}
}
