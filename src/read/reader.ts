import type { Connector } from '../config/connector.js'
import type { Lake } from '../core/lake.js'
import { onceItWorks } from '../core/once.js'
import { quoteText } from '../core/sql.js'
import { DEFAULT_SCHEMA } from '../core/table.js'
import { CursorRun } from './cursors/cursor-run.js'
import { CursorStore, type StoredCursor } from './cursors/cursor-store.js'
import type { openDatabase } from './database.js'
import { defineCalls, type Use, watchJoins } from './definitions.js'
import { type CursorCall, cursorCalls } from './query/cursor-rules.js'
import { Lineage } from './query/lineage.js'
import { type References, referencesOf, type TableAddress } from './query/references.js'
import { parseQuery, type TableRef, withPrefixes } from './query/syntax.js'
import { type ColumnFilter, usedColumns } from './query/used-columns.js'
import { Sandbox } from './sandbox.js'
import { Catalog, type SourceOpener } from './tables/catalog.js'

export interface ReadOptions {
  /** Leaves the marks alone. */
  preview?: boolean
  /** The sync whose cursors these are. */
  sync?: string
  /** Reads as if the cursors had been reset. */
  fromStart?: boolean
  /** A local file beside which the result will be written. */
  writesBeside?: string
  /** In place of the context's. */
  signal?: AbortSignal
  /** For a process that runs one query: it can open this early, and need not close it. */
  database?: ReturnType<typeof openDatabase>
}

/** A query that is ready to run, on snapshots that are already taken. */
export interface Result {
  readonly sandbox: Sandbox
  /** Stands after FROM. */
  readonly relation: string
  /** Whether no mark held any row back. */
  readonly isFromStart: boolean
}

export interface Reading extends Result {
  /** Moves the marks. Call it only when every row has been delivered. */
  advance(): Promise<void>
  close(): Promise<void>
}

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
    const reading = await this.open(sql, options)
    try {
      const delivered = await deliver(reading)
      await reading.advance()
      return delivered
    } finally {
      await reading.close()
    }
  }

  async open(sql: string, options: ReadOptions): Promise<Reading> {
    const sandbox = await Sandbox.open(
      this.#settings.memory,
      options.signal ?? this.cursors.context.signal,
      options.database,
    )
    try {
      const { query, runs } = await this.#prepare(sandbox, sql, options)
      if (options.writesBeside) sandbox.allow(options.writesBeside)
      await sandbox.lock()
      const plans = options.preview ? [] : runs.map((run) => sandbox.aside((session) => run.planAdvance(session)))
      return {
        sandbox,
        relation: `query(${quoteText(query)})`,
        isFromStart: runs.every(({ isFirst }) => isFirst),
        async advance() {
          for (const store of await Promise.all(plans)) await store()
        },
        close: () => sandbox.close(),
      }
    } catch (error) {
      await sandbox.close()
      throw error
    }
  }

  close(): Promise<void> {
    return this.#catalog.close()
  }

  async #prepare(sandbox: Sandbox, sql: string, options: ReadOptions): Promise<{ query: string; runs: CursorRun[] }> {
    const { preview = false, sync, fromStart } = options
    const parsed = await parseQuery(sandbox, sql)
    const references = referencesOf(parsed.root)
    // Marks come before snapshots: one stored in between would be ahead of the snapshot.
    const stored = new Map<string, StoredCursor>()
    for (const name of references.cursors.values())
      stored.set(name, await this.cursors.open({ sync, name }, { fromStart }))
    const uses = await this.#openTables(sandbox, references, usedColumns(parsed.root, references))
    const lineage = new Lineage(references, (ref) => uses.get(ref)!.table.columns.map(({ name }) => name))
    const calls = await cursorCalls(sandbox, parsed.root, references, lineage, { limit: preview, summary: !sync })

    const runs = new Map<CursorCall, CursorRun>()
    for (const call of calls) {
      const { name: tableName, table } = uses.get(call.table)!
      const { lake, context } = this.cursors
      const column = table.columns.find(({ name }) => name === call.column)!
      const parts = { stored: stored.get(call.name)!, table, tableName, column, lake, sandbox, context }
      runs.set(
        call,
        await CursorRun.begin({ ...parts, lookbackMs: this.#settings.lookback, schema: `cursor_${runs.size}` }),
      )
    }
    const prefixes = await defineCalls(sandbox, uses, runs)
    const query = withPrefixes(parsed, prefixes)
    await watchJoins(sandbox, query, prefixes, uses, runs)
    return { query, runs: [...runs.values()] }
  }

  async #openTables(
    sandbox: Sandbox,
    { tables, cursors }: References,
    isUsed: ColumnFilter,
  ): Promise<Map<TableRef, Use>> {
    const known = new Map<string, Use>()
    const uses = new Map<TableRef, Use>()
    for (const [ref, address] of tables) {
      const key = JSON.stringify(address)
      if (!known.has(key)) {
        // A cursor tells rows apart by all their columns.
        const table = await this.#catalog.open(address, sandbox, cursors.size ? undefined : isUsed)
        const reopen = onceItWorks(() => this.#catalog.open(address, sandbox, isUsed))
        known.set(key, { name: nameOf(address), table, reopen })
      }
      uses.set(ref, known.get(key)!)
    }
    return uses
  }
}
