# What real descriptions do, in one file.
openapi: 3.1
info: { title: Billing, version: 2027-01-02 }
servers:
  - url: "https://{region}.example.com:8443/api/v{version}/"
    variables: { region: { default: eu }, version: { default: 2 } }
paths:
  x-generated-by: a tool
  /empty:
  /invoices:
    parameters:
      - $ref: "#/components/parameters/Tags"
      - { name: on, in: query, schema: { type: array } }
    get:
      operationId: listInvoices
      summary: once
      summary: twice
      parameters:
        - { name: on, in: query, explode: false, schema: { type: array } }
        - { name: X-Trace, in: header, schema: { type: array } }
      responses: &responses
        200: { description: fine }
    POST:
      operationId: Create invoice
      requestBody: { $ref: "#/components/requestBodies/Invoice" }
      responses: *responses
  /invoices/{id}:
    $ref: parts/invoice%20item.json
  /invoices/{id}.pdf:
    get: { operationId: printInvoice }
  /charges:
    post:
      operationId: listInvoices
      parameters:
        - $ref: "#/paths/~1invoices/get/parameters/0"
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: { $ref: "#/components/schemas/Charge" }
  uploads:
    servers: [{ url: /files }]
    put:
      operationId: "up\"]\nmode = 'enforce'"
      requestBody: { content: { multipart/form-data: {} } }
    additionalOperations:
      COPY: {}
  /circle: { $ref: "#/paths/~1circle" }
  /remote: { $ref: "https://example.com/item.yaml" }
  /dangling:
    get: { parameters: [{ $ref: "#/components/parameters/Gone" }] }
components:
  parameters:
    Tags: { name: tag, in: query, schema: { anyOf: [{ type: array }, { type: "null" }] } }
  requestBodies:
    Invoice: { content: { application/xml: {}, "Application/JSON; charset=utf-8": {} } }
  schemas:
    Charge:
      allOf:
        - $ref: "#/components/schemas/Charge"
        - properties: { amount: { type: number, maximum: .inf }, codes: { type: [array, "null"] } }
