import { type Batch, rowsOf } from '../../core/batch.js'
import { quoteName } from '../../core/sql.js'
import type { AddFile } from '../../delta/actions.js'
import { ENDPOINT_TEXT_BYTES, longTextOf } from '../../delta/data-file.js'
import { withSession } from '../../duckdb/engine.js'

/** The columns in which these files hold text that the SQL endpoint cuts. */
export const longTextInFiles = (files: Iterable<AddFile>): string[] => [...new Set([...files].flatMap(longTextOf))]

/** Those in which a batch does. */
export async function longTextInBatch(batch: Batch): Promise<string[]> {
  const { columns, rows } = rowsOf(batch)
  const names = columns.filter(({ type }) => type.kind === 'text').map(({ name }) => name)
  if (!rows || !names.length) return []
  const longest = names.map((name, index) => `max(strlen(${quoteName(name)}::VARCHAR)) AS "${index}"`)
  const [found] = await withSession(async (session) =>
    session.query(`SELECT ${longest.join(', ')} FROM (${await rows(session)})`),
  )
  return names.filter((_, index) => Number(found![index]) > ENDPOINT_TEXT_BYTES)
}

export const longTextWarning = (table: string, columns: string[]): string =>
  `In ${table}, ${columns.join(', ')} ${columns.length > 1 ? 'have' : 'has'} text over 8 KB. The table holds it whole, but Fabric's SQL endpoint cuts it without a word: read it with Spark, or load into a warehouse.`
