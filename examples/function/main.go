// Function is an AWS Lambda handler, behind an HTTP API with a JWT authorizer,
// that gives each account a budget of text. Its instances come and go, so the
// counters live in the store that AFORO_STORE names.
package main

import (
	"context"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"

	"github.com/aforo-go/aforo"
	"github.com/aforo-go/aforo/afororedis"
)

func main() {
	store, err := afororedis.Open(os.Getenv("AFORO_STORE"), afororedis.Options{})
	if err != nil {
		log.Fatal(err)
	}
	limiter, err := aforo.Load("aforo.yaml", aforo.Options{Store: store})
	if err != nil {
		log.Fatal(err)
	}
	lambda.Start(translator{limiter}.handle)
}

type translator struct{ limiter *aforo.Limiter }

func (t translator) handle(ctx context.Context, event events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error) {
	var account string
	if a := event.RequestContext.Authorizer; a != nil && a.JWT != nil {
		account = a.JWT.Claims["sub"]
	}
	d, err := t.limiter.Decide(ctx, aforo.Request{
		Rule: "translate",
		Keys: []aforo.KeyValue{aforo.Key("account", account), aforo.Key("ip", event.RequestContext.HTTP.SourceIP)},
		Cost: int64(len(event.Body)),
	})
	if err != nil {
		return events.APIGatewayV2HTTPResponse{}, err
	}
	reply := events.APIGatewayV2HTTPResponse{StatusCode: d.Status(), Body: d.Message(), Headers: map[string]string{}}
	header := http.Header{}
	d.SetHeaders(header)
	for name := range header {
		reply.Headers[name] = header.Get(name)
	}
	if !d.Allowed {
		return reply, nil
	}

	var billed int64
	reply.Body, billed = translate(event.Body)
	// Settle before returning, since the instance may be frozen afterwards.
	if err := t.limiter.Settle(ctx, d.Ticket, aforo.Outcome{Cost: &billed}); err != nil {
		log.Print("the reservation stands: ", err)
	}
	return reply, nil
}

// translate stands for a provider that does not bill for white space.
func translate(text string) (translated string, billed int64) {
	return strings.ToUpper(text), int64(len(strings.Join(strings.Fields(text), "")))
}
