package doortest

import (
	"testing"

	bootstrap "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	ratelimit "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ratelimit/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	manager "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	"github.com/goccy/go-yaml"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/aforo-go/aforo/internal/testkit"
)

// envoyActions holds deploy/envoy to Envoy's API definitions, and returns the
// actions of the application's route.
func envoyActions(t *testing.T) []*route.RateLimit_Action {
	t.Helper()
	text, err := yaml.YAMLToJSON([]byte(read(t, "../../deploy/envoy/envoy.yaml")))
	testkit.Check(t, err)
	var (
		config bootstrap.Bootstrap
		http   manager.HttpConnectionManager
		filter ratelimit.RateLimit
	)
	testkit.Check(t, protojson.Unmarshal(text, &config))
	testkit.Check(t, config.StaticResources.Listeners[0].FilterChains[0].Filters[0].GetTypedConfig().UnmarshalTo(&http))
	testkit.Check(t, http.HttpFilters[0].GetTypedConfig().UnmarshalTo(&filter))
	for _, err := range []error{config.ValidateAll(), http.ValidateAll(), filter.ValidateAll()} {
		testkit.Check(t, err)
	}
	if !filter.FailureModeDeny || !http.UseRemoteAddress.GetValue() {
		t.Error("the configuration fails open, or believes a client's X-Forwarded-For")
	}
	routes := http.GetRouteConfig().VirtualHosts[0].Routes
	return routes[len(routes)-1].GetRoute().RateLimits[0].Actions
}
