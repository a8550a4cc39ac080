package gateway

import (
	"net/http"
	"strconv"
	"strings"
)

const remaining = "X-Ratelimit-Remaining"

var (
	singleFields = []string{"X-Ratelimit-Limit", remaining, "X-Ratelimit-Reset"}
	listFields   = []string{"Ratelimit", "Ratelimit-Policy"}
)

// mergeRateLimits prepares our headers and the upstream's to be sent together.
// The X-RateLimit fields describe one limit, so the tighter side keeps all
// three. The standard fields are lists and hold both sides, unless the upstream
// writes an older syntax, which would not parse beside ours.
func mergeRateLimits(ours, theirs http.Header) {
	if theirs[singleFields[0]] != nil || theirs[singleFields[1]] != nil || theirs[singleFields[2]] != nil {
		looser := ours
		left, ourErr := strconv.ParseFloat(ours.Get(remaining), 64)
		theirLeft, theirErr := strconv.ParseFloat(theirs.Get(remaining), 64)
		if ourErr == nil && theirErr == nil && left < theirLeft {
			looser = theirs
		}
		deleteAll(looser, singleFields)
	}
	for _, name := range listFields {
		if v := theirs[name]; len(v) > 0 && !strings.HasPrefix(v[0], `"`) {
			deleteAll(ours, listFields)
		}
	}
}

func deleteAll(h http.Header, names []string) {
	for _, name := range names {
		delete(h, name)
	}
}
