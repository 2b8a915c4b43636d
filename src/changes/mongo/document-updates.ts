import type { Positions } from '../../core/checkpoint.js'
import { SyncError } from '../../core/errors.js'
import { UNAVAILABLE_JSON } from '../../core/rescued.js'
import type { Mode } from '../../core/table.js'
import { RULES } from '../../modes/rules.js'
import { unlessBad } from '../bad-record.js'
import { cellText } from '../columns/cell-text.js'
import { type ColumnBuffer, FILLED, MISFIT, NULL } from '../columns/column-buffer.js'
import type { Rows } from '../columns/rows.js'
import { DELETE } from '../ops.js'
import { JsonText } from '../values/value.js'
import { edited, editsOf } from './edits.js'

/** The names of a MongoDB table's two columns. */
export interface DocumentColumns {
  id: string
  document: string
}

/** Gives the documents that these ids had before the batch in hand. */
export type ReadDocuments = (columns: DocumentColumns, ids: string[]) => Promise<Map<string, Buffer>>

/** What an update is taken to need before any document has been seen. */
const FIRST_GUESS_BYTES = 64 * 1024
const MAX_BATCH_BYTES = 256 * 2 ** 20

/** Undefined unless the topic has had such updates. */
export function documentColumnsIn(positions: Positions = {}): DocumentColumns | undefined {
  return Object.values(positions).find(({ note }) => note?.documentUpdates)?.note!.documentUpdates as DocumentColumns
}

/**
 * MongoDB's updates that say only what changed. Until its batch ends, such a row holds the description in place of its
 * document. The documents that the batch lacks are then read all at once.
 */
export class DocumentUpdates {
  columns: DocumentColumns | undefined
  #rows = new Set<number>()
  #documentBytes = FIRST_GUESS_BYTES

  constructor(positions: Positions | undefined) {
    this.columns = documentColumnsIn(positions)
  }

  /** What the open batch will grow by. */
  get bytes(): number {
    return this.#rows.size * this.#documentBytes
  }

  add(row: number, columns: DocumentColumns): void {
    this.#rows.add(row)
    this.columns = columns
  }

  /** The row is about to be written, perhaps for the second time. */
  forget(row: number): void {
    if (this.#rows.size) this.#rows.delete(row)
  }

  /** Ends the open batch. Returns what completes its rows, if any need it. */
  take(rows: Rows, mode: Mode | undefined): ((read: ReadDocuments) => Promise<void>) | undefined {
    this.forget(rows.count)
    const [updates, columns] = [this.#rows, this.columns!]
    if (!updates.size) return undefined
    this.#rows = new Set()
    return async (read) => {
      const bytes = await complete(rows, columns, updates, mode !== undefined && RULES[mode].keepsVersions, read)
      if (bytes) this.#documentBytes = Math.ceil(bytes / updates.size)
    }
  }
}

/** The rows of each id that has an update, in order. */
function rowsById({ count, heap }: Rows, id: ColumnBuffer, updates: Set<number>): Map<string, number[]> {
  const idAt = (row: number): string | undefined =>
    id.states[row] === FILLED ? cellText(id, row, heap.bytes) : undefined
  const found = new Map([...updates].map((row) => [idAt(row) ?? '', [] as number[]]))
  for (let row = 0; row < count; row++) found.get(idAt(row) ?? '')?.push(row)
  return found
}

const editedOrLost = (document: Buffer | undefined, description: Buffer): Buffer | undefined =>
  document && unlessBad(() => Buffer.from(edited(document, editsOf(new JsonText(description))).bytes))

/** Returns the size of all the documents that it made. */
async function complete(
  rows: Rows,
  columns: DocumentColumns,
  updates: Set<number>,
  keepsEveryVersion: boolean,
  read: ReadDocuments,
): Promise<number> {
  const { heap, ops, buffers } = rows
  const column = buffers.get(columns.document)
  if (!column) return 0
  const byId = rowsById(rows, buffers.get(columns.id)!, updates)
  const missing = [...byId].flatMap(([id, [first]]) => (updates.has(first!) ? id : []))
  const stored = missing.length ? await read(columns, missing) : new Map<string, Buffer>()
  const cellAt = (row: number): Buffer | undefined => {
    const [start, length] = [column.words[2 * row]!, column.words[2 * row + 1]!]
    return column.states[row] === FILLED && ops[row] !== DELETE ? heap.bytes.subarray(start, start + length) : undefined
  }
  const heapBefore = heap.length
  let madeBytes = 0
  for (const [id, ofId] of byId) {
    let document = stored.get(id)
    for (const [index, row] of ofId.entries()) {
      const cell = cellAt(row)
      document = updates.has(row) ? cell && editedOrLost(document, cell) : cell
      if (!updates.has(row)) continue
      madeBytes += document?.length ?? 0
      const next = ofId[index + 1]
      if (!keepsEveryVersion && next !== undefined && ops[next] !== DELETE) column.states[row] = NULL
      else if (document) column.setRange(row, heap.add(document, 0, document.length, false), document.length)
      else {
        column.states[row] = MISFIT
        column.rescued.set(row, UNAVAILABLE_JSON)
      }
      if (heap.length - heapBefore > MAX_BATCH_BYTES) {
        const cause = `The updates of one batch make more than ${MAX_BATCH_BYTES / 2 ** 20} MiB of documents.`
        throw new SyncError(
          'FAILED',
          `${cause} Lower maxRecords for this table, or capture full documents in Debezium.`,
        )
      }
    }
  }
  return madeBytes
}
