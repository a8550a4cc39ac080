# Every field of the format, in each of its forms.
trusted_proxies: [private, 198.51.100.0/24, "2001:db8::/32", cdn-ranges.txt]
client_ip_header: CF-Connecting-IP
ipv6_prefix: 56
max_body: 2MiB
max_upload: 50MB
mode: enforce
on_store_failure: refuse
jwt: {jwks: "https://id.example.com/keys", issuer: "https://id.example.com", audience: store, from: cookie.token}
turnstile: {site_key: 0x4AAAz, secret_env: TURNSTILE_SECRET}
entrypoints: ["https://app.example.com/hook"]
accept: {unbounded-cost: "The provider caps the bill."}

keys:
  contact: {from: [body.email, body.phone], as: [email, phone], region: NO, missing: address}
  token: {from: header.X-Token, secret: true}
  user: {from: jwt.sub, as: exact}
  pedido: {from: param.id}
  job: {}

rules:
  todo: {route: /*, except: [/health, GET /static/*], by: network, limit: 10_000 per minute, ban: 10m, mode: shadow}
  sesión:
    route: [POST /login, "POST /token?grant_type=password"]
    protects: login
    success: [200, 302]
    known_devices: false
    on_store_failure: local
    accept: {wrong-key: Staff only.}
    limits:
      slow: {by: contact, count: failures, backoff: {after: 3, start: 500ms, max: 1h30m, forget: 1d}}
      spray: {by: ip, limit: 30/hour, distinct: contact, action: challenge, pass: 5, mode: enforce}
  code:
    route: POST /orders/{id}/code
    protects: otp
    code: {digits: 6, lifetime: 10m}
    limits:
      order: {by: [pedido, ip], limit: 5/10m}
  chat:
    route: POST /chat
    require: [user, human]
    cost: {reserve: [body.max_tokens, query.n], default: 2000, settle: llm}
    limits:
      tokens: {by: user, limit: 200000/1d, burst: 50000, count: cost}
      busy: {by: user, concurrent: 2}
  export: {cost: 5, by: job, limit: 100/1w, count: cost}
  feedback:
    route: POST /feedback
    form: {page: /feedback, honeypot: website, min_time: 2s}

overrides:
  partner:
    when: {token: "sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08", ip: [203.0.113.0/24, 192.0.2.1]}
    limits: {chat.tokens: {limit: 900000/1d, burst: 90000}, chat.busy: 8, code: 50/10m, sesión: unlimited}
    until: 2027-06-30
  engines:
    when: {crawler: [google, apple]}
    limits: {todo: 0/1m}
    until: 2027-01-31T18:00:00-05:00
