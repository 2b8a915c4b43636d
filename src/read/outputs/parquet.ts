import { quoteName, quoteText } from '../../core/sql.js'
import type { Result } from '../reader.js'

/** DuckDB would write its 128-bit integers, which every sum of integers is, as doubles. */
function exactType(type: string): string {
  return type.replace(/"[^"]*"|'[^']*'|\bU?HUGEINT\b(?! )/g, (word) =>
    word.endsWith('HUGEINT') ? 'DECIMAL(38,0)' : word,
  )
}

/** Writes the result to a local file that does not exist yet, and returns how many rows it has. */
export async function writeParquet({ sandbox, relation }: Result, file: string): Promise<number> {
  const columns = await sandbox.query(`FROM (DESCRIBE FROM ${relation})`)
  const values = columns.map(({ column_name: name, column_type: type }) => {
    const [column, exact] = [quoteName(name!), exactType(type!)]
    return exact === type ? column : `CAST(${column} AS ${exact}) AS ${column}`
  })
  return sandbox.run(`COPY (SELECT ${values.join(', ')} FROM ${relation}) TO ${quoteText(file)} (FORMAT parquet)`)
}
