import type { DatabaseSettings } from '../../config/database.js'
import { OWN } from '../../core/column-names.js'
import { SyncError } from '../../core/errors.js'
import { quoteName, quoteText } from '../../core/sql.js'
import { qualifiedName } from '../../core/table.js'
import { withDatabase } from '../../database/connect.js'
import { isLiveIn } from '../../modes/rules.js'
import { checkOwnership } from '../../pipeline/fence.js'
import { commitEdit } from '../shared/edits.js'
import type { Snapshot } from '../shared/refold.js'
import { countOf, nameList, query, type RowSet, ScratchFolder, shapedAs, unionOf } from '../shared/scratch-sql.js'
import { copyTable } from '../shared/table-rows.js'
import { Differences } from './differences.js'
import { TopicTail } from './later-changes.js'
import { type Origin, sourceTableOf } from './origins.js'
import { repairOf } from './repair-rows.js'
import { download, planColumns, shapedRows } from './source-rows.js'

const EXAMPLES = 5
const MAX_COMMITS = 5

export const DIFFERENCES = ['missing', 'extra', 'different', 'duplicate'] as const
type Difference = (typeof DIFFERENCES)[number]

export interface DatabaseComparison {
  /** The source table. */
  source: string
  /** `pending` rows differ, and the topic has a later change of their key. */
  rows: Record<Difference | 'equal' | 'pending', number>
  examples: { difference: Difference; row: Record<string, string | null>; columns?: string[] }[]
  /** Source columns with values that the table has no column for. */
  lackedColumns: string[]
  /** Of a type whose values cannot be compared. */
  uncomparedColumns: string[]
  /** How many of the differences were mended, or would be. */
  repaired?: number
}

export interface Request {
  url: string
  settings: DatabaseSettings
  repair?: boolean
  dryRun?: boolean
}

/** The rows that stand for the source's now. In `append` that is each key's last event. */
async function liveRows(table: RowSet, { checkpoint }: Snapshot, key: string[]): Promise<RowSet> {
  const { mode } = checkpoint.owner
  const columns = unionOf([OWN.op, OWN.sourceTime, OWN.offset, OWN.deleted, OWN.validTo], table.columns)
  const rows = `(FROM ${shapedAs(table, columns)} WHERE ${isLiveIn(mode!)})`
  if (mode !== 'append') return { relation: rows, columns }
  const kept = `FROM ${rows} WHERE _op IS DISTINCT FROM 't' AND NOT coalesce(_source_ts < (SELECT max(_source_ts) FROM ${rows} WHERE _op = 't'), FALSE)`
  const isLast = `row_number() OVER (PARTITION BY ${nameList(key)} ORDER BY _source_ts DESC NULLS LAST, _offset DESC NULLS LAST) = 1`
  if (key.length) return { relation: `(${kept} QUALIFY ${isLast} AND _op IS DISTINCT FROM 'd')`, columns }
  if (!(await countOf(`(${kept} AND _op IN ('u', 'd'))`))) return { relation: `(${kept})`, columns }
  const cause =
    'It keeps the updates and deletes of a table with no primary key, and those do not say which rows remain.'
  throw new SyncError('UNSUPPORTED', `${cause} Give the source table a key.`)
}

async function summary(
  findings: string,
  key: string[],
): Promise<{ counts: Record<string, number>; examples: DatabaseComparison['examples'] }> {
  const row = `{${key.map((name) => `${quoteText(name)}: ${quoteName(name)}::VARCHAR`).join(', ')}}`
  const example = `to_json({difference: _sync_finding, 'row': ${row}, 'columns': CASE WHEN _sync_finding = 'different' THEN _sync_columns END})`
  const found = await query(
    `SELECT _sync_finding AS finding, count(*) AS n, to_json(min(${example}::VARCHAR, ${EXAMPLES})) AS examples FROM ${findings} GROUP BY 1 ORDER BY 1`,
  )
  return {
    counts: Object.fromEntries(found.map(({ finding, n }) => [finding, Number(n)])),
    examples: found
      .flatMap(({ examples }) => (JSON.parse(examples!) as string[]).map((text) => JSON.parse(text)))
      .map(({ columns, ...rest }) => ({ ...rest, ...(columns && { columns }) })),
  }
}

/** Changes nothing, unless asked to repair. Undefined if nothing has been loaded from the topic. */
export async function verifyAgainstDatabase(origin: Origin, request: Request): Promise<DatabaseComparison | undefined> {
  const { target } = origin
  const { connector, context, loader } = target
  const { settings, forbiddenInNames } = loader
  // The checkpoint comes first: whatever either copy has that the other lacks is then in the topic after it.
  const state = await loader.inspect()
  checkOwnership(state, settings, connector.name)
  const { checkpoint, columns } = state
  if (!checkpoint?.owner.mode || !columns) return undefined
  const [snapshot, facts] = [
    { checkpoint, columns },
    { settings, state, forbiddenInNames },
  ]

  return ScratchFolder.use(async (folder) => {
    const reading = withDatabase(request.url, context, async (database) => {
      const server = await database.server()
      const table = await sourceTableOf(origin, database, server, request.settings)
      const plan = planColumns(facts, table)
      const file = await download(database, table, plan, folder)
      return {
        table,
        plan,
        file,
        fromMicros: Math.floor(server.nowMicros),
        untilMicros: (await database.server()).nowMicros,
      }
    })
    const copying = copyTable(target, settings, columns, folder)
    await Promise.allSettled([reading, copying])
    const [{ table, plan, file, fromMicros, untilMicros }, copy] = await Promise.all([reading, copying])

    const source = await shapedRows(facts, file, plan, folder)
    const isAppended = checkpoint.owner.mode === 'append'
    const key = isAppended ? plan.primaryKey : checkpoint.owner.key!
    const keyColumns = source.columns.filter(({ name }) => key.includes(name))
    if (keyColumns.length < key.length)
      throw new SyncError(
        'UNSUPPORTED',
        `Its key (${key.join(', ')}) is not among the columns of ${qualifiedName(table)} that can be compared.`,
      )
    const formats = new Map(plan.read.flatMap(({ held, format }) => (held ? [[held.name, format]] : [])))
    const differences = new Differences({ source, table: await liveRows(copy, snapshot, key), key, formats })

    const tail = new TopicTail(target, snapshot)
    let findings = key.length ? await differences.find(folder) : `(FROM range(0))`
    let counts: Record<string, number> = key.length ? (await summary(findings, key)).counts : await differences.counts()
    if (counts.ambiguous)
      throw new SyncError(
        'FAILED',
        `Its key (${key.join(', ')}) is not unique in ${qualifiedName(table)}, so rows overwrite each other. Set key to columns that are.`,
      )
    const sum = (): number => Object.values(counts).reduce((a, b) => a + b, 0)
    const [equal, found] = [(await countOf(source.relation)) - sum() + (counts.extra ?? 0), sum()]
    let examples: DatabaseComparison['examples'] = []
    /** Sets aside the differences that new records explain. True if Debezium is still catching up. */
    async function explain(): Promise<boolean> {
      const { keys, touchAll, isBehind } = await tail.read(keyColumns, untilMicros, folder)
      if (touchAll) [counts, examples] = [{}, []]
      else if (key.length) {
        findings = await folder.save(`FROM ${findings} AS f ANTI JOIN ${keys} AS k ON ${differences.sameKey('f', 'k')}`)
        ;({ counts, examples } = await summary(findings, key))
      }
      return isBehind
    }
    if (sum()) await explain()
    for (const untilMs = context.clock.nowMs() + connector.giveUpAfter; sum();) {
      await context.clock.sleep(request.settings.lag, context.signal)
      if (!(await explain()) || context.clock.nowMs() >= untilMs) break
    }

    const repairs = request.repair && !isAppended
    for (let commits = 0; repairs && !request.dryRun && sum(); commits++) {
      if (commits === MAX_COMMITS)
        throw new SyncError('FAILED', `${loader.name} kept changing, and was not repaired. Try again.`)
      if (await commitEdit(target, snapshot, folder, repairOf(findings, differences.columns, snapshot, fromMicros)))
        break
      await explain()
    }
    return {
      source: qualifiedName(table),
      rows: { equal, missing: 0, extra: 0, different: 0, duplicate: 0, ...counts, pending: found - sum() },
      examples,
      lackedColumns: source.lacked,
      uncomparedColumns: plan.uncompared,
      ...(repairs && { repaired: sum() }),
    }
  })
}
