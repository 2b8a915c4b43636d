import { CREATE_OVERDUE_MS, type HeldDelete } from '../core/column-notes.js'
import { shortHash } from '../core/hash.js'
import { type KeyTexts, writeKey } from './columns/cell-text.js'
import type { ColumnBuffer } from './columns/column-buffer.js'
import type { Rows } from './columns/rows.js'
import { DELETE } from './ops.js'
import { sameKey } from './staging/key-groups.js'

/** The oldest gives way. */
const MAX_HELD = 50
/** A create that is late in its partition, or that a crash lost, comes before the source has moved on this far. */
const PASSED_MICROS = 60e6

/** Tells the key changes of one source time apart, and says next to nothing of a key. */
export const markOf = (key: KeyTexts, atMicros: number): string => `${atMicros} ${shortHash(JSON.stringify(key), 2)}`

interface Waiting extends HeldDelete {
  /** In the open batch. */
  row?: number
}

/** Moves one row, and those between by one place. */
function moveRow(rows: Rows, from: number, to: number): void {
  const move = (array: Uint8Array | Int32Array | Float64Array, width = 1): void => {
    const moved = array.slice(from * width, (from + 1) * width)
    if (from < to) array.copyWithin(from * width, (from + 1) * width, (to + 1) * width)
    else array.copyWithin((to + 1) * width, to * width, from * width)
    array.set(moved, to * width)
  }
  const placeOf = (row: number): number =>
    row === from ? to : row + Number(row >= to && row < from) - Number(row > from && row <= to)
  const renumber = <T>(byRow: Map<number, T>): void => {
    const entries = [...byRow]
    byRow.clear()
    for (const [row, value] of entries) byRow.set(placeOf(row), value)
  }
  for (const array of [rows.ops, rows.partitions, rows.offsets, rows.timesMicros]) move(array)
  for (const { states, words, width, rescued } of rows.buffers.values()) {
    move(states)
    move(words, width)
    renumber(rescued)
  }
  renumber(rows.formerKeys)
}

function removeRow(rows: Rows, row: number): void {
  moveRow(rows, row, rows.count - 1)
  rows.rewind(rows.count - 1, rows.heap.length)
}

/**
 * The deletes of key changes whose creates have not come. Such a delete is left out of its batch, and starts the one
 * that has its create: once the old row has left the table, nothing could give the new one its unchanged values.
 */
export class HeldDeletes {
  #waiting: Waiting[]
  /** From earlier batches, and no longer waiting. */
  #due: HeldDelete[] = []
  /** By key, those that stopped waiting in the open batch. Their creates are in time until it ends. */
  readonly #unmet = new Map<string, HeldDelete>()
  /** With one partition, a create comes straight after its delete or never. */
  #hasPartitions: boolean
  #partition: number | undefined

  constructor(stored: HeldDelete[] = [], partitions: number) {
    this.#waiting = [...stored]
    this.#hasPartitions = partitions > 1
  }

  get latest(): HeldDelete | undefined {
    return this.#waiting.at(-1)
  }

  /** For the row just committed. */
  add(rows: Rows, key: KeyTexts): void {
    const row = rows.count - 1
    const place = { partition: rows.partitions[row]!, offset: rows.offsets[row]!, atMicros: rows.timesMicros[row]! }
    if (this.#waiting.push({ key, ...place, sinceMs: 0, row }) > MAX_HELD) this.#end(this.#waiting[0]!)
  }

  /** Whether a delete of this key was waiting. It then no longer is. */
  meet(key: KeyTexts): boolean {
    const found = this.#waiting.findLast((each) => each.key.every((text, part) => text === key[part]))
    if (found) this.#end(found)
    return this.#unmet.delete(JSON.stringify(key))
  }

  /** After `endBatch`: the `markOf` each delete that goes ahead without its create. */
  takeAbandoned(): string[] {
    const marks = [...this.#unmet.values()].map(({ key, atMicros }) => markOf(key, atMicros))
    this.#unmet.clear()
    return marks
  }

  /** For a topic that has nothing more. Returns whether the next batch has any delete to apply. */
  endOverdue(nowMs: number): boolean {
    for (const each of this.#waiting)
      if (each.row === undefined && nowMs >= each.sinceMs + CREATE_OVERDUE_MS) this.#end(each)
    return this.#due.length > 0
  }

  /** Takes out of the rows the deletes that go on waiting, and returns all that do. Puts those in front that are due. */
  endBatch(
    rows: Rows,
    key: () => ColumnBuffer[],
    { mayWait, nowMs }: { mayWait: boolean; nowMs: number },
  ): HeldDelete[] {
    this.#notePartitions(rows)
    for (const each of this.#waiting) if (!mayWait || this.#isPassed(each, rows, key())) this.#end(each)
    for (const { row } of this.#waiting.toReversed()) if (row !== undefined) removeRow(rows, row)
    for (const held of this.#due.splice(0)) {
      writeKey(key(), rows.heap, rows.count, held.key)
      rows.commit(DELETE, held.partition, held.offset, held.atMicros)
      moveRow(rows, rows.count - 1, 0)
    }
    this.#waiting = this.#waiting.map(({ row, ...held }) => (row === undefined ? held : { ...held, sinceMs: nowMs }))
    return [...this.#waiting]
  }

  /** In place of `endBatch` when reading again what was loaded, which must leave out just what the load did. */
  leaveOut(rows: Rows, held: HeldDelete[] = []): void {
    this.#unmet.clear()
    for (const { partition, offset, row } of this.#waiting.splice(0).toReversed())
      if (held.some((each) => each.partition === partition && each.offset === offset)) removeRow(rows, row!)
  }

  #end(waiting: Waiting): void {
    this.#waiting = this.#waiting.filter((each) => each !== waiting)
    this.#unmet.set(JSON.stringify(waiting.key), waiting)
    if (waiting.row === undefined) this.#due.push(waiting)
  }

  #notePartitions({ partitions, count }: Rows): void {
    if (this.#hasPartitions || !count) return
    const first = (this.#partition ??= partitions[0])
    const looked = this.#waiting.length ? partitions.subarray(0, count) : [partitions[0], partitions[count - 1]]
    this.#hasPartitions = looked.some((partition) => partition !== first)
  }

  /** Whether later rows show that its create is not coming, or have its key and so must follow it. */
  #isPassed({ row = -1, atMicros, key: texts }: Waiting, rows: Rows, key: ColumnBuffer[]): boolean {
    const { count, heap, timesMicros } = rows
    if (row === count - 1) return false
    if (!this.#hasPartitions || timesMicros[count - 1]! > atMicros + PASSED_MICROS) return true
    const heapLength = heap.length
    writeKey(key, heap, count, texts)
    let later = row + 1
    while (later < count && !sameKey(key, heap.bytes, later, count)) later++
    rows.rewind(count, heapLength)
    return later < count
  }
}
