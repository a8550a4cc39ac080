trustedProxies: [10.0.0.0/8]
Keys:
  email: {form: body.email}
rules:
  api:
    route: /api/*
    protect: serach
    colour: red
    limits:
      client: {by: emial, limit: 100/1m, brust: 20}
      typo: {by: IP, limt: 100/1m, mode: Shadow}
      other: {by: ip, rate: 100/1m}
overrides:
  office: {when: {ip: 192.0.2.1}, limits: {api.client: {burst: 40}, api.typo: 5/1m, apj.other: 5/1m}}
