package main

import (
	"os"
	"strings"
	"testing"

	"github.com/aforo-go/aforo/internal/replay"
	"github.com/aforo-go/aforo/internal/report"
	"github.com/aforo-go/aforo/policy"
)

func replayed(t *testing.T, file string) (*report.Report, string) {
	t.Helper()
	p, err := policy.Load(file)
	if err != nil {
		t.Fatal(err)
	}
	r, err := replay.Run(t.Context(), []string{"access.log"}, replay.Options{Policy: p})
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if err := r.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	return r, text.String()
}

func TestTheLogIsWhatTheProgramPrints(t *testing.T) {
	var log strings.Builder
	if err := write(&log, "before.yaml"); err != nil {
		t.Fatal(err)
	}
	if saved, _ := os.ReadFile("access.log"); string(saved) != log.String() {
		t.Error("access.log is stale; run: go run . > access.log")
	}
	if strings.Contains(log.String(), "status=429 account=victim") {
		t.Error("the attack met a 429")
	}
}

func TestReplayNamesTheAttackAndTheBranchesButNotTheTypist(t *testing.T) {
	r, text := replayed(t, "before.yaml")
	if len(r.Findings) != 2 || r.Limits["otp"].Refused != 0 || strings.Contains(text, "typist") || strings.Contains(text, "example-key") {
		t.Fatal(text)
	}
	if f := r.Findings[0]; f.Kind != report.Guessing || f.Value != "victim@example.com" || f.Addresses != 14 || f.Requests != 56 {
		t.Errorf("%+v", f)
	}
	if f := r.Findings[1]; f.Kind != report.SharedAddress || f.Value != "203.0.113.7" || f.Accounts != 5 || strings.Count(text, "(branch-") != 5 {
		t.Errorf("%+v", f)
	}
}

func TestTheCorrectedPolicyStopsTheAttackAndNobodyElse(t *testing.T) {
	r, text := replayed(t, "after.yaml")
	if l := r.Limits["otp.account"]; r.Refused != 51 || l.Refused != 51 || l.Clients != 1 || l.Who[0].Value != "victim@example.com" || r.NeedsAction() {
		t.Error(text)
	}
}
