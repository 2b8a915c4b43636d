// A Delta table cannot run SQL. So the rows that a batch can reach are copied into DuckDB, the warehouses' own merge
// plan runs on that copy, and the difference becomes deletion vectors and a new file.
import { type Batch, rowsOf } from '../../core/batch.js'
import { OWN } from '../../core/column-names.js'
import { nameList, quoteName, type SqlSession } from '../../core/sql.js'
import type { Action, AddFile } from '../../delta/actions.js'
import type { DeltaWriter } from '../../delta/delta-writer.js'
import { FILE, FILE_AND_ROW, ROW } from '../../delta/placed-rows.js'
import { hasChangeFeed } from '../../delta/protocol.js'
import { type DeltaField, tableFields } from '../../delta/schema.js'
import type { Snapshot } from '../../delta/snapshot.js'
import { sessionWithinMemory } from '../../duckdb/memory.js'
import type { MergeDialect } from '../../modes/dialect.js'
import { describeMerge, type MergePlan } from '../../modes/merge-plan.js'
import type { Merge } from '../../modes/merge-sql.js'
import { RULES } from '../../modes/rules.js'
import { duckdbDialect } from '../warehouse/duckdb-dialect.js'
import { writeChangeData } from './change-feed.js'
import { asField, fromField, workingType } from './delta-columns.js'
import { withoutRows } from './rewrites.js'
import { STAGED, stageRows } from './staged-rows.js'
import { lookupFields, StoredRows } from './stored-rows.js'

/** Temporary tables: the rows that the batch reaches as they were, and those rows as the plan leaves them. */
const [FOUND, MERGED] = ['found', 'merged']

const DIALECT: MergeDialect = { ...duckdbDialect('temp'), table: () => MERGED, fromStaged: (value) => value }

export interface DeltaMerge {
  writer: DeltaWriter
  snapshot: Snapshot
  batch: Batch
  loadedAtMicros: number
  /** Otherwise a file that loses a row is written again. */
  usesVectors: boolean
}

/** Writes the files that apply a batch to a table that has its columns, and returns the actions that commit them. */
export function mergeIntoDelta(merge: DeltaMerge): Promise<Action[]> {
  return sessionWithinMemory(async (session) => new Merger(session, merge, await stageRows(session, merge.batch)).run())
}

class Merger {
  readonly #session: SqlSession
  readonly #merge: DeltaMerge
  readonly #fields: DeltaField[]
  readonly #plan: MergePlan
  readonly #stored: StoredRows
  /** True of a row of MERGED that the plan added or changed. */
  readonly #isWritten: string

  constructor(session: SqlSession, merge: DeltaMerge, staged: Merge['staged']) {
    const { writer, snapshot, batch, loadedAtMicros } = merge
    this.#session = session
    this.#merge = merge
    this.#fields = tableFields(snapshot)
    this.#plan = describeMerge(DIALECT, { table: { schema: '', name: MERGED }, batch, staged, loadedAtMicros })
    this.#stored = new StoredRows(session, writer, this.#plan.emptiesTable ? [] : [...snapshot.files.values()])
    this.#isWritten = `${quoteName(OWN.loadedAt.name)} IS NOT DISTINCT FROM ${DIALECT.timestamp(loadedAtMicros)}`
  }

  async run(): Promise<Action[]> {
    const { writer, snapshot, batch, usesVectors } = this.#merge
    const { statements, lastInsert, reach, emptiesTable } = this.#plan
    const reachesRows = reach.keys.length + reach.conditions.length > 0
    // The last statement's rows go straight to the new file.
    const written = lastInsert
      ? [this.#asStored(`(${lastInsert.query}) AS r(${nameList(lastInsert.columns)})`, lastInsert.columns)]
      : []
    let gone = new Map<AddFile, Uint32Array>()
    if (reachesRows) {
      await this.#copyReachedRows()
      for (const statement of lastInsert ? statements.slice(0, -1) : statements) await this.#session.run(statement)
      await this.#session.run(`CREATE TEMP TABLE gone AS
        SELECT ${FILE_AND_ROW} FROM ${FOUND} ANTI JOIN (FROM ${MERGED} WHERE NOT (${this.#isWritten})) USING (${FILE_AND_ROW})`)
      gone = await this.#stored.rowsAt('gone')
      written.push(...(await this.#writtenRows()))
    }

    const emptied = emptiesTable ? writer.removals([...snapshot.files.values()], true) : []
    writer.checkWritable(snapshot, { removes: gone.size + emptied.length > 0 })
    const rows = written.join(' UNION ALL ')
    const rowBytes = batch.kind === 'amendment' ? 0 : batch.tally.bytes / Math.max(batch.tally.applied, 1)
    const options = { dataChange: true, rowBytes }
    const added = rows
      ? await writer.write(this.#session, this.#fields, `SELECT * EXCLUDE (${FILE_AND_ROW}) FROM (${rows})`, options)
      : []
    // Where only whole files come and go, readers of the feed need nothing more.
    const changeData = gone.size && hasChangeFeed(snapshot) ? await this.#changeData(rows) : []
    return [...emptied, ...(await withoutRows(writer, snapshot, gone, usesVectors)), ...added, ...changeData]
  }

  /** MERGED has every column, but holds values only in those that the plan names. */
  async #copyReachedRows(): Promise<void> {
    const { reach } = this.#plan
    const lookup = lookupFields(this.#fields, reach)
    const usual = reach.keys.length ? lookupFields(this.#fields, { ...reach, conditions: [] }) : []
    for (const { name } of usual) this.#merge.writer.keyColumns.add(name)
    await this.#stored.find(FOUND, lookup, reach, STAGED)
    const further = this.#fields.filter((field) => reach.columns.has(field.name) && !lookup.includes(field))
    if (further.length) await this.#stored.fetch('further', further, FOUND)
    const join = further.length
      ? `JOIN (SELECT ${further.map(fromField).join(', ')}, ${FILE_AND_ROW} FROM further) USING (${FILE_AND_ROW})`
      : ''
    const definitions = this.#fields.map((field) => `${quoteName(field.name)} ${workingType(field)}`)
    await this.#session.run(`CREATE TEMP TABLE ${MERGED} (${definitions.join(', ')}, ${FILE} INTEGER, ${ROW} BIGINT);
      INSERT INTO ${MERGED} BY NAME FROM ${FOUND} ${join}`)
  }

  /** Queries for the rows that the plan added to MERGED, and for those that it changed there, made whole again. */
  async #writtenRows(): Promise<string[]> {
    const names = this.#fields.map(({ name }) => name)
    const added = this.#asStored(`(FROM ${MERGED} WHERE ${FILE} IS NULL) AS r`, names)
    const changed = `(FROM ${MERGED} WHERE ${FILE} IS NOT NULL AND ${this.#isWritten})`
    const { columns } = this.#plan.reach
    const rest = this.#fields.filter(({ name }) => !columns.has(name))
    await this.#stored.fetch('rest', rest, changed)
    const values = this.#fields.map((field) =>
      rest.includes(field) ? `rest.${quoteName(field.name)}` : asField(`r.${quoteName(field.name)}`, field),
    )
    return [
      added,
      `SELECT ${values.join(', ')}, ${FILE_AND_ROW} FROM rest JOIN ${changed} AS r USING (${FILE_AND_ROW})`,
    ]
  }

  /** A query for new rows `r`, which have these columns, in the table's fields and with an empty PLACE. */
  #asStored(from: string, columns: string[]): string {
    const values = this.#fields.map((field) =>
      asField(columns.includes(field.name) ? `r.${quoteName(field.name)}` : 'NULL', field),
    )
    return `SELECT ${values.join(', ')}, NULL::INTEGER AS ${FILE}, NULL::BIGINT AS ${ROW} FROM ${from}`
  }

  async #changeData(after: string): Promise<Action[]> {
    const { mode = 'append', key } = rowsOf(this.#merge.batch)
    await this.#stored.fetch('replaced', this.#fields, 'gone')
    const identity = RULES[mode].keepsVersions ? [] : key
    return writeChangeData(this.#session, this.#merge.writer, { before: 'FROM replaced', after, identity })
  }
}
