import { type Checkpoint, offsetsOf } from '../../core/checkpoint.js'
import { foldName, isOwnColumn, OWN } from '../../core/column-names.js'
import { type Column, columnsNamed } from '../../core/column-types.js'
import { rescuedEntry, UNAVAILABLE_JSON } from '../../core/rescued.js'
import { nameList, quoteName, quoteText, timestampLiteral } from '../../core/sql.js'
import type { TableSettings } from '../../core/table.js'
import { editCases, importedTest, modeChangeCases, unlessEdited, unlessOfFormerMode } from './edited-rows.js'
import { expectedRows } from './expected-rows.js'
import { hasUnplacedRows, withFormerMark } from '../shared/former-topic.js'
import type { HeldOffsets } from '../shared/held-offsets.js'
import { EXAMPLES, type Finding } from './findings.js'
import type { Split } from '../shared/buckets.js'
import { comparable, type Spool } from './spool.js'
import type { TouchedKeys } from './touched-keys.js'
import { offsetOfPartition, PLACE, type RowSet, sameIn, shapedAs, unionOf } from '../shared/scratch-sql.js'

/** What a value in `comparable` form takes in DuckDB, roughly. */
const VALUE_BYTES = 12

export interface Sides {
  settings: TableSettings
  checkpoint: Checkpoint
  /** The table, at the checkpoint or later. */
  actual: RowSet
  /** The batches made of the records in `held`. */
  spool: Spool
  held: HeldOffsets
  /** Whether `held` is all that the table was ever made from. */
  isWhole: boolean
  /** Loaded after the checkpoint. */
  changing: TouchedKeys
}

/** Whether the table's row may come from a later record than this one. Between partitions, only the source's time tells. */
const isAfter = (partition: number | string, offset: number | string, time: string): string =>
  `CASE WHEN a._partition = ${partition} THEN a._offset > ${offset} ELSE coalesce(a._source_ts >= ${time}, ${partition} IS NOT NULL) END`

/** In its SQL the table's row is `a`, the expected one is `e`, what the topic says of their key is `s`, and its edit is `x`. */
export class ComparisonSql {
  readonly #sides: Sides
  readonly #key: string[]
  readonly #identity: string[]
  readonly #columns: Column[]

  constructor(sides: Sides) {
    const { mode, key = [] } = sides.checkpoint.owner
    this.#sides = sides
    this.#key = key
    this.#identity = !key.length || mode === 'history' ? [...key, ...PLACE] : key
    const fallback = key.map((name): Column => ({ name, type: { kind: 'text' } }))
    const own = [OWN.partition, OWN.offset, OWN.sourceTime, OWN.rescued, OWN.loadedAt, OWN.deleted, OWN.validTo, OWN.op]
    this.#columns = unionOf(unionOf([...fallback, ...own], sides.actual.columns), sides.spool.columns)
  }

  /** What is compared: the table, the batches and the keys that were changing. */
  relations(): string[] {
    const { actual, spool, held, changing, isWhole } = this.#sides
    const marked = (rows: string, shift: number): string =>
      isWhole ? `(SELECT *, TRUE AS _sync_read FROM ${rows})` : held.marked(rows, shift)
    const values = this.#columns.map((column) => `${comparable(column, this.#key)} AS ${quoteName(column.name)}`)
    const table = marked(`(SELECT ${values.join(', ')} FROM ${shapedAs(actual, this.#columns)})`, 0)
    const batches = spool.relation(this.#columns)
    return this.#key.length ? [table, batches, changing.relation(this.#columns)] : [table, marked(batches, -1)]
  }

  /** The table's rows whose records are gone, though Debezium's repeats of them may still be in the topic. */
  originals(): string {
    const [table, batches] = this.relations()
    return `SELECT DISTINCT _source_ts, ${this.#digestOf('t')} AS _sync_digest FROM ${table} AS t
      WHERE NOT _sync_read AND _source_ts >= (SELECT min(_source_ts) FROM ${batches})`
  }

  /** Of the values that a repeat has in common with its original. */
  #digestOf(alias: string): string {
    const names = this.#columns.map(({ name }) => name).filter((name) => !isOwnColumn(name))
    return `hash(${nameList([...names, OWN.op.name, OWN.deleted.name], `${alias}.`)})`
  }

  /** The keys in the table and in the batches. */
  allKeys(): { rows: string; key: Column[] } {
    const { actual, spool } = this.#sides
    const key = columnsNamed(this.#columns, this.#key)
    return {
      key,
      rows: `(FROM ${shapedAs(actual, key)} UNION ALL SELECT ${nameList(this.#key)} FROM ${spool.relation(key)})`,
    }
  }

  /** Rows that no record supplied belong with no other. */
  split(bucketBytes: number): Split {
    const by = this.#key.length ? nameList(this.#key) : '_partition, coalesce(_offset, (random() * 1e9)::BIGINT)'
    return { by, bucketRows: Math.ceil(bucketBytes / VALUE_BYTES / this.#columns.length) }
  }

  /** For a bucket of the relations, one row for each finding, with its count and a few examples. */
  findings([table, batches, changing, edited]: string[], originals: string | undefined): string {
    const { spool, checkpoint } = this.#sides
    const either = (name: string): string => `coalesce(e.${quoteName(name)}, a.${quoteName(name)})`
    const onKey = (alias: string): string =>
      this.#key.map((name) => `${alias}.${quoteName(name)} IS NOT DISTINCT FROM ${either(name)}`).join(' AND ')
    const key = nameList(this.#key)
    const lastOf = (name: string): string => `arg_max(_${name}, _sync_batch * 4294967296 + _sync_row) AS _sync_${name}`
    const joins = this.#key.length
      ? `LEFT JOIN (SELECT ${key}, ${['partition', 'offset', 'source_ts'].map(lastOf).join(', ')} FROM ${batches} GROUP BY ALL) AS s ON ${onKey('s')}
         LEFT JOIN (SELECT DISTINCT ${key}, TRUE AS _sync_found FROM ${changing}) AS c ON ${onKey('c')}
         ${edited ? `LEFT JOIN ${edited} AS x ON ${onKey('x')}` : ''}`
      : ''
    const wanted = expectedRows(batches!, spool, checkpoint.owner, this.#columns)
    // Only equalities, so that the join is a hash join.
    const samePlace = 'e._partition = a._partition AND e._offset = CASE WHEN NOT a._sync_former THEN a._offset END'
    const tests = this.#differing().map(
      ([name, test]) =>
        [name, unlessOfFormerMode(checkpoint, name, edited ? unlessEdited(checkpoint, name, test) : test)] as const,
    )
    const names = tests.map(([name, test]) => `CASE WHEN ${test} THEN ${quoteText(name)} END`)
    const columns = `CASE WHEN _sync_finding = 'different' THEN list_filter([${names.join(', ')}], lambda n: n IS NOT NULL) END`
    return this
      .#summary(`SELECT ${this.#finding(tests.map(([, test]) => test).join(' OR '), [...(edited ? editCases(checkpoint) : []), ...(originals ? this.#repeatCases() : [])])} AS _sync_finding,
        CASE WHEN _sync_finding IN ('missing', 'extra', 'different')
          THEN to_json({ 'row': ${this.#rowOf(either)}, 'columns': ${columns} })::VARCHAR END AS example
      FROM (SELECT *, TRUE AS _sync_found FROM ${wanted}) AS e
      FULL JOIN ${this.#actual(table!)} AS a ON ${[...(this.#key.length ? [sameIn(this.#key, 'e', 'a')] : []), ...(this.#identity.length > this.#key.length ? [samePlace] : [])].join(' AND ')}
      ${joins}
      ${originals ? `LEFT JOIN ${originals} AS o ON o._source_ts = e._source_ts AND o._sync_digest = ${this.#digestOf('e')}` : ''}`)
  }

  duplicates([table]: string[]): string {
    const { checkpoint } = this.#sides
    const repeated = (names: string[], condition: string, also = ''): string =>
      `SELECT 'duplicate' AS _sync_finding, to_json({ 'row': ${this.#rowOf(quoteName, names)} })::VARCHAR AS example
       FROM ${withFormerMark(checkpoint, table!)} AS t WHERE ${condition} GROUP BY ${nameList(names)}${also} HAVING count(*) > 1`
    const byPlace = (): string => repeated(this.#identity, '_offset IS NOT NULL', ', _sync_former')
    if (!this.#key.length) return this.#summary(byPlace())
    if (checkpoint.owner.mode !== 'history') return this.#summary(repeated(this.#key, 'TRUE'))
    return this.#summary(`${byPlace()} UNION ALL ${repeated(this.#key, '_valid_to IS NULL')}`)
  }

  #summary(rows: string): string {
    return `SELECT _sync_finding AS finding, count(*) AS n, to_json(min(example, ${EXAMPLES})) AS examples FROM (${rows}) GROUP BY 1`
  }

  #rowOf(value: (name: string) => string, names = this.#identity): string {
    return `{ ${names.map((name) => `${quoteText(name)}: ${value(name)}::VARCHAR`).join(', ')} }`
  }

  #actual(table: string): string {
    const { checkpoint, isWhole } = this.#sides
    const former = 't._sync_former'
    const isPassed = `coalesce(t._offset < ${offsetOfPartition('t', offsetsOf(checkpoint))}, FALSE)`
    const isLater = `coalesce(epoch_us(t._loaded_at) > ${checkpoint.loadedAtMicros}, FALSE)`
    // The latest time that the key reached in versions that were not folded.
    const floor = `, max(CASE WHEN NOT t._sync_read OR ${checkpoint.ledger?.formerTopicUntilMicros ? 'TRUE' : 'FALSE'} THEN t._valid_to END)
      OVER (PARTITION BY ${nameList(this.#key, 't.')}) AS _sync_floor`
    return `(SELECT t.*, TRUE AS _sync_found, ${isLater} AS _sync_later,
        t._sync_read AND NOT ${former} AS _sync_held, ${isPassed} AND NOT ${former} AS _sync_passed
        ${checkpoint.owner.mode === 'history' && !isWhole ? floor : ''}
      FROM ${withFormerMark(checkpoint, table)} AS t)`
  }

  #repeatCases(): [test: string, finding: Finding][] {
    const isRepeat = 'o._source_ts IS NOT NULL AND a._sync_held IS NOT TRUE'
    const isOriginal = 'e._sync_found IS NULL AND NOT a._sync_held AND a._source_ts = s._sync_source_ts'
    const isHistory = this.#sides.checkpoint.owner.mode === 'history'
    return [[isHistory ? `${isRepeat} OR ${isOriginal}` : isRepeat, 'uncovered']]
  }

  #finding(isDifferent: string, exceptions: [test: string, finding: Finding][]): string {
    const { checkpoint, isWhole, spool, settings } = this.#sides
    const { ledger, owner } = checkpoint
    const [noActual, noExpected] = ['a._sync_found IS NULL', 'e._sync_found IS NULL']
    const isLoaded = `(a._sync_passed OR a._sync_former${hasUnplacedRows(settings, checkpoint) ? ' OR a._offset IS NULL' : ''})`
    const cases: [test: string, finding: Finding][] = []
    const when = (test: string, finding: Finding): number => cases.push([test, finding])
    if (this.#key.length) {
      when('c._sync_found', 'changing')
    } else {
      when('a._sync_later', 'changing')
      // A tombstone is a row of its own only if no delete came just before it.
      if (!isWhole) when(`${noActual} AND e._op = 'd' AND NOT e._sync_read`, 'uncovered')
    }
    cases.push(...exceptions, ...modeChangeCases(checkpoint))
    when(noActual, 'missing')
    if (ledger?.hasUnplacedRows) when(`a._offset IS NULL AND ${importedTest(owner)}`, 'imported')
    if (!isWhole) {
      const isGone = `NOT a._sync_held AND ${isLoaded}`
      const truncate = spool.truncations.findLast(({ only }) => !only)
      const wasSpared = truncate
        ? `a._sync_passed AND ${isAfter(truncate.partition, truncate.offset, timestampLiteral(truncate.atMicros))}`
        : 'TRUE'
      const isUntouched = this.#key.length ? `s._sync_offset IS NULL AND ${wasSpared}` : 'TRUE'
      when(`${isGone} AND ${isUntouched}`, 'uncovered')
      if (this.#key.length) {
        const outranks = isAfter('s._sync_partition', 's._sync_offset', 's._sync_source_ts')
        when(`NOT a._sync_held AND a._sync_passed AND (${outranks})`, 'uncovered')
      }
      if (owner.mode === 'soft-delete') when(`${noExpected} AND a._deleted AND ${isLoaded}`, 'uncovered')
      // Closing a version stamps it anew, and so hides which topic it came from.
      const mayBeOlder = ledger?.formerTopicUntilMicros ? 'TRUE' : isGone
      if (owner.mode === 'history') when(`${noExpected} AND a._valid_to IS NOT NULL AND ${mayBeOlder}`, 'uncovered')
    }
    when(noExpected, 'extra')
    when(isDifferent, 'different')
    when('a._rescued IS DISTINCT FROM e._rescued', 'partly')
    return `CASE ${cases.map(([test, finding]) => `WHEN ${test} THEN '${finding}'`).join('\n')} ELSE 'equal' END`
  }

  /** For each column that is compared, the test that it differs. */
  #differing(): [name: string, test: string][] {
    const { checkpoint, spool, isWhole, settings } = this.#sides
    const excluded = new Set(settings.exclude.map(foldName))
    const isFilled = (name: string): boolean => !settings.adopt || spool.columns.some((each) => each.name === name)
    const lacks = (entry: string): string => `coalesce(contains(e._rescued, ${quoteText(entry)}), FALSE)`
    const testOf = (name: string): string => {
      const [actual, wanted] = [`a.${quoteName(name)}`, `e.${quoteName(name)}`]
      const differs = `${actual} IS DISTINCT FROM ${wanted}`
      // Rows that were loaded before the table had this column have no value in it.
      if (name === OWN.sourceTime.name || name === OWN.sourceTable.name)
        return `coalesce(${actual} <> ${wanted}, FALSE)`
      // A value that came from another key in an earlier batch is not followed there.
      if (isWhole && !spool.hasFormerKeys) return differs
      // A version that the topic no longer holds may have kept these from running backwards.
      if (!isWhole && checkpoint.owner.mode === 'history' && (name === OWN.validFrom.name || name === OWN.validTo.name))
        return `(${differs} AND NOT coalesce(${actual} > ${wanted} AND ${actual} <= a._sync_floor, FALSE))`
      return `(${differs} AND NOT ${lacks(name === OWN.rescued.name ? UNAVAILABLE_JSON : rescuedEntry(name, UNAVAILABLE_JSON))})`
    }
    return this.#columns
      .map(({ name }) => name)
      .filter((name) => name !== OWN.loadedAt.name && !excluded.has(foldName(name)) && isFilled(name))
      .map((name) => [name, testOf(name)])
  }
}
