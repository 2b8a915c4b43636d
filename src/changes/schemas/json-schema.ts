import { CONNECT_KINDS } from './connect-schema.js'
import { defaultsOf } from './defaults.js'
import { ANY, isObject, objectOr, type SchemaJson, type Shape, type ShapeKind, shapeOf, textOr } from './shape.js'

/** A bare `number` says too little to choose between a double and a decimal, so its values decide. */
const KINDS = new Map<unknown, ShapeKind>([
  ['boolean', 'boolean'],
  ['integer', 'int64'],
  ['string', 'string'],
])

/** Takes from a JSON Schema the types that it states plainly, with the annotations of Confluent's converter. */
export function jsonSchemaShape(root: unknown): Shape {
  const shapes = new Map<SchemaJson, Shape>()

  function read(schema: unknown): Shape {
    if (!isObject(schema)) return ANY
    // A schema that contains itself meets ANY there.
    if (!shapes.has(schema)) shapes.set(schema, ANY).set(schema, convert(schema))
    return shapes.get(schema)!
  }

  function convert(schema: SchemaJson): Shape {
    const pointer = textOr(schema.$ref)?.split('/')
    if (pointer)
      return pointer[0] === '#' ? read(pointer.slice(1).reduce((at, step) => objectOr(at)?.[step], root)) : ANY
    const options = schema.oneOf ?? schema.anyOf
    if (Array.isArray(options)) {
      const others = options.filter((option) => objectOr(option)?.type !== 'null')
      return others.length === 1 ? read(others[0]) : ANY
    }
    const types = [schema.type].flat().filter((type) => type !== 'null')
    const type = types.length === 1 ? types[0] : undefined
    const facts = { meaning: textOr(schema.title), parameters: objectOr(schema['connect.parameters']) }
    if (type === 'array') return shapeOf('array', { ...facts, children: [read(schema.items)] })
    if (type === 'object') {
      const properties = objectOr(schema.properties) ?? {}
      return shapeOf('struct', {
        ...facts,
        names: Object.keys(properties),
        children: Object.values(properties).map(read),
        // Confluent's converter lists no field as required, and gives each of the others a choice of null.
        defaults: defaultsOf(
          Object.entries(properties).flatMap(([name, each]) =>
            isObject(each) &&
            typeof each.type === 'string' &&
            (each['connect.index'] !== undefined || [schema.required].flat().includes(name))
              ? [[name, each.default] as [string, unknown]]
              : [],
          ),
        ),
      })
    }
    const kind = CONNECT_KINDS.get(schema['connect.type']) ?? KINDS.get(type)
    return kind ? shapeOf(kind, facts) : ANY
  }

  return read(root)
}
