import { copyFile } from 'node:fs/promises'
import { describeColumns, quoteName, quoteText } from '../../core/sql.js'
import { exactInParquet } from '../../duckdb/parquet.js'
import type { Sandbox } from '../sandbox.js'

export interface QueryRows {
  readonly sandbox: Sandbox
  /** Stands after FROM. */
  readonly relation: string
  /** The same rows, if they have already been written as `writeParquet` would. */
  readonly parquet?: { file: string; rows: number }
}

/** Writes the result to a local file that does not exist yet, and returns how many rows it has. */
export async function writeParquet({ sandbox, relation, parquet }: QueryRows, file: string): Promise<number> {
  if (parquet) {
    await copyFile(parquet.file, file)
    return parquet.rows
  }
  const values = (await describeColumns(sandbox, relation)).map(({ name, type }) => {
    // Every sum of integers has 128 bits, and should stay a number.
    const [column, exact] = [quoteName(name), exactInParquet(type, 'DECIMAL(38,0)')]
    return exact === type ? column : `CAST(${column} AS ${exact}) AS ${column}`
  })
  return sandbox.run(`COPY (SELECT ${values.join(', ')} FROM ${relation}) TO ${quoteText(file)} (FORMAT parquet)`)
}
