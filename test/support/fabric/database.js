import { DuckDBInstance } from '@duckdb/node-api'
import pLimit from 'p-limit'
import { quoteText } from '#src/core/sql.js'
import { SYSTEM_VIEWS } from './system-views.js'
import { SqlError } from './tsql-reader.js'

export const COLLATIONS = {
  caseSensitive: 'Latin1_General_100_BIN2_UTF8',
  caseInsensitive: 'Latin1_General_100_CI_AS_KS_WS_SC_UTF8',
}

const engine = await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' })
let lastId = 0
/** Numbers tables and columns. DuckDB knows them by these alone, so its own rules for names never apply. */
export const newId = () => ++lastId

/** Runs DuckDB's SQL, and returns the last statement's rows. `raise` in it becomes a `SqlError`. */
export async function duck(sql) {
  const connection = await engine.connect()
  try {
    return (await connection.runAndReadAll(sql)).getRows()
  } catch (error) {
    const [, number, message] = /^Invalid Input Error: (\d+):(.*)/s.exec(error.message) ?? [null, 8114, error.message]
    throw new SqlError(Number(number), message)
  } finally {
    connection.closeSync()
  }
}

/**
 * A warehouse. A committed version of a table never changes: a transaction works on its own copy, and its commit
 * swaps that in unless another got there first. That gives Fabric's snapshots, and its conflicts per table.
 */
export class Database {
  schemas = ['dbo']
  /** Each is `{ id, schema, name, columns, sql }`, where `sql` names the DuckDB table that holds this version. */
  tables = new Map()
  /** Of row-level security. Each is `{ tableId, column, values, isEnabled }`. */
  policies = []
  #open = new Set()
  #versions = new Set()
  #inTurn = pLimit(1)

  constructor(name, collation, host) {
    this.name = name
    this.collation = collation
    /** Has `mayWrite()`, and `fileAt(url, identity)` for COPY INTO. */
    this.host = host
    this.fold = (text) => (collation === COLLATIONS.caseSensitive ? text : text.toLowerCase())
  }

  begin() {
    const transaction = new Transaction(this)
    this.#open.add(transaction)
    return transaction
  }

  /** Stores the rows of a query as a new version of a table. */
  async store(transaction, query) {
    const version = `version_${newId()}`
    transaction.versions.push(version)
    await duck(`CREATE TABLE ${version} ${query}`)
    this.#versions.add(version)
    return version
  }

  commit(transaction) {
    return this.#inTurn(async () => {
      for (const [key, { base, onlyInserts }] of transaction.changes) {
        const [mine, theirs] = [transaction.tables.get(key), this.tables.get(key)]
        if (theirs === base) continue
        if (!onlyInserts || theirs?.columns !== base.columns)
          throw new SqlError(24556, 'Snapshot isolation transaction aborted due to update conflict. Please retry.')
        const rows = `AS FROM ${theirs.sql} UNION ALL (FROM ${mine.sql} EXCEPT ALL FROM ${base.sql})`
        transaction.tables.set(key, { ...mine, sql: await this.store(transaction, rows) })
      }
      for (const key of transaction.changes.keys()) {
        if (transaction.tables.has(key)) this.tables.set(key, transaction.tables.get(key))
        else this.tables.delete(key)
      }
    }).finally(() => this.end(transaction))
  }

  end(transaction) {
    this.#open.delete(transaction)
    const inUse = new Set(
      [this, ...this.#open].flatMap(({ tables, versions = [] }) => [
        ...[...tables.values()].map(({ sql }) => sql),
        ...versions,
      ]),
    )
    const unused = [...this.#versions].filter((version) => !inUse.has(version) && this.#versions.delete(version))
    if (unused.length) void duck(unused.map((version) => `DROP TABLE ${version}`).join(';'))
  }
}

class Transaction {
  /** By table: the version that it started from, and whether it has only added rows. */
  changes = new Map()

  constructor(database) {
    this.database = database
    this.fold = database.fold
    this.tables = new Map(database.tables)
    this.versions = [...this.tables.values()].map(({ sql }) => sql)
  }

  keyOf(parts) {
    const [name, schema = 'dbo', database = this.database.name] = parts.toReversed()
    if (this.fold(database) !== this.fold(this.database.name))
      throw new SqlError(2702, `Database '${database}' does not exist.`)
    return this.fold(`${schema}/${name}`)
  }

  find(parts) {
    const table = this.tables.get(this.keyOf(parts))
    const system = Object.entries(SYSTEM_VIEWS).find(([name]) => this.fold(name) === this.fold(parts.join('.')))
    if (!table && !system) throw new SqlError(208, `Invalid object name '${parts.join('.')}'.`)
    return (
      table?.read?.(this) ??
      table ??
      system[1](this.database.schemas, [...this.tables.values()], this.database.policies)
    )
  }

  /** DuckDB's SQL that is true of the rows that row-level security shows, if it filters the table. */
  visibleRows({ id, columns }, alias) {
    const policy = this.database.policies.find(({ tableId, isEnabled }) => tableId === id && isEnabled)
    const column = policy && columns.find(({ name }) => name === policy.column)
    return column && `${alias}.${column.stored} IN (${policy.values.map(quoteText)})`
  }

  objectId(parts) {
    return this.tables.get(this.keyOf(parts))?.id ?? null
  }

  /** Puts a table in this one's place, or with none drops it. */
  replace(parts, table, onlyInserts = false) {
    const key = this.keyOf(parts)
    const change = this.changes.get(key) ?? { base: this.tables.get(key), onlyInserts }
    this.changes.set(key, { base: change.base, onlyInserts: change.onlyInserts && onlyInserts })
    if (table) this.tables.set(key, table)
    else this.tables.delete(key)
  }

  /** This transaction's own copy of a table. */
  async writable(parts, onlyInserts = false) {
    const table = this.find(parts)
    const isOwn = this.changes.has(this.keyOf(parts))
    const own = isOwn ? table : { ...table, sql: await this.database.store(this, `AS FROM ${table.sql}`) }
    this.replace(parts, own, onlyInserts)
    return own
  }
}
