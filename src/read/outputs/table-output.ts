import { positionOf } from '../../core/checkpoint.js'
import { foldName } from '../../core/column-names.js'
import type { Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import type { TableWriter } from '../../core/source.js'
import { quoteName } from '../../core/sql.js'
import { qualifiedName } from '../../core/table.js'
import { parquetFile } from '../../duckdb/parquet.js'
import { relationBatch } from '../../pipeline/relation-batch.js'
import { describeRelation } from '../../pipeline/relation.js'
import { refuse } from '../query/syntax.js'
import type { Result } from '../reader.js'
import { PART_COLUMN } from '../tables/external-table.js'
import { Emptied, type Output } from './output.js'
import { writeParquet } from './parquet.js'

/** Its position counts the loads. That there is one shows that the table has not been reset or made anew. */
const STREAM = 'sync'
const MAX_REPLANS = 10
const REMOVED = `${PART_COLUMN}_removed`

/** Upserts into a table of the connector's destination. A run is one load, so it shows whole or not at all. */
export class TableOutput implements Output {
  readonly key: string[]
  readonly #writer: TableWriter

  constructor(writer: TableWriter) {
    this.key = writer.settings.key!
    this.#writer = writer
  }

  async isEmpty(): Promise<boolean> {
    // A known position is trusted until a load is fenced, so that an idle sync does not wake a warehouse.
    if (this.#position() === undefined) await this.#writer.open()
    return this.#position() === undefined
  }

  async deliver(result: Result, { signal }: Context): Promise<number> {
    const writer = this.#writer
    const file = result.sandbox.newFile()
    // A key that is all nulls was never loaded.
    const flagged = `(FROM ${result.relation} UNION ALL BY NAME SELECT *, true AS ${REMOVED} FROM ${result.removed}
      WHERE ${this.key.map((name) => `${quoteName(name)} IS NOT NULL`).join(' OR ')})`
    const rowCount = await writeParquet(result.removed ? { ...result, relation: flagged } : result, file)
    const { from: rows, columns } = await describeRelation(parquetFile(file))
    const relation = {
      from: rows,
      columns: columns.filter(({ name }) => name !== REMOVED),
      rowCount,
      ...(result.removed && { removed: `${REMOVED} IS TRUE` }),
    }
    const names = relation.columns.map(({ name }) => foldName(name))
    const missing = this.key.find((name) => !names.includes(foldName(name)))
    if (missing) refuse(`The query has no column ${missing}, which is the table's key. Select it, or change key.`)
    // With no last delivery to compare with, any row may have left the result. An adopted table has others' rows too.
    const replaces = result.path?.by === 'difference' && result.isFromStart && !writer.settings.adopt
    if (!rowCount && !(replaces && this.#position())) return 0
    for (let replans = 0; replans < MAX_REPLANS; replans++) {
      const from = this.#position()
      if (from === undefined && !result.isFromStart) throw new Emptied()
      const spans = [{ stream: STREAM, from, to: { at: String(Number(from ?? 0) + 1) } }]
      const kind = replaces && from ? ({ kind: 'period', period: undefined } as const) : ({ kind: 'changes' } as const)
      const batch = { ...kind, spans, ...(await relationBatch(writer, relation)) }
      signal.throwIfAborted()
      if ((await writer.load(batch)) === 'applied') return rowCount
    }
    const table = qualifiedName(writer.settings.table)
    throw new SyncError('FAILED', `Table ${table} keeps changing under this sync. Check what else writes to it.`)
  }

  #position(): string | undefined {
    return positionOf(this.#writer.state.checkpoint?.positions, STREAM)?.at
  }
}
