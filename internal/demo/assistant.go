package demo

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const advice = "For a filter, try the Sidama: grind it like coarse sand, use sixteen grams of water " +
	"for each gram of coffee, and pour in three rounds. For espresso with milk, the Cerrado is " +
	"sweeter and more forgiving. Whichever you choose, buy a small bag, keep it closed and away " +
	"from the light, and drink it within a month of the date on the label."

// completion is the part of OpenAI's chat format that the assistant speaks.
type completion struct {
	Object  string   `json:"object"`
	Choices []choice `json:"choices"`
	Usage   *usage   `json:"usage,omitempty"`
}

type choice struct {
	Message *message `json:"message,omitempty"`
	Delta   *message `json:"delta,omitempty"`
}

type message struct {
	Content string `json:"content"`
}

type usage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
}

// complete stands in for a paid model. It always gives the same advice, and
// bills a token for each word.
func complete(w http.ResponseWriter, r *http.Request) {
	if key := r.Header.Get("X-API-Key"); key != "free-key" && key != "pro-key" {
		http.Error(w, "X-API-Key must be free-key or pro-key.", http.StatusUnauthorized)
		return
	}
	var question struct {
		Messages  []message `json:"messages"`
		MaxTokens int       `json:"max_tokens"`
		Stream    bool      `json:"stream"`
	}
	if err := json.NewDecoder(r.Body).Decode(&question); err != nil {
		http.Error(w, "The body is not a chat request: "+err.Error(), http.StatusBadRequest)
		return
	}
	words := strings.SplitAfter(advice, " ")
	if question.MaxTokens > 0 {
		words = words[:min(len(words), question.MaxTokens)]
	}
	used := usage{Completion: len(words)}
	for _, m := range question.Messages {
		used.Prompt += len(strings.Fields(m.Content))
	}
	used.Total = used.Prompt + used.Completion

	if question.Stream {
		stream(w, r, words, &used)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(completion{"chat.completion", []choice{{Message: &message{strings.Join(words, "")}}}, &used})
}

func stream(w http.ResponseWriter, r *http.Request, words []string, used *usage) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(choices []choice, used *usage) {
		data, _ := json.Marshal(completion{"chat.completion.chunk", choices, used})
		fmt.Fprintf(w, "data: %s\n\n", data)
		_ = http.NewResponseController(w).Flush()
	}
	for _, word := range words {
		send([]choice{{Delta: &message{word}}}, nil)
		select {
		case <-r.Context().Done():
			return
		case <-time.After(30 * time.Millisecond):
		}
	}
	send([]choice{}, used)
	fmt.Fprint(w, "data: [DONE]\n\n")
}
