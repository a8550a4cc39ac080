package accesslog

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

const (
	recordVersion = 1
	recordStart   = `{"aforo":`
	recordTime    = "2006-01-02T15:04:05.000000Z"
)

// Decision is what aforo's own log adds to a request.
type Decision struct {
	// Rule is set for a question about one rule by name.
	Rule string
	// Also lists further rules that were decided with it.
	Also []NamedRule
	// Verdict is aforo.Verdict as text, and Limit the id of the limit that refused.
	Verdict    string
	Limit      string
	RetryAfter time.Duration
	// Cost is what was reserved, and Settled the real cost if one was reported.
	Cost    int64
	Settled *int64
	// Result is what the handler reported, if anything.
	Result Result
}

// NamedRule is a rule that was asked about by name, at a cost.
type NamedRule struct {
	Rule string
	Cost int64
}

// Result is an outcome that the status does not tell.
type Result string

// The results.
const (
	Succeeded Result = "succeeded"
	Failed    Result = "failed"
	Unreached Result = "unreached"
)

// Append appends e to b as one line of aforo's own log.
//
// For a replay to give the live verdicts, Time is that of the decision, Addr is
// the client rather than a proxy, Fields holds the event's keys, and Decision
// is set. Forwarded is not written. Secrets in Target are the caller's to mask.
func (e *Entry) Append(b []byte) []byte {
	b = strconv.AppendInt(append(b, recordStart...), recordVersion, 10)
	b = append(e.Time.UTC().AppendFormat(append(b, `,"time":"`...), recordTime), '"')
	if e.Addr.IsValid() {
		b = append(e.Addr.WithZone("").AppendTo(append(b, `,"address":"`...)), '"')
	}
	b = appendText(b, `,"method":`, e.Method)
	b = appendText(b, `,"host":`, e.Host)
	b = appendText(b, `,"target":`, e.Target)
	b = strconv.AppendInt(append(b, `,"status":`...), int64(e.Status), 10)
	b = appendText(b, `,"user_agent":`, e.UserAgent)
	if d := e.Decision; d != nil {
		b = appendText(b, `,"rule":`, d.Rule)
		if len(d.Also) > 0 {
			b = append(b, `,"also":{`...)
			for _, also := range d.Also {
				b = append(strconv.AppendInt(append(appendQuoted(b, also.Rule), ':'), also.Cost, 10), ',')
			}
			b[len(b)-1] = '}'
		}
		b = appendText(b, `,"verdict":`, d.Verdict)
		b = appendText(b, `,"limit":`, d.Limit)
		if d.RetryAfter > 0 {
			b = strconv.AppendFloat(append(b, `,"retry_after":`...), float64(d.RetryAfter.Microseconds())/1e6, 'f', -1, 64)
		}
		if d.Cost != 0 {
			b = strconv.AppendInt(append(b, `,"cost":`...), d.Cost, 10)
		}
		if d.Settled != nil {
			b = strconv.AppendInt(append(b, `,"settled":`...), *d.Settled, 10)
		}
		b = appendText(b, `,"result":`, string(d.Result))
	}
	if len(e.Fields) > 0 {
		b = append(b, `,"keys":{`...)
		for _, f := range e.Fields {
			b = append(appendQuoted(append(appendQuoted(b, f.Name), ':'), f.Value), ',')
		}
		b[len(b)-1] = '}'
	}
	return append(b, "}\n"...)
}

func appendText(b []byte, label, text string) []byte {
	if text == "" {
		return b
	}
	return appendQuoted(append(b, label...), text)
}

// appendQuoted percent-encodes bytes that JSON cannot hold, so that different values stay different.
func appendQuoted(b []byte, s string) []byte {
	if !utf8.ValidString(s) {
		var valid strings.Builder
		for s != "" {
			r, n := utf8.DecodeRuneInString(s)
			if r == utf8.RuneError && n == 1 {
				fmt.Fprintf(&valid, "%%%02X", s[0])
			} else {
				valid.WriteString(s[:n])
			}
			s = s[n:]
		}
		s = valid.String()
	}
	b, _ = jsontext.AppendQuote(b, s) // fails only on invalid UTF-8
	return b
}

// record reads what Append wrote.
func (p *parser) record(object gjson.Result, e *Entry) (why problem) {
	d := &Decision{}
	*e = Entry{Decision: d}
	var when string
	object.ForEach(func(key, v gjson.Result) bool {
		switch key.Str {
		case "aforo":
			if v.Int() > recordVersion {
				why = newerRecord
			}
		case "time":
			when = v.Str
		case "address":
			if e.Addr = parseAddr(v.Str); !e.Addr.IsValid() {
				why = badAddress
			}
		case "method":
			e.Method = v.Str
		case "host":
			e.Host = v.Str
		case "target":
			e.Target = v.Str
		case "status":
			e.Status = int(v.Int())
		case "user_agent":
			e.UserAgent = v.Str
		case "rule":
			d.Rule = v.Str
		case "also":
			v.ForEach(func(rule, cost gjson.Result) bool {
				d.Also = append(d.Also, NamedRule{rule.Str, cost.Int()})
				return true
			})
		case "verdict":
			d.Verdict = v.Str
		case "limit":
			d.Limit = v.Str
		case "retry_after":
			d.RetryAfter = time.Duration(v.Num * 1e9).Round(time.Microsecond)
		case "cost":
			d.Cost = v.Int()
		case "settled":
			d.Settled = new(v.Int())
		case "result":
			d.Result = Result(v.Str)
		case "keys":
			v.ForEach(func(name, text gjson.Result) bool {
				p.addField(e, name.Str, text.Str)
				return true
			})
		}
		return why == ""
	})
	if why == "" && e.Target == "" && d.Rule == "" {
		why = notRequest
	}
	if why == "" {
		e.Time, why = p.clock.parse(when)
	}
	return why
}
