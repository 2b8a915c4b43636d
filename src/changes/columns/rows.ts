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
  readonly heap: Heap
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
  #rowBytes = ROW_OVERHEAD_BYTES
  readonly #expectedRows: number

  /** At its first growth it jumps to the size of the batch before, which saves copying step by step. */
  constructor(before?: Rows) {
    this.#expectedRows = (before?.count ?? 0) * 1.06
    this.heap = new Heap(0, Math.ceil((before?.heap.length ?? 0) * 1.1))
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

  /** Nothing may use the rows afterwards. */
  release(): void {
    giveBack(this.heap.bytes, this.ops, this.partitions, this.offsets, this.timesMicros)
    for (const { states, words } of this.buffers.values()) giveBack(states, words)
    this.buffers.clear()
  }

  #grow(): void {
    const capacity = 2 * Math.ceil(Math.max(this.count * GROWTH, this.#expectedRows) / 2)
    this.ops = grown(this.ops, capacity)
    this.partitions = grown(this.partitions, capacity)
    this.offsets = grown(this.offsets, capacity)
    this.timesMicros = grown(this.timesMicros, capacity)
    for (const buffer of this.buffers.values()) buffer.grow(capacity)
  }
}
