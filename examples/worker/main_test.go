package main

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aforo-go/aforo"
)

func TestJobsArePacedAndAFailingAccountIsPutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, err := aforo.Load("aforo.yaml", aforo.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer limiter.Close()
		errDown := errors.New("down")
		expect := func(account string, result, want error) {
			t.Helper()
			if err := process(t.Context(), limiter, job{account: account}, func(job) error { return result }); !errors.Is(err, want) {
				t.Fatalf("%s: got %v, want %v", account, err, want)
			}
		}

		began := time.Now()
		for range 5 {
			expect("good", nil, nil)
		}
		if took := time.Since(began); took != 2*time.Second {
			t.Errorf("five jobs took %v", took)
		}
		expect("bad", errDown, errDown)
		expect("bad", errDown, errDown)
		expect("bad", errDown, context.DeadlineExceeded)
		expect("good", nil, nil)
	})
}
