package journal

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"time"

	json2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/aforo-go/aforo"
)

const (
	version = 1
	// maxDecoded is several times what a segment's budgets can come to.
	maxDecoded = 64 << 20
)

var (
	errNewer   = errors.New("written by a newer aforo")
	errDamaged = errors.New("damaged")
)

// A segment is ten minutes of one instance, as gzipped JSON lines: a header,
// then one line for each minute that had requests.
type header struct {
	Version int `json:"aforo_journal"`
}

// minute accounts for every request in it: each is in Allowed or in one entry.
type minute struct {
	Start time.Time `json:"minute"`
	// Allowed counts the requests that no limit objected to.
	Allowed int64 `json:"allowed"`
	// Passed counts, for each limit, the requests that it did not object to.
	Passed  map[string]int64 `json:"passed,omitempty"`
	Entries []entry          `json:"entries,omitempty"`
}

// entry is requests that were alike. It leaves out what they did not share.
type entry struct {
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
	Count   int64     `json:"count"`
	Verdict verdict   `json:"verdict"`
	// Checks lists the limits that objected.
	Checks []check `json:"checks"`

	Client    netip.Addr `json:"address,omitzero"`
	Method    string     `json:"method,omitempty"`
	UserAgent string     `json:"user_agent,omitempty"`
	Keys      pairs      `json:"keys,omitempty"`
	// Target tells requests for one path and query from others, and reveals neither.
	Target uint32 `json:"target,omitempty"`
	// Wait is the last Retry-After, in milliseconds.
	Wait int64 `json:"wait_ms,omitempty"`
	// Anonymous says that there was no room to keep who was refused.
	Anonymous bool `json:"anonymous,omitempty"`
}

type check struct {
	Rule    string  `json:"rule"`
	Limit   string  `json:"limit"`
	Route   string  `json:"route,omitempty"`
	Verdict verdict `json:"verdict"`
	Shadow  bool    `json:"shadow,omitempty"`
	Keys    pairs   `json:"keys,omitempty"`
}

// pairs holds the names and values of keys.
type pairs [][2]string

func (p pairs) keys() (keys []aforo.KeyValue) {
	for _, kv := range p {
		keys = append(keys, aforo.Key(kv[0], kv[1]))
	}
	return keys
}

// verdict is stored by name.
type verdict aforo.Verdict

func (v verdict) MarshalText() ([]byte, error) { return []byte(aforo.Verdict(v).String()), nil }

func (v *verdict) UnmarshalText(text []byte) error {
	for known := range aforo.Unknown {
		if known.String() == string(text) {
			*v = verdict(known)
			return nil
		}
	}
	return fmt.Errorf("unknown verdict %q", text)
}

func encode(minutes []minute) []byte {
	var out bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	lines := json.NewEncoder(zip)
	// Neither these types nor a bytes.Buffer can fail.
	_ = lines.Encode(header{version})
	for i := range minutes {
		_ = lines.Encode(&minutes[i])
	}
	zip.Close()
	return out.Bytes()
}

// decode returns the minutes that are whole, even with an error.
func decode(data []byte) (minutes []minute, err error) {
	zip, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, errDamaged
	}
	lines := jsontext.NewDecoder(bufio.NewReader(io.LimitReader(zip, maxDecoded)))
	var h header
	if json2.UnmarshalDecode(lines, &h) != nil || h.Version < 1 {
		return nil, errDamaged
	} else if h.Version > version {
		return nil, errNewer
	}
	for {
		var m minute
		if err := json2.UnmarshalDecode(lines, &m); errors.Is(err, io.EOF) {
			return minutes, nil
		} else if err != nil {
			return minutes, errDamaged
		}
		minutes = append(minutes, m)
	}
}
