package aforo_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/policy"
)

// Rules can be written in Go. Spellings of one phone number share its counter.
func ExampleNew() {
	limiter, err := aforo.New(&policy.Policy{
		Keys: []policy.Key{{Name: "phone", As: []policy.Form{policy.AsPhone}, Region: "CO"}},
		Rules: []policy.Rule{{
			Name:   "send-sms",
			Limits: []policy.Limit{{By: []string{"phone"}, Rate: policy.Rate{Max: 2, Per: time.Hour}}},
		}},
	}, aforo.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer limiter.Close()

	for _, number := range []string{"300 123 4567", "+573001234567", "(300) 123-4567"} {
		d, err := limiter.Allow(context.Background(), "send-sms", aforo.Key("phone", number))
		fmt.Println(d.Verdict, d.RetryAfter.Round(time.Minute), err)
	}
	// Output:
	// allowed 0s <nil>
	// allowed 0s <nil>
	// refused 1h0m0s <nil>
}
