import { formatDecimal, parseDecimal, rescale } from '../values/decimals.js'
import { formatMoment, momentOfCount } from '../values/times.js'
import { numberText, Numeral, type Value } from '../values/value.js'
import { numeralOfBytes } from './refinements.js'
import { ANY, fieldOf, present, type Shape } from './shape.js'
import { isEncoded, type Reading, readingOf } from './type-table.js'

function plainDecimal(value: Value, scale: number): Value | undefined {
  const text = numberText(value)
  if (text === undefined) return numeralOfBytes(value, scale)
  // The same text, whether it came as bytes or as a number.
  const decimal = parseDecimal(text)
  const unscaled = decimal && rescale(decimal, scale)
  return unscaled === undefined ? value : new Numeral(formatDecimal(unscaled, scale))
}

function plainMoment(value: Value, { type: { kind }, unit }: Reading): Value | undefined {
  const text = numberText(value)
  if (!unit || !text || !/^-?\d{1,20}$/.test(text) || (kind !== 'date' && kind !== 'time' && kind !== 'timestamp'))
    return value
  return formatMoment(momentOfCount(BigInt(text), unit), kind)
}

/**
 * A value as people write it: decimals as numbers and times as ISO text, at any depth. Undefined if it is not what
 * its type says.
 */
export function plainValue(value: Value, shape: Shape, reading: Reading | undefined): Value | undefined {
  if (value === null || !reading) return value
  if (reading.refine) return reading.refine(value, shape)
  if (reading.bytesScale !== undefined) return plainDecimal(value, reading.bytesScale)
  if (reading.unit) return plainMoment(value, reading)
  const inner = (item: Value, itemShape: Shape): Value => plainValue(item, itemShape, readingOf(itemShape)) ?? item
  const element = present(shape.children[0] ?? ANY)
  if (Array.isArray(value) && shape.kind === 'array') return value.map((item) => inner(item, element))
  // JSON writes a map whose keys are not text as pairs.
  if (Array.isArray(value) && shape.kind === 'map') {
    return value.map((pair) => (Array.isArray(pair) && pair.length === 2 ? [pair[0]!, inner(pair[1]!, element)] : pair))
  }
  if (!(value instanceof Map) || shape.kind === 'union') return value
  return new Map(
    [...value].map(([name, item]) => [name, inner(item, shape.kind === 'struct' ? fieldOf(shape, name) : element)]),
  )
}

/** Whether `plainValue` could change anything inside a nested value. */
export function holdsEncodedValues(shape: Shape, seen = new Set<Shape>()): boolean {
  if (seen.has(shape)) return false
  seen.add(shape)
  return shape.children.some((child) => {
    const reading = readingOf(child)
    return (reading !== undefined && isEncoded(reading)) || holdsEncodedValues(child, seen)
  })
}
