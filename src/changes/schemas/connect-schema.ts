import { BadRecord, checkDepth } from '../bad-record.js'
import { defaultsOf } from './defaults.js'
import { isObject, objectOr, type Shape, type ShapeKind, shapeOf, textOr } from './shape.js'

export const CONNECT_KINDS = new Map<unknown, ShapeKind>([
  ...(['boolean', 'int16', 'int32', 'int64', 'float', 'double', 'string', 'bytes'] as const).map(
    (kind) => [kind, kind] as const,
  ),
  ['int8', 'int16'],
  ['float32', 'float'],
  ['float64', 'double'],
])

/** Reads the `schema` that Kafka Connect's JsonConverter puts beside each payload. */
export function connectShape(schema: unknown, depth = 0): Shape {
  checkDepth(depth)
  if (!isObject(schema)) throw new BadRecord('its schema is not a Kafka Connect schema')
  const facts = { meaning: textOr(schema.name), parameters: objectOr(schema.parameters) }
  const child = (json: unknown): Shape => connectShape(json, depth + 1)
  if (schema.type === 'array' || schema.type === 'map') {
    return shapeOf(schema.type, { ...facts, children: [child(schema.type === 'map' ? schema.values : schema.items)] })
  }
  if (schema.type === 'struct' && Array.isArray(schema.fields)) {
    const children = schema.fields.map(child)
    const defaults = defaultsOf(
      schema.fields.filter(({ optional }) => !optional).map((each) => [each.field, each.default]),
    )
    return shapeOf('struct', { ...facts, children, defaults, names: schema.fields.map(({ field }) => String(field)) })
  }
  const kind = CONNECT_KINDS.get(schema.type)
  if (!kind) throw new BadRecord('its schema has a type that Kafka Connect does not define')
  return shapeOf(kind, facts)
}
