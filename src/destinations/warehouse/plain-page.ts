import { type ColumnBuffer, FILLED } from '../../changes/columns/column-buffer.js'
import type { Heap } from '../../changes/columns/heap.js'
import { giveBack, takeArray, takeMemory } from '../../changes/columns/spare-memory.js'

/** The length of the levels, and the header of their one run as a varint of four bytes. */
const LEVELS_AT = 8
/** Up to here a loop is quicker than a call into Node. */
const SHORT_BYTES = 160
/** Short values are copied in whole words. */
const SLACK_BYTES = 4

/** Sets a bit for each row that has a value, and lists those rows. Returns how many there are. */
function findFilled(states: Uint8Array, order: Int32Array, bits: Uint8Array, filled: Int32Array): number {
  let count = 0
  for (let first = 0; first < order.length; first += 8) {
    const rows = Math.min(8, order.length - first)
    let byte = 0
    for (let bit = 0; bit < rows; bit++) {
      const row = order[first + bit]!
      // No branch, since nulls follow no pattern.
      const isFilled = ((1 << FILLED) >> states[row]!) & 1
      filled[count] = row
      count += isFilled
      byte |= isFilled << bit
    }
    bits[first >> 3] = byte
  }
  return count
}

function textBytes(ranges: Int32Array, rows: Int32Array): number {
  let bytes = 0
  for (let index = 0; index < rows.length; index++) bytes += 4 + ranges[rows[index]! * 2 + 1]!
  return bytes
}

function valueBytes({ column, usesHeap, width, words }: ColumnBuffer, rows: Int32Array): number {
  if (usesHeap) return textBytes(words, rows)
  if (column.type.kind === 'boolean') return Math.ceil(rows.length / 8)
  return rows.length * 4 * (column.type.kind === 'real' ? 1 : width)
}

function writeTexts(out: DataView, ranges: Int32Array, { bytes, view }: Heap, rows: Int32Array): void {
  const outBytes = new Uint8Array(out.buffer, out.byteOffset)
  for (let index = 0, at = 0; index < rows.length; index++) {
    const start = ranges[rows[index]! * 2]!
    const length = ranges[rows[index]! * 2 + 1]!
    out.setInt32(at, length, true)
    at += 4
    if (length > SHORT_BYTES) bytes.copy(outBytes, at, start, start + length)
    else for (let done = 0; done < length; done += 4) out.setInt32(at + done, view.getInt32(start + done, true), true)
    at += length
  }
}

function writeWords(out: DataView, words: Int32Array, rows: Int32Array): void {
  for (let index = 0; index < rows.length; index++) out.setInt32(index * 4, words[rows[index]!]!, true)
}

function writePairs(out: DataView, words: Int32Array, rows: Int32Array): void {
  for (let index = 0; index < rows.length; index++) {
    const from = rows[index]! * 2
    out.setInt32(index * 8, words[from]!, true)
    out.setInt32(index * 8 + 4, words[from + 1]!, true)
  }
}

/** Parquet has these with their highest byte first. */
function writeWideDecimals(out: DataView, words: Int32Array, rows: Int32Array): void {
  for (let index = 0; index < rows.length; index++)
    for (let word = 0; word < 4; word++) out.setInt32(index * 16 + word * 4, words[rows[index]! * 4 + 3 - word]!)
}

function writeSingles(out: DataView, doubles: Float64Array, rows: Int32Array): void {
  for (let index = 0; index < rows.length; index++) out.setFloat32(index * 4, doubles[rows[index]!]!, true)
}

function writeBits(out: DataView, words: Int32Array, rows: Int32Array): void {
  for (let index = 0, byte = 0; index < rows.length; index++)
    out.setUint8(index >> 3, (byte = (index & 7 ? byte : 0) | (words[rows[index]!]! << (index & 7))))
}

function writeValues(out: DataView, buffer: ColumnBuffer, heap: Heap, rows: Int32Array): void {
  const { column, usesHeap, width, words } = buffer
  if (usesHeap) writeTexts(out, words, heap, rows)
  else if (column.type.kind === 'boolean') writeBits(out, words, rows)
  else if (column.type.kind === 'real') writeSingles(out, buffer.doubles, rows)
  else if (width === 1) writeWords(out, words, rows)
  else if (width === 2) writePairs(out, words, rows)
  else writeWideDecimals(out, words, rows)
}

/** The body of a Parquet page with a column's rows in `order`: which have a value, and then those values. */
export function plainPage(buffer: ColumnBuffer, heap: Heap, order: Int32Array): Buffer {
  const bits = new Uint8Array(Math.ceil(order.length / 8))
  const found = takeArray(Int32Array, order.length)
  const filled = found.subarray(0, buffer.states.includes(FILLED) ? findFilled(buffer.states, order, bits, found) : 0)
  // Either one level for all rows, or a bit for each.
  const isUniform = filled.length === 0 || filled.length === order.length
  const [run, levels] = isUniform ? [order.length * 2, [bits[0]! & 1]] : [bits.length * 2 + 1, bits]
  const valuesAt = LEVELS_AT + levels.length
  const length = valuesAt + valueBytes(buffer, filled)
  const page = Buffer.from(takeMemory(length + SLACK_BYTES), 0, length)
  page.writeUInt32LE(valuesAt - 4)
  page.set([run | 0x80, (run >> 7) | 0x80, (run >> 14) | 0x80, run >> 21], 4)
  page.set(levels, LEVELS_AT)
  writeValues(new DataView(page.buffer, valuesAt), buffer, heap, filled)
  giveBack(found)
  return page
}
