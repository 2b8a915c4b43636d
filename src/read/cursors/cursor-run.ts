import { randomUUID } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { OWN } from '../../core/column-names.js'
import type { Context } from '../../core/context.js'
import type { Lake } from '../../core/lake.js'
import { retry } from '../../core/retry.js'
import { quoteName, quoteText, type SqlSession } from '../../core/sql.js'
import { fileLiteral } from '../../duckdb/parquet.js'
import type { Candidates } from '../query/dropped-rows.js'
import { refuse } from '../query/syntax.js'
import type { Sandbox } from '../sandbox.js'
import { type ExternalColumn, type ExternalTable, PART_COLUMN, type Window } from '../tables/external-table.js'
import { asNumber, fingerprint, inWindow, literal, unitOf } from './cursor-sql.js'
import { describeCursor, type Prints, type Progress, type StoredCursor } from './cursor-store.js'

export interface CursorParts {
  stored: StoredCursor
  table: ExternalTable
  tableName: string
  column: ExternalColumn
  lookbackMs: number
  /** Where the stored fingerprints are. */
  lake: Lake
  sandbox: Sandbox
  /** A schema of the sandbox that is this cursor's alone. */
  schema: string
  context: Context
}

/** The rows that wait for a partner. */
interface Waiting {
  parts: string[]
  /** The part under which the delivered rows of those parts are stored. No table has it. */
  standIn: string
  /** The least value among the rows. */
  least: number
}

const PRINT_COLUMN = `${PART_COLUMN}_print`
const PER_MS = { micros: 1000, millis: 1 }

/** Where the cursor stands, or would before its first run. Refuses a column that it cannot follow. */
async function startOf({ stored, table, tableName, column }: CursorParts): Promise<Progress> {
  const unit =
    unitOf(column) ??
    refuse(`is_new needs a timestamp or a bigint of epoch milliseconds, but column ${column.name} is ${column.type}.`)
  const { id, progress } = stored
  if (progress && (progress.table !== tableName || progress.columnId !== column.id || progress.unit !== unit)) {
    refuse(
      `The ${describeCursor(id)} follows another column: ${progress.column} of ${progress.table}, in ${progress.unit}. Use another name, or run onelake-sync cursors reset.`,
    )
  }
  const isExact = (progress?.isExact ?? true) && column.name === OWN.loadedAt.name && (await table.isOurs())
  return {
    parts: [],
    prints: [],
    ...progress,
    table: tableName,
    column: column.name,
    columnId: column.id,
    unit,
    isExact,
  }
}

/**
 * One run of one cursor. The new rows are the window's rows in the parts that came since the last run, less those in
 * the parts that went, counted copy by copy. So rows that were only moved, as by compaction, cancel out, and a part
 * that stayed is not read at all. The parts that went may be gone from the source: we keep their rows' fingerprints.
 *
 * A row that a join dropped waits for its partner: it leaves no fingerprint, and its part counts as gone and come again.
 */
export class CursorRun {
  readonly #parts: CursorParts
  readonly #start: Progress
  /** Absent in the first run, which reads everything. */
  readonly #window: Window | undefined
  readonly #added: string[]
  readonly #gone: Set<string>
  readonly #value: string
  readonly #print: string
  #hasPrints = false
  #hasCounts = false
  /** A query for the fingerprints of the rows that a join drops, if one may. */
  #dropped: string | undefined

  static async begin(parts: CursorParts): Promise<CursorRun> {
    return new CursorRun(parts, await startOf(parts))
  }

  private constructor(parts: CursorParts, start: Progress) {
    const { stored, table, column } = parts
    this.#parts = parts
    this.#start = start
    this.#window = stored.progress && this.#windowOf(start)
    const [before, now] = [new Set(start.parts), new Set(table.parts(this.#window))]
    this.#added = [...now].filter((part) => !before.has(part))
    this.#gone = new Set(start.parts.filter((part) => !now.has(part)))
    this.#value = quoteName(column.name)
    this.#print = fingerprint(table.columns, ({ name }) => quoteName(name))
  }

  get isFirst(): boolean {
    return !this.#window
  }

  /** A query for the new rows, with `PART_COLUMN`. It comes before the other methods. */
  async newRows(): Promise<string> {
    const { table, sandbox, schema } = this.#parts
    const rows = await table.rows(this.#added, this.#window)
    await sandbox.run(`CREATE SCHEMA ${schema};
      CREATE VIEW ${schema}.added AS FROM (${rows}) WHERE ${inWindow(this.#window, this.#value)}`)
    const earlier = this.#start.prints.filter(({ parts }) => parts.some((part) => this.#gone.has(part)))
    return earlier.length && this.#added.length ? this.#without(earlier) : `FROM ${schema}.added`
  }

  /** A condition that holds for the new rows and their copies, in a query that names each column as `valueOf` does. */
  async test(newRows: string, valueOf: (column: ExternalColumn) => string): Promise<string> {
    const { table, column, sandbox, schema } = this.#parts
    await sandbox.run(`CREATE TABLE ${schema}.fresh AS SELECT ${this.#print} AS print FROM (${newRows})`)
    const print = `CASE WHEN ${inWindow(this.#window, valueOf(column))} THEN ${fingerprint(table.columns, valueOf)} END`
    return `${print} IN (SELECT print FROM ${schema}.fresh)`
  }

  /** `dropped` gives a query for the fingerprints of those candidates that a join drops, if one may. */
  async awaitPartners(
    valueOf: (column: ExternalColumn) => string,
    dropped: (candidates: Candidates) => Promise<string | undefined>,
  ): Promise<void> {
    const { table, column, sandbox, schema } = this.#parts
    // These get their meaning once the next mark is known.
    await sandbox.run(
      `CREATE MACRO ${schema}.may_wait(value) AS true; CREATE VIEW ${schema}.offered AS SELECT NULL::UUID`,
    )
    const [print, condition] = [fingerprint(table.columns, valueOf), `${schema}.may_wait(${valueOf(column)})`]
    this.#dropped = await dropped({ print, condition, offered: `${schema}.offered` })
  }

  /** Works out where the snapshot of this run leaves the cursor, and returns the step that stores it. */
  async planAdvance(session: SqlSession): Promise<() => Promise<void>> {
    const { stored, table } = this.#parts
    const next = { ...this.#start, ...(await this.#nextMark(session)) }
    const waiting = await this.#holdBack(session, next)
    if (waiting && next.isExact) next.floor = waiting.least
    const window = this.#windowOf(next)
    const looksBack = !next.isExact || window.floor <= (next.mark ?? NaN)
    const added = looksBack ? await this.#savePrints(session, window) : undefined
    const parts = new Set(looksBack ? table.parts(window) : [])
    for (const part of waiting?.parts ?? []) parts.delete(part)
    if (waiting) parts.add(waiting.standIn)
    next.parts = [...parts]
    next.prints = [...next.prints, ...(added ? [added.prints] : [])]
      .map((prints) => ({ ...prints, parts: prints.parts.filter((part) => parts.has(part)) }))
      .filter((prints) => prints.parts.length && (prints.greatest ?? Infinity) >= window.floor)
    const file = added && { path: added.prints.path, localFile: added.localFile }
    return async () => (isDeepStrictEqual(next, stored.progress) ? undefined : stored.advance(next, file))
  }

  #windowOf({ floor = -Infinity, isExact }: Progress): Window {
    return { column: this.#parts.column, floor, withNulls: !isExact }
  }

  async #without(earlier: Prints[]): Promise<string> {
    const { lake, sandbox, schema, context } = this.#parts
    const paths = earlier.map(({ path }) => path)
    const files = await retry(context, () => sandbox.borrow((use) => lake.withLocalFiles(paths, use)))
    await this.#takePrints(sandbox, this.#window)
    await sandbox.run(`CREATE TABLE ${schema}.counts AS
      SELECT print, any_value(value) AS value, coalesce(any_value(seen), 0) AS seen FROM ${schema}.prints LEFT JOIN (
        SELECT print, count(*) AS seen FROM read_parquet([${files.map(fileLiteral).join(', ')}], hive_partitioning = false)
        WHERE part IN (SELECT unnest([${[...this.#gone].map(quoteText).join(', ')}])) GROUP BY print
      ) USING (print) GROUP BY print HAVING count(*) > coalesce(any_value(seen), 0)`)
    this.#hasCounts = true
    const [found] = await sandbox.query(`SELECT count(*) AS fresh, count_if(seen > 0) AS copied FROM ${schema}.counts`)
    if (found!.fresh === '0') return `FROM ${schema}.added WHERE false`
    // A fingerprint is dear, and most rows can be ruled out by their time.
    const printed = `(SELECT *, ${this.#print} AS ${PRINT_COLUMN} FROM ${schema}.added AS a
      SEMI JOIN ${schema}.counts AS c ON c.value IS NOT DISTINCT FROM a.${this.#value}) AS r`
    const joined = `SELECT r.* EXCLUDE (${PRINT_COLUMN}) FROM ${printed} JOIN ${schema}.counts AS c ON c.print = r.${PRINT_COLUMN}`
    // Numbering rows holds them all in memory or on disk, so only a row with delivered copies pays for it.
    const copies = `${joined} WHERE c.seen > 0 QUALIFY row_number() OVER (PARTITION BY c.print) > c.seen`
    return `${joined} WHERE c.seen = 0${found!.copied === '0' ? '' : ` UNION ALL ${copies}`}`
  }

  async #takePrints(session: SqlSession, window: Window | undefined): Promise<void> {
    if (this.#hasPrints) return
    const { schema } = this.#parts
    await session.run(`CREATE TABLE ${schema}.prints AS
      SELECT ${PART_COLUMN} AS part, ${this.#print} AS print, ${this.#value} AS value
      FROM ${schema}.added WHERE ${inWindow(window, this.#value)}`)
    this.#hasPrints = true
  }

  /** Takes the rows that wait out of the fingerprints, and files the rest of their parts under a stand-in. */
  async #holdBack(session: SqlSession, next: Progress): Promise<Waiting | undefined> {
    const { column, schema } = this.#parts
    if (!this.#dropped || !this.#added.length) return undefined
    const window = this.#windowOf({ ...next, floor: this.#floorBehind(next.mark ?? -Infinity) })
    await this.#takePrints(session, window)
    const offered = this.#hasCounts ? `${schema}.counts` : `(SELECT *, 0 AS seen FROM ${schema}.prints)`
    await session.run(`CREATE OR REPLACE MACRO ${schema}.may_wait(value) AS ${inWindow(window, 'value')};
      CREATE OR REPLACE VIEW ${schema}.offered AS SELECT print, seen FROM ${offered} WHERE ${schema}.may_wait(value);
      CREATE TABLE ${schema}.waiting AS SELECT p.rowid AS id, part, value FROM ${schema}.prints AS p
      JOIN (SELECT DISTINCT * FROM ${schema}.offered SEMI JOIN (${this.#dropped}) USING (print)) USING (print)
      QUALIFY row_number() OVER (PARTITION BY print) > seen`)
    const groups = await session.query(
      `SELECT part, min(${asNumber(column, 'value')}) AS least FROM ${schema}.waiting GROUP BY part`,
    )
    if (!groups.length) return undefined
    const standIn = randomUUID()
    await session.run(`DELETE FROM ${schema}.prints WHERE rowid IN (SELECT id FROM ${schema}.waiting);
      UPDATE ${schema}.prints SET part = '${standIn}' WHERE part IN (SELECT part FROM ${schema}.waiting)`)
    const least = groups.reduce((lowest, group) => Math.min(lowest, Number(group.least)), Infinity)
    return { parts: groups.map(({ part }) => part!), standIn, least }
  }

  #floorBehind(mark: number): number {
    const { unit, floor = -Infinity } = this.#start
    return Math.max(floor, mark - this.#parts.lookbackMs * PER_MS[unit])
  }

  async #nextMark(session: SqlSession): Promise<Pick<Progress, 'mark' | 'floor'>> {
    const { column, schema, context } = this.#parts
    const { unit, isExact, mark: before = -Infinity } = this.#start
    if (!this.#added.length) return {}
    // One row dated in the future must not carry the mark past all that is still to come.
    const bound = isExact ? '' : `WHERE ${this.#value} <= ${literal(column, context.clock.nowMs() * PER_MS[unit])}`
    const [found] = await session.query(
      `SELECT ${asNumber(column, `max(${this.#value})`)} AS mark FROM ${schema}.added ${bound}`,
    )
    const mark = Math.max(before, Number(found!.mark ?? -Infinity))
    if (mark === -Infinity) return {}
    return { mark, floor: isExact ? mark + 1 : this.#floorBehind(mark) }
  }

  async #savePrints(session: SqlSession, window: Window): Promise<{ prints: Prints; localFile: string } | undefined> {
    const { stored, column, sandbox, schema } = this.#parts
    if (!this.#added.length) return undefined
    await this.#takePrints(session, window)
    const kept = `FROM ${schema}.prints WHERE ${inWindow(window, 'value')}`
    const number = asNumber(column, 'value')
    const groups = await session.query(
      `SELECT part, CASE WHEN count(${number}) = count(*) THEN max(${number}) END AS greatest ${kept} GROUP BY part`,
    )
    if (!groups.length) return undefined
    const localFile = sandbox.newFile()
    await session.run(`COPY (SELECT part, print ${kept}) TO ${quoteText(localFile)} (FORMAT parquet)`)
    const greatest = groups.reduce((most, group) => Math.max(most, Number(group.greatest ?? Infinity)), -Infinity)
    const parts = groups.map(({ part }) => part!)
    return {
      prints: { path: stored.newPrintsPath(), parts, greatest: greatest < Infinity ? greatest : null },
      localFile,
    }
  }
}
