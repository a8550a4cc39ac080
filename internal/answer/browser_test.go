package answer

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/aforo-go/aforo/internal/browsertest"
)

func TestPagesAreStyledAndFitTheScreen(t *testing.T) {
	problems := []Problem{
		{Kind: Refused, RetryAfter: 14 * time.Minute}, {Kind: Closed}, {Kind: Caught},
		{Kind: Invalid, Detail: "The request gives two different values for email."},
		{Kind: Unauthorized}, {Kind: Unavailable, RetryAfter: 5 * time.Second}, {Kind: BadGateway},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i, _ := strconv.Atoi(r.FormValue("i"))
		r.Header.Set("Accept-Language", r.FormValue("lang"))
		Write(w, r, problems[i])
	}))
	t.Cleanup(server.Close)
	ctx := browsertest.New(t)
	for i, p := range problems {
		for _, l := range []Language{English, Spanish} {
			browsertest.Do(ctx, t, chromedp.Navigate(fmt.Sprintf("%s/?i=%d&lang=%s", server.URL, i, l)))
			browsertest.WaitText(ctx, t, words[p.Kind].title.In(l))
			if got := browsertest.Get(ctx, t, chromedp.Evaluate[string](`getComputedStyle(document.body).display`)); got != "grid" {
				t.Errorf("the page's own policy blocks its style: display is %q", got)
			}
			browsertest.CheckLayout(ctx, t, fmt.Sprintf("answer-%d-%s", p.Kind, l))
		}
	}
}
