import type { Value } from '../values/value.js'

export type ShapeKind =
  | 'null'
  | 'boolean'
  | 'int16'
  | 'int32'
  | 'int64'
  | 'uint64'
  | 'float'
  | 'double'
  | 'string'
  | 'bytes'
  | 'fixed'
  | 'enum'
  | 'array'
  | 'map'
  | 'struct'
  | 'union'
  /** The schema does not say. */
  | 'any'

/** A schema in one form, whether it came as Connect's, Avro's, Protobuf's or JSON Schema. All have every member, for speed. */
export interface Shape {
  kind: ShapeKind
  /** The semantic type, such as `io.debezium.time.Date`; `avro.` and the logical type in plain Avro. */
  meaning: string | undefined
  parameters: Record<string, unknown> | undefined
  /** A struct's field names, a union's branch names, or an enum's symbols. */
  names: string[]
  /** A struct's fields, a union's branches, an array's item or a map's value. */
  children: Shape[]
  /** The former names of a struct's fields, where it has any. */
  aliases: Map<string, string[]> | undefined
  /** Of `fixed`. */
  size: number
  /** Of a struct: the defaults of those fields that cannot be null, encoded as their values are. */
  defaults: Map<string, Value> | undefined
}

export function shapeOf(kind: ShapeKind, parts: Partial<Shape> = {}): Shape {
  const { meaning, parameters, names = [], children = [], aliases, size = 0, defaults } = parts
  return { kind, meaning, parameters, names, children, aliases, size, defaults }
}

export const ANY = shapeOf('any')

/** What an optional value is when it is there. */
export function present(shape: Shape): Shape {
  if (shape.kind !== 'union') return shape
  const branches = shape.children.filter(({ kind }) => kind !== 'null')
  return branches.length === 1 ? branches[0]! : shape
}

export function fieldOf(struct: Shape, name: string): Shape {
  return present(struct.children[struct.names.indexOf(name)] ?? ANY)
}

/** A schema's JSON, before it has been checked. */
export type SchemaJson = Record<string, unknown>

export const isObject = (json: unknown): json is SchemaJson =>
  typeof json === 'object' && json !== null && !Array.isArray(json)

export const textOr = (json: unknown): string | undefined => (typeof json === 'string' ? json : undefined)

export const objectOr = (json: unknown): SchemaJson | undefined => (isObject(json) ? json : undefined)

/** The row in an envelope. */
export const imageOf = (envelope: Shape): Shape =>
  fieldOf(envelope, envelope.names.includes('after') ? 'after' : 'before')
