import type { Connector } from '../config/connector.js'
import type { Lake } from '../core/lake.js'
import { quoteName, quoteText } from '../core/sql.js'
import { DEFAULT_SCHEMA } from '../core/table.js'
import { CursorRun } from './cursors/cursor-run.js'
import { CursorStore, type StoredCursor } from './cursors/cursor-store.js'
import { DifferenceRun } from './cursors/difference-run.js'
import type { openDatabase } from './database.js'
import type { QueryRows } from './outputs/parquet.js'
import { choosePath, type Path } from './query/cursor-path.js'
import { type References, referencesOf, type TableAddress } from './query/references.js'
import {
  type Expression,
  onlyScans,
  type ParsedQuery,
  parseQuery,
  type TableRef,
  withPrefixes,
} from './query/syntax.js'
import { usedColumns } from './query/used-columns.js'
import { Sandbox } from './sandbox.js'
import { Catalog, type SourceOpener } from './tables/catalog.js'
import { type ExternalTable, unreadable } from './tables/external-table.js'

export interface ReadOptions {
  /** Leaves the marks alone. */
  preview?: boolean
  /** The sync whose cursors these are. */
  sync?: string
  /** The columns by which the destination tells rows apart. Those that the result lacks are ignored. */
  key?: string[]
  /** Goes by difference in any case, since a cursor does not see what has left the result. */
  needsRemoved?: boolean
  /** Reads as if the cursors had been reset. */
  fromStart?: boolean
  /** A local file beside which the result will be written. */
  writesBeside?: string
  /** The result will be written with `writeParquet`. */
  goesToParquet?: boolean
  /** In place of the context's. */
  signal?: AbortSignal
  /** For a process that runs one query: it can open this early, and need not close it. */
  database?: ReturnType<typeof openDatabase>
}

/** The rows to deliver, on snapshots that are already taken. */
export interface Result extends QueryRows {
  /** The keys that have left the result, as a relation, where that is known. */
  readonly removed?: string
  /** Whether no mark held any row back. */
  readonly isFromStart: boolean
  /** Absent without `is_new`. */
  readonly path?: Path
}

export interface OpenResult extends Result {
  /** Moves the marks. Call it only when every row has been delivered. */
  advance(): Promise<void>
  close(): Promise<void>
}

/** A query on its way to being run. */
interface Request {
  sandbox: Sandbox
  parsed: ParsedQuery
  references: References
}

/** The cursor of a sync that goes by difference with no `is_new`. */
const WHOLE_RESULT = 'result'

// The work is done elsewhere. The types let DuckDB refuse what is no column of times.
const IS_NEW = ['TIMESTAMPTZ', 'TIMESTAMP_NS', 'DOUBLE'].map((type) => `(name, value ${type}) AS true`)

const nameOf = ({ source, schema = DEFAULT_SCHEMA, table }: TableAddress): string => `${source}.${schema}.${table}`

/** Runs queries over a connector's external sources. */
export class Reader {
  readonly cursors: CursorStore
  readonly #settings: Connector['read']
  readonly #catalog: Catalog

  /** `lake` is the destination's, where the marks are kept. */
  constructor(opener: SourceOpener & { connector: Connector }, lake: Lake) {
    const { connector, context } = opener
    this.cursors = new CursorStore(lake, connector.name, context)
    this.#settings = connector.read
    this.#catalog = new Catalog(connector.externalSources, opener)
  }

  /** Hands the result to `deliver`, and moves the marks if that succeeds. */
  async read<T>(sql: string, options: ReadOptions, deliver: (result: Result) => Promise<T>): Promise<T> {
    const result = await this.open(sql, options)
    try {
      const delivered = await deliver(result)
      await result.advance()
      return delivered
    } finally {
      await result.close()
    }
  }

  async open(sql: string, options: ReadOptions): Promise<OpenResult> {
    const signal = options.signal ?? this.cursors.context.signal
    const sandbox = await Sandbox.open(this.#settings.memory, signal, options.database)
    try {
      if (options.writesBeside) sandbox.allow(options.writesBeside)
      const parsed = await parseQuery(sandbox, sql)
      const result = await this.#prepare({ sandbox, parsed, references: referencesOf(parsed.root) }, options)
      return { ...result, sandbox, close: () => sandbox.close() }
    } catch (error) {
      await sandbox.close()
      throw error
    }
  }

  close(): Promise<void> {
    return this.#catalog.close()
  }

  async #prepare(request: Request, options: ReadOptions): Promise<Omit<OpenResult, 'sandbox' | 'close'>> {
    const { sandbox, parsed, references } = request
    const { preview = false, sync, fromStart, key = [], needsRemoved } = options
    const names = references.cursors.size || !needsRemoved ? [...references.cursors.values()].sort() : [WHOLE_RESULT]
    if (!names.length) {
      const relation = await this.#bind(request)
      await sandbox.lock()
      return { relation, isFromStart: true, advance: async () => {} }
    }
    // Marks come before snapshots: one stored in between would be ahead of the snapshot.
    const stored: StoredCursor[] = []
    for (const name of names) stored.push(await this.cursors.open({ sync, name }, { fromStart }))
    let table!: ExternalTable
    const path: Path = needsRemoved
      ? { by: 'difference', reason: 'must tell what has left its result' }
      : await choosePath(sandbox, parsed.root, references, { limit: preview, summary: !sync }, async (ref) => {
          table = await this.#catalog.open(references.tables.get(ref)!, sandbox)
          return table.columns.map(({ name }) => name)
        })

    if (path.by === 'difference') {
      const whole = await this.#bind(request)
      const run = await DifferenceRun.begin(stored, sandbox, whole, key)
      await sandbox.lock()
      const rows = await run.compare(whole, { ...options, isCheap: onlyScans(parsed) })
      if (sync && !preview) await run.announce()
      return { ...rows, path, isFromStart: run.isFirst, advance: async () => (preview ? undefined : run.advance()) }
    }
    const run = await CursorRun.begin({
      stored: stored[0]!,
      table,
      tableName: nameOf(references.tables.get(path.table)!),
      column: table.columns.find(({ name }) => name === path.column)!,
      lookbackMs: this.#settings.lookback,
      sandbox,
      context: this.cursors.context,
    })
    const relation = await this.#bind(request, { ref: path.table, table, rows: await run.newRows() })
    await sandbox.lock()
    const plan = preview ? undefined : sandbox.aside((session) => run.planAdvance(session))
    return { relation, path, isFromStart: run.isFirst, advance: async () => (await plan)?.() }
  }

  /**
   * Gives each `ext_onelake` call a macro of its own, and returns the query as a relation. The tables that no cursor
   * follows are taken last, since an earlier snapshot could lack what a new row looks up.
   */
  async #bind(
    { sandbox, parsed, references }: Request,
    followed?: { ref: TableRef; table: ExternalTable; rows: string },
  ): Promise<string> {
    const isUsed = usedColumns(parsed.root, references)
    const opened = new Map<string, { table: ExternalTable; rows: string }>()
    const prefixes = new Map<Expression, string>()
    for (const [ref, address] of references.tables) {
      const key = JSON.stringify(address)
      if (ref !== followed?.ref && !opened.has(key)) {
        const table = await this.#catalog.open(address, sandbox, isUsed)
        opened.set(key, { table, rows: await table.rows(table.parts()) })
      }
      const { table, rows } = ref === followed?.ref ? followed : opened.get(key)!
      const values = table.columns.map((column) => (column.isUnreadable ? unreadable(column) : quoteName(column.name)))
      const schema = `table_${prefixes.size}`
      await sandbox.run(`CREATE SCHEMA ${schema};
        CREATE MACRO ${schema}.ext_onelake(_sync_source, _sync_table, _sync_schema := NULL)
        AS TABLE SELECT ${values.join(', ')} FROM (${rows})`)
      prefixes.set(ref.function!, `${schema}.`)
    }
    await sandbox.run(`CREATE MACRO is_new${IS_NEW.join(', ')}`)
    return `query(${quoteText(withPrefixes(parsed, prefixes))})`
  }
}
