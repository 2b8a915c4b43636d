import {
  type Batch,
  CONTROL,
  type Fill,
  formerKeyColumn,
  rowsOf,
  type TableRows,
  type Truncation,
} from '../core/batch.js'
import { OWN } from '../core/column-names.js'
import type { Column } from '../core/column-types.js'
import type { TextFilter } from '../core/destination.js'
import type { TableName } from '../core/table.js'
import { type MergeDialect, stagedName } from './dialect.js'
import { withKeptValues } from './kept-values.js'

/** What the statements need to know of their mode. */
export interface RowRules {
  /** Staged beside the rows, to steer its merge. */
  control: Column[]
  /** True of the row that stands for its key now. Absent where every row does. */
  isLive?(column: (column: Column) => string, no: string): string
}

export interface Merge {
  table: TableName
  batch: Batch
  /** Absent when the batch has no rows. */
  staged?: {
    relation: string
    /** In the order of their `stagedName`s. */
    columns: Column[]
    /** The least and greatest value of the first key column, if it is an integer and they are known. */
    keyRange?: [string, string]
    /** The staged columns of keys in which some row is null, if that is known. */
    nullKeys?: string[]
  }
  loadedAtMicros: number
}

/** A test that pairs a row `t` of the table with a staged row `s`, and the staged value that each column must equal. */
export interface KeyMatch {
  condition: string
  columns: { name: string; value: string }[]
}

/** All of a table that some statements can read or change. A Delta table gives them a copy of just that. */
export interface Reach {
  keys: KeyMatch[]
  /** `equal` is known to hold of the rows that meet the condition. */
  conditions: { condition: string; equal?: { name: string; text: string } }[]
  columns: Set<string>
}

/** An INSERT, and its parts. */
export interface Insert {
  statement: string
  columns: string[]
  query: string
}

type Named = Pick<Column, 'name'>
export type Assignment = [column: Named, value: string]
/** One that is undefined is left out. */
type Condition = string | undefined

interface Insertion {
  where?: string
  join?: string
  /** Values other than the staged ones. */
  computed?: Assignment[]
  /** Picks the row of a key from which unchanged values are kept. */
  keptFrom?: string
}

const HOUR_MICROS = 3600e6

const allOf = (...conditions: Condition[]): string => conditions.filter(Boolean).join(' AND ')
const where = (condition: Condition): string => (condition ? ` WHERE ${condition}` : '')

/** True of one input's rows in a shared table. Undefined where it has all of them. */
export function inScope(dialect: MergeDialect, scope: TextFilter = {}): Condition {
  const tests = Object.entries(scope).map(([name, value]) =>
    Array.isArray(value)
      ? `${dialect.name(name)} IN (${value.map((each) => dialect.text(each)).join(', ')})`
      : dialect.sameKey(dialect.name(name), dialect.text(value), { name, type: { kind: 'text' } }),
  )
  return allOf(...tests) || undefined
}

/**
 * The parts that the modes build their statements from. The table is `t` in them, and the staged rows are `s`.
 * A statement reaches the table's rows only through these methods: by a staged row's key, or by a condition.
 * They note each in `reach`.
 */
export class MergeSql {
  readonly dialect: MergeDialect
  readonly batch: Batch
  readonly rows: TableRows
  /** The staged rows' relation. */
  readonly staged: string
  /** This load's `_loaded_at`. */
  readonly now: string
  readonly reach: Reach = { keys: [], conditions: [], columns: new Set() }
  lastInsert: Insert | undefined
  readonly #quote: MergeDialect['name']
  readonly #merge: Merge
  readonly #rules: RowRules
  readonly #target: string

  constructor(dialect: MergeDialect, merge: Merge, rules: RowRules) {
    this.#quote = dialect.name
    this.dialect = { ...dialect, name: (name) => (this.reach.columns.add(name), dialect.name(name)) }
    this.batch = merge.batch
    this.rows = rowsOf(merge.batch)
    this.staged = merge.staged?.relation ?? ''
    this.now = dialect.timestamp(merge.loadedAtMicros)
    this.#merge = merge
    this.#rules = rules
    this.#target = dialect.table(merge.table)
  }

  /** A column of the table, in a statement that has no aliases. */
  column({ name }: Named): string {
    return this.dialect.name(name)
  }

  /** A column of the table. */
  held(column: Named): string {
    return `t.${this.column(column)}`
  }

  /** A column of the staged rows. */
  value({ name }: Named): string {
    const { columns } = this.#merge.staged!
    const index = columns.findIndex((column) => column.name === name)
    return this.dialect.fromStaged(`s.${stagedName(index)}`, columns[index]!)
  }

  flag(column: Named, value: boolean): string {
    return `${this.value(column)} = ${this.dialect.boolean(value)}`
  }

  isLive(alias: 't.' | '' = ''): Condition {
    return this.#rules.isLive?.((column) => alias + this.column(column), this.dialect.boolean(false))
  }

  /** True of the rows that a truncate ends. */
  isTruncated({ only, overtakenFrom, atMicros }: Truncation): Condition {
    const { sameKey, text, timestamp } = this.dialect
    const mark = only && this.column(only.column)
    const isOwn = only && (only.value === null ? `${mark} IS NULL` : sameKey(mark!, text(only.value), only.column))
    if (!overtakenFrom) return allOf(this.isLive(), isOwn) || undefined
    const places = overtakenFrom.map(
      ({ partition, offset }) =>
        `${this.column(OWN.partition)} = ${partition} AND ${this.column(OWN.offset)} >= ${offset}`,
    )
    // Rows from a topic that has been replaced can have any offsets, but are older.
    const isRecent = `${this.column(OWN.sourceTime)} > ${timestamp(atMicros - HOUR_MICROS)}`
    return allOf(this.isLive(), isOwn, `CASE WHEN (${places.join(' OR ')}) AND ${isRecent} THEN 1 ELSE 0 END = 0`)
  }

  isPeriod(value: string, period: string): string {
    return this.dialect.sameKey(value, this.dialect.text(period), OWN.period)
  }

  deleteAll(): string {
    return this.deleteWhere(undefined)
  }

  deleteWhere(condition: Condition, equal?: { name: string; text: string }): string {
    const scoped = allOf(condition, inScope(this.dialect, this.rows.scope))
    if (scoped) this.reach.conditions.push({ condition: scoped, equal })
    return `DELETE FROM ${this.#target}${where(scoped)}`
  }

  updateWhere(assignments: Assignment[], condition: Condition): string {
    const scoped = allOf(condition, inScope(this.dialect, this.rows.scope))
    this.reach.conditions.push({ condition: scoped || 'TRUE' })
    return `UPDATE ${this.#target} SET ${this.#set(assignments)}${where(scoped)}`
  }

  fill({ name, text }: Fill): string {
    const column = this.rows.columns.find((each) => each.name === name)!
    return this.updateWhere([[column, this.dialect.literal(text, column)]], `${this.column(column)} IS NULL`)
  }

  /** The table's rows that have the key of `s`, to stand after JOIN or FROM. */
  matchedRows(keyword: 'ON' | 'WHERE' = 'ON'): string {
    return `${this.#target} AS t ${keyword} ${this.#sameKey()}`
  }

  deleteMatched(...conditions: Condition[]): string {
    return this.dialect.deleteJoined(this.#target, this.staged, allOf(this.#sameKey(), ...conditions))
  }

  updateMatched(assignments: Assignment[], ...conditions: Condition[]): string {
    const condition = allOf(this.#sameKey(), ...conditions)
    return this.dialect.updateJoined(this.#target, this.#set(assignments), this.staged, condition)
  }

  /** Puts the staged rows in place of their keys' rows. */
  replace(condition?: Condition): string[] {
    if (!this.rows.kept?.length) return [this.deleteMatched(condition), this.insert()]
    // The old rows must still be there to keep values from. Only the new ones bear this load's time.
    const stamp = this.held(OWN.loadedAt)
    return [
      this.insert({ keptFrom: this.isLive('t.') }),
      this.deleteMatched(condition, `(${stamp} IS NULL OR ${stamp} <> ${this.now})`),
    ]
  }

  /** Adds the staged rows, but for those that only delete their key. */
  insert({ where: condition, join, computed = [], keptFrom }: Insertion = {}): string {
    const { columns, kept = [], key } = this.rows
    const names = [...columns, OWN.loadedAt].map(({ name }) => name)
    const given = new Map(computed.map(([{ name }, value]) => [name, value]))
    const values = new Map(columns.map((column) => [column.name, given.get(column.name) ?? this.value(column)]))
    const isWritten = this.#rules.control.includes(CONTROL.removed) ? this.flag(CONTROL.removed, false) : undefined
    const filter = allOf(isWritten, condition)
    const from = [
      `FROM ${this.staged} AS s`,
      ...(join ? [join] : []),
      ...(kept.length ? [`LEFT JOIN ${this.#earlierRows(keptFrom)}`] : []),
      ...(filter ? [`WHERE ${filter}`] : []),
    ]
    const lines = kept.length
      ? withKeptValues(this, values, from, allOf(...key.map((name) => `${this.held({ name })} IS NULL`)))
      : [`SELECT ${[...values.values(), this.now].join(', ')}`, ...from]
    const query = lines.join('\n')
    const statement = `INSERT INTO ${this.#target} (${names.map(this.#quote).join(', ')})\n${query}`
    this.lastInsert = { statement, columns: names, query }
    return statement
  }

  /** The rows from which unchanged values are kept. That of a former key may have been ended by this load, or not yet. */
  #earlierRows(keptFrom: Condition): string {
    const { formerKey } = this.rows
    if (!formerKey) return allOf(this.matchedRows(), keptFrom)
    const isLive = this.isLive('t.')
    const isLatest = isLive && `(${isLive} OR ${this.held(OWN.loadedAt)} = ${this.now})`
    return `${this.#target} AS t ON ${allOf(this.#sameKey(formerKey), isLatest)}`
  }

  /** A null is a value in a key of several columns. Engines join more slowly on that, so it is asked only if need be. */
  #sameKey(formerKey: string[] = []): string {
    const [{ key, columns }, { staged }] = [this.rows, this.#merge]
    const parts = key.map((name) => {
      const column = columns.find((each) => each.name === name)!
      const source = formerKey.includes(name) ? formerKeyColumn(column, formerKey.indexOf(name)) : column
      const mayBeNull = key.length > 1 && (staged?.nullKeys?.includes(source.name) ?? true)
      const value = this.value(source)
      return { name, value, mayBeNull, test: this.dialect.sameKey(this.held(column), value, column, mayBeNull) }
    })
    const tests = parts.map(({ test }) => test)
    if (staged?.keyRange && !formerKey.length && !parts[0]!.mayBeNull)
      tests.push(`${this.held({ name: key[0]! })} BETWEEN ${staged.keyRange.join(' AND ')}`)
    return this.#reachingKeys(tests.join(' AND '), parts)
  }

  #reachingKeys(condition: string, columns: KeyMatch['columns']): string {
    if (!this.reach.keys.some((match) => match.condition === condition)) this.reach.keys.push({ condition, columns })
    return condition
  }

  /** Every row that a load touches gets its time. */
  #set(assignments: Assignment[]): string {
    return [...assignments, [OWN.loadedAt, this.now] as const]
      .map(([column, value]) => `${this.column(column)} = ${value}`)
      .join(', ')
  }
}
