swagger: 2.0
info: {title: Tienda, version: 1.0}
basePath: /api/v1
securityDefinitions:
  llave: {type: apiKey, in: header, name: X-Llave}
paths:
  /iniciar-sesión:
    post:
      consumes: [application/x-www-form-urlencoded]
      parameters:
        - {name: usuario, in: formData, type: string, required: true}
        - {name: contraseña, in: formData, type: string, required: true}
        - {name: csrf_token, in: formData, type: string}
      responses: {204: {description: bien}, 401: {description: mal}}
  /usuarios:
    post:
      parameters: [{name: b, in: body, schema: {$ref: "#/definitions/Alta"}}]
      responses: {201: {description: creado}}
  /recuperar-clave:
    post:
      parameters: [{name: b, in: body, schema: {properties: {correo: {type: string, required: true}}}}]
      responses: {202: {$ref: "#/responses/Perdida"}}
  /codigo/enviar:
    post:
      parameters: [{name: b, in: body, schema: {required: [celular], properties: {celular: {type: string}, codigo_pais: {type: string}}}}]
  /codigo/verificar:
    post:
      parameters: [{name: b, in: body, schema: {required: [celular, codigo], properties: {celular: {type: string}, codigo: {type: integer}}}}]
  /contacto:
    post:
      parameters: [{name: b, in: body, schema: {properties: {correo: {type: string}, mensaje: {type: string}}}}]
  /productos:
    get:
      security: [{llave: []}]
      parameters: [{name: buscar, in: query, type: string}]
  /pedidos/{id}/confirmar:
    post:
      parameters: [{name: id, in: path, required: true, type: string}]
  /cupones/validar:
    post:
      parameters: [{name: b, in: body, schema: {properties: {codigo: {type: string}}}}]
definitions:
  Alta:
    properties: {correo: {type: string}, clave: {type: string}, padrino: {$ref: "#/definitions/Alta"}}
