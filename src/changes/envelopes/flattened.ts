import { ANY, type Shape } from '../schemas/shape.js'
import { type Envelope, envelopeOf, type Properties, structOf } from './envelope.js'

const NESTED_NAME = /^(before|after|source|updateDescription)[._](.+)$/s

/** Undoes Kafka Connect's Flatten: `{ "after.id": 1 }` becomes `{ after: { id: 1 } }`. */
export function unflatten(fields: Properties): Envelope {
  const envelope: Envelope = new Map()
  const nested = new Map<string, Properties>()
  for (const [name, value] of fields) {
    const [, outer, inner] = NESTED_NAME.exec(name) ?? []
    if (outer) nested.set(outer, (nested.get(outer) ?? new Map()).set(inner, value))
    else envelope.set(name, value)
  }
  for (const [name, properties] of nested) {
    // With a schema, an image that is not there is spelled as a null in each field. An `after` of nulls alone is a row.
    const isThere =
      name === 'after' ? fields.get('op') !== 'd' : [...properties.values()].some((value) => value !== null)
    if (isThere) envelope.set(name, properties)
  }
  return envelope
}

export function unflattenShape({ names, children }: Shape): Shape {
  const columns = names.flatMap((name, index): [string, Shape][] => {
    const [, outer, inner] = NESTED_NAME.exec(name) ?? []
    return outer === 'after' ? [[inner!, children[index]!]] : []
  })
  return columns.length ? envelopeOf(structOf(columns)) : ANY
}
