ipv6_prefix: 0
max_body: 2 megs
max_upload: 2GiB
rules:
  a: {by: ip, limit: 100}
  b: {by: ip, limit: 1.000/1m}
  c: {by: ip, limit: 100/60}
  d: {by: ip, limit: 100/1M}
  e: {by: ip, limit: 100/month}
  f: {by: ip, limit: 1/50ms}
  g: {by: ip, limit: 1/366d}
  h: {by: ip, limit: -1/1m}
  i: {by: ip, limit: 1000000000001/1m}
  j: {by: ip, limit: 1000001/1m, distinct: path}
  k: {by: ip, concurrent: 0}
  l: {by: ip, limit: 1/1m, burst: 99999999999999999999}
  m: {by: ip, limit: 1/1m, ban: 0s}
  n: {by: ip, limit: 1/1m, success: [2xx, 20], code: {digits: 6}}
