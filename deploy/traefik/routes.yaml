# A site behind aforo. It expects:
#   aforo serve --decide 127.0.0.1:9281 --listen 127.0.0.1:8080 --upstream http://127.0.0.1:3000
# With --decide-token, give Traefik the variable AFORO_DECIDE_TOKEN too.
# While aforo is down, Traefik answers 500 (502 on the gateway's routes).

http:
  routers:
    app:
      rule: PathPrefix(`/`)
      priority: 1
      middlewares: [aforo] # before any that changes the path
      service: app

    # aforo asks little of a CORS preflight and cannot see its body, so it may have none.
    preflight:
      rule: Method(`OPTIONS`) && (HeaderRegexp(`Access-Control-Request-Method`, `.`) || Header(`Aforo-Probe`, `1`))
      priority: 2
      middlewares: [aforo-preflight]
      service: app

    # Some applications read a body without a type as a form, and forwardAuth drops its length.
    untyped:
      rule: Method(`POST`) && !HeaderRegexp(`Content-Type`, `.`) && !Header(`Content-Length`, `0`)
      priority: 2
      middlewares: [aforo-untyped, aforo]
      service: app

    # Rules that need a body, an outcome or a page go through the gateway, which
    # does the counting. `aforo check --via traefik` lists them. Add the pages of
    # their forms, keep /.aforo/, and put Traefik's address in trusted_proxies.
    gateway:
      rule: Path(`/login`) || PathPrefix(`/.aforo/`)
      priority: 3
      service: aforo-gateway

  middlewares:
    aforo:
      chain:
        middlewares: [aforo-prepare, aforo-ask]

    # A CDN passes on whatever its client wrote in these headers. Once they are
    # cleared, forwardAuth fills them from the request itself.
    aforo-prepare:
      headers:
        customRequestHeaders:
          X-Forwarded-Method: ""
          X-Forwarded-Uri: ""
          X-Forwarded-Host: ""
          Aforo-Token: {{ env "AFORO_DECIDE_TOKEN" | quote }}

    aforo-ask:
      forwardAuth:
        address: http://127.0.0.1:9281/v1/auth/traefik
        trustForwardHeader: true # keeps the X-Forwarded-For of a trusted CDN
        maxResponseBodySize: 65536
        # Replaced by aforo's answer, which has no token: the application never sees it.
        authResponseHeaders: [Aforo-Token, Aforo-Length, X-Forwarded-Host]

    aforo-preflight:
      chain:
        middlewares: [aforo-probe, aforo, aforo-no-body]

    # For `aforo coverage`: forwardAuth shows the client no header of an allowed answer.
    aforo-probe:
      headers:
        customResponseHeaders:
          Aforo-Probe: seen

    aforo-untyped:
      headers:
        customRequestHeaders:
          Aforo-Length: unknown

    aforo-no-body:
      buffering:
        maxRequestBodyBytes: 1

  services:
    app:
      loadBalancer:
        servers: [{url: "http://127.0.0.1:3000"}]
    aforo-gateway:
      loadBalancer:
        servers: [{url: "http://127.0.0.1:8080"}]
