keys:
  account: {} # supplied by the application

rules:
  deliver:
    limits:
      pace:    {by: all, limit: 2/1s, burst: 1} # what the provider allows
      failing: {by: account, count: failures, backoff: {after: 2, start: 1m, max: 30m}}
