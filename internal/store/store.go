// Package store is the contract between the engine and whatever keeps its counters.
//
// Times are microseconds since the Unix epoch, which a Lua number holds exactly.
package store

import (
	"context"
	"time"
)

// Store keeps counters. It is safe for concurrent use, and keeps no reference
// to ops or their bytes after a call returns.
//
// A store with a clock of its own ignores now. A counter stamped up to
// ClockSlack ahead of the clock waits for the clock to catch up; one further
// ahead is moved back to the present, so that it goes on refilling.
type Store interface {
	// Take judges every op and writes its Result. If an Enforce op is refused,
	// nothing is charged. Otherwise the Enforce ops are, and so are the Shadow
	// ops unless one of those is refused. No counter appears twice in ops.
	Take(ctx context.Context, now int64, ops []Op) error

	// Adjust ends the hold on charges that Take made, and changes each by its
	// Delta, past the limit if need be. A charge that has expired is left alone.
	// With a positive Delta and no Amount, it records a charge made elsewhere at
	// Result.At, and creates the counter if it must.
	Adjust(ctx context.Context, now int64, ops []Op) error

	// Reset forgets the counters of ops, bans included.
	Reset(ctx context.Context, ops []Op) error

	// Secret returns 32 random bytes that are generated once and kept with the
	// counters. It is cheap enough to call for every request.
	Secret(ctx context.Context) ([]byte, error)

	Close() error
}

const (
	// MaxAmount bounds every limit, burst and amount.
	MaxAmount = 1_000_000_000_000
	// Slots is how many parts a window is cut into.
	Slots = 32
	// ClockSlack is how far a clock may step back before it counts as reset.
	ClockSlack = time.Minute
)

// Kind is the arithmetic of a limit.
type Kind uint8

const (
	// Window admits at most Max in any Period. Its state is a list of slots
	// (time, amount, held), each of which expires at its time plus Period. With
	// Max up to Slots every instant has its own slot. Above that, charges in the
	// same cell of a grid of Period/Slots share one, dated by the latest.
	Window Kind = iota
	// Bucket holds Burst and refills by Max each Period, evenly and without
	// rounding. Its state is what has been used, so a new Burst applies at once.
	Bucket
	// Set admits at most Max members, each of which lives for the Period of the
	// last op that named it. A live member is always admitted. A negative Delta
	// removes the member if the op added it.
	Set
	// Backoff admits Max attempts freely. Each later one must follow the last by
	// a wait that doubles from Start to Cap. Period without an admitted attempt
	// forgets them all. A negative Delta takes back the attempt and its wait.
	Backoff
)

// Failure says what becomes of an op while a shared store is out of reach.
type Failure uint8

// The behaviours of on_store_failure.
const (
	FailLocal Failure = iota
	FailRefuse
	FailAllow
)

// Limit describes a family of counters, one for each key. It must not change
// once used. Limits with the same ID and Kind share their counters, whatever
// their numbers.
type Limit struct {
	ID     string
	Kind   Kind
	Max    int64 // 0 admits nothing, Backoff aside
	Period time.Duration

	Burst int64 // Bucket
	// Ban is for a Window. A firm refusal outside a ban starts one, whatever
	// became of the other ops. Refusals during it do not lengthen it.
	Ban        time.Duration
	Start, Cap time.Duration // Backoff

	OnFailure Failure
}

// Capacity is the most that one key can spend at once.
func (l *Limit) Capacity() int64 {
	if l.Kind == Bucket && l.Max > 0 {
		return l.Burst
	}
	return l.Max
}

// Mode says how an op bears on the others in its Take.
type Mode uint8

const (
	// Enforce ops are all or nothing.
	Enforce Mode = iota
	// Shadow ops are counted as if enforced, but never hold back an Enforce op.
	Shadow
	// Peek ops are judged, change nothing, and bear on no other op.
	Peek
)

// Op is one charge to one counter.
type Op struct {
	Limit *Limit
	// Key names the counter within the limit. Stores keep only a fingerprint of
	// it, and of Member, that no client can make collide with another.
	Key    []byte
	Member []byte // Set
	Amount int64  // at least 1; always 1 for Set and Backoff
	Delta  int64  // Adjust; never below -Amount
	Mode   Mode
	// Held marks a charge that may yet be refunded. It stays so until Adjust is
	// called with this op, or the charge expires.
	Held bool

	Result Result
}

// Result is a store's answer to one op.
type Result struct {
	// Refused reports that this op did not fit, whatever became of the others.
	Refused bool
	// Firm reports that it would not fit even if every held charge came back.
	Firm bool
	// Unavailable reports a refusal under FailRefuse.
	Unavailable bool
	// Charged reports that the op was counted.
	Charged bool
	// Added reports that a charged Set op brought a new member.
	Added bool
	// Local reports that a stand-in for the shared store made the charge.
	Local bool

	// At is when the charge was made, on the store's clock.
	At int64
	// Remaining is what the key can still spend, after the charge if one was
	// made. It is 0 in debt and during a ban.
	Remaining int64
	// Wait is how long until a refused op fits, ban included. For an op that can
	// never fit it is the limit's Period.
	Wait time.Duration
	// Reset is how long until Remaining next grows; 0 if nothing is spent.
	Reset time.Duration
}
