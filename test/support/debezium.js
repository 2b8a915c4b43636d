// Writes change events as Debezium's converters do. A row type is a map of column name to Connect schema.
import avro from 'avsc'
import { protobufConverter } from './protobuf.js'

export const UNAVAILABLE = '__debezium_unavailable_value'

const DECIMAL = 'org.apache.kafka.connect.data.Decimal'
export const decimal = (precision, scale) => ({
  type: 'bytes',
  name: DECIMAL,
  parameters: { scale: `${scale}`, ...(precision && { 'connect.decimal.precision': `${precision}` }) },
})
export const temporal = (name, type) => ({ type, name: `io.debezium.time.${name}` })

const schemaOf = (type) => (typeof type === 'string' ? { type } : type)

export const struct = (fields, name) => ({
  type: 'struct',
  name,
  fields: Object.entries(fields).map(([field, type]) => ({ optional: true, ...schemaOf(type), field })),
})

/** Big-endian two's complement. */
export function unscaledBytes(unscaled) {
  let length = 1
  while (BigInt.asIntN(length * 8, BigInt(unscaled)) !== BigInt(unscaled)) length++
  return Buffer.from(
    BigInt.asUintN(length * 8, BigInt(unscaled))
      .toString(16)
      .padStart(length * 2, '0'),
    'hex',
  )
}

/** JSON text to be written as it is. */
export class Raw {
  constructor(text) {
    this.text = text
  }
}

export function toJson(value) {
  if (value instanceof Raw) return value.text
  if (typeof value === 'bigint') return String(value)
  if (Buffer.isBuffer(value)) return `"${value.toString('base64')}"`
  if (typeof value === 'number' && !Number.isFinite(value)) return `"${value}"`
  if (Array.isArray(value)) return `[${value.map(toJson)}]`
  if (value === null || typeof value !== 'object') return JSON.stringify(value)
  const members = Object.entries(value).filter(([, item]) => item !== undefined)
  return `{${members.map(([name, item]) => `${JSON.stringify(name)}:${toJson(item)}`)}}`
}

export function envelopeSchema(rowType) {
  const row = struct(rowType, 'test.Value')
  return struct(
    {
      before: row,
      after: row,
      source: struct({ connector: 'string', ts_ms: 'int64' }, 'test.Source'),
      op: 'string',
      ts_ms: 'int64',
    },
    'test.Envelope',
  )
}

export function envelope(op, row, { atMs = 1767225600000, before = null } = {}) {
  return {
    before: op === 'd' ? row : before,
    after: op === 'd' ? null : row,
    source: { connector: 'postgresql', ts_ms: atMs },
    op,
    ts_ms: atMs + 7,
  }
}

const AVRO_TYPES = { int8: 'int', int16: 'int', int32: 'int', int64: 'long' }

/** As Confluent's AvroConverter declares it. */
export function avroSchemaOf(schema, defined = new Set()) {
  const { type, name, parameters, optional } = schema
  const inner = (child) => avroSchemaOf(child, defined)
  const notes = {
    'connect.name': name,
    'connect.parameters': parameters,
    ...(/^int(8|16)$/.test(type) && { 'connect.type': type }),
  }
  if (name === DECIMAL)
    Object.assign(notes, {
      logicalType: 'decimal',
      scale: Number(parameters.scale),
      precision: Number(parameters['connect.decimal.precision'] ?? 64),
    })
  let converted = { type: AVRO_TYPES[type] ?? type, ...notes }
  if (type === 'array') converted.items = inner(schema.items)
  if (type === 'map') converted.values = inner(schema.values)
  if (type === 'struct' && defined.has(name)) converted = name
  else if (type === 'struct') {
    const recordName = name ?? `test.Struct${defined.size}`
    defined.add(recordName)
    converted = {
      ...notes,
      type: 'record',
      name: recordName,
      fields: schema.fields.map((field) => ({
        name: field.field,
        type: inner(field),
        ...(field.optional && { default: null }),
      })),
    }
  }
  return optional ? ['null', converted] : converted
}

// avsc's own long is a double.
export const exactLong = avro.types.LongType.__with({
  fromBuffer: (bytes) => bytes.readBigInt64LE(),
  toBuffer: (value) => Buffer.from(BigInt64Array.of(BigInt(value)).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value) => typeof value === 'bigint' || Number.isInteger(value),
  compare: (a, b) => Number(a > b) - Number(a < b),
})

export function avroType(schema) {
  const typeHook = (each) => (each === 'long' || each?.type === 'long' ? exactLong : undefined)
  return avro.Type.forSchema(schema, { typeHook })
}

function avroConverter(schema) {
  const registered = JSON.parse(JSON.stringify(avroSchemaOf(schema)))
  const type = avroType(registered)
  return { registered, toBuffer: (value) => type.toBuffer(value) }
}

export function framed(id, body) {
  const frame = Buffer.alloc(5)
  frame.writeInt32BE(id, 1)
  return Buffer.concat([frame, Buffer.from(body)])
}

/** `encode(schema, value)` gives a record's key or value as `json`, `json-schema`, `avro` or `protobuf`; `schemas` is then what the registry holds. */
export function converter(format) {
  const schemas = {}
  const known = new Map()
  function encode(schema, value) {
    if (format === 'json') return toJson(value)
    if (format === 'json-schema') return toJson({ schema, payload: value })
    const text = JSON.stringify(schema)
    if (!known.has(text)) {
      const id = known.size + 1
      const type = format === 'protobuf' ? protobufConverter(schema) : avroConverter(schema)
      schemas[id] = type.registered
      known.set(text, { id, type })
    }
    return framed(known.get(text).id, known.get(text).type.toBuffer(value))
  }
  return { encode, schemas }
}

/** A JSON record keyed by `id`. With `types` it carries its schema. */
export function change(op, row, { types, ...options } = {}) {
  const payload = envelope(op, row, options)
  return {
    key: row && toJson({ id: row.id }),
    value: toJson(types ? { schema: envelopeSchema({ id: 'int64', ...types }), payload } : payload),
  }
}

export const tombstone = (id) => ({ key: toJson({ id }), value: null })
