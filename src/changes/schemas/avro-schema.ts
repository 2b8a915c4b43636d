import avro, { type ForSchemaOptions, type Schema, type Type } from 'avsc'
import { BadRecord } from '../bad-record.js'
import { defaultsOf } from './defaults.js'
import { isObject, objectOr, type SchemaJson, type Shape, type ShapeKind, shapeOf, textOr } from './shape.js'

const { ArrayType, EnumType, FixedType, MapType, RecordType, WrappedUnionType } = avro.types

const PRIMITIVES = new Map<unknown, ShapeKind>([
  ...(['null', 'boolean', 'float', 'double', 'string', 'bytes'] as const).map((kind) => [kind, kind] as const),
  ['int', 'int32'],
  ['long', 'int64'],
])
const COMPLEX: unknown[] = ['record', 'error', 'enum', 'fixed', 'array', 'map']
/** What Confluent's converter declares for a decimal whose precision it does not know. */
const UNKNOWN_PRECISION = 64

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

/** Java takes names such as `größe`, and avsc does not. */
const asciiName = (name: unknown): unknown =>
  typeof name === 'string' ? name.replace(/[^\w.]|(?<=^|\.)\d/g, (letter) => `_${letter.charCodeAt(0)}_`) : name

/**
 * A definition as avsc takes it. Defaults are left out: Java writes records under schemas whose defaults avsc refuses,
 * such as a long past 2^53.
 */
function forAvsc({ type, name, namespace, fields, symbols, size, items, values }: SchemaJson): SchemaJson {
  return {
    type,
    size,
    items,
    values,
    name: asciiName(name),
    namespace: asciiName(namespace ?? undefined),
    symbols: Array.isArray(symbols) ? symbols.map(asciiName) : symbols,
    fields: Array.isArray(fields)
      ? fields.map((field) => ({ name: asciiName(field?.name), type: field?.type, aliases: field?.aliases }))
      : fields,
  }
}

/** Avro writes the default of bytes with a character for each. */
function requiredDefault(field: SchemaJson, { kind }: Shape): unknown {
  if (kind === 'union') return undefined
  const isBytes = (kind === 'bytes' || kind === 'fixed') && typeof field.default === 'string'
  return isBytes ? Buffer.from(field.default as string, 'latin1') : field.default
}

/** avsc parses, checks and resolves a schema. Its hook keeps each type's definition, which holds the annotations. */
class AvroSchemaReader {
  readonly #registry: Record<string, Type> = Object.create(null)
  readonly #definitions = new Map<Type, SchemaJson>()
  readonly #prepared = new Set<unknown>()
  readonly #shapes = new Map<Type, Shape>()

  parse(schema: unknown): Type {
    const typeHook = (each: unknown, options: ForSchemaOptions): Type | undefined => this.#hook(each, options)
    return avro.Type.forSchema(schema as Schema, { registry: this.#registry, wrapUnions: true, typeHook })
  }

  #hook(schema: unknown, options: ForSchemaOptions): Type | undefined {
    const named = (name: unknown, namespace: unknown): Type | undefined =>
      this.#registry[`${asciiName(namespace)}.${asciiName(name)}`] ?? this.#registry[`${asciiName(name)}`]
    if (typeof schema === 'string') return named(schema, options.namespace)
    if (!isObject(schema) || this.#prepared.has(schema)) return undefined
    if (!PRIMITIVES.has(schema.type) && !COMPLEX.includes(schema.type))
      return avro.Type.forSchema((schema.type ?? 'a missing type') as Schema, options)
    const prepared = forAvsc(
      PRIMITIVES.has(schema.type) || 'items' in schema || 'values' in schema ? { ...schema, name: undefined } : schema,
    )
    this.#prepared.add(prepared)
    // Two references may each define a type that they share.
    const space = prepared.namespace ?? options.namespace
    const fullName = String(prepared.name).includes('.') || !space ? prepared.name : `${space}.${prepared.name}`
    const earlier = prepared.name ? this.#registry[String(fullName)] : undefined
    if (earlier && JSON.stringify(this.#definitions.get(earlier)) === JSON.stringify(schema)) return earlier
    const type = avro.Type.forSchema(prepared as Schema, options)
    this.#definitions.set(type, schema)
    return type
  }

  shapeOf(type: Type): Shape {
    const known = this.#shapes.get(type)
    if (known) return known
    const definition = this.#definitions.get(type) ?? {}
    const semantics = semanticsOf(definition)
    // It is known before its children are, since a record may contain itself.
    const shape = shapeOf('any', { ...semantics, meaning: semantics.meaning ?? type.name })
    this.#shapes.set(type, shape)
    return Object.assign(shape, this.#partsOf(type, definition))
  }

  #partsOf(type: Type, definition: SchemaJson): Partial<Shape> {
    if (type instanceof RecordType) {
      const fields = definition.fields as SchemaJson[]
      const names = fields.map(({ name }) => String(name))
      const aliases = type.fields.flatMap((field, index) =>
        field.aliases.length ? [[names[index]!, field.aliases] as const] : [],
      )
      const children = type.fields.map((field) => this.shapeOf(field.type))
      const defaults = defaultsOf(
        fields.map((field, index) => [String(field.name), requiredDefault(field, children[index]!)]),
      )
      return { kind: 'struct', defaults, names, aliases: new Map(aliases), children }
    }
    if (type instanceof WrappedUnionType) {
      const children = type.types.map((branch) => this.shapeOf(branch))
      return { kind: 'union', names: type.types.map((branch) => branch.branchName!), children }
    }
    if (type instanceof ArrayType) return { kind: 'array', children: [this.shapeOf(type.itemsType)] }
    if (type instanceof MapType) return { kind: 'map', children: [this.shapeOf(type.valuesType as Type)] }
    if (type instanceof EnumType) return { kind: 'enum', names: definition.symbols as string[] }
    if (type instanceof FixedType) return { kind: 'fixed', size: type.size }
    const isSmall = type.typeName === 'int' && ['int8', 'int16'].includes(String(definition['connect.type']))
    return { kind: isSmall ? 'int16' : PRIMITIVES.get(type.typeName)! }
  }
}

/** `references` define the named types that it uses, each after those that it needs. */
export function avroShape(schema: unknown, references: unknown[] = []): Shape {
  const reader = new AvroSchemaReader()
  try {
    for (const reference of references) reader.parse(reference)
    return reader.shapeOf(reader.parse(schema))
  } catch (error) {
    throw new BadRecord(`its Avro schema is not valid: ${(error as Error).message.slice(0, 200)}`)
  }
}

/** For avsc's own readers, which would refuse some schemas that Java writes. */
export const avroType = (schema: unknown): Type => new AvroSchemaReader().parse(schema)
