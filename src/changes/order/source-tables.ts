import type { Truncation } from '../../core/batch.js'
import { OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import { SyncError } from '../../core/errors.js'
import type { TableSettings } from '../../core/table.js'
import type { Rows } from '../columns/rows.js'
import type { RowWriter } from '../columns/row-writer.js'
import { type Origin, SOURCE, type SourceInfo } from '../source-info.js'
import { TableLikeness } from './table-likeness.js'

/** Debezium's topic routing adds it to the key. Unless it is set otherwise, it holds the table's own topic's name. */
const ROUTED_KEY = '__dbz__physicalTableIdentifier'

export interface StoredTables {
  /** The table whose rows have no `_source_table`. */
  first?: string
  hasOthers?: true
  /** The latest tables that were found to be partitions of the same one. */
  alike?: string[]
  /** Some rows were loaded before tables were told apart. */
  hasUnmarkedRows?: true
  /** By table, its value in the routed key, where that is not the usual one. */
  routedAs?: Record<string, string>
}

interface KnownTable {
  /** As `_source_table` has it. */
  name: string | undefined
  bytes: Buffer
  /** A row of it has been seen. */
  isNoted: boolean
}

/** Tells apart the rows of tables that share a topic, so that the truncate of one leaves the others'. */
export class SourceTables {
  readonly stored: StoredTables
  readonly #topic: string
  readonly #writer: RowWriter
  readonly #likeness: TableLikeness | undefined
  #routedKeyName: string | undefined
  readonly #known = new WeakMap<Origin, KnownTable>()
  #origin: Origin | undefined
  /** Of the last record. */
  #table: KnownTable = { name: undefined, bytes: Buffer.alloc(0), isNoted: false }

  constructor({ input: topic, routeBy }: TableSettings, writer: RowWriter, stored: StoredTables) {
    this.#topic = topic
    this.#writer = writer
    this.stored = { ...stored }
    this.#likeness = routeBy === 'none' ? undefined : new TableLikeness(topic, writer, stored.alike)
  }

  /** For a record that has been decoded. Debezium's own routed key keeps any tables' rows apart. */
  check(source: SourceInfo, key: readonly string[], hasRow: boolean): void {
    const name = this.#nameOf(source)
    const { first = name } = this.stored
    if (name === undefined || name === first || !this.#likeness || key.includes(this.#routedKey)) return
    this.#likeness.check(name, first!, hasRow)
    this.stored.alike = this.#likeness.alike
  }

  isNamedIn(key: readonly string[]): boolean {
    return key.includes(this.#routedKey)
  }

  /** Its column's name. */
  get #routedKey(): string {
    return (this.#routedKeyName ??= this.#writer.layout.nameFor(ROUTED_KEY))
  }

  /** For a record whose rows have been written. */
  mark(source: SourceInfo, key: readonly string[]): void {
    const name = this.#nameOf(source)
    const { rows, firstRowOfRecord: firstRow } = this.#writer
    if (name === undefined || firstRow === rows.count) return
    if (!this.#table.isNoted) this.#note(name, source, key.includes(this.#routedKey) ? rows : undefined, firstRow)
    if (name === this.stored.first || key.includes(this.#routedKey)) return
    const buffer = rows.bufferFor(OWN.sourceTable)
    const { length } = this.#table.bytes
    for (let row = firstRow; row < rows.count; row++)
      buffer.setRange(row, rows.heap.add(this.#table.bytes, 0, length, false), length)
  }

  /** Which rows a truncate removes. `wayOut` ends the message of a stop. */
  rowsOf(source: SourceInfo, key: readonly string[], wayOut: () => string): Truncation['only'] {
    const name = this.#nameOf(source)
    if (name === undefined) return undefined
    const { first = name, hasOthers, hasUnmarkedRows, routedAs = {} } = this.stored
    const routed = key.includes(this.#routedKey) ? this.#writer.layout.get(this.#routedKey) : undefined
    if (routed) return this.#only(routed, Object.hasOwn(routedAs, name) ? routedAs[name]! : ownTopicOf(source))
    if (name === first && !hasOthers) return undefined
    if (!hasUnmarkedRows) return this.#only(OWN.sourceTable, name === first ? null : name)
    const cause = `Source table ${source.table} was truncated. It shares ${this.#topic} with others, and rows that an earlier release loaded do not say which they came from.`
    throw new SyncError('TRUNCATE_UNORDERED', `${cause} To go on, ${wayOut()}.`)
  }

  /** The batch must have the column, so that its table does. */
  #only(column: Column, value: string | null): Truncation['only'] {
    this.#writer.rows.bufferFor(column)
    return { column, value }
  }

  #note(name: string, source: SourceInfo, routedRows: Rows | undefined, row: number): void {
    const { stored } = this
    this.#table.isNoted = true
    stored.first ??= name
    if (name !== stored.first) stored.hasOthers = true
    const buffer = routedRows?.buffers.get(this.#routedKey)
    const [start, length] = buffer?.usesHeap ? buffer.words.subarray(row * 2, row * 2 + 2) : []
    const value = length ? routedRows!.heap.bytes.toString('utf8', start, start! + length) : undefined
    if (value !== undefined && value !== ownTopicOf(source) && value !== stored.routedAs?.[name])
      stored.routedAs = { ...stored.routedAs, [name]: value }
  }

  #nameOf(source: SourceInfo): string | undefined {
    const { origin } = source
    if (origin === this.#origin) return this.#table.name
    this.#origin = origin
    this.#table = this.#known.get(origin) ?? this.#learn(origin)
    return this.#table.name
  }

  #learn(origin: Origin): KnownTable {
    const { db, schema, table } = origin
    // A topic that is named after its table stays that table's when the database is restored under another name.
    const isOwnTopic = this.#topic.toLowerCase().endsWith(`.${schema ?? db}.${table}`.toLowerCase())
    const name = table && (isOwnTopic ? this.#topic : [db, schema, table].filter(Boolean).join('.').toLowerCase())
    const known = { name, bytes: Buffer.from(name ?? ''), isNoted: false }
    this.#known.set(origin, known)
    return known
  }
}

/** As Debezium names a table's topic. Only SQL Server's has both the database and the schema. */
function ownTopicOf(source: SourceInfo): string {
  const { name, db, schema, table } = source.origin
  const place = source.text(SOURCE.connector) === 'sqlserver' ? `${db}.${schema}` : (schema ?? db)
  return `${name}.${place}.${table}`.replace(/[^\w.-]/g, '_')
}
