openapi: 3.1.0
info:
  title: Café tracker
  version: 2024-01-05
servers:
  - url: /api/{edition}
    variables:
      edition: {default: v2}
security:
  - key: []
x-shared: &shared
  summary: One issue
  responses:
    200:
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Issue"}
    404: {$ref: "https://elsewhere.invalid/errors.yaml"}
paths:
  x-note: not a path
  /issues/{number}:
    parameters:
      - $ref: "#/components/parameters/Number"
      - {name: country, in: query}
    get:
      <<: *shared
      operationId: getIssue
      parameters:
        - {name: country, in: query, required: true, schema: {enum: [NO, SE, 2024-01-05]}}
        - {name: fields, in: query, explode: false, schema: {type: array}}
        - {name: Content-Length, in: header, required: true}
  /teams/{team}/ping:
    get:
      security: [{}]
      parameters:
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: X-Api-Key}
  parameters:
    Number: {name: number, in: path, schema: {type: [integer, "null"]}}
  schemas:
    Issue:
      properties:
        parent: {$ref: "#/components/schemas/Issue"}
