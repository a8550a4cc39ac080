openapi: 3.0.3
info:
  title: aforo decision API
  version: "1"
  description: >-
    Served at the address given to `aforo serve --decide`. Bodies are JSON in UTF-8, up to 128 KiB.
    An unknown or repeated field is an error, and null stands for a field that is left out.
servers:
  - url: http://127.0.0.1:9281
security:
  - token: []
  - {}
paths:
  /v1/check:
    post:
      operationId: check
      summary: Count a request, and say whether it may go on
      description: Give `rule`, or `method` and `path`. A refusal is a 200 with `allowed` false.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Check"}
            example: {rule: send-sms, keys: {phone: "+14155550123"}}
      responses:
        "200":
          description: The decision.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Decision"}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/NoToken"}
        "403": {$ref: "#/components/responses/WebPage"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422":
          description: A limit has nothing to count by, a key in the body was not supplied, or the rule needs a browser.
          content: &problem
            application/problem+json:
              schema: {$ref: "#/components/schemas/Problem"}
  /v1/settle:
    post:
      operationId: settle
      summary: Say how the work ended
      description: A ticket settles once, within an hour, on any instance that shares the store.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Settle"}
      responses:
        "200":
          description: Settled.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [settled]
                properties:
                  settled: {type: boolean}
        "400": {$ref: "#/components/responses/Malformed"}
        "401": {$ref: "#/components/responses/NoToken"}
        "403": {$ref: "#/components/responses/WebPage"}
        "409": {description: The ticket was settled before., content: *problem}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {description: The ticket is forged or has expired., content: *problem}
        "503": {description: The store is out of reach. The charge stands., content: *problem}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "The value of `--decide-token`, if one is set."}
  responses:
    Malformed: {description: "The body is not what this call takes, or names an unknown rule or key.", content: *problem}
    NoToken: {description: The token is missing or wrong., content: *problem}
    WebPage: {description: "No token is set, and the call has an Origin header or a Host that is not loopback.", content: *problem}
    TooLarge: {description: The body is over 128 KiB., content: *problem}
  schemas:
    Check:
      type: object
      additionalProperties: false
      properties:
        rule: {type: string, description: Ask about this rule alone.}
        method: {type: string, example: GET}
        path: {type: string, pattern: "^/", description: The path and query as the client sent them.}
        host: {type: string, description: For routes that name a host. The default is Host in `headers`.}
        ip:
          type: string
          description: Who connected to you. If it is in `trusted_proxies`, the client is read from `headers`.
        headers:
          type: object
          description: The client's headers, for keys that are read from them.
          additionalProperties:
            oneOf:
              - {type: string}
              - {type: array, items: {type: string}}
        keys:
          type: object
          description: >-
            Values that you vouch for, by the key's name. They replace the keys' sources.
            With `path`, a key that is read from the body must be here, as "" if the request has none.
          additionalProperties: {type: string, nullable: true}
        cost:
          type: integer
          format: int64
          minimum: 1
          maximum: 1000000000000
          description: "Replaces the rule's cost in limits with `count: cost`. Other limits count one request."
    Decision:
      type: object
      additionalProperties: false
      required: [allowed, status, verdict, retry_after, headers, ticket]
      properties:
        allowed: {type: boolean}
        status: {type: integer, description: The HTTP status for your client. It is 200 if allowed.}
        verdict: {type: string, enum: [allowed, refused, challenged, invalid, unauthorized, unavailable]}
        limit: {type: string, description: "The limit that refused, or the one with the least left. Not for your client."}
        remaining: {type: integer, format: int64, description: What that limit has left. Not for your client.}
        retry_after: {type: integer, description: Seconds to wait. It is 0 if allowed or if waiting does not help.}
        message: {type: string, description: "Why it was not allowed, in words for your client."}
        headers:
          type: object
          description: Retry-After and the RateLimit headers, for your answer.
          additionalProperties: {type: string}
        ticket: {type: string, description: For /v1/settle. It is empty if there is nothing to settle.}
    Settle:
      type: object
      additionalProperties: false
      required: [ticket]
      properties:
        ticket: {type: string, description: An empty ticket is accepted and changes nothing.}
        success: {type: boolean, description: "True gives back the charges to limits with `count: failures`."}
        status: {type: integer, minimum: 100, maximum: 599, description: "Without `success`, it is judged by the rule's `success` list."}
        cost: {type: integer, format: int64, minimum: 0, maximum: 1000000000000, description: The real cost. It replaces the reservation.}
        unreached: {type: boolean, description: The work never began. Failures and cost are given back.}
    Problem:
      type: object
      additionalProperties: false
      required: [type, title, status, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string, description: The cause.}
