package aforo

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"

	"github.com/aforo-go/aforo/internal/sign"
	"github.com/aforo-go/aforo/internal/store"
)

// Ticket stands for the charges of an allowed request that depend on how it
// ends: failures, cost and requests in flight. Give it to [Limiter.Settle].
//
// A ticket from [DoorRemote] can travel as text, and be settled within an hour
// by any limiter with the same store.
type Ticket struct{ tab *tab }

// IsZero reports whether there is nothing to settle.
func (t Ticket) IsZero() bool { return t.tab == nil }

// MarshalText returns the signed text of a ticket from [DoorRemote].
func (t Ticket) MarshalText() ([]byte, error) {
	switch {
	case t.IsZero():
		return nil, nil
	case t.tab.text == "":
		return nil, errors.New("only a ticket from DoorRemote can travel as text")
	}
	return []byte(t.tab.text), nil
}

// UnmarshalText takes the text of a ticket. It is verified when it is settled.
func (t *Ticket) UnmarshalText(text []byte) error {
	if t.tab = nil; len(text) > 0 {
		t.tab = &tab{text: string(text)}
	}
	return nil
}

const ticketPurpose = "ticket 1"

type sealedTicket struct {
	ID    string       `json:"id"`
	Items []sealedItem `json:"items"`
}

type sealedItem struct {
	Limit    string     `json:"l"`
	Override string     `json:"o,omitempty"`
	Set      counterSet `json:"s,omitempty"`
	Key      []byte     `json:"k"`
	Member   []byte     `json:"m,omitempty"`
	Amount   int64      `json:"n"`
	At       int64      `json:"t"`
	Held     bool       `json:"h,omitempty"`
	Added    bool       `json:"a,omitempty"`
	Local    bool       `json:"c,omitempty"`
	Exact    bool       `json:"x,omitempty"`
}

func (l *Limiter) seal(ctx context.Context, items []item) (string, error) {
	secret, err := l.signingSecret(ctx)
	if err != nil {
		return "", err
	}
	t := sealedTicket{ID: rand.Text()}
	for _, it := range items {
		t.Items = append(t.Items, sealedItem{
			Limit: it.variant.limit.id, Override: it.variant.override, Set: it.set, Exact: it.exact,
			Key: it.op.Key, Member: it.op.Member, Amount: it.op.Amount, Held: it.op.Held,
			At: it.op.Result.At, Added: it.op.Result.Added, Local: it.op.Result.Local,
		})
	}
	payload, err := json.Marshal(t)
	return sign.Seal(secret, ticketPurpose, payload, l.wallClock().Add(tokenLife)), err
}

// redeem verifies a ticket's text and uses it up.
func (l *Limiter) redeem(ctx context.Context, text string) (*tab, error) {
	secret, err := l.signingSecret(ctx)
	if err != nil {
		return nil, err
	}
	var sealed sealedTicket
	if payload, ok := sign.Open(secret, ticketPurpose, text, l.wallClock()); !ok || json.Unmarshal(payload, &sealed) != nil {
		return nil, ErrTicket
	}
	if first, err := l.once(ctx, "ticket "+sealed.ID); err != nil {
		return nil, err
	} else if !first {
		return nil, ErrSettled
	}

	t, limits := &tab{text: text}, l.plan.Load().limits
	for _, s := range sealed.Items {
		lim := limits[s.Limit]
		if lim == nil || !lim.settles() {
			continue // a reload has removed it, or changed what it counts
		}
		v := lim.base
		if lim.changes != nil && lim.changes.named[s.Override] != nil {
			v = lim.changes.named[s.Override]
		}
		t.items = append(t.items, item{
			charge: charge{variant: v, set: s.Set, exact: s.Exact},
			op: store.Op{
				Limit: &v.counters[s.Set], Key: s.Key, Member: s.Member, Amount: s.Amount, Held: s.Held,
				Result: store.Result{Charged: true, At: s.At, Added: s.Added, Local: s.Local},
			},
		})
	}
	return t, nil
}
