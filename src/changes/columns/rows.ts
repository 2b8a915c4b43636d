import type { Column } from '../../core/column-types.js'
import { ColumnBuffer, NULL } from './column-buffer.js'
import { Heap } from './heap.js'
import { giveBack, grown, GROWTH } from './spare-memory.js'

const FEWEST_ROWS = 64
/** Op, partition, offset and time, and what folding adds. */
const ROW_OVERHEAD_BYTES = 48

/** The rows of one batch, in the order read, column by column. Row `count` is the one being written. */
export class Rows {
  count = 0
  readonly buffers = new Map<string, ColumnBuffer>()
  readonly heap = new Heap(0)
  /** The character code of each row's `op`. */
  ops = new Uint8Array(FEWEST_ROWS)
  partitions = new Int32Array(FEWEST_ROWS)
  offsets = new Float64Array(FEWEST_ROWS)
  timesMicros = new Float64Array(FEWEST_ROWS)
  rescuedBytes = 0
  /** In `append`: the rows that `where` keeps out. */
  readonly dropped = new Set<number>()
  /** For a row that has unchanged values and a new key: the key that it had, as `keyTexts` gives it. */
  formerKeys = new Map<number, (string | null)[]>()
  /** The latest row that deletes a key because it changed, and whose create had not come before it. */
  unmatchedDelete: number | undefined
  #rowBytes = ROW_OVERHEAD_BYTES
  readonly #expected: { rows: number; heapBytes: number }

  /** At its first growth it jumps to the size of the batch before, which saves copying step by step. */
  constructor(before?: Rows) {
    this.#expected = { rows: (before?.count ?? 0) * 1.06, heapBytes: Math.ceil((before?.heap.length ?? 0) * 1.1) }
  }

  get bytes(): number {
    return this.count * this.#rowBytes + this.heap.length + this.rescuedBytes
  }

  bufferFor(column: Column): ColumnBuffer {
    let buffer = this.buffers.get(column.name)
    if (!buffer) {
      this.buffers.set(column.name, (buffer = new ColumnBuffer(column, this.ops.length)))
      this.#rowBytes += 1 + 4 * buffer.width
    }
    return buffer
  }

  /** Ends the row being written. */
  commit(op: number, partition: number, offset: number, timeMicros: number): void {
    const row = this.count++
    this.ops[row] = op
    this.partitions[row] = partition
    this.offsets[row] = offset
    this.timesMicros[row] = timeMicros
    if (this.count === this.ops.length) this.#grow()
  }

  /** Empties the row being written, except in the `spared` columns. */
  clear(spared: readonly ColumnBuffer[] = []): void {
    for (const buffer of this.buffers.values()) if (!spared.includes(buffer)) buffer.states[this.count] = NULL
  }

  /** Goes back to where a record began. */
  rewind(count: number, heapLength: number): void {
    for (; this.count > count; this.count--) {
      this.clear()
      this.formerKeys.delete(this.count - 1)
      if (this.unmatchedDelete === this.count - 1) this.unmatchedDelete = undefined
    }
    this.clear()
    this.heap.length = heapLength
  }

  /** Lets the row after the one being written serve for a look at other values. Returns the heap's length. */
  openScratch(): number {
    if (++this.count === this.ops.length) this.#grow()
    return this.heap.length
  }

  closeScratch(heapLength: number): void {
    this.clear()
    this.count--
    this.heap.length = heapLength
  }

  moveLastToFront(): void {
    const last = this.count - 1
    const rotate = (array: Uint8Array | Int32Array | Float64Array, width = 1): void => {
      const moved = array.slice(last * width, this.count * width)
      array.copyWithin(width, 0, last * width).set(moved)
    }
    const shifted = <T>(byRow: Map<number, T>): [number, T][] => [...byRow].map(([row, value]) => [row + 1, value])
    for (const array of [this.ops, this.partitions, this.offsets, this.timesMicros]) rotate(array)
    for (const { states, words, width, rescued } of this.buffers.values()) {
      rotate(states)
      rotate(words, width)
      const entries = shifted(rescued)
      rescued.clear()
      for (const entry of entries) rescued.set(...entry)
    }
    this.formerKeys = new Map(shifted(this.formerKeys))
  }

  /** Nothing may use the rows afterwards. */
  release(): void {
    giveBack(this.heap.bytes, this.ops, this.partitions, this.offsets, this.timesMicros)
    for (const { states, words } of this.buffers.values()) giveBack(states, words)
    this.buffers.clear()
  }

  #grow(): void {
    const capacity = 2 * Math.ceil(Math.max(this.count * GROWTH, this.#expected.rows) / 2)
    this.heap.reserve(this.#expected.heapBytes - this.heap.length)
    this.ops = grown(this.ops, capacity)
    this.partitions = grown(this.partitions, capacity)
    this.offsets = grown(this.offsets, capacity)
    this.timesMicros = grown(this.timesMicros, capacity)
    for (const buffer of this.buffers.values()) buffer.grow(capacity)
  }
}
