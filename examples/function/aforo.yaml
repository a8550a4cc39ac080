keys:
  account: {} # supplied by the application

rules:
  translate:
    require: account
    cost: 1 # the handler gives the length of the text instead
    limits:
      account: {by: account, limit: 10000/1d, count: cost}
      bill:    {by: all, limit: 5000000/30d, count: cost}
