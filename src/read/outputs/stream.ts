import { DuckDBConnection, type DuckDBType } from '@duckdb/node-api'
import { SyncError } from '../../core/errors.js'
import type { Result } from '../reader.js'
import { jsonObject, jsonOf } from './values.js'

export interface ResultColumn {
  name: string
  type: DuckDBType
  /** SQL for its value. */
  value: string
}

/** Some consecutive rows, as one array for each expression that was asked for. */
export type TextChunk = (string | null)[][]

const positionName = (index: number): string => `c${index}`

export async function columnsOf({ sandbox, relation }: Pick<Result, 'sandbox' | 'relation'>): Promise<ResultColumn[]> {
  const statement = await sandbox.attend(() => new DuckDBConnection(sandbox.connection).prepare(`FROM ${relation}`))
  try {
    return Array.from({ length: statement.columnCount }, (_, index) => ({
      name: statement.columnName(index),
      type: statement.columnType(index),
      value: positionName(index),
    }))
  } finally {
    statement.destroySync()
  }
}

export const rowAsJson = (columns: ResultColumn[]): string =>
  jsonObject(columns.map(({ name, type, value }) => [name, jsonOf(value, type)]))

/** Runs the query, only as fast as its chunks are taken. `expressions` are text, made from the columns' values. */
export async function* streamText(
  { sandbox, relation }: Result,
  columns: ResultColumn[],
  expressions: string[],
): AsyncGenerator<TextChunk> {
  const rows = `SELECT true, ${expressions.join(', ')} FROM ${relation} AS result(${columns.map(({ value }) => value).join(', ')})`
  // The bindings report a query that fails midway as one that has ended, so a last row proves the end.
  const withEnd = `${rows} UNION ALL SELECT false, ${expressions.map(() => 'NULL').join(', ')}`
  const stream = await sandbox.attend(() => new DuckDBConnection(sandbox.connection).stream(withEnd))
  let hasEnded = false
  for (;;) {
    const chunk = await sandbox.attend(() => stream.fetchChunk())
    if (!chunk?.rowCount) break
    if (hasEnded) throw new Error('DuckDB gave rows out of order.')
    hasEnded = !chunk.getColumnVector(0).getItem(chunk.rowCount - 1)
    const count = chunk.rowCount - Number(hasEnded)
    if (count) yield expressions.map((_, index) => chunk.getColumnValues(index + 1).slice(0, count) as TextChunk[0])
  }
  if (hasEnded) return
  // Run whole, it fails with its reason.
  await sandbox.run(`SELECT max(hash(COLUMNS(*))) FROM (${rows})`)
  throw new SyncError('FAILED', 'The query ended before its last row. Run it again.')
}
