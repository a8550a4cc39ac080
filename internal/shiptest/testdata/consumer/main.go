package main

import (
	"context"
	"fmt"
	"log"

	"github.com/aforo-go/aforo"
)

func main() {
	limiter, err := aforo.Load("aforo.yaml", aforo.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer limiter.Close()
	for range 3 {
		d, err := limiter.Allow(context.Background(), "job")
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(d.Verdict, " ")
	}
}
