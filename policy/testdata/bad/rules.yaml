rules:
  nothing: {route: /a, protects: search}
  nowhere: {except: /a, form: {honeypot: web}}
  routes: {route: [login, FETCH /a, "/u/:id", /b], except: /b, require: ip}
  failures: {route: /login, by: ip, limit: 5/1m, count: failures, known_devices: false}
  form: {route: POST /contact, form: {page: /contact}}
  no-cost: {by: ip, limit: 5/1m, count: cost}
  unspent: {by: ip, limit: 5/1m, cost: 2}
  dear: {by: ip, limit: 5/1m, count: cost, cost: 6}
  dear-bucket: {by: ip, limit: 50/1m, burst: 5, count: cost, cost: {default: 6, settle: openai}}
  free: {by: ip, limit: 5/1m, count: cost, cost: {reserve: max_tokens}}
