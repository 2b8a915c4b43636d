import { positionOf } from '../../core/checkpoint.js'
import { foldName } from '../../core/column-names.js'
import type { Context } from '../../core/context.js'
import { SyncError } from '../../core/errors.js'
import type { TableWriter } from '../../core/source.js'
import { qualifiedName } from '../../core/table.js'
import { parquetFile } from '../../duckdb/parquet.js'
import { describeRelation, relationBatch } from '../../pipeline/relation-batch.js'
import { refuse } from '../query/syntax.js'
import type { Result } from '../reader.js'
import { Emptied, type Output } from './output.js'
import { writeParquet } from './parquet.js'

/** Its position counts the loads. That there is one shows that the table has not been reset or made anew. */
const STREAM = 'sync'
const MAX_REPLANS = 10

/** Upserts into a table of the connector's destination. A run is one load, so it shows whole or not at all. */
export class TableOutput implements Output {
  readonly #writer: TableWriter

  constructor(writer: TableWriter) {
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
    const rowCount = await writeParquet(result, file)
    const relation = { ...(await describeRelation(parquetFile(file))), rowCount }
    const names = relation.columns.map(({ name }) => foldName(name))
    const missing = writer.settings.key!.find((name) => !names.includes(foldName(name)))
    if (missing) refuse(`The query has no column ${missing}, which is the table's key. Select it, or change key.`)
    if (!rowCount) return 0
    for (let replans = 0; replans < MAX_REPLANS; replans++) {
      const from = this.#position()
      if (from === undefined && !result.isFromStart) throw new Emptied()
      const spans = [{ stream: STREAM, from, to: { at: String(Number(from ?? 0) + 1) } }]
      const batch = { kind: 'changes' as const, spans, ...(await relationBatch(writer, relation)) }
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
