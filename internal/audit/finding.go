package audit

import (
	"errors"
	"strings"

	"github.com/aforo-go/aforo/policy"
)

// Severity says how much a finding matters. Only an Error needs action.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Note    Severity = "note"
)

// Finding is one thing to know about a policy.
type Finding struct {
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	Rule     string   `json:"rule"`
	Line     int      `json:"line"`
	Column   int      `json:"column,omitempty"`
	Message  string   `json:"message"`
	Why      string   `json:"why,omitempty"`
	// Fix is YAML to merge into the policy, or only a comment where the remedy
	// is to delete something or lies outside the file.
	Fix string `json:"fix"`
	// Inferred says that the rule's purpose was read from its words.
	Inferred bool `json:"inferred,omitempty"`
	// Reason is why the policy accepts the finding.
	Reason string `json:"reason,omitempty"`
}

// Report lists findings in the order of the file.
type Report struct {
	Findings []Finding `json:"findings"`
	Accepted []Finding `json:"accepted,omitempty"`
}

// Count returns how many findings have a severity.
func (r *Report) Count(s Severity) int {
	n := 0
	for _, f := range r.Findings {
		if f.Severity == s {
			n++
		}
	}
	return n
}

// Ids of findings. They are stable: policies accept findings by them.
const (
	invalid          = "invalid"
	wrongKey         = "wrong-key"
	wrongRoute       = "wrong-route"
	looseLimit       = "loose-limit"
	respelledKey     = "respelled-key"
	forgeableAddress = "forgeable-address"
	guessableCode    = "guessable-code"
	sharedAddress    = "shared-address"
	forgeableKey     = "forgeable-key"
	unboundedCost    = "unbounded-cost"
	worstDay         = "worst-day"
	openToSpraying   = "open-to-spraying"
	catchAllOnly     = "catch-all-only"
	failsOpen        = "fails-open"
	shadowOnly       = "shadow-only"
	neverFires       = "never-fires"
	expiredOverride  = "expired-override"
	liftedLimit      = "lifted-limit"
	wrongDoor        = "wrong-door"
	countsAttempts   = "counts-attempts"
	countsAddress    = "counts-address"
	mustSupply       = "must-supply"
	staleAcceptance  = "stale-acceptance"
	noChallenge      = "no-challenge"
	// InferredPurpose is accepted on a rule to say that its words mislead.
	InferredPurpose = "inferred-purpose"
)

// why has every finding that can be accepted.
var why = map[string]string{
	wrongKey:         "Addresses are cheap, so an attacker spreads attempts over many of them (CWE-307, OWASP API4:2023).",
	wrongRoute:       "The requests that do the harm never meet this rule.",
	looseLimit:       "A limit that leaves room for the attack only looks like protection (CWE-307, OWASP API4:2023).",
	respelledKey:     "Each way of writing one address or number gets a fresh allowance (CWE-307).",
	forgeableAddress: "Any client can then write its own address in a forwarding header, and has as many as it likes (CWE-348).",
	guessableCode:    "A short code is only as strong as the limit on guesses at it (CWE-307).",
	sharedAddress:    "Customers behind one address share an allowance, and one with many addresses gets many (OWASP API4:2023).",
	forgeableKey:     "aforo does not know which values are real, so each invented one gets a fresh allowance (OWASP API4:2023).",
	unboundedCost:    "Limits for each client do not bound the bill, since clients can be many (OWASP API4:2023).",
	worstDay:         "",
	openToSpraying:   "A common password tried once on each of many accounts trips no account's limit (CWE-307).",
	catchAllOnly:     "A limit loose enough for every page leaves room for fake accounts and scraping (OWASP API4:2023).",
	failsOpen:        "An outage of the store, which an attacker may cause or wait for, lifts the limits (CWE-636).",
	shadowOnly:       "A limit in shadow records what it would refuse, and refuses nothing.",
	neverFires:       "It reads as protection and adds none; one of the two numbers may be a slip.",
	expiredOverride:  "Whoever it was for is back on the ordinary limits.",
	liftedLimit:      "Whoever meets the override's conditions is free of the limit that protects this route.",
	wrongDoor:        "aforo refuses to decide by a rule that it cannot enforce, rather than weaken it.",
	countsAttempts:   "Successes spend the limit too, so a busy user can be refused.",
	countsAddress:    "Clients behind one address share an allowance, and one with many addresses gets many (OWASP API4:2023).",
	mustSupply:       "A call that leaves it out fails, or is counted by its address.",
	noChallenge:      "A person who is over the limit has no way to go on, and must wait.",
	InferredPurpose:  "",
}

// Invalid returns the mistakes in err as findings. It reports false if err is
// not about a policy's contents.
func Invalid(err error) (Report, bool) {
	var r Report
	mistakes, ok := errors.AsType[policy.Errors](err)
	for _, e := range mistakes {
		message, fix, _ := strings.Cut(e.Message, "\n")
		fix = strings.ReplaceAll(strings.TrimPrefix(fix, "    "), "\n    ", "\n")
		r.Findings = append(r.Findings, Finding{ID: invalid, Severity: Error, Line: e.Line, Column: e.Column, Message: message, Fix: fix})
	}
	return r, ok
}
