package redis

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"math"
	"time"

	"github.com/aforo-go/aforo/internal/store"
)

const (
	// formatVersion is part of every key, and covers both names and values.
	formatVersion = "1"

	// lanes is how many Cluster slots hold counters. A script reaches one slot
	// only, so few slots mean large batches.
	lanes = 64
	// tags holds a two-letter hash tag for each lane, in the middle of
	// successive runs of 256 slots.
	tags = "mmI49iLY8DJ9BlZ5HbkvJBiVYCzWIOxwnCMWlcOwmNrZ9JK7KLztIlm5HAkUJaiu" +
		"Oik0MI8yLdopNDx1jfIrhFKRikXSygZsLGoSNgmssJBrqji3iHXpyDO1jEIQheKq"

	fingerprintSize = 16
	resultSize      = 33
)

// verb is what a call asks of lua/main.lua.
type verb byte

const (
	verbTake verb = iota
	verbAdjust
)

// veto is a set of modes whose ops are judged but not charged.
type veto byte

const (
	vetoEnforce veto = 1 << iota // holds back Shadow ops as well
	vetoShadow
)

// laneOf ignores the limit, so that limits counted by one key share a slot.
func laneOf(op *store.Op) int { return int(crc32.ChecksumIEEE(op.Key) % lanes) }

func (s *Store) appendStem(b []byte, lane int) []byte {
	b = append(append(b, s.target.prefix...), formatVersion+":{"...)
	return append(append(b, tags[2*lane:2*lane+2]...), '}')
}

// appendName appends the name of op's counter. All names have one length.
func (s *Store) appendName(b []byte, op *store.Op) []byte {
	sum := fingerprint(op.Limit, op.Key)
	return base64.RawURLEncoding.AppendEncode(s.appendStem(b, laneOf(op)), sum[:fingerprintSize])
}

func fingerprint(limit *store.Limit, value []byte) [sha256.Size]byte {
	var scratch [192]byte
	b := binary.AppendUvarint(append(scratch[:0], byte(limit.Kind)), uint64(len(limit.ID)))
	return sha256.Sum256(append(append(b, limit.ID...), value...))
}

// appendRequest encodes a call for lua/main.lua. Numbers travel as doubles,
// which hold every amount and time exactly.
func appendRequest(b []byte, r request, ops []store.Op) []byte {
	b = binary.LittleEndian.AppendUint32(append(b, byte(r.verb), byte(r.veto)), uint32(len(ops)))
	b = appendNumbers(b, r.now)
	for i := range ops {
		op, limit := &ops[i], ops[i].Limit
		var first, second int64
		switch limit.Kind {
		case store.Window:
			first = limit.Ban.Microseconds()
		case store.Bucket:
			first = limit.Burst
		case store.Backoff:
			first, second = limit.Start.Microseconds(), limit.Cap.Microseconds()
		}
		mode := op.Mode
		if r.verb == verbAdjust {
			mode = store.Enforce
		}
		b = append(b, byte(limit.Kind), byte(mode), bit(op.Held))
		b = appendNumbers(b, limit.Max, max(limit.Period.Microseconds(), 1), first, second, op.Amount)
		if limit.Kind == store.Set {
			sum := fingerprint(limit, op.Member)
			b = append(b, sum[:fingerprintSize]...)
		}
		if r.verb == verbAdjust {
			b = append(appendNumbers(b, op.Delta, op.Result.At), bit(op.Result.Added))
		}
	}
	return b
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

func appendNumbers(b []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(float64(n)))
	}
	return b
}

// readResults decodes the reply to a Take.
func readResults(reply string, ops []store.Op) {
	for i := range ops {
		b := []byte(reply[i*resultSize+1:][:resultSize-1])
		number := func(n int) int64 { return int64(math.Float64frombits(binary.LittleEndian.Uint64(b[8*n:]))) }
		flags := reply[i*resultSize]
		ops[i].Result = store.Result{
			Refused: flags&1 != 0, Firm: flags&2 != 0, Charged: flags&4 != 0, Added: flags&8 != 0,
			At: number(0), Remaining: number(1),
			Wait: time.Duration(number(2)) * time.Microsecond, Reset: time.Duration(number(3)) * time.Microsecond,
		}
	}
}
