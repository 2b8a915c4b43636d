import { isDeepStrictEqual } from 'node:util'
import { DAY_MICROS } from '../../core/clock.js'
import { OWN } from '../../core/column-names.js'
import type { Context } from '../../core/context.js'
import { quoteName, quoteText, type SqlSession } from '../../core/sql.js'
import { parquetFiles } from '../../duckdb/parquet.js'
import { refuse } from '../query/syntax.js'
import type { Sandbox } from '../sandbox.js'
import { type ExternalColumn, type ExternalTable, PART_COLUMN, type Window } from '../tables/external-table.js'
import { type CursorPosition, describeCursor, type FingerprintFile, type StoredCursor } from './cursor-store.js'
import { lastingFingerprint, quickFingerprint } from './fingerprints.js'
import { asNumber, beforeWindow, inWindow, literal, unitOf } from './window.js'

export interface CursorDependencies {
  stored: StoredCursor
  table: ExternalTable
  tableName: string
  column: ExternalColumn
  lookbackMs: number
  sandbox: Sandbox
  context: Context
}

const FINGERPRINT = `${PART_COLUMN}_fingerprint`
const PER_MS = { micros: 1000, millis: 1 }

/** Where the cursor stands, unless it must read everything. Refuses one that follows another column. */
async function positionOf(deps: CursorDependencies, unit: CursorPosition['unit']): Promise<CursorPosition | undefined> {
  const { stored, table, tableName, column, context } = deps
  const { id, position } = stored
  if (position?.by !== 'cursor') return undefined
  if (position.table === tableName && position.version && !(await table.continuesFrom?.(position.version))) {
    const cause = `${tableName} was made anew, or its log no longer reaches back to the last run`
    context.log.warn({ table: tableName }, `${cause}, so ${describeCursor(id)} reads it from the start.`)
    return undefined
  }
  if (position.table === tableName && position.columnId === column.id && position.unit === unit) return position
  return refuse(
    `The ${describeCursor(id)} follows another column: ${position.column} of ${position.table}, in ${position.unit}. Use another name, or run onelake-sync cursors reset.`,
  )
}

/**
 * One run of a query that goes by cursor. The new rows are those that came since the last run, less those that went,
 * counted copy by copy, so that rows which were only moved cancel out. Within the window we know what went by the
 * fingerprints that we kept. Before it, a Delta table's log and its removed files tell.
 */
export class CursorRun {
  readonly #deps: CursorDependencies
  readonly #start: CursorPosition
  /** Absent in the first run, which reads everything. */
  readonly #window: Window | undefined
  readonly #added: string[]
  readonly #gone: Set<string>
  readonly #value: string
  readonly #readable: ExternalColumn[]
  #hasFingerprints = false

  static async begin(deps: CursorDependencies): Promise<CursorRun> {
    const { table, tableName, column } = deps
    const unit =
      unitOf(column) ??
      refuse(
        `is_new needs a timestamp, a date or a bigint of epoch milliseconds, but column ${column.name} is ${column.type}.`,
      )
    const position = await positionOf(deps, unit)
    const isExact = (position?.isExact ?? true) && column.name === OWN.loadedAt.name && (await table.isOurs())
    const followed = { table: tableName, column: column.name, columnId: column.id, unit, isExact }
    return new CursorRun(deps, { by: 'cursor', parts: [], fingerprints: [], ...position, ...followed }, !position)
  }

  private constructor(deps: CursorDependencies, start: CursorPosition, isFirst: boolean) {
    const { table, column } = deps
    this.#deps = deps
    this.#start = start
    this.#window = isFirst ? undefined : this.#windowOf(start)
    const [before, now] = [new Set(start.parts), new Set(table.parts(this.#window))]
    this.#added = [...now].filter((part) => !before.has(part))
    this.#gone = new Set(start.parts.filter((part) => !now.has(part)))
    this.#value = quoteName(column.name)
    this.#readable = table.columns.filter(({ isUnreadable }) => !isUnreadable)
  }

  get isFirst(): boolean {
    return !this.#window
  }

  /** A query for the new rows, with `PART_COLUMN`. It comes before the other methods. */
  async newRows(): Promise<string> {
    const { table, sandbox } = this.#deps
    const rows = await table.rows(this.#added, this.#window)
    await sandbox.run(`CREATE VIEW added AS FROM (${rows}) WHERE ${inWindow(this.#window, this.#value)}`)
    const [late, recent] = [await this.#lateRows(), await this.#recentRows()]
    return late ? `(${late}) UNION ALL (${recent})` : recent
  }

  /** Works out where the snapshot of this run leaves the cursor, and returns the step that stores it. */
  async planAdvance(session: SqlSession): Promise<() => Promise<void>> {
    const { stored, table } = this.#deps
    const next = {
      ...this.#start,
      ...(await this.#nextMark(session)),
      ...(table.version && { version: table.version }),
    }
    const window = this.#windowOf(next)
    const added = next.isExact ? undefined : await this.#saveFingerprints(session, window)
    const parts = new Set(next.isExact ? [] : table.parts(window))
    const stillNeeded = (files: FingerprintFile[]): FingerprintFile[] =>
      files
        .map((file) => ({ ...file, parts: file.parts.filter((part) => parts.has(part)) }))
        .filter((file) => file.parts.length && (file.greatest ?? Infinity) >= window.floor)
    return async () => {
      const files = [...next.fingerprints, ...(added ? [{ ...added, path: await stored.upload(added.path) }] : [])]
      const position = { ...next, parts: [...parts], fingerprints: stillNeeded(files) }
      if (!isDeepStrictEqual(position, stored.position)) await stored.advance(position)
    }
  }

  #windowOf({ floor = -Infinity, isExact }: CursorPosition): Window {
    return { column: this.#deps.column, floor, withNulls: !isExact }
  }

  async #recentRows(): Promise<string> {
    const { stored, sandbox } = this.#deps
    const earlier = this.#start.fingerprints.filter(({ parts }) => parts.some((part) => this.#gone.has(part)))
    if (!earlier.length || !this.#added.length) return 'FROM added'
    const paths = earlier.map(({ path }) => path)
    const gone = `SELECT fingerprint FROM ${parquetFiles(await stored.download(paths, sandbox))} AS f(part, fingerprint)
      WHERE part IN (SELECT unnest([${[...this.#gone].map(quoteText).join(', ')}]))`
    await this.#takeFingerprints(sandbox, this.#window)
    return this.#without('added', lastingFingerprint(this.#readable), 'FROM fingerprints', gone)
  }

  async #lateRows(): Promise<string | undefined> {
    const { table, sandbox } = this.#deps
    const { version, isExact } = this.#start
    const changes = version && (await table.changesBefore!(this.#window!, version, isExact))
    if (!changes) return undefined
    const before = (rows: string): string => `FROM (${rows}) WHERE ${beforeWindow(this.#window!, this.#value)}`
    if (!changes.left) return before(changes.arrived)
    await sandbox.run(`CREATE VIEW late AS ${before(changes.arrived)}`)
    const fingerprint = quickFingerprint(this.#readable, (index) => quoteName(this.#readable[index]!.name))
    const of = (rows: string): string => `SELECT ${fingerprint} AS fingerprint, ${this.#value} AS value ${rows}`
    return this.#without('late', fingerprint, of('FROM late'), of(before(changes.left)))
  }

  /** The rows of a view, whose fingerprints and values `came` gives, less one copy for each fingerprint that `went`. */
  async #without(view: string, fingerprint: string, came: string, went: string): Promise<string> {
    const { sandbox } = this.#deps
    const counts = `${view}_counts`
    await sandbox.run(`CREATE TABLE ${counts} AS
      SELECT fingerprint, any_value(value) AS value, count(*) FILTER (went) AS seen
      FROM (SELECT fingerprint, value, false AS went FROM (${came}) UNION ALL SELECT fingerprint, NULL, true FROM (${went}))
      GROUP BY fingerprint HAVING count(*) > 2 * seen`)
    const [found] = await sandbox.query(`SELECT count(*) AS fresh, count_if(seen > 0) AS copied FROM ${counts}`)
    if (found!.fresh === '0') return `FROM ${view} WHERE false`
    // A fingerprint is dear, and most rows can be ruled out by their time.
    const likely = `(SELECT *, ${fingerprint} AS ${FINGERPRINT} FROM ${view} AS a
      SEMI JOIN ${counts} AS c ON c.value IS NOT DISTINCT FROM a.${this.#value}) AS r`
    const joined = `SELECT r.* EXCLUDE (${FINGERPRINT}) FROM ${likely} JOIN ${counts} AS c ON c.fingerprint = r.${FINGERPRINT}`
    // Numbering rows holds them all in memory or on disk, so only a row with delivered copies pays for it.
    const copies = `${joined} WHERE c.seen > 0 QUALIFY row_number() OVER (PARTITION BY c.fingerprint) > c.seen`
    return `${joined} WHERE c.seen = 0${found!.copied === '0' ? '' : ` UNION ALL ${copies}`}`
  }

  async #takeFingerprints(session: SqlSession, window: Window | undefined): Promise<void> {
    if (this.#hasFingerprints) return
    await session.run(`CREATE TABLE fingerprints AS
      SELECT ${PART_COLUMN} AS part, ${lastingFingerprint(this.#readable)} AS fingerprint, ${this.#value} AS value
      FROM added WHERE ${inWindow(window, this.#value)}`)
    this.#hasFingerprints = true
  }

  async #nextMark(session: SqlSession): Promise<Pick<CursorPosition, 'mark' | 'floor'>> {
    const { column, lookbackMs, context } = this.#deps
    const { unit, isExact, mark: before = -Infinity, floor = -Infinity } = this.#start
    if (!this.#added.length) return {}
    // One row dated in the future must not carry the mark past all that is still to come.
    const bound = isExact ? '' : `WHERE ${this.#value} <= ${literal(column, context.clock.nowMs() * PER_MS[unit])}`
    const [found] = await session.query(`SELECT ${asNumber(column, `max(${this.#value})`)} AS mark FROM added ${bound}`)
    const mark = Math.max(before, Number(found!.mark ?? -Infinity))
    if (mark === -Infinity) return {}
    if (isExact) return { mark, floor: mark + 1 }
    const behind = mark - lookbackMs * PER_MS[unit]
    return {
      mark,
      floor: Math.max(floor, column.type === 'DATE' ? Math.floor(behind / DAY_MICROS) * DAY_MICROS : behind),
    }
  }

  /** The file's path is a local one. */
  async #saveFingerprints(session: SqlSession, window: Window): Promise<FingerprintFile | undefined> {
    const { column, sandbox } = this.#deps
    if (!this.#added.length) return undefined
    await this.#takeFingerprints(session, window)
    const kept = `FROM fingerprints WHERE ${inWindow(window, 'value')}`
    const number = asNumber(column, 'value')
    const groups = await session.query(
      `SELECT part, CASE WHEN count(${number}) = count(*) THEN max(${number}) END AS greatest ${kept} GROUP BY part`,
    )
    if (!groups.length) return undefined
    const path = sandbox.newFile()
    await session.run(`COPY (SELECT part, fingerprint ${kept}) TO ${quoteText(path)} (FORMAT parquet)`)
    const greatest = groups.reduce((most, group) => Math.max(most, Number(group.greatest ?? Infinity)), -Infinity)
    return { path, parts: groups.map(({ part }) => part!), greatest: greatest < Infinity ? greatest : null }
  }
}
