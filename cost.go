package aforo

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/aforo-go/aforo/internal/keys"
	"github.com/aforo-go/aforo/internal/store"
	"github.com/aforo-go/aforo/internal/usage"
)

const settleLLM = "llm"

var (
	// answerSizes are the names that providers take for the length of an answer.
	answerSizes = []string{"body.max_tokens", "body.max_completion_tokens", "body.max_output_tokens"}
	// answerCounts ask for several answers, each of that length.
	answerCounts = []string{"body.n", "body.best_of"}
)

// amount is a place where a request says how much it wants.
type amount struct {
	from   string
	source *keys.Source
}

func (pl *plan) addCost(r *rule) {
	amounts := func(sources []string) (out []amount) {
		for _, from := range sources {
			out = append(out, amount{from, pl.reader.Source(from)})
		}
		return out
	}
	sizes := r.Cost.Reserve
	if r.Cost.Settle == settleLLM {
		r.copies = amounts(answerCounts)
		if slices.ContainsFunc(sizes, func(from string) bool { return slices.Contains(answerSizes, from) }) {
			sizes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(sizes, answerSizes))))
		}
	}
	r.reserve = amounts(sizes)
}

// reserves reports whether the rule's cost is an estimate, to be settled.
func (r *rule) reserves() bool { return r.Cost.Settle != "" || len(r.Cost.Reserve) > 0 }

// reserve returns what the request costs in lim, or 0 if it is rejected.
func (e *evaluation) reserve(lim *limit, counter *store.Limit) int64 {
	cost := e.req.Cost
	if cost <= 0 {
		var fault *keys.Fault
		if cost, fault = e.estimate(lim.rule); fault != nil {
			e.rejectLimit(lim, fault.Status, fault.Message)
			return 0
		}
	}
	if capacity := counter.Capacity(); cost > capacity && capacity > 0 {
		e.rejectLimit(lim, http.StatusBadRequest, fmt.Sprintf(
			"The request would cost %d, and its limit never holds more than %d. Ask for less.", cost, capacity))
		return 0
	}
	e.cost = min(cost, store.MaxAmount)
	return e.cost
}

// estimate returns the rule's cost for what the client asks.
func (e *evaluation) estimate(r *rule) (int64, *keys.Fault) {
	size, fault := e.largest(r.reserve, r.Cost.Default)
	if fault != nil {
		return 0, fault
	}
	copies, fault := e.largest(r.copies, 1) // which also rejects a prompt that cannot be weighed
	if fault != nil {
		return 0, fault
	}
	cost := int64(min(size*copies, store.MaxAmount+1))
	if r.Cost.Settle == settleLLM && e.req.http != nil {
		cost += e.weighPrompt()
	}
	return cost, nil
}

// largest returns the most that the request asks for in any of places, rounded up.
func (e *evaluation) largest(places []amount, least int64) (float64, *keys.Fault) {
	most := float64(max(least, 1))
	for _, place := range places {
		raw, _, fault := place.source.Read(e.input())
		if fault != nil {
			return 0, fault
		}
		if raw = strings.TrimSpace(raw); raw == "" {
			continue
		}
		asked, err := strconv.ParseFloat(raw, 64)
		if err != nil || math.IsNaN(asked) {
			return 0, &keys.Fault{Status: http.StatusBadRequest, Message: place.from + " must be a number."}
		}
		most = max(most, math.Ceil(asked))
	}
	return most, nil
}

// weighPrompt estimates the tokens in a body that has been read, once for the request.
func (e *evaluation) weighPrompt() int64 {
	if e.prompt > 0 {
		return e.prompt
	}
	if text := e.input().Text(); len(text) > 0 {
		e.prompt = usage.EstimatePrompt(text)
	} else if fields, complete := e.input().Form(); fields != nil {
		e.prompt = usage.EstimateForm(fields, !complete)
	}
	return e.prompt
}
