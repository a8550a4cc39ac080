%YAML 1.2
---
# Nothing here is looked up until the policy is enforced.
trusted_proxies: no-such-file.txt
jwt:
  secret_env: NOT_SET_ANYWHERE
keys:
  account:
    from:
    - jwt.sub
  tenant: {from: header.X-Tenant}
rules:
  members:
    route: /members/*
    require: account
    accept:
      forgeable-key: >
        "Members" are few: the application
        has limits of its own.
  outcome: {by: account, limit: 3/1h, count: failures}
  tenant: {route: /*, by: [tenant, path], limit: 10/s}
overrides:
  own-counters: {when: {tenant: [7, big]}, limits: {tenant: 50/s}}
  verified: {when: {tenant: big, account: ana}, limits: {outcome: unlimited}}
...
