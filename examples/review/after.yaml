# Codes are counted by the account they open, and the catalog by API key.
# Addresses keep loose ceilings, because anyone can make up a name or a key.
keys:
  account: {from: body.email, as: email}
  api_key: {from: header.X-API-Key, secret: true}

rules:
  otp:
    route: POST /login/verify
    protects: otp
    code: {digits: 6, lifetime: 10m}
    limits:
      account: {by: account, limit: 5/10m}
      daily:   {by: account, limit: 20/1d}
      address: {by: ip, limit: 100/10m}

  catalog:
    route: GET /catalog/*
    protects: search
    limits:
      client:  {by: api_key, limit: 60/1m}
      address: {by: ip, limit: 600/1m}
