package aforo

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
)

// Request is a question for [Limiter.Decide]. It names a rule, or else it is
// matched against the policy's routes.
type Request struct {
	// Rule asks about this rule alone.
	Rule string

	Method string
	Host   string
	// Target is the path and query as the client sent them.
	Target string
	Header http.Header
	// Peer is who connected. Forwarding headers are believed only if it is a
	// trusted proxy. An "ip" in Keys replaces both.
	Peer netip.Addr

	// Keys are values vouched for by the caller. They replace the keys' sources.
	// With a Target, they must hold every key that is read from the body: "" if
	// the body has none.
	Keys []KeyValue
	// Cost, if positive, replaces the rule's cost.
	Cost int64
	// Also names further rules, which are counted all or nothing with the rest.
	Also []NamedRule

	Door Door

	http *http.Request // set by Middleware, the one door that has a body
}

// NamedRule is a rule that a [Request] asks about, with a cost as in [Request.Cost].
type NamedRule struct {
	Rule string
	Cost int64
}

// Door says what the caller of [Limiter.Decide] can see and do. A rule that
// needs more makes Decide fail rather than be weakened.
type Door uint8

const (
	// DoorCode is Go code that settles its tickets in this process.
	DoorCode Door = iota
	// DoorRemote hands tickets on as text. Nothing tells it that the work is
	// still going, so a request in flight keeps its slot for ten minutes at most.
	DoorRemote
	// DoorProxy sees headers, but no body and no outcome. Failures count as attempts.
	DoorProxy
	// DoorLog replays a log. Keys may be as [Event.Keys] gave them, and a limit
	// whose key is neither there nor in the target is left out, as [Unknown].
	DoorLog
)

// KeyValue is the value of one key.
type KeyValue struct{ Name, Value string }

// Key supplies the value of a key from code.
func Key(name, value string) KeyValue { return KeyValue{name, value} }

type keysContext struct{}

// WithKeys returns a context that supplies keys, such as the logged-in
// account, to [Limiter.Middleware] and to every other decision made under it.
func WithKeys(ctx context.Context, keys ...KeyValue) context.Context {
	return context.WithValue(ctx, keysContext{}, slices.Concat(keys, keysIn(ctx)))
}

func keysIn(ctx context.Context) []KeyValue {
	keys, _ := ctx.Value(keysContext{}).([]KeyValue)
	return keys
}
