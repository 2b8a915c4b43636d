import { type Batch, CONTROL, replacedBy, rowsOf, type TableRows, type Truncation } from '../../core/batch.js'
import { OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import type { TableName } from '../../core/table.js'
import { keptRescuedEntries, objectOfEntries } from './kept-values.js'
import { stagedName } from './staged-file.js'
import type { Dialect, StagedFile } from './warehouse.js'

export interface Merge {
  table: TableName
  batch: Batch
  /** Absent when the batch has no rows. */
  staged?: { relation: string } & Pick<StagedFile, 'columns' | 'keyRange'>
  loadedAtMicros: number
}

/** The statements that apply a batch, for one transaction. The table is `t` in them, and the staged rows are `s`. */
export function planMerge(dialect: Dialect, merge: Merge): string[] {
  const { batch } = merge
  const replaces = replacedBy(batch)
  const sql = new MergeSql(dialect, merge)
  return [
    ...(replaces ? [sql.clear(replaces)] : []),
    ...(batch.kind === 'changes' && batch.truncation ? sql.truncate(batch.truncation) : []),
    ...(merge.staged ? sql.rows() : []),
  ]
}

/** NULL stays NULL in `value`, and is ignored in `floor`. */
const atLeast = (value: string, floor: string): string =>
  `CASE WHEN ${floor} > ${value} THEN ${floor} ELSE ${value} END`

class MergeSql {
  readonly #dialect: Dialect
  readonly #merge: Merge
  readonly #rows: TableRows
  readonly #target: string
  readonly #staged: string
  readonly #now: string

  constructor(dialect: Dialect, merge: Merge) {
    this.#dialect = dialect
    this.#merge = merge
    this.#rows = rowsOf(merge.batch)
    this.#target = dialect.table(merge.table)
    this.#staged = merge.staged?.relation ?? ''
    this.#now = dialect.timestamp(merge.loadedAtMicros)
  }

  clear(replaces: 'all' | { period: string }): string {
    if (replaces === 'all') return `DELETE FROM ${this.#target}`
    return `DELETE FROM ${this.#target} WHERE ${this.#isPeriod(this.#dialect.name(OWN.period.name), replaces.period)}`
  }

  truncate({ partition, offset, atMicros }: Truncation): string[] {
    const dialect = this.#dialect
    const validFrom = dialect.name(OWN.validFrom.name)
    switch (this.#rows.mode) {
      case 'soft-delete': {
        const marks = this.#deletedAt(String(partition), String(offset))
        return [`UPDATE ${this.#target} SET ${marks} WHERE ${this.#isLive('')}`]
      }
      case 'history': {
        const closing = this.#set([OWN.validTo, atLeast(dialect.timestamp(atMicros), validFrom)])
        return [`UPDATE ${this.#target} SET ${closing} WHERE ${this.#isLive('')}`]
      }
      default:
        return [this.clear('all')]
    }
  }

  rows(): string[] {
    const { batch } = this.#merge
    switch (this.#rows.mode) {
      case 'upsert':
        return batch.kind === 'period' && batch.newerPeriods
          ? this.#replaceOlder(batch.period!, batch.newerPeriods)
          : this.#replace(this.#sameKey())
      case 'soft-delete':
        return [this.#markDeleted(), ...this.#replace(`${this.#sameKey()} AND ${this.#flag(CONTROL.removed, false)}`)]
      case 'history':
        return [this.#closeVersions(), this.#addVersions()]
      default:
        return [this.#insert()]
    }
  }

  #replace(replaced: string): string[] {
    const remove = (condition: string): string => this.#dialect.deleteJoined(this.#target, this.#staged, condition)
    if (!this.#rows.kept?.length) return [remove(replaced), this.#insert()]
    // The old rows must still be there to keep values from. Only the new ones bear this load's time.
    const stamp = this.#held(OWN.loadedAt)
    return [this.#insert(this.#isLive('t.')), remove(`${replaced} AND (${stamp} IS NULL OR ${stamp} <> ${this.#now})`)]
  }

  #replaceOlder(period: string, newer: string[]): string[] {
    const dialect = this.#dialect
    const held = this.#held(OWN.period)
    const replaced = [this.#sameKey(), this.#isPeriod(this.#value(OWN.period), period)]
    if (newer.length)
      replaced.push(`(${held} IS NULL OR ${held} NOT IN (${newer.map((each) => dialect.text(each)).join(', ')}))`)
    return [
      dialect.deleteJoined(this.#target, this.#staged, replaced.join(' AND ')),
      `${this.#insert()} AND NOT EXISTS (SELECT 1 FROM ${this.#target} AS t WHERE ${this.#sameKey()})`,
    ]
  }

  #isPeriod(value: string, period: string): string {
    return this.#dialect.sameKey(value, this.#dialect.text(period), OWN.period)
  }

  #markDeleted(): string {
    const marks = this.#deletedAt(this.#value(OWN.partition), this.#value(OWN.offset))
    const condition = `${this.#sameKey()} AND ${this.#flag(CONTROL.removed, true)} AND ${this.#isLive('t.')}`
    return this.#dialect.updateJoined(this.#target, marks, this.#staged, condition)
  }

  #closeVersions(): string {
    const closing = this.#set([OWN.validTo, atLeast(this.#value(OWN.validFrom), this.#held(OWN.validFrom))])
    const condition = `${this.#sameKey()} AND ${this.#flag(CONTROL.first, true)} AND ${this.#isLive('t.')}`
    return this.#dialect.updateJoined(this.#target, closing, this.#staged, condition)
  }

  /** No new version starts before the key's earlier ones end, even if the source's clock ran backwards. */
  #addVersions(): string {
    const keyId = this.#value(CONTROL.keyId)
    const ends = `SELECT ${keyId} AS key_id, MAX(${this.#held(OWN.validTo)}) AS ended
  FROM ${this.#staged} AS s JOIN ${this.#target} AS t ON ${this.#sameKey()}
  WHERE ${this.#flag(CONTROL.first, true)} GROUP BY ${keyId}`
    const times = [OWN.validFrom, OWN.validTo].map(
      (column) => [column.name, atLeast(this.#value(column), 'e.ended')] as const,
    )
    const justClosed = `${this.#held(OWN.loadedAt)} = ${this.#now}`
    return this.#insert(justClosed, `\nLEFT JOIN (${ends}) AS e ON e.key_id = ${keyId}`, new Map(times))
  }

  /** `earlier` picks the row of a key from which columns are kept. */
  #insert(earlier = '', joins = '', computed = new Map<string, string>()): string {
    const dialect = this.#dialect
    const { columns, kept = [], key, mode } = this.#rows
    const names = [...columns, OWN.loadedAt].map(({ name }) => dialect.name(name))
    const into = `INSERT INTO ${this.#target} (${names.join(', ')})\n`
    const filter = mode && mode !== 'append' ? `\nWHERE ${this.#flag(CONTROL.removed, false)}` : ''
    const valueOf = (column: Column): string => computed.get(column.name) ?? this.#value(column)
    if (!kept.length)
      return `${into}SELECT ${columns.map(valueOf).join(', ')}, ${this.#now}\nFROM ${this.#staged} AS s${joins}${filter}`

    const isKept = (name: string): string =>
      `SUBSTRING(${this.#value(CONTROL.kept)}, ${kept.indexOf(name) + 1}, 1) = '1'`
    for (const name of kept)
      computed.set(name, `CASE WHEN ${isKept(name)} THEN ${this.#held({ name })} ELSE ${this.#value({ name })} END`)
    const entries = keptRescuedEntries(dialect, {
      columns: kept,
      isKept,
      noEarlierRow: `${this.#held({ name: key[0]! })} IS NULL`,
      stagedRescued: this.#value(OWN.rescued),
      earlierRescued: this.#held(OWN.rescued),
    })
    computed.set(OWN.rescued.name, entries)
    const inner = columns.map((column, index) => `${valueOf(column)} AS v${index}`)
    const outer = columns.map(({ name }, index) =>
      name === OWN.rescued.name ? objectOfEntries(dialect, `v${index}`) : `v${index}`,
    )
    const lookup = `\nLEFT JOIN ${this.#target} AS t ON ${[this.#sameKey(), earlier].filter(Boolean).join(' AND ')}`
    return `${into}SELECT ${outer.join(', ')}, ${this.#now}\nFROM (SELECT ${inner.join(',\n')}\nFROM ${this.#staged} AS s${joins}${lookup}${filter}) AS r`
  }

  #sameKey(): string {
    const [batch, { staged }] = [this.#rows, this.#merge]
    const tests = batch.key.map((name) => {
      const column = batch.columns.find((each) => each.name === name)!
      return this.#dialect.sameKey(this.#held(column), this.#value(column), column)
    })
    if (staged?.keyRange) tests.push(`${this.#held({ name: batch.key[0]! })} BETWEEN ${staged.keyRange.join(' AND ')}`)
    return tests.join(' AND ')
  }

  /** True of the row that stands for its key now; empty where every row does. */
  #isLive(alias: string): string {
    const dialect = this.#dialect
    const { mode } = this.#rows
    if (mode === 'history') return `${alias}${dialect.name(OWN.validTo.name)} IS NULL`
    const no = dialect.boolean(false)
    // An adopted table's rows have no mark yet.
    return mode === 'soft-delete' ? `COALESCE(${alias}${dialect.name(OWN.deleted.name)}, ${no}) = ${no}` : ''
  }

  #deletedAt(partition: string, offset: string): string {
    return this.#set([OWN.deleted, this.#dialect.boolean(true)], [OWN.partition, partition], [OWN.offset, offset])
  }

  /** Every row that a load touches gets its time. */
  #set(...assignments: [Column, string][]): string {
    return [...assignments, [OWN.loadedAt, this.#now] as const]
      .map(([{ name }, value]) => `${this.#dialect.name(name)} = ${value}`)
      .join(', ')
  }

  #flag(column: Column, value: boolean): string {
    return `${this.#value(column)} = ${this.#dialect.boolean(value)}`
  }

  #held({ name }: Pick<Column, 'name'>): string {
    return `t.${this.#dialect.name(name)}`
  }

  #value({ name }: Pick<Column, 'name'>): string {
    const { columns } = this.#merge.staged!
    const index = columns.findIndex((column) => column.name === name)
    return this.#dialect.fromStaged(`s.${stagedName(index)}`, columns[index]!)
  }
}
