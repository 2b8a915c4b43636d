import { type ColumnType, isFloat, isNumber, sameType, widen } from '../../core/column-types.js'
import { formatDecimal, formatShortest, formatSingle, parseDecimal } from '../values/decimals.js'
import { ISO } from '../values/iso-times.js'
import { momentOfCount, printMoment } from '../values/times.js'
import { numberText, type Value } from '../values/value.js'
import { ColumnBuffer, FILLED } from './column-buffer.js'
import { fieldFor } from './fitting.js'
import { Heap } from './heap.js'

/** A filled cell as text. The destinations spell a column that becomes text in just this way. */
export function cellText(buffer: ColumnBuffer, row: number, heap: Buffer): string {
  const { type } = buffer.column
  if (buffer.usesHeap) {
    const start = buffer.words[row * 2]!
    return heap.toString(type.kind === 'binary' ? 'base64' : 'utf8', start, start + buffer.words[row * 2 + 1]!)
  }
  if (isFloat(type)) return (type.kind === 'real' ? formatSingle : String)(buffer.doubles[row]!)
  const count = buffer.bigIntegerAt(row)
  switch (type.kind) {
    case 'boolean':
      return String(count > 0n)
    case 'date':
    case 'time':
    case 'timestamp':
      return printMoment(momentOfCount(count, type.kind === 'date' ? 'days' : 'micros'), type.kind)!
    default:
      return formatDecimal(count, type.kind === 'decimal' ? type.scale : 0)
  }
}

/** Writes what `cellText` gave, perhaps when the column had a narrower type. */
export function writeCell(buffer: ColumnBuffer, heap: Heap, row: number, text: string): void {
  fieldFor({ buffer, heap, declared: { type: buffer.column.type }, isKey: true }).put(row, text)
}

/** A key that can outlive its batch. */
export type KeyTexts = (string | null)[]

export const keyTexts = (key: readonly ColumnBuffer[], row: number, heap: Buffer): KeyTexts =>
  key.map((buffer) => (buffer.states[row] === FILLED ? cellText(buffer, row, heap) : null))

export function writeKey(key: readonly ColumnBuffer[], heap: Heap, row: number, texts: KeyTexts): void {
  for (const [part, text] of texts.entries()) {
    if (text === null) key[part]!.setNullKey(row)
    else writeCell(key[part]!, heap, row, text)
  }
}

/** Gives values the text that they would have in a column of one type, or undefined where it would not hold them. */
export function spellerFor(
  type: ColumnType,
  declared: ColumnType | undefined,
  isKey = false,
): (value: Value) => string | undefined {
  const [buffer, heap] = [new ColumnBuffer({ name: '', type }, 2), new Heap(0)]
  const field = fieldFor({ buffer, heap, declared: declared && { type: declared }, isKey })
  return (value) => {
    heap.length = 0
    return field.put(0, value) ? cellText(buffer, 0, heap.bytes) : undefined
  }
}

const familyOf = (type: ColumnType): string =>
  isNumber(type) || (type.kind === 'text' && type.numeric) ? 'number' : type.kind === 'date' ? 'timestamp' : type.kind

/** One text for each number or instant, however many digits it has. */
function fullText(value: Value, former: ColumnType): string | undefined {
  const decimal = isNumber(former) && parseDecimal(numberText(value) ?? '')
  if (decimal) return formatShortest(decimal, former.kind === 'decimal' ? former.scale : 0)
  if (typeof value !== 'string' || isNumber(former)) return undefined
  const [bytes, kind] = [Buffer.from(value), former.kind === 'time' ? 'time' : 'timestamp'] as const
  const moment = ISO[kind](bytes, 0, bytes.length)
  return moment && printMoment(moment, kind)
}

/**
 * For a column that was `former` and is now text. A value of the old type gets the text that it has in the table, and
 * so does any equal key: as text, 1 and 1.00 would be two rows. Undefined where values are stored as they come.
 */
export function respellerFor(
  former: ColumnType,
  declared: ColumnType | undefined,
  isKey: boolean,
): ((value: Value) => Value) | undefined {
  if (declared && familyOf(declared) !== familyOf(former)) return undefined
  if (declared && !isKey && !sameType(widen(former, declared), former)) return undefined
  const spell = spellerFor(former, declared, isKey)
  // A float's zeros are gone in any case, and so an undeclared number keeps none.
  const isExact = isKey || !declared
  return (value) => spell(value) ?? ((isExact && fullText(value, former)) || value)
}
