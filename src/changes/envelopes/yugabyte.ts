// YugabyteDB's connector wraps each column as `{ value, set }`, and sends null for one that an update left alone.
import { propertiesOf } from '../json/properties.js'
import { ANY, fieldOf, type Shape } from '../schemas/shape.js'
import type { Value } from '../values/value.js'
import { type Properties, requireProperties, structOf } from './envelope.js'

/** The columns that are set, and the names of those that are not. */
export function openCells(image: Value): { row: Properties; unset: string[] } {
  const row: Properties = new Map()
  const unset: string[] = []
  for (const [name, value] of requireProperties(image, 'its row')) {
    const cell = propertiesOf(value)
    const isSet = cell !== undefined && cell.get('set') !== false
    row.set(name, isSet ? (cell.get('value') ?? null) : null)
    if (!isSet) unset.push(name)
  }
  return { row, unset }
}

export function rowShapeOfCells(image: Shape): Shape {
  return image.kind === 'struct'
    ? structOf(image.names.map((name) => [name, fieldOf(fieldOf(image, name), 'value')]))
    : ANY
}
