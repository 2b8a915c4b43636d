import { type ChangeBatch, CONTROL } from '../../core/batch.js'
import { OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import { rescuedEntry, rescuedObject, UNAVAILABLE_JSON } from '../../core/rescued.js'
import { quoteName, quoteText } from '../../core/sql.js'
import type { Mode } from '../../core/table.js'
import { StagedOrder } from '../../modes/mode.js'
import { RULES } from '../../modes/rules.js'
import { type ColumnBuffer, FILLED, KEPT_MISFIT, MISFIT, UNCHANGED } from '../columns/column-buffer.js'
import type { Rows } from '../columns/rows.js'
import { giveBack } from '../columns/spare-memory.js'
import { DELETE } from '../ops.js'
import { appendRows } from './data-chunks.js'
import { fillFormerKeys, lineageOf } from './former-keys.js'
import { chainByKey } from './key-groups.js'
import { keepUnchanged } from './unchanged-values.js'

/** The rows to stage, by their numbers, as they lie in memory. */
export interface BufferedRows {
  rows: Rows
  order: Int32Array
  /** Further columns, each with one text for all rows. */
  constants?: Record<string, string>
}

type RowQuery = NonNullable<ChangeBatch['rows']>

/** Whatever filters or changes a batch's rows gives it another query, for which this then has nothing. */
export const bufferedRowsOf = (query: RowQuery & { buffered?: BufferedRows }): BufferedRows | undefined =>
  query.buffered

export function withConstants(query: RowQuery, constants: Record<string, string>): RowQuery {
  const values = Object.entries(constants).map(([name, text]) => `${quoteText(text)} AS ${quoteName(name)}`)
  const widened: RowQuery = async (session) => `SELECT ${values.join(', ')}, * FROM (${await query(session)})`
  const buffered = bufferedRowsOf(query)
  return Object.assign(widened, { buffered: buffered && { ...buffered, constants } })
}

const byName = (a: ColumnBuffer, b: ColumnBuffer): number => (a.column.name < b.column.name ? -1 : 1)

function setText({ heap }: Rows, buffer: ColumnBuffer, row: number, text: string): void {
  heap.reserve(Buffer.byteLength(text))
  const length = heap.bytes.write(text, heap.length)
  buffer.setRange(row, heap.length, length)
  heap.length += length
}

/** A row's own misfits come first and then those that it kept, as the merge orders them too. */
function fillRescued(rows: Rows, sources: ColumnBuffer[], counts: Map<string, number>): void {
  const entries = new Map<number, string[]>()
  for (const state of [MISFIT, KEPT_MISFIT]) {
    for (const { column, states, rescued } of sources) {
      for (const [row, json] of rescued) {
        if (row >= rows.count || states[row] !== state) continue
        entries.set(row, [...(entries.get(row) ?? []), rescuedEntry(column.name, json)])
        if (state === MISFIT || json === UNAVAILABLE_JSON) counts.set(column.name, (counts.get(column.name) ?? 0) + 1)
      }
    }
  }
  const buffer = rows.bufferFor(OWN.rescued)
  for (const [row, ofRow] of entries) setText(rows, buffer, row, rescuedObject(ofRow))
}

function fillKept(rows: Rows, order: Int32Array, sources: ColumnBuffer[]): string[] {
  const kept = sources.filter(
    ({ states }) => states.includes(UNCHANGED) && order.some((row) => states[row] === UNCHANGED),
  )
  if (!kept.length) return []
  const buffer = rows.bufferFor(CONTROL.kept)
  const { heap } = rows
  heap.reserve(order.length * kept.length)
  for (const row of order) {
    buffer.setRange(row, heap.length, kept.length)
    for (const { states } of kept) heap.bytes[heap.length++] = states[row] === UNCHANGED ? 0x31 : 0x30
  }
  return kept.map(({ column }) => column.name)
}

function fillPlaces(rows: Rows): void {
  const { count, partitions, offsets, timesMicros } = rows
  const [partition, offset] = [rows.bufferFor(OWN.partition), rows.bufferFor(OWN.offset)]
  partition.words.set(partitions.subarray(0, count))
  partition.states.fill(FILLED, 0, count)
  for (let row = 0; row < count; row++) offset.setInteger(row, offsets[row]!)
  const time = rows.bufferFor(OWN.sourceTime)
  // A record with no time of any kind has 0 or -1.
  for (let row = 0; row < count; row++) if (timesMicros[row]! > 0) time.setInteger(row, timesMicros[row]!)
}

function deletesOf({ count, ops }: Rows): Uint8Array {
  const deletes = new Uint8Array(count)
  for (let row = 0; row < count; row++) if (ops[row] === DELETE) deletes[row] = 1
  return deletes
}

function everyEvent(rows: Rows, staged: StagedOrder): void {
  const buffer = rows.bufferFor(OWN.op)
  const start = rows.heap.add(Buffer.from(rows.ops.buffer, rows.ops.byteOffset, rows.count), 0, rows.count, false)
  for (let row = 0; row < rows.count; row++) {
    buffer.setRange(row, start + row, 1)
    if (!rows.dropped.has(row)) staged.push(row)
  }
}

/** Folds a batch's rows as its mode asks, adds our columns, and counts rescued values into `rescued`. */
export function stagedRows(
  rows: Rows,
  { mode, key, afterTruncation }: { mode: Mode | undefined; key: string[]; afterTruncation: boolean },
  rescued: Map<string, number>,
): Pick<ChangeBatch, 'columns' | 'rows' | 'release' | 'kept' | 'formerKey'> {
  const sources = [...rows.buffers.values()]
  const own = [...(mode ? RULES[mode].columns : []), OWN.partition, OWN.offset, OWN.sourceTime, OWN.rescued]
  const columns = [...sources.map(({ column }) => column), ...own]
  if (!mode || !rows.count) return { columns }

  const { fold } = RULES[mode]
  const keyBuffers = key.map((name) => rows.buffers.get(name)!)
  const chains = fold && chainByKey(rows, keyBuffers)
  const lineage = chains && lineageOf(rows, keyBuffers, chains.previous)
  for (const buffer of sources) keepUnchanged(rows, buffer, lineage?.earlier, chains !== undefined && !afterTruncation)
  const { count, partitions, offsets, timesMicros } = rows
  const staged = new StagedOrder(count)
  const add = (column: Column): ColumnBuffer => rows.bufferFor(column)
  if (fold)
    fold({
      previous: chains!.previous,
      next: chains!.next,
      count,
      deletes: deletesOf(rows),
      partitions,
      offsets,
      timesMicros,
      add,
      staged,
    })
  else everyEvent(rows, staged)
  const order = staged.rows
  if (chains) giveBack(chains.previous, chains.next)

  fillPlaces(rows)
  sources.sort(byName)
  fillRescued(rows, sources, rescued)
  const kept = fillKept(rows, order, sources)
  const hasFormerKeys = kept.length > 0 && lineage!.storedKeys.size > 0
  if (hasFormerKeys) fillFormerKeys(rows, keyBuffers, lineage!)
  const query: RowQuery = (session) => appendRows(session, rows, order)
  return {
    columns,
    kept,
    ...(hasFormerKeys && { formerKey: key }),
    rows: Object.assign(query, { buffered: { rows, order } }),
    release: () => rows.release(),
  }
}
