import { existsSync, realpathSync } from 'node:fs'
import { stat } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { foldName } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import { messageOf, SyncError } from '../../core/errors.js'
import { quoteName, quoteText, type SqlSession, type TextRow } from '../../core/sql.js'
import { qualifiedName, type TableName } from '../../core/table.js'
import { copyToParquet, exactInParquet, parquetFile } from '../../duckdb/parquet.js'
import { raiseMemoryLimit, withinMemory } from '../../duckdb/memory.js'
import { SharedFile } from '../../duckdb/shared-file.js'
import { parseDuckType } from '../../duckdb/types.js'
import { duckdbDialect } from './duckdb-dialect.js'
import type { Dialect, StagedFile, Staging, StagingPlan, Warehouse } from './warehouse.js'

function classify(error: unknown): unknown {
  const message = messageOf(error)
  // Another table's commit failed halfway, and this one's checkpoint met what it left.
  if (/Corrupted in-memory column/.test(message)) return new SyncError('COMMIT_UNKNOWN', message, { cause: error })
  const isConflict = !(error instanceof SyncError) && /^TransactionContext Error.*conflict/is.test(message)
  return isConflict ? new SyncError('WRITE_CONFLICT', message, { cause: error }) : error
}

/** Of a folder that need not exist yet: only a load creates it. */
function withoutLinks(folder: string): string {
  const isKnown = existsSync(folder) || dirname(folder) === folder
  return isKnown ? realpathSync(folder) : join(withoutLinks(dirname(folder)), basename(folder))
}

function exactly({ name, type }: Column): string {
  const column = quoteName(name)
  return type.kind === 'other' ? `CAST(${column} AS ${exactInParquet(type.name)}) AS ${column}` : column
}

/** The warehouse as a DuckDB file in a folder. */
export class EmbeddedWarehouse implements Warehouse {
  readonly dialect: Dialect
  readonly isLocal = true
  readonly #path: string
  readonly #file: SharedFile

  constructor(folder: string) {
    this.#path = join(withoutLinks(folder), 'warehouse.duckdb')
    this.#file = SharedFile.at(this.#path)
    this.dialect = duckdbDialect(this.#file.catalog)
  }

  async run(sql: string): Promise<void> {
    await this.#use((session) => session.run(sql))
  }

  query(sql: string): Promise<TextRow[]> {
    return this.#use((session) => session.query(sql))
  }

  async columnsOf(table: TableName): Promise<Column[] | undefined> {
    if (!existsSync(this.#path)) return undefined
    // The catalog's views walk every table's columns. DuckDB takes a missing table called `json` or `csv` for a file.
    const rows = await this.query(`FROM (DESCRIBE ${this.dialect.table(table)})`).catch(async (error: unknown) => {
      const isThere = (other: TableName): boolean => foldName(qualifiedName(other)) === foldName(qualifiedName(table))
      if (!messageOf(error).startsWith('Catalog Error') && (await this.tableNames()).some(isThere)) throw error
    })
    return rows?.map((row) => ({ name: row.column_name!, type: parseDuckType(row.column_type!) }))
  }

  async columnsOfEach(tables: TableName[]): Promise<(Column[] | undefined)[]> {
    const found = []
    for (const table of tables) found.push(await this.columnsOf(table))
    return found
  }

  async tableNames(): Promise<TableName[]> {
    if (!existsSync(this.#path)) return []
    const rows = await this.query(
      `SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = '${this.#file.catalog}'`,
    )
    return rows.map((row) => ({ schema: row.schema_name!, name: row.table_name! }))
  }

  /** DuckDB scans Parquet as fast as a table, so the file itself serves as the staging table. */
  planStaging({ location }: StagedFile): StagingPlan {
    return { relation: parquetFile(location), fill: [] }
  }

  async stage(file: StagedFile): Promise<Staging> {
    const { relation } = this.planStaging(file)
    await this.#file.prepareFor(file.rows, (await stat(file.location)).size)
    const [counted] = await this.query(`SELECT count(*) AS n FROM ${relation}`)
    return { relation, rows: Number(counted!.n), drop: async () => {} }
  }

  transact(guard: string, statements: string[], { moreFollows = false } = {}): Promise<boolean> {
    // Closing the session rolls back whatever was not committed.
    return this.#use(async (session) => {
      if ((await session.run(`BEGIN;\n${guard}`)) !== 1) return false
      await session.run([...statements, 'COMMIT'].join(';\n'))
      if (moreFollows) this.#file.expectMore()
      return true
    })
  }

  /** DuckDB holds a mark in memory for each row that it deletes. A table that is only its columns can be made anew. */
  async emptying(table: TableName): Promise<string | undefined> {
    const name = this.dialect.table(table)
    const isBare = `index_count + check_constraint_count = 0 AND comment IS NULL AND NOT EXISTS (FROM duckdb_columns() AS c
      WHERE c.table_oid = t.table_oid AND (NOT is_nullable OR column_default IS NOT NULL OR c.comment IS NOT NULL))`
    const found = await this.query(`SELECT 1 FROM duckdb_tables() AS t WHERE database_name = '${this.#file.catalog}'
      AND schema_name = ${quoteText(table.schema)} AND table_name = ${quoteText(table.name)} AND ${isBare}`)
    return found.length ? `CREATE OR REPLACE TABLE ${name} AS FROM ${name} LIMIT 0` : undefined
  }

  async exportRows(
    table: TableName,
    columns: Column[],
    condition: string | undefined,
    localFile: string,
  ): Promise<void> {
    const rows = `SELECT ${columns.map(exactly).join(', ')} FROM ${this.dialect.table(table)}`
    await this.#use((session) => copyToParquet(session, `${rows} WHERE ${condition ?? 'TRUE'}`, localFile))
  }

  async sweep(): Promise<void> {}

  close(): Promise<void> {
    return this.#file.release()
  }

  async #use<T>(work: (session: SqlSession) => Promise<T>): Promise<T> {
    await raiseMemoryLimit()
    return withinMemory(() => this.#file.use(work)).catch((error: unknown) => Promise.reject(classify(error)))
  }
}
