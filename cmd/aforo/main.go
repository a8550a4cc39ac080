// Command aforo is a rate limiter and abuse guard: a gateway, a decision
// service, and the tools to write and review its policy.
package main

import (
	"os"

	"github.com/aforo-go/aforo/internal/cli"
)

func main() { os.Exit(cli.Main()) }
