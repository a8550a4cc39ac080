package coverage

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/aforo-go/aforo/internal/accesslog"
	"github.com/aforo-go/aforo/internal/purpose"
	"github.com/aforo-go/aforo/internal/reach"
	"github.com/aforo-go/aforo/internal/route"
	"github.com/aforo-go/aforo/policy"
)

// Bounds on what clients can make a report hold.
const (
	maxLogRoutes = 10_000
	maxRouteText = 200
)

// Logs accounts for the lines of the logs.
type Logs struct {
	Lines   int64 `json:"lines"`
	Skipped int64 `json:"skipped"`
	// NoRoute counts requests whose answer shows no way in.
	NoRoute int64 `json:"no_route"`
}

// variable matches a segment that is an id or a token, or the name of a static file.
var variable = regexp.MustCompile(`^(?:(\d+|[0-9a-f-]{16,}|[\w-]*\d[\w-]{19,}|.*@.*)|.*\.(css|js|map|png|jpe?g|gif|svg|ico|webp|woff2?|ttf))$`)

// AddLogs adds the routes seen in logs, the busiest first.
func (r *Report) AddLogs(logs *accesslog.Reader) error {
	r.Logs = &Logs{}
	seen := map[string]*Way{}
	for {
		e, err := logs.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		path, rawQuery := route.Split(e.Target)
		if !showsWay(e.Method, path, e.Status) {
			r.Logs.NoRoute++
			continue
		}
		query, _ := url.ParseQuery(rawQuery)
		// A path that ends in /* is a request here, not a pattern.
		target := route.Pattern{Method: e.Method, Host: e.Host, Path: strings.ReplaceAll(path, "*", "%2A")}
		covers := r.index.Meeting(target, query)
		w := r.judge("log", logRoute(target, covers), purpose.Infer(e.Method, target.Path), covers)
		key := w.key()
		if seen[key] == nil && len(seen) >= maxLogRoutes {
			w.Route = "(other routes)"
			key = w.key()
		}
		if seen[key] == nil {
			seen[key] = w
		}
		seen[key].Requests++
	}
	stats := logs.Stats()
	if r.Logs.Lines, r.Logs.Skipped = stats.Lines, stats.Skipped; stats.Skipped > 0 && stats.Skipped == stats.Lines {
		return errors.New("no line of the logs could be read as a request: " + stats.Unread[0].Reason)
	}
	for _, key := range slices.SortedFunc(maps.Keys(seen), func(a, b string) int {
		return cmp.Or(cmp.Compare(seen[b].Requests, seen[a].Requests), cmp.Compare(a, b))
	}) {
		r.Ways = append(r.Ways, seen[key])
	}
	return nil
}

// showsWay reports whether a request's answer shows that it reached some code.
func showsWay(method, path string, status int) bool {
	if !strings.HasPrefix(path, "/") || status == http.StatusNotFound || status == http.StatusMethodNotAllowed {
		return false
	}
	if status != http.StatusBadRequest {
		return true
	}
	// Many logins answer a wrong guess with 400, and a guesser may be their only caller.
	p := purpose.Infer(method, path)
	return method == http.MethodPost && (p == policy.Login || p == policy.OTP)
}

func (w *Way) key() string {
	return w.Route + "\x00" + string(w.Purpose) + "\x00" + string(w.Level) + "\x00" + strings.Join(w.Rules, " ")
}

// logRoute names the route of a request: by the pattern of a rule, or else by its path without ids.
func logRoute(target route.Pattern, covers []reach.Cover) string {
	if i := slices.IndexFunc(covers, func(c reach.Cover) bool { return !c.Partial && !c.Pattern.CatchAll() && !c.General() }); i >= 0 {
		pattern := *covers[i].Pattern
		pattern.Method = target.Method
		return pattern.String()
	}
	segments := strings.Split(route.Canonical(target.Path), "/")
	for i, segment := range segments {
		if m := variable.FindStringSubmatch(segment); m != nil && m[1] != "" {
			segments[i] = "{id}"
		} else if m != nil {
			segments[i] = "{file}"
		}
	}
	name := target.Method + " " + strings.Join(segments, "/")
	return strings.ToValidUTF8(strings.Clone(name[:min(len(name), maxRouteText)]), "")
}
