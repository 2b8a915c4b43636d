import { BadRecord } from '../bad-record.js'
import type { JsonWriter } from '../json/json-writer.js'
import { propertiesOf } from '../json/properties.js'
import { type Shape, shapeOf } from '../schemas/shape.js'
import type { Value } from '../values/value.js'

/** An object, taken apart one level deep. */
export type Properties = Map<string, Value>
/** An envelope that is being put together. */
export type Envelope = Map<string, Value | Properties>

export function requireProperties(value: Value | undefined, what: string): Properties {
  const properties = propertiesOf(value)
  if (!properties) throw new BadRecord(`${what} is not an object, or has more fields than a table can have columns`)
  return properties
}

export function writeEnvelope(out: JsonWriter, properties: Envelope): void {
  out.open('{')
  for (const [name, value] of properties) {
    out.name(name)
    if (value instanceof Map) writeEnvelope(out, value)
    else out.value(value)
  }
  out.close('}')
}

export const structOf = (fields: [string, Shape][]): Shape =>
  shapeOf('struct', { names: fields.map(([name]) => name), children: fields.map(([, shape]) => shape) })

/** The envelope of a row of this shape. */
export const envelopeOf = (row: Shape): Shape =>
  structOf([
    ['before', row],
    ['after', row],
  ])
