package usage

import "bytes"

// The members of a usage object that add up to a cost.
const (
	total = iota
	prompt
	completion
	input
	output
	cacheCreation
	cacheRead
	members
)

var memberNames = map[string]int{
	"total_tokens": total, "prompt_tokens": prompt, "completion_tokens": completion,
	"input_tokens": input, "output_tokens": output,
	"cache_creation_input_tokens": cacheCreation, "cache_read_input_tokens": cacheRead,
}

// usagePaths are the only places where a provider reports usage. Whatever a
// model writes lies elsewhere, or inside a string.
var usagePaths = [...][]byte{[]byte("usage."), []byte("response.usage."), []byte("message.usage.")}

// tokens tallies the usage in answers of OpenAI (Chat Completions and
// Responses) and Anthropic.
type tokens struct {
	stream     bool
	sure, next report // as of the last whole document, and with the one being read
	written    int64  // the weight of the text in the stream's events
}

type report struct {
	// Figures are cumulative, so a later one replaces an earlier one.
	counts  [members]int64
	faulty  bool // one of them was no figure
	opening bool // they are Anthropic's first, from before any output
	ended   bool // the stream said that it is over
}

func (t *tokens) begin() { t.next = t.sure }
func (t *tokens) end()   { t.sure = t.next }
func (t *tokens) done()  { t.sure.ended = true }

func (t *tokens) weigh(path []byte, weight int64) {
	switch string(path) {
	case "choices.\x00.text", "choices.\x00.delta.content", "choices.\x00.delta.reasoning_content",
		"choices.\x00.delta.tool_calls.\x00.function.arguments", // Chat Completions
		"delta",                                              // Responses
		"delta.text", "delta.thinking", "delta.partial_json": // Anthropic
		t.written += weight
	}
}

func (t *tokens) value(path, text []byte) {
	if string(path) == "type" {
		switch string(text) {
		case "message_stop", "response.completed", "response.incomplete", "response.failed":
			t.next.ended = true
		}
		return
	}
	for _, prefix := range usagePaths {
		name, ok := bytes.CutPrefix(path, prefix)
		if !ok {
			continue
		}
		if member, ok := memberNames[string(name)]; ok && string(text) != "null" {
			n, ok := figure(string(text), maxTokens)
			t.next.counts[member] = n
			t.next.faulty = t.next.faulty || !ok
			t.next.opening = t.stream && string(prefix) == "message.usage."
		}
	}
}

func (t *tokens) result() (cost int64, reported, final bool) {
	r, c := &t.sure, &t.sure.counts
	// Some proxies report in both vocabularies, so these are never added up.
	cost = max(c[total], c[prompt]+c[completion])
	if cost == 0 {
		cost = c[input] + c[output] + c[cacheCreation] + c[cacheRead]
	}
	// No call takes zero tokens: that is a server that does not count.
	return cost, cost > 0 && !r.faulty, !t.stream || r.ended && !r.opening
}
