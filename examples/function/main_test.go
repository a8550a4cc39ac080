package main

import (
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"github.com/aforo-go/aforo"
)

func TestAnAccountPaysWhatWasBilled(t *testing.T) {
	limiter, err := aforo.Load("aforo.yaml", aforo.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer limiter.Close()
	// Each call reserves 6000 of 10000, and is billed 3000.
	event := events.APIGatewayV2HTTPRequest{Body: strings.Repeat("a ", 3000)}
	event.RequestContext.HTTP.SourceIP = "203.0.113.7"
	for i, step := range []struct {
		account string
		want    int
	}{{"", 401}, {"one", 200}, {"one", 200}, {"one", 429}, {"two", 200}} {
		event.RequestContext.Authorizer = &events.APIGatewayV2HTTPRequestContextAuthorizerDescription{
			JWT: &events.APIGatewayV2HTTPRequestContextAuthorizerJWTDescription{Claims: map[string]string{"sub": step.account}},
		}
		reply, err := translator{limiter}.handle(t.Context(), event)
		if err != nil || reply.StatusCode != step.want || (reply.Headers["Retry-After"] != "") != (step.want == 429) {
			t.Fatalf("call %d got %d with %v, %v; want %d", i+1, reply.StatusCode, reply.Headers, err, step.want)
		}
	}
}
