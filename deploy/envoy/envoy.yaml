# A site behind aforo. It expects:
#   aforo serve --envoy 127.0.0.1:9282 --listen 127.0.0.1:8080 --upstream http://127.0.0.1:3000
# While aforo is down, Envoy answers 500 (503 on the gateway's routes).
# This file is checked against Envoy's API definitions. It has not been run in Envoy.

static_resources:
  listeners:
  - address: {socket_address: {address: 0.0.0.0, port_value: 8000}}
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: site
          # Without this, a client's X-Forwarded-For chooses its address.
          use_remote_address: true
          # Behind a CDN that alone can reach Envoy, set this to 1.
          xff_num_trusted_hops: 0
          route_config:
            virtual_hosts:
            - name: site
              domains: ["*"]
              routes:
              # Rules that need a body, an outcome or a page go through the gateway, which
              # does the counting. `aforo check --via envoy` lists them. Add the pages of
              # their forms, keep /.aforo/, and put Envoy's address in trusted_proxies.
              - match: {path: /login}
                route: {cluster: aforo_gateway}
              - match: {prefix: /.aforo/}
                route: {cluster: aforo_gateway}

              - match: {prefix: /}
                route:
                  cluster: app
                  rate_limits:
                  - actions:
                    - remote_address: {}
                    - request_headers: {header_name: ":method", descriptor_key: method}
                    - request_headers: {header_name: ":path", descriptor_key: path, skip_if_absent: true}
                    - request_headers: {header_name: ":authority", descriptor_key: host, skip_if_absent: true}
                    # aforo sees only the headers listed here: add those that your keys read. Without
                    # skip_if_absent, a request that lacks one would not be asked about at all.
                    - request_headers: {header_name: authorization, descriptor_key: header.Authorization, skip_if_absent: true}
                    - request_headers: {header_name: cookie, descriptor_key: header.Cookie, skip_if_absent: true}
                    - request_headers: {header_name: x-api-key, descriptor_key: header.X-API-Key, skip_if_absent: true}
                    - request_headers: {header_name: content-type, descriptor_key: header.Content-Type, skip_if_absent: true}
                    - request_headers: {header_name: content-length, descriptor_key: header.Content-Length, skip_if_absent: true}
                    - request_headers: {header_name: transfer-encoding, descriptor_key: header.Transfer-Encoding, skip_if_absent: true}
                    - request_headers: {header_name: origin, descriptor_key: header.Origin, skip_if_absent: true}
                    - request_headers: {header_name: access-control-request-method, descriptor_key: header.Access-Control-Request-Method, skip_if_absent: true}
                    - request_headers: {header_name: x-http-method-override, descriptor_key: header.X-HTTP-Method-Override, skip_if_absent: true}
                    - request_headers: {header_name: x-http-method, descriptor_key: header.X-HTTP-Method, skip_if_absent: true}
                    - request_headers: {header_name: x-method-override, descriptor_key: header.X-Method-Override, skip_if_absent: true}
                    - request_headers: {header_name: aforo-probe, descriptor_key: header.Aforo-Probe, skip_if_absent: true}
          http_filters:
          - name: envoy.filters.http.ratelimit
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
              domain: aforo
              # By default Envoy waits 20 ms, less than --store-timeout, and then lets the request through.
              timeout: 0.5s
              failure_mode_deny: true
              rate_limited_as_resource_exhausted: true
              rate_limit_service:
                transport_api_version: V3
                grpc_service:
                  envoy_grpc: {cluster_name: aforo}
                  # With --decide-token:
                  # initial_metadata: [{key: authorization, value: Bearer TOKEN}]
          - name: envoy.filters.http.router
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

  clusters:
  - name: app
    connect_timeout: 2s
    load_assignment:
      cluster_name: app
      endpoints:
      - lb_endpoints:
        - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 3000}}}
  - name: aforo_gateway
    connect_timeout: 2s
    load_assignment:
      cluster_name: aforo_gateway
      endpoints:
      - lb_endpoints:
        - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8080}}}
  - name: aforo
    connect_timeout: 2s
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config: {http2_protocol_options: {}}
    health_checks:
    - {timeout: 1s, interval: 5s, unhealthy_threshold: 2, healthy_threshold: 1, grpc_health_check: {}}
    load_assignment:
      cluster_name: aforo
      endpoints:
      - lb_endpoints:
        - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 9282}}}
