# The demo shop's policy. Its numbers are small, so that you reach them by hand.

# Lets you play other clients from this machine with X-Forwarded-For.
trusted_proxies: [127.0.0.1, "::1"]

keys:
  email:   {from: body.email, as: email}
  api_key: {from: header.X-API-Key, secret: true}

rules:
  flood: {route: /*, by: ip, limit: 600/1m, ban: 1m}

  catalog:
    route: GET /catalog/*
    protects: search
    limits:
      client:  {by: api_key, limit: 30/1m, burst: 10}
      address: {by: ip, limit: 300/1m}
      crawl:   {by: api_key, limit: 5/1d, distinct: path, mode: shadow}

  login:
    route: POST /login
    protects: login
    success: [200]
    limits:
      account: {by: email, limit: 10/15m, count: failures}
      slow:    {by: email, count: failures, backoff: {after: 3, start: 10s, max: 5m}}
      address: {by: ip, limit: 100/15m, count: failures}
      spray:   {by: ip, limit: 5/1h, distinct: email, action: challenge}

  otp:
    route: POST /login/verify
    protects: otp
    code: {digits: 6, lifetime: 10m}
    limits:
      account: {by: email, limit: 5/10m}
      daily:   {by: email, limit: 20/1d}
      address: {by: ip, limit: 100/10m}

  recovery:
    route: POST /recover
    protects: message
    limits:
      account: {by: email, limit: 3/1h}
      address: {by: ip, limit: 10/1h}
      total:   {by: all, limit: 200/1d}

  signup:
    route: POST /signup
    protects: signup
    require: human
    limits:
      address: {by: ip, limit: 5/1h}
      total:   {by: all, limit: 200/1d}

  contact:
    route: POST /contact
    protects: message
    form: {page: /contact, honeypot: website, min_time: 2s}
    limits:
      address: {by: ip, limit: 5/1h}
      total:   {by: all, limit: 200/1d}

  assistant:
    route: POST /v1/chat/completions
    protects: paid
    require: api_key
    cost: {reserve: body.max_tokens, default: 100, settle: llm}
    limits:
      tokens:  {by: api_key, limit: 500/1h, count: cost}
      busy:    {by: api_key, concurrent: 2}
      address: {by: ip, limit: 60/1m}
      bill:    {by: all, limit: 100000/30d, count: cost}

overrides:
  pro: # the digest of "pro-key"
    when: {api_key: ["sha256:344914c72e5b6734f125bc9779485eb91b91f7bc43c037cc7b109a1678c852b9"]}
    limits: {catalog.client: 600/1m, assistant.tokens: 20000/1h}
  office:
    when: {ip: [203.0.113.0/24]}
    limits: {login.spray: 100/1h}
