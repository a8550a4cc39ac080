package envoy

import (
	"errors"
	"math"
	"net/http"
	"time"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

// The two messages are read and written with protowire, not generated code.
// That would reject a string that is not UTF-8, and Envoy lets a request through
// when the call fails, so one odd byte in a header would lift every limit.

// request is envoy.service.ratelimit.v3.RateLimitRequest, less its domain.
type request struct {
	descriptors []descriptor
	entries     []entry // of all descriptors, in order
	hits        uint64
}

type descriptor struct {
	end              int // of its entries
	hits             uint64
	override, refund bool
}

type entry struct{ key, value string }

// response is envoy.service.ratelimit.v3.RateLimitResponse.
type response struct {
	refused  bool
	statuses []status
	header   http.Header
	body     []byte
}

type status struct {
	refused   bool
	remaining int64
	wait      time.Duration
}

// codec leaves the health service's messages to the usual codec.
type codec struct{ encoding.CodecV2 }

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	req, ok := v.(*request)
	if !ok {
		return c.CodecV2.Unmarshal(data, v)
	}
	buf := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buf.Free()
	return req.decode(buf.ReadOnlyData())
}

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if encoded, ok := v.(mem.SliceBuffer); ok {
		return mem.BufferSlice{encoded}, nil
	}
	return c.CodecV2.Marshal(v)
}

var errMalformed = errors.New("the message is not valid protobuf")

// field is a number, or else the bytes from start to end of the whole message.
type field struct {
	tag        uint64
	number     uint64
	start, end int
}

// Tags: a field's number, and its wire type.
const (
	varint1, varint3, varint4      = 1 << 3, 3 << 3, 4 << 3
	bytes1, bytes2, bytes3, bytes4 = 1<<3 | 2, 2<<3 | 2, 3<<3 | 2, 4<<3 | 2
	bytes5                         = 5<<3 | 2
)

type decoder struct {
	data      []byte
	malformed bool
}

// next takes the first field off a message.
func (d *decoder) next(message *field) (f field, ok bool) {
	b := d.data[message.start:message.end]
	if len(b) == 0 {
		return f, false
	}
	num, kind, size := protowire.ConsumeField(b)
	if size < 0 {
		d.malformed = true
		return f, false
	}
	_, _, n := protowire.ConsumeTag(b)
	message.start += size
	switch f.tag = protowire.EncodeTag(num, kind); kind {
	case protowire.VarintType:
		f.number, _ = protowire.ConsumeVarint(b[n:])
	case protowire.BytesType:
		content, _ := protowire.ConsumeBytes(b[n:])
		f.start, f.end = message.start-len(content), message.start
	}
	return f, true
}

func (r *request) decode(data []byte) error {
	*r = request{descriptors: r.descriptors[:0], entries: r.entries[:0]}
	d, text, whole := decoder{data: data}, string(data), field{end: len(data)}
	for f, ok := d.next(&whole); ok; f, ok = d.next(&whole) {
		switch f.tag {
		case bytes2:
			r.decodeDescriptor(&d, text, f)
		case varint3:
			r.hits = uint64(uint32(f.number))
		}
	}
	if d.malformed {
		return errMalformed
	}
	return nil
}

func (r *request) decodeDescriptor(d *decoder, text string, message field) {
	var desc descriptor
	for f, ok := d.next(&message); ok; f, ok = d.next(&message) {
		switch f.tag {
		case bytes1:
			var e entry
			for part, ok := d.next(&f); ok; part, ok = d.next(&f) {
				switch part.tag {
				case bytes1:
					e.key = text[part.start:part.end]
				case bytes2:
					e.value = text[part.start:part.end]
				}
			}
			r.entries = append(r.entries, e)
		case bytes2:
			desc.override = true
		case bytes3:
			for part, ok := d.next(&f); ok; part, ok = d.next(&f) {
				if part.tag == varint1 {
					desc.hits = part.number
				}
			}
		case varint4:
			desc.refund = f.number != 0
		}
	}
	desc.end = len(r.entries)
	r.descriptors = append(r.descriptors, desc)
}

func (r *response) encode() []byte {
	b := appendNumber(make([]byte, 0, 256+len(r.body)), varint1, code(r.refused))
	var scratch [128]byte
	for _, s := range r.statuses {
		m := appendNumber(scratch[:0], varint1, code(s.refused))
		m = appendNumber(m, varint3, uint64(max(0, min(s.remaining, math.MaxUint32))))
		if s.wait > 0 {
			const varint2 = 2 << 3
			wait := appendNumber(make([]byte, 0, 24), varint1, uint64(s.wait/time.Second))
			m = appendBytes(m, bytes4, appendNumber(wait, varint2, uint64(s.wait%time.Second)))
		}
		b = appendBytes(b, bytes2, m)
	}
	for name, values := range r.header {
		for _, value := range values {
			b = appendBytes(b, bytes3, appendBytes(appendBytes(scratch[:0], bytes1, name), bytes2, value))
		}
	}
	if len(r.body) > 0 {
		b = appendBytes(b, bytes5, r.body)
	}
	return b
}

// code is OK or OVER_LIMIT.
func code(refused bool) uint64 {
	if refused {
		return 2
	}
	return 1
}

func appendNumber(b []byte, tag byte, n uint64) []byte {
	return protowire.AppendVarint(append(b, tag), n)
}

func appendBytes[T string | []byte](b []byte, tag byte, content T) []byte {
	return append(appendNumber(b, tag, uint64(len(content))), content...)
}
