import { checkDepth } from '../bad-record.js'
import { CLOSE_ARRAY, CLOSE_OBJECT, JsonScanner, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from '../json/json-scanner.js'
import { JsonWriter } from '../json/json-writer.js'
import { formatDecimal, parseDecimal, rescale } from '../values/decimals.js'
import { formatMoment, momentOfCount } from '../values/times.js'
import { JsonText, numberText, Numeral, type Value } from '../values/value.js'
import { numeralOfBytes } from './refinements.js'
import { ANY, fieldOf, present, type Shape, shapeOf } from './shape.js'
import { isEncoded, type Encoding, encodingOf } from './type-table.js'

function plainDecimal(value: Value, scale: number): Value | undefined {
  const text = numberText(value)
  if (text === undefined) return numeralOfBytes(value, scale)
  // The same text, whether it came as bytes or as a number.
  const decimal = parseDecimal(text)
  const unscaled = decimal && rescale(decimal, scale)
  return unscaled === undefined ? value : new Numeral(formatDecimal(unscaled, scale))
}

function plainMoment(value: Value, { type: { kind }, unit, countsTicks }: Encoding): Value | undefined {
  const text = numberText(value)
  if (!unit || !text || !/^-?\d{1,20}$/.test(text) || (kind !== 'date' && kind !== 'time' && kind !== 'timestamp'))
    return value
  return formatMoment(momentOfCount(BigInt(text), unit, countsTicks), kind)
}

/**
 * A value as people write it: decimals as numbers and times as ISO text, at any depth. Undefined if it is not what
 * its type says.
 */
export function plainValue(value: Value, shape: Shape, encoding: Encoding | undefined): Value | undefined {
  if (value === null || !encoding) return value
  if (encoding.refine) return encoding.refine(value, shape)
  if (encoding.bytesScale !== undefined) return plainDecimal(value, encoding.bytesScale)
  if (encoding.unit) return plainMoment(value, encoding)
  return value instanceof JsonText ? rewritten(value, shape, plainJson) : value
}

const [plainJson, compacted] = [new JsonWriter(), new JsonWriter()]

/** Without white space. It is valid until the next call. */
export const compactJson = (json: JsonText): JsonText => rewritten(json, ANY, compacted)

function rewritten({ bytes }: JsonText, shape: Shape, out: JsonWriter): JsonText {
  rewrite(new JsonScanner().open(bytes, 0, bytes.length), shape, out.reset(), 0)
  return out.text()
}

/** Copies the scanner's next value, with all that is encoded in it put in plain form. */
function rewrite(scanner: JsonScanner, optional: Shape, out: JsonWriter, depth: number): void {
  checkDepth(depth)
  const shape = present(optional)
  const encoding = shape.meaning === undefined ? undefined : encodingOf(shape)
  const first = scanner.peek()
  const start = scanner.at
  if (encoding && isEncoded(encoding)) {
    const value = scanner.shallowValue(depth)
    out.value(plainValue(value, shape, encoding) ?? value)
  } else if (first === OPEN_OBJECT) {
    out.open('{')
    for (let more = scanner.enter(CLOSE_OBJECT); more; more = scanner.more(CLOSE_OBJECT)) {
      const name = scanner.name()
      out.name(name)
      rewrite(scanner, shape.kind === 'map' ? shape.children[0]! : fieldOf(shape, name), out, depth + 1)
    }
    out.close('}')
  } else if (first === OPEN_ARRAY) {
    out.open('[')
    for (let more = scanner.enter(CLOSE_ARRAY), index = 0; more; more = scanner.more(CLOSE_ARRAY), index++)
      rewrite(scanner, itemOf(shape, index), out, depth + 1)
    out.close(']')
  } else {
    scanner.skip(depth)
    if (first === QUOTE && scanner.hasEscapes) out.value(scanner.stringFrom(start + 1))
    else out.copy(scanner.bytes, start, scanner.at)
  }
}

function itemOf({ kind, children }: Shape, index: number): Shape {
  // JSON writes a map whose keys are not text as pairs.
  if (kind === 'map') return shapeOf('array', { children: [ANY, children[0]!] })
  return kind === 'array' ? (children[index] ?? children.at(-1)!) : ANY
}

/** Whether `plainValue` could change anything inside a nested value. */
export function holdsEncodedValues(shape: Shape, seen = new Set<Shape>()): boolean {
  if (seen.has(shape)) return false
  seen.add(shape)
  return shape.children.some((child) => {
    const encoding = encodingOf(child)
    return (encoding !== undefined && isEncoded(encoding)) || holdsEncodedValues(child, seen)
  })
}
