keys:
  IP: {}
  cost: {}
rules:
  a.b: {by: ip, limit: 1/1m}
  "red\e[31m": {by: ip, limit: 1/1m}
  twice: {by: ip, limit: 1/1m, limit: 2/1m}
  twice: {by: ip, limit: 1/1m}
  xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx: {by: ip, limit: 1/1m}
  reserved:
    limits:
      human: {by: ip, limit: 1/1m}
      "": {by: ip, limit: 1/1m}
