keys:
  email:   {from: body.email, as: email}
  account: {} # supplied by the application

rules:
  login:
    route: POST /login
    protects: login
    success: [200]
    limits:
      account: {by: email, limit: 3/15m, count: failures}
      address: {by: ip, limit: 100/15m, count: failures}

  report: {by: account, limit: 2/1h} # no route: asked about by name
