package human

import (
	"context"
	"net/http"
	"time"
)

var devices = jar{cookie: "aforo_device", life: 180 * 24 * time.Hour, size: 5}

func accountTag(secret []byte, account string) tag { return tagOf(secret, "account "+account) }

// Remember marks the browser as one that has logged in to account, for 180
// days. A browser is known for its last five accounts. Call it before the
// answer's header is written.
func (g *Guard) Remember(ctx context.Context, w http.ResponseWriter, r *http.Request, account string) {
	if secret, err := g.config.Secret(ctx); err == nil {
		devices.add(w, r, secret, []tag{accountTag(secret, account)}, 0, g.config.Now())
	}
}

// Known reports whether a request comes from a browser remembered for exactly this account.
func (g *Guard) Known(ctx context.Context, h http.Header, account string) bool {
	tokens := devices.tokens(h)
	if len(tokens) == 0 {
		return false
	}
	secret, err := g.config.Secret(ctx)
	if err != nil {
		return false
	}
	_, ok := find(devices.open(secret, tokens, g.config.Now()), accountTag(secret, account))
	return ok
}
