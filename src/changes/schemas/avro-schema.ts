import { BadRecord, checkDepth } from '../bad-record.js'
import { isObject, objectOr, type SchemaJson, type Shape, type ShapeKind, shapeOf, textOr } from './shape.js'

const PRIMITIVES = new Map<unknown, ShapeKind>([
  ...(['null', 'boolean', 'float', 'double', 'string', 'bytes'] as const).map((kind) => [kind, kind] as const),
  ['int', 'int32'],
  ['long', 'int64'],
])
const NAMED = new Map<unknown, ShapeKind>([
  ['record', 'struct'],
  ['error', 'struct'],
  ['enum', 'enum'],
  ['fixed', 'fixed'],
])
/** What Confluent's converter declares for a decimal whose precision it does not know. */
const UNKNOWN_PRECISION = 64

const invalid = (what: string): BadRecord => new BadRecord(`its Avro schema is not valid: ${what}`)

/** Connect's annotations win: its converter gives only a few types a logical type. */
function semanticsOf(schema: SchemaJson): Pick<Shape, 'meaning' | 'parameters'> {
  const { logicalType, precision, scale = 0 } = schema
  const connectName = textOr(schema['connect.name'])
  const meaning = connectName ?? (logicalType ? `avro.${String(logicalType)}` : undefined)
  const parameters = objectOr(schema['connect.parameters'])
  if (logicalType !== 'decimal') return { meaning, parameters }
  const isKnown = !connectName || precision !== UNKNOWN_PRECISION
  return { meaning, parameters: { scale, ...(isKnown && { 'connect.decimal.precision': precision }), ...parameters } }
}

/** Reads Avro schemas itself, because avsc's types drop the annotations that give columns their meaning. */
class AvroSchemaReader {
  readonly #named = new Map<string, Shape>()

  read(schema: unknown, namespace: string, depth: number): Shape {
    checkDepth(depth)
    const child = (json: unknown): Shape => this.read(json, namespace, depth + 1)
    if (Array.isArray(schema)) return shapeOf('union', { children: schema.map(child) })
    if (typeof schema === 'string' && !PRIMITIVES.has(schema)) {
      const known = this.#named.get(`${namespace}.${schema}`) ?? this.#named.get(schema)
      if (!known) throw invalid(`type ${schema} is not defined`)
      return known
    }
    const json = isObject(schema) ? schema : { type: schema }
    const { type } = json
    const primitive = PRIMITIVES.get(type)
    if (primitive) {
      const isSmall = primitive === 'int32' && ['int8', 'int16'].includes(String(json['connect.type']))
      return shapeOf(isSmall ? 'int16' : primitive, semanticsOf(json))
    }
    if (type === 'array' || type === 'map') {
      return shapeOf(type, { ...semanticsOf(json), children: [child(type === 'map' ? json.values : json.items)] })
    }
    if (NAMED.has(type)) return this.#define(json, namespace, depth)
    if (type && isObject(schema)) return child(type)
    throw invalid('a type is missing')
  }

  #define(schema: SchemaJson, enclosing: string, depth: number): Shape {
    const name = String(schema.name)
    const space = textOr(schema.namespace) ?? enclosing
    const fullName = name.includes('.') || !space ? name : `${space}.${name}`
    const semantics = semanticsOf(schema)
    const shape = shapeOf(NAMED.get(schema.type)!, { ...semantics, meaning: semantics.meaning ?? fullName })
    this.#named.set(fullName, shape)
    const { fields, symbols, size } = schema
    if (shape.kind === 'struct' && Array.isArray(fields) && fields.every(isObject)) {
      const namespace = fullName.slice(0, Math.max(0, fullName.lastIndexOf('.')))
      shape.names = fields.map((field) => String(field.name))
      shape.children = fields.map((field) => this.read(field.type, namespace, depth + 1))
    } else if (shape.kind === 'enum' && Array.isArray(symbols)) shape.names = symbols.map(String)
    else if (shape.kind === 'fixed' && Number.isInteger(size) && Number(size) >= 0) shape.size = Number(size)
    else throw invalid(`${fullName} is incomplete`)
    return shape
  }
}

/** `references` define the named types that it uses, each after those that it needs. */
export function avroShape(schema: unknown, references: unknown[] = []): Shape {
  const reader = new AvroSchemaReader()
  for (const reference of references) reader.read(reference, '', 0)
  return reader.read(schema, '', 0)
}
