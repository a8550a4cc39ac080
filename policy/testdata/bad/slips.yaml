rules:
  a: {route: /users/{id}/posts/{post}, by: ip, limit: 1/1m}
  b: {route: *, by: ip, limit: 1/1m}
  c: {route: “/a”, by: ip, limit: 1/1m}
  d: {route: /a, by: ip limit: 1/1m}
  e: {route: !/a , by: ip, limit: 1/1m}
