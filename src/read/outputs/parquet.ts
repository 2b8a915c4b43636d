import { copyFile, link } from 'node:fs/promises'
import { messageOf } from '../../core/errors.js'
import { describeColumns, quoteName, quoteText } from '../../core/sql.js'
import { exactInParquet, ROW_GROUP } from '../../duckdb/parquet.js'
import type { Sandbox } from '../sandbox.js'

export interface QueryRows {
  readonly sandbox: Sandbox
  /** Stands after FROM. */
  readonly relation: string
  /** The same rows, if they have already been written as `writeParquet` would. */
  readonly parquet?: { file: string; rows: number }
}

/** A quarter of DuckDB's own, which with a large sort takes half as much memory again as the limit. */
const ROW_GROUP_ROWS = 32_768

/**
 * Copies rows to a Parquet file in their order. DuckDB then cannot cut row groups by their bytes, and only running
 * the query tells how wide its rows are. So rows that do not fit are copied again, in the least memory.
 */
export async function copyInOrder(
  sandbox: Sandbox,
  rows: string,
  file: string,
  options = 'FORMAT parquet',
): Promise<number> {
  const copy = (groupRows: number): Promise<number> =>
    sandbox.run(`COPY (${rows}) TO ${quoteText(file)} (${options}, ROW_GROUP_SIZE ${groupRows})`)
  try {
    return await copy(ROW_GROUP_ROWS)
  } catch (error) {
    if (!messageOf(error).includes('Out of Memory')) throw error
    await sandbox.run('SET GLOBAL threads = 1')
    return copy(ROW_GROUP.leastRows)
  }
}

/** Writes the result to a local file that does not exist yet, and returns how many rows it has. */
export async function writeParquet({ sandbox, relation, parquet }: QueryRows, file: string): Promise<number> {
  if (parquet) {
    // A link takes no time, but works only within one file system.
    await link(parquet.file, file).catch(() => copyFile(parquet.file, file))
    return parquet.rows
  }
  const values = (await describeColumns(sandbox, relation)).map(({ name, type }) => {
    // Every sum of integers has 128 bits, and should stay a number.
    const [column, exact] = [quoteName(name), exactInParquet(type, 'DECIMAL(38,0)')]
    return exact === type ? column : `CAST(${column} AS ${exact}) AS ${column}`
  })
  return copyInOrder(sandbox, `SELECT ${values.join(', ')} FROM ${relation}`, file)
}
