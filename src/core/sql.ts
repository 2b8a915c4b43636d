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

export const quoteText = (text: string): string => `'${text.replaceAll("'", "''")}'`

export const timestampLiteral = (micros: number): string => `make_timestamp(${micros}::BIGINT)`
