mode: [shadow]
jwt: yes
keys:
  a: body.email
  b:
  c: {from: [], secret: maybe}
rules:
  list: [1]
  empty: {route: "", by: , limit: {max: 1}}
  mixed: {by: ip, limits: {x: {by: a, limit: 1/1m}}}
  commas: {by: ip, path, limit: 1/1m}
  block:
    by: ip, path
    limit: 1/1m
  flat:
  by: ip
  limit: 1/1m
