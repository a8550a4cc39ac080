// Worker drains a queue at the pace that a provider allows, and puts off the jobs
// of an account whose deliveries keep failing.
//
//	go run .
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/aforo-go/aforo"
)

type job struct{ account, text string }

func main() {
	limiter, err := aforo.Load("aforo.yaml", aforo.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer limiter.Close()
	send := func(j job) error {
		log.Printf("to %s: %s", j.account, j.text)
		return nil
	}
	for i := range 5 {
		if err := process(context.Background(), limiter, job{"account-1", fmt.Sprint("message ", i+1)}, send); err != nil {
			log.Print("back to the queue: ", err)
		}
	}
}

// process runs one job. On an error the job should go back to the queue.
func process(ctx context.Context, limiter *aforo.Limiter, j job, send func(job) error) (err error) {
	// Wait fails at once if the wait would be longer, so one account cannot hold up the rest.
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	d, err := limiter.Wait(ctx, "deliver", aforo.Key("account", j.account))
	if err != nil {
		return err
	}
	outcome := aforo.Outcome{Result: aforo.Failed}
	defer func() { err = errors.Join(err, limiter.Settle(ctx, d.Ticket, outcome)) }()
	if err = send(j); err == nil {
		outcome.Result = aforo.Succeeded
	}
	return err
}
