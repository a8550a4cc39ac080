openapi: 3.1.0
info: {title: A service, version: "1"}
servers:
  - url: "https://{region}.example.com/{version}"
    variables: {region: {default: eu}, version: {default: v2, enum: [v1, v2]}}
security: [{bearer: []}]
paths:
  /sessions:
    post:
      security: []
      requestBody: {$ref: "#/components/requestBodies/Login"}
      responses: {201: {description: in}, 4XX: {description: out}}
    get: {responses: {200: {description: mine}}}
  /oauth/token:
    servers: [{url: "https://id.example.com"}]
    post:
      security: []
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema:
              oneOf:
                - required: [grant_type, username, password]
                  properties: {grant_type: {const: password}, username: {type: string}, password: {type: string}}
                - required: [grant_type, refresh_token]
                  properties: {grant_type: {const: refresh_token}, refresh_token: {type: string}}
      responses: {200: {description: a token}, 400: {description: no}}
  /password/forgot:
    post:
      security: []
      requestBody:
        content:
          application/json:
            schema:
              oneOf:
                - {required: [email], properties: {email: {anyOf: [{type: string}, {type: "null"}]}}}
                - {required: [phoneNumber], properties: {phoneNumber: {type: [string, "null"]}}}
  /password/reset:
    post:
      security: []
      requestBody: {content: {application/json: {schema: {required: [token], properties: {token: {type: string}, newPassword: {type: string}}}}}}
  /users/{userId}/2fa/verify:
    post:
      requestBody: {content: {application/json: {schema: {required: [token], properties: {token: {type: string}}}}}}
  /users:
    post:
      operationId: addTeammate
      requestBody: {content: {application/json: {schema: {properties: {email: {type: string}, password: {type: string}}}}}}
  /onboarding:
    post:
      operationId: signUp
      security: []
      requestBody: {content: {application/json: {schema: {properties: {email: {type: string}}}}}}
  /assistant:
    post:
      requestBody: {content: {application/json: {schema: {properties: {prompt: {type: string}, max_tokens: {type: integer, exclusiveMinimum: 0}}}}}}
  /documents/search:
    post: {}
  /documents/{id}.pdf:
    get: {}
  /graphql:
    post: {}
webhooks:
  invoicePaid: {post: {}}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
  requestBodies:
    Login:
      content:
        application/vnd.api+json:
          schema:
            required: [data]
            properties:
              data:
                required: [attributes]
                properties:
                  attributes:
                    allOf:
                      - $ref: "#/components/schemas/Credentials"
                      - required: [email, password]
  schemas:
    Credentials:
      properties: {email: {type: string, format: email}, password: {type: string}, description: {type: string}}
