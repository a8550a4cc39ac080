keys:
  british: {from: body.phone, as: phone, region: UK}
  nowhere: {from: body.phone, as: phone, region: XX}
  phone: {from: body.phone, as: phone, region: CO}
  email: {from: body.email, as: email}
  plan: {from: header.X-Plan}
rules:
  sms: {route: POST /sms, by: [phone, email], limit: 3/1h}
  search: {route: /search, require: human, by: plan, limit: 5/1m}
overrides:
  support: {when: {phone: [300 123 4567, "12"], email: [ana, "Ana <a@x.test>"]}, limits: {sms: 9/1h}}
  pro: {when: {plan: pro}, limits: {search: unlimited}}
  plus: {when: {plan: plus}, limits: {search: 50/1m}}
