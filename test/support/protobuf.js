// Writes records as Confluent's ProtobufConverter does with optional.for.nullables=true.
import protobuf from 'protobufjs'

const DECIMAL = 'org.apache.kafka.connect.data.Decimal'
const SCALARS = { boolean: 'bool', int8: 'int32', int16: 'int32' }
const BUILT_IN =
  'syntax = "proto3"; package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }'

function fieldText(field, number, messages) {
  const { type, name, parameters = {} } = field.type === 'array' ? field.items : field
  const label = field.type === 'array' ? 'repeated ' : field.optional ? 'optional ' : ''
  let typeName = SCALARS[type] ?? type
  let notes = /^int(8|16)$/.test(type) ? { 'connect.type': type } : {}
  if (name === DECIMAL) {
    typeName = '.confluent.type.Decimal'
    notes = { precision: parameters['connect.decimal.precision'], scale: parameters.scale }
  } else if (type === 'struct') {
    typeName = name.replace(/.*\./, '')
    messages.set(typeName, messageText(field.items ?? field, typeName))
  }
  const params = Object.entries(notes).flatMap(([key, value]) => (value ? `{ key: "${key}", value: "${value}" }` : []))
  const options = params.length ? ` [(confluent.field_meta) = { params: [${params}] }]` : ''
  return `${label}${typeName} ${field.field} = ${number}${options};`
}

function messageText({ fields }, name) {
  const messages = new Map()
  const lines = fields.map((field, index) => fieldText(field, index + 1, messages))
  return `message ${name} {\n${[...lines, ...messages.values()].join('\n')}\n}`
}

/** A value as protobufjs takes it. */
function objectOf(schema, value) {
  if (value === null || value === undefined) return undefined
  if (schema.name === DECIMAL) return { value, scale: Number(schema.parameters.scale) }
  if (schema.type === 'array') return value.map((item) => objectOf(schema.items, item))
  if (schema.type !== 'struct') return typeof value === 'bigint' ? String(value) : value
  return Object.fromEntries(schema.fields.map((field) => [field.field, objectOf(field, value[field.field])]))
}

export function protobufType(text, name) {
  const root = new protobuf.Root()
  for (const [file, { nested }] of Object.entries(protobuf.common)) if (text.includes(`"${file}"`)) root.addJSON(nested)
  for (const each of [BUILT_IN, text]) protobuf.parse(each, root, { keepCase: true })
  return root.resolveAll().lookupType(name)
}

export const protobufBody = (type, object) => Buffer.from(type.encode(type.fromObject(object)).finish())

/** For a Connect schema: the registry's reply, and a function from a value to what follows the schema's id. */
export function protobufConverter(schema) {
  const name = schema.name.replace(/.*\./, '')
  const text = `syntax = "proto3";\npackage test;\nimport "confluent/type/decimal.proto";\n${messageText(schema, name)}`
  const type = protobufType(text, `test.${name}`)
  return {
    registered: { schemaType: 'PROTOBUF', schema: text },
    toBuffer: (value) => Buffer.concat([Buffer.of(0), protobufBody(type, objectOf(schema, value))]),
  }
}
