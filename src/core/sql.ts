import type { Connection } from '@duckdb/node-bindings'

export type TextRow = Record<string, string | null>

/** A connection to the process's DuckDB. Its temporary tables end with it. */
export interface SqlSession {
  /** For typed or streamed results, wrap it in `@duckdb/node-api`'s `DuckDBConnection`. */
  connection: Connection
  /** Returns how many rows the last statement changed or copied. */
  run(sql: string): Promise<number>
  /** For a SELECT with a small result; every value comes as text. */
  query(sql: string): Promise<TextRow[]>
}

/** An identifier in standard SQL, as DuckDB reads it. */
export const quoteName = (name: string): string => `"${name.replaceAll('"', '""')}"`

/** An identifier in T-SQL. */
export const bracketName = (name: string): string => `[${name.replaceAll(']', ']]')}]`

export const quoteText = (text: string): string => `'${text.replaceAll("'", "''")}'`

export const nameList = (names: string[], alias = ''): string => names.map((name) => alias + quoteName(name)).join(', ')

export const timestampLiteral = (micros: number): string => `make_timestamp(${micros}::BIGINT)`

/** The columns of a relation, with their types as DuckDB spells them. */
export async function describeColumns(
  session: Pick<SqlSession, 'query'>,
  relation: string,
): Promise<{ name: string; type: string }[]> {
  const rows = await session.query(`FROM (DESCRIBE FROM ${relation})`)
  return rows.map((row) => ({ name: row.column_name!, type: row.column_type! }))
}
