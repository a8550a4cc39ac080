keys:
  account: {} # supplied by the application

rules:
  export:
    route: GET /export
    require: account
    cost: 10 # reserved; the handler reports the rows that it sent
    limits:
      rows: {by: account, limit: 100/1h, count: cost}
      busy: {by: account, concurrent: 1}
