import { BadRecord } from '../bad-record.js'
import { JsonText, type Value } from '../values/value.js'
import { CLOSE_ARRAY, CLOSE_OBJECT, JsonScanner, OPEN_ARRAY, OPEN_OBJECT } from './json-scanner.js'

/** Far more than a row's columns, before and after. An object with more is never held in memory property by property. */
const MAX_PROPERTIES = 10_000

export function checkPropertyCount(count: number): void {
  if (count > MAX_PROPERTIES) throw new BadRecord(`it has more than ${MAX_PROPERTIES} fields`)
}

export const isJsonObject = (value: Value | undefined): value is JsonText =>
  value instanceof JsonText && value.bytes[0] === OPEN_OBJECT

/** An object's properties in order. What is nested in them stays text. */
export function* entriesOf({ bytes }: JsonText): Generator<[string, Value]> {
  const scanner = new JsonScanner().open(bytes, 0, bytes.length)
  for (let more = scanner.enter(CLOSE_OBJECT); more; more = scanner.more(CLOSE_OBJECT))
    yield [scanner.name(), scanner.shallowValue(1)]
}

/** An array's items. Anything else has none. */
export function* itemsOf(value: Value | undefined): Generator<Value> {
  if (!(value instanceof JsonText) || value.bytes[0] !== OPEN_ARRAY) return
  const scanner = new JsonScanner().open(value.bytes, 0, value.bytes.length)
  for (let more = scanner.enter(CLOSE_ARRAY); more; more = scanner.more(CLOSE_ARRAY)) yield scanner.shallowValue(1)
}

/** Undefined for anything but an object of a modest number of properties. */
export function propertiesOf(value: Value | undefined): Map<string, Value> | undefined {
  if (!isJsonObject(value)) return undefined
  const properties = new Map<string, Value>()
  for (const [name, item] of entriesOf(value)) if (properties.set(name, item).size > MAX_PROPERTIES) return undefined
  return properties
}

/** One JSON value, checked, with nothing after it. */
export function parseShallow(bytes: Buffer): Value {
  const scanner = new JsonScanner().open(bytes, 0, bytes.length)
  const value = scanner.shallowValue(0)
  scanner.finish()
  return value
}
