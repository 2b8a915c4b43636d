import type { DecodedBatch } from '../changes/change-reader.js'
import { type ColumnBuffer, FILLED, NULL } from '../changes/columns/column-buffer.js'
import type { Rows } from '../changes/columns/rows.js'
import { CREATE, DELETE, SNAPSHOT, TRUNCATE } from '../changes/ops.js'
import { appendRows } from '../changes/staging/data-chunks.js'
import type { ChangeBatch } from '../core/batch.js'
import { isOwnColumn } from '../core/column-names.js'
import { isShaped, WITHHELD_JSON } from '../core/shaping.js'
import { quoteName } from '../core/sql.js'
import type { TableSettings } from '../core/table.js'
import { withSession } from '../duckdb/engine.js'
import { withinMemory } from '../duckdb/memory.js'
import { duckTypeName } from '../duckdb/types.js'
import { protect } from './protection.js'
import { type RowFilter, withFilter } from './row-filter.js'

/** The numbers of the rows that do not match. */
async function unmatchedRows({ unfolded, layout }: DecodedBatch, filter: RowFilter): Promise<number[]> {
  const buffers = new Map<string, ColumnBuffer>()
  const matches = filter.matches((name) => {
    const buffer = unfolded.buffers.get(layout.filteredColumn(name) ?? '')
    if (!buffer?.states.includes(FILLED)) return undefined
    buffers.set(buffer.column.name, buffer)
    return `CAST(${quoteName(buffer.column.name)} AS ${duckTypeName(buffer.column.type)})`
  })
  const order = new Int32Array(unfolded.count).map((_, row) => row)
  return withinMemory(() =>
    withSession(async (session) => {
      const rows = buffers.size
        ? await appendRows(session, { buffers, heap: unfolded.heap }, order)
        : `FROM range(${order.length})`
      const [found] = await session.query(`SELECT list(_sync_row - 1) AS numbers
        FROM (SELECT *, row_number() OVER () AS _sync_row FROM (${rows})) WHERE NOT ${matches}`)
      return JSON.parse(found!.numbers ?? '[]') as number[]
    }),
  )
}

/**
 * Makes a delete of each change whose row does not match, since an earlier one may have. The mode's own rules then
 * apply. In `append` that is done only for a key that can have had an earlier row; other events are dropped.
 */
function deleteUnmatched({ unfolded: rows, mode, key, keyFields }: DecodedBatch, unmatched: number[]): void {
  const keyBuffers = (mode === 'append' ? keyFields : key).flatMap((name) => rows.buffers.get(name) ?? [])
  const others = [...rows.buffers.values()].filter((buffer) => !keyBuffers.includes(buffer))
  for (const row of unmatched) {
    const op = rows.ops[row]
    if (op === TRUNCATE) continue
    const hasKey = keyBuffers.some(({ states }) => states[row] === FILLED)
    if (mode === 'append' && (op === CREATE || op === SNAPSHOT || !hasKey)) rows.dropped.add(row)
    rows.ops[row] = DELETE
    for (const { states } of others) states[row] = NULL
  }
}

/** Drops the columns that were read only for `where`, and the originals of protected values that did not fit. */
function withhold({ buffers }: Rows, { layout }: DecodedBatch): void {
  for (const [name, { rescued }] of buffers) {
    if (isOwnColumn(name)) continue
    const { action, inner } = layout.ruleOf(name)
    if (action === 'left-out') buffers.delete(name)
    else if (action === 'hashed' || inner) for (const row of rescued.keys()) rescued.set(row, WITHHELD_JSON)
  }
}

/** Filters a topic's rows, folds them, and protects their values. */
export async function shapeChanges(
  decoded: DecodedBatch,
  settings: TableSettings,
): Promise<Omit<ChangeBatch, 'spans'>> {
  const { unfolded, layout, fold, keyFields: _, ...facts } = decoded
  if (!isShaped(settings)) return { ...facts, ...fold() }
  const bringsColumns = unfolded.ops.subarray(0, unfolded.count).some((op) => facts.mode === 'append' || op !== DELETE)
  let filteredOn: string[] = []
  if (settings.where && unfolded.count) {
    await withFilter(settings, async (filter) => {
      filteredOn = filter.names
      deleteUnmatched(decoded, await unmatchedRows(decoded, filter))
    })
  }
  withhold(unfolded, decoded)
  const batch = await protect({ ...facts, ...fold() }, layout, settings)
  return bringsColumns ? { ...batch, sourceColumns: layout.sourceColumns(filteredOn) } : batch
}
