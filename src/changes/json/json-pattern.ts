import { ENTRY, KIND, type Tape } from '../tape/tape.js'
import { hasCellsAt } from './cells.js'
import {
  FALSE_START,
  type JsonScanner,
  NULL_START,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
  TRUE_START,
} from './json-scanner.js'
import { PropertyIndex } from './property-index.js'

/** Before each value: how many bytes lie between it and the last, and its number on the tape. */
const STEP = { length: 0, value: 1, firstWord: 2, lastWord: 3, size: 4 } as const
/** A row's number on the tape. Each of its ends lies so many bytes before some value, or before the record's end. */
const ROW = { value: 0, startValue: 1, startBack: 2, endValue: 3, endBack: 4, mayHaveCells: 5, size: 6 } as const
const BLOCK_BYTES = 8
const MAX_PATTERN_BYTES = 2 ** 18
const ANY_PROPERTIES = new PropertyIndex(() => undefined)

interface Range {
  start: number
  end: number
}

/** Makes a pattern from one record. All that is not added as a value has to be the same in others. */
export class PatternBuilder {
  readonly #bytes: Buffer
  readonly #start: number
  readonly #values: (Range & { value: number })[] = []
  readonly #rows: (Range & { value: number; isImage: boolean })[] = []

  constructor(bytes: Buffer, start: number) {
    this.#bytes = bytes
    this.#start = start
  }

  /** Of a property, in the record's order. Returns its number on the tape. */
  addValue({ start, end }: Range): number {
    const value = this.#count
    this.#values.push({ start, end, value })
    return value
  }

  addRow({ start, end }: Range, columns: readonly Range[], isImage: boolean): number {
    const value = this.#count
    this.#rows.push({ start, end, value, isImage })
    for (const column of columns) this.addValue(column)
    return value
  }

  /** Undefined if the names are too long to be worth keeping. */
  build(end: number): JsonPattern | undefined {
    const values = this.#values
    const last = { start: end, end, value: this.#count }
    const gaps = [...values, last].map(({ start }, index) =>
      this.#bytes.subarray(values[index - 1]?.end ?? this.#start, start),
    )
    if (gaps.reduce((sum, { length }) => sum + length, 0) > MAX_PATTERN_BYTES) return undefined
    const blocks: number[] = []
    // A name with its punctuation has at least four bytes.
    const steps = values.flatMap(({ value }, index) => {
      const gap = gaps[index]!
      const { length } = gap
      for (let at = 0; at < length && length >= BLOCK_BYTES; at += BLOCK_BYTES)
        blocks.push(gap.readDoubleLE(Math.min(at, length - BLOCK_BYTES)))
      return [length, value, gap.readInt32LE(0), gap.readInt32LE(length - 4)]
    })
    const anchor = (at: number): number[] => {
      const next = values.find(({ start }) => start >= at) ?? last
      return [next.value, next.start - at]
    }
    const rows = this.#rows.flatMap((row) => [row.value, ...anchor(row.start), ...anchor(row.end), Number(row.isImage)])
    return new JsonPattern(steps, blocks, gaps.at(-1)!, rows, last.value)
  }

  get #count(): number {
    return this.#values.length + this.#rows.length
  }
}

/** JSON records that differ only in their values: names, order and spacing are the same. */
export class JsonPattern {
  readonly #steps: Int32Array
  /** The bytes between values, eight at a time. Text never has the bits of a zero, and a NaN only fails to match. */
  readonly #blocks: Float64Array
  readonly #ending: Uint8Array
  readonly #rows: Int32Array
  readonly #values: number

  constructor(steps: number[], blocks: number[], ending: Buffer, rows: number[], values: number) {
    this.#steps = Int32Array.from(steps)
    this.#blocks = Float64Array.from(blocks)
    this.#ending = Uint8Array.from(ending)
    this.#rows = Int32Array.from(rows)
    this.#values = values
  }

  /** Passes the object at the scanner and puts its values on the tape, if it matches. It may also throw `BadRecord`. */
  scan(scanner: JsonScanner, tape: Tape): boolean {
    tape.reserve(this.#values + 1)
    const { entries, numbers } = tape
    const { bytes, view, end } = scanner
    const steps = this.#steps
    const blocks = this.#blocks
    let { at } = scanner
    for (let step = 0, block = 0; step < steps.length; step += STEP.size) {
      const start = at + steps[step]!
      if (start >= end) return false
      if (start - at >= BLOCK_BYTES) {
        for (; at < start - BLOCK_BYTES; at += BLOCK_BYTES)
          if (view.getFloat64(at, true) !== blocks[block++]) return false
        if (view.getFloat64(start - BLOCK_BYTES, true) !== blocks[block++]) return false
      } else if (
        view.getInt32(at, true) !== steps[step + STEP.firstWord] ||
        view.getInt32(start - 4, true) !== steps[step + STEP.lastWord]
      )
        return false

      const value = steps[step + STEP.value]!
      const entry = value * ENTRY.size
      const first = bytes[start]!
      let kind: number = KIND.other
      scanner.at = entries[entry + ENTRY.start] = start
      if (first === QUOTE) {
        entries[entry + ENTRY.contentStart] = scanner.skipString()
        entries[entry + ENTRY.contentEnd] = scanner.at - 1
        kind = scanner.hasEscapes ? KIND.escaped : KIND.text
      } else if (first <= 0x39) {
        if (first <= 0x20) return false
        if (scanner.number()) kind = KIND.scaled
        numbers[value] = scanner.unscaled
        entries[entry + ENTRY.scale] = scanner.scale
      } else if (first === NULL_START || first === TRUE_START || first === FALSE_START) {
        scanner.word(first)
        kind = first === NULL_START ? KIND.null : KIND.boolean
        numbers[value] = first === TRUE_START ? 1 : 0
      } else if (first === OPEN_OBJECT || first === OPEN_ARRAY) scanner.skip(2)
      else return false
      entries[entry] = kind
      at = scanner.at
    }
    const ending = this.#ending
    if (at + ending.length > end) return false
    for (let index = 0; index < ending.length; index++) if (bytes[at + index] !== ending[index]) return false
    scanner.at = entries[this.#values * ENTRY.size + ENTRY.start] = at + ending.length
    return this.#placeRows(scanner, entries)
  }

  /** False if one holds YugabyteDB's cells, which are to be unwrapped. */
  #placeRows(scanner: JsonScanner, entries: Int32Array): boolean {
    const rows = this.#rows
    for (let row = 0; row < rows.length; row += ROW.size) {
      const entry = rows[row]! * ENTRY.size
      const start = entries[rows[row + ROW.startValue]! * ENTRY.size + ENTRY.start]! - rows[row + ROW.startBack]!
      entries[entry] = KIND.image
      entries[entry + ENTRY.contentStart] = start
      entries[entry + ENTRY.contentEnd] =
        entries[rows[row + ROW.endValue]! * ENTRY.size + ENTRY.start]! - rows[row + ROW.endBack]!
      const firstKind = entries[entry + ENTRY.size]
      if (rows[row + ROW.mayHaveCells] && (firstKind === KIND.null || firstKind === KIND.other)) {
        const { at } = scanner
        scanner.at = start
        if (hasCellsAt(scanner, ANY_PROPERTIES)) return false
        scanner.at = at
      }
    }
    return true
  }
}
