keys:
  user: {from: basic.user}

rules:
  login:
    protects: login
    success: [200]
    limits:
      account: {by: user, limit: 5/15m, count: failures}
      address: {by: ip, limit: 100/15m, count: failures}
