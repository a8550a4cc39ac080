keys:
  a: {from: [headers.X-Key, X-Key, "header.X Key", body.a..b, basic.password]}
  b: {from: jwt.sub}
  c: {from: body.c, as: [exact, email], missing: skip}
  d: {from: body.d, region: CO}
  e: {from: body.e, as: phone, region: Colombia}
  order: {from: param.id}
rules:
  a: {by: account, limit: 1/1m}
  b: {require: api_key}
  c: {by: header.X-Key, limit: 1/1m}
  d: {by: tenant, limit: 1/1m}
  e: {route: ["/orders/{id}", /orders], by: order, limit: 1/1m}
