# This policy is deliberately wrong: everything is counted by address. after.yaml corrects it.
rules:
  otp:
    route: POST /login/verify
    protects: otp
    code: {digits: 6, lifetime: 10m}
    by: ip
    limit: 5/10m

  catalog:
    route: GET /catalog/*
    protects: search
    by: ip
    limit: 60/1m
