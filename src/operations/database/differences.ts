import { isOwnColumn, OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import { quoteName, quoteText } from '../../core/sql.js'
import type { ValueFormat } from '../../database/source-database.js'
import { query } from '../../duckdb/memory.js'
import { quickFingerprint } from '../../read/cursors/fingerprints.js'
import { countOf, type RowSet, type ScratchFolder, shapedAs, unionOf } from '../shared/scratch-sql.js'
import { inBuckets } from '../shared/buckets.js'
import { canonical } from './spellings.js'

const BUCKET_VALUES = 2_000_000
/** Keys are spread over so many. Their sums fit in memory, where a sum for each key would spill. */
const SLOTS = 2 ** 18

export interface Sides {
  /** The source's rows, shaped. Its columns are those that are compared, and `_rescued`. */
  source: RowSet
  /** The table's live rows. */
  table: RowSet
  key: string[]
  /** By the table's column. */
  formats: Map<string, ValueFormat>
}

/** Compares a table with its source. In its SQL the table's row is `t`, and the source's is `s`. */
export class Differences {
  /** All that a repaired row has: the source's columns, and then those for which only the table has a value. */
  readonly columns: Column[]
  readonly key: Column[]
  readonly #sides: Sides
  readonly #compared: Column[]

  constructor(sides: Sides) {
    const { source, table, key } = sides
    this.#sides = sides
    this.#compared = source.columns.filter(({ name }) => !isOwnColumn(name))
    const others = table.columns.filter(({ name }) => !isOwnColumn(name))
    this.columns = unionOf([...others, OWN.partition, OWN.offset], source.columns)
    this.key = this.#compared.filter(({ name }) => key.includes(name))
  }

  /** SQL that is true where rows of two relations have the same key. */
  sameKey(a: string, b: string): string {
    return this.key
      .map((column) => `${this.#value(column, a)} IS NOT DISTINCT FROM ${this.#value(column, b)}`)
      .join(' AND ')
  }

  /** For rows with no key: how many copies each side has that the other lacks. */
  async counts(): Promise<{ missing: number; extra: number }> {
    const copies = `SELECT sum(side) AS n FROM ${this.#fingerprints('0', false)} GROUP BY fingerprint HAVING n <> 0`
    const [found] = await query(`SELECT sum(greatest(n, 0)) AS missing, sum(greatest(-n, 0)) AS extra FROM (${copies})`)
    return { missing: Number(found!.missing), extra: Number(found!.extra) }
  }

  /**
   * One row for each key that differs: `columns` as they should be, `_sync_finding`, and `_sync_columns`, the names of those
   * that differ. Values meet only in the slots whose fingerprints add up differently.
   */
  async find(folder: ScratchFolder): Promise<string> {
    const slot = `(hash(${this.key.map((column) => this.#value(column, 'r'))}) & ${SLOTS - 1}::UBIGINT)::INTEGER`
    const suspects = await folder.save(`SELECT slot AS _sync_slot FROM ${this.#fingerprints(slot, true)}
      GROUP BY slot HAVING sum(side * (hash(fingerprint) >> 1)::BIGINT) <> 0`)
    const limit = (await countOf(suspects)) ? '' : 'LIMIT 0'
    const sides: string[] = []
    for (const rows of this.#relations())
      sides.push(await folder.save(`FROM ${rows} AS r SEMI JOIN ${suspects} ON _sync_slot = ${slot} ${limit}`))
    const by = this.key.map((column) => this.#value(column)).join(', ')
    const total = (await countOf(sides[0]!)) + (await countOf(sides[1]!))
    const found: string[] = []
    for await (const bucket of inBuckets(folder, sides, total, {
      by,
      bucketRows: Math.ceil(BUCKET_VALUES / this.columns.length),
    }))
      found.push(`FROM ${await folder.save(this.#findings(bucket))}`)
    return `(${found.join(' UNION ALL ')})`
  }

  #relations(): string[] {
    return [this.#sides.source, this.#sides.table].map((rows) => shapedAs(rows, this.columns))
  }

  #value(column: Column, alias?: string): string {
    return this.#canonical(column, alias).sql
  }

  #canonical(column: Column, alias?: string): { sql: string; type: string } {
    return canonical(
      `${alias ? `${alias}.` : ''}${quoteName(column.name)}`,
      column,
      this.#sides.formats.get(column.name),
    )
  }

  /** Each row's `fingerprint` and `slot`. Its `side` is 1 in the source and -1 in the table. */
  #fingerprints(slot: string, withRescued: boolean): string {
    const values = this.#compared.map((column) => ({ name: column.name, ...this.#canonical(column, 'r') }))
    if (withRescued) values.push({ name: '', sql: '(r._rescued IS NULL)', type: 'BOOLEAN' })
    const fingerprint = quickFingerprint(values, (index) => values[index]!.sql)
    const sides = this.#relations().map(
      (rows, side) =>
        `SELECT ${slot} AS slot, ${fingerprint} AS fingerprint, ${side ? -1 : 1}::TINYINT AS side FROM ${rows} AS r`,
    )
    return `(${sides.join(' UNION ALL ')})`
  }

  #findings([source, table]: string[]): string {
    const counted = (rows: string): string => {
      const window = `OVER (PARTITION BY ${this.key.map((column) => this.#value(column))})`
      return `(SELECT *, count(*) ${window} AS _sync_copies FROM ${rows} QUALIFY row_number() ${window} = 1)`
    }
    const tests = this.#compared.map((column) => [
      column.name,
      `${this.#value(column, 's')} IS DISTINCT FROM ${this.#value(column, 't')}`,
    ])
    // A value that fits no column, such as NaN, is null on both sides. The table must at least have kept it.
    tests.push([OWN.rescued.name, 's._rescued IS NOT NULL AND t._rescued IS NULL'])
    const names = tests.map(([name, test]) => `CASE WHEN ${test} THEN ${quoteText(name!)} END`)
    const values = this.columns.map((column) => {
      const [name, isRead] = [quoteName(column.name), this.#sides.source.columns.includes(column)]
      return `${this.key.includes(column) ? `coalesce(t.${name}, s.${name})` : `${isRead ? 's' : 't'}.${name}`} AS ${name}`
    })
    return `SELECT ${values.join(', ')}, list_filter([${names.join(', ')}], lambda _sync_name: _sync_name IS NOT NULL) AS _sync_columns,
        CASE WHEN s._sync_copies > 1 THEN 'ambiguous' WHEN s._sync_copies IS NULL THEN 'extra' WHEN t._sync_copies IS NULL THEN 'missing'
          WHEN t._sync_copies > 1 THEN 'duplicate' WHEN len(_sync_columns) > 0 THEN 'different' END AS _sync_finding
      FROM ${counted(source!)} AS s FULL JOIN ${counted(table!)} AS t ON ${this.sameKey('s', 't')} WHERE _sync_finding IS NOT NULL`
  }
}
