import { type Batch, formerKeyColumn, rowsOf } from '../../core/batch.js'
import { quoteName, type SqlSession } from '../../core/sql.js'
import { duckTypeName } from '../../duckdb/types.js'
import { stagedName } from '../../modes/dialect.js'
import type { Merge } from '../../modes/merge-sql.js'
import { controlColumns } from '../../modes/rules.js'

export const STAGED = 'staged'

/** Gives a session the batch's rows as a merge plan expects them. Undefined if there are none. */
export async function stageRows(session: SqlSession, batch: Batch): Promise<Merge['staged']> {
  const table = rowsOf(batch)
  const { key, rows, formerKey = [] } = table
  if (!rows) return undefined
  const columns = [...table.columns, ...controlColumns(table)]
  const values = columns.map(({ name, type }, index) => {
    const value = type.kind === 'other' ? quoteName(name) : `CAST(${quoteName(name)} AS ${duckTypeName(type)})`
    return `${value} AS ${stagedName(index)}`
  })
  // A keyed merge reads the rows several times, and a period's would be parsed from its files each time.
  const kind = key.length && batch.kind === 'period' ? 'TABLE' : 'VIEW'
  await session.run(`CREATE TEMP ${kind} ${STAGED} AS SELECT ${values.join(', ')} FROM (${await rows(session)})`)
  if (key.length < 2) return { relation: STAGED, columns }

  const indexOf = (name: string): number => columns.findIndex((column) => column.name === name)
  const parts = [...key, ...formerKey.map((name, part) => formerKeyColumn(columns[indexOf(name)]!, part).name)]
  const tests = parts.map((name, part) => `bool_or(${stagedName(indexOf(name))} IS NULL) AS "${part}"`)
  const [found] = await session.query(`SELECT ${tests.join(', ')} FROM ${STAGED}`)
  return { relation: STAGED, columns, nullKeys: parts.filter((_, part) => found![part] === 'true') }
}
