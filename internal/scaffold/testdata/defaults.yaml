# What frameworks add unasked: optional security, a format suffix, an object in the query.
openapi: 3.0.3
security: [{cookie: []}, {basic: []}, {}]
paths:
  /users/sign_in.{format}:
    post:
      requestBody: {content: {application/json: {schema: {properties: {username: {}, email: {}, password: {}}}}}}
  /form/signin:
    post:
      parameters: [{name: form, in: query, required: true, schema: {properties: {userName: {}, password: {}}}}]
  /login/sms:
    post:
      requestBody: {content: {application/json: {schema: {properties: {phone: {}}}}}}
  /customers:
    post:
      security: [{cookie: []}, {basic: []}]
      requestBody: {content: {application/json: {schema: {properties: {email: {}}}}}}
components:
  securitySchemes:
    basic: {type: http, scheme: basic}
    cookie: {type: apiKey, in: cookie, name: sessionid}
