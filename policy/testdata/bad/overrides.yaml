keys:
  token: {from: header.X-Token, secret: true}
  plan: {from: header.X-Plan}
rules:
  api:
    route: /api/*
    limits:
      rate: {by: token, limit: 10/1m}
      busy: {by: token, concurrent: 2}
      slow: {by: token, backoff: {start: 1s, max: 1m}}
  one: {limits: {only: {by: ip, limit: 1/1m}}}
overrides:
  plain: {when: {token: [hunter2, "sha256:9f86d0…"]}, limits: {api: unlimited}}
  typed: {when: {plan: pro}, limits: {api.rate: 100/1m}}
  by-path: {when: {path: /api/cheap}, limits: {one: unlimited}}
  values: {when: {ip: office, crawler: googel, all: x}, limits: {api.rates: 1/1m}, until: 30/06/2027}
  kinds: {when: {ip: 192.0.2.1}, limits: {api: 5/1m, api.rate: 5, api.busy: 5/1m, api.slow: 5/1m}}
  more: {when: {ip: 192.0.2.1}, limits: {api.rate: {burst: 5}, api.busy: off, one: 5/1m, one.only: 6/1m}}
  hollow: {}
