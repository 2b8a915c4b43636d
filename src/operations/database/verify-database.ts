import type { DatabaseSettings } from '../../config/database.js'
import { OWN } from '../../core/column-names.js'
import { SyncError } from '../../core/errors.js'
import type { TableFacts } from '../../core/source.js'
import { nameList } from '../../core/sql.js'
import { qualifiedName } from '../../core/table.js'
import { withDatabase } from '../../database/connect.js'
import { isLiveIn } from '../../modes/rules.js'
import { commitEdit } from '../shared/edits.js'
import type { Baseline } from '../shared/refold.js'
import { countOf, type RowSet, ScratchFolder, shapedAs, unionOf } from '../shared/scratch-sql.js'
import { copyTable } from '../shared/table-rows.js'
import type { TopicTable } from '../shared/topic-table.js'
import type { Example } from '../verify/findings.js'
import { Differences } from './differences.js'
import { type Download, download } from './download.js'
import { OpenDifferences } from './open-differences.js'
import { type TopicOrigin, sourceTableOf } from './origins.js'
import { repairOf } from './repair-rows.js'
import { type ColumnPlan, planColumns, shapedRows } from './source-rows.js'

const MAX_COMMITS = 5
/** So few say nothing of whether a database is the right one. */
const FEW_ROWS = 10

export interface DatabaseComparison {
  /** The source table. */
  source: string
  /** `pending` rows differ, and the topic has a later change of their key. */
  rows: Record<Example['difference'] | 'equal' | 'pending', number>
  examples: Example[]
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

interface SourceRead {
  name: string
  /** The database has another name than the events give, and so may be a copy for testing. */
  isDoubtful: boolean
  plan: ColumnPlan
  downloaded: Download
  fromMicros: number
  untilMicros: number
}

/** The rows that stand for the source's now. In `append` that is each key's last event. */
async function liveRows(table: RowSet, { checkpoint }: Baseline, key: string[]): Promise<RowSet> {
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

/** Downloads the source table, and notes the database's time before and after. */
function readSource(
  origin: TopicOrigin,
  { url, settings }: Request,
  facts: TableFacts,
  folder: ScratchFolder,
): Promise<SourceRead> {
  return withDatabase(url, origin.target.context, async (database) => {
    const server = await database.server()
    const table = await sourceTableOf(origin, database, server, settings)
    const plan = planColumns(facts, table)
    const downloaded = await download(database, table, plan.read, folder)
    const isRenamed = origin.database !== undefined && ![server.database, table.schema].includes(origin.database)
    return {
      name: `${qualifiedName(table)}${isRenamed ? ` in database ${server.database}, though the events say ${origin.database}` : ''}`,
      isDoubtful: isRenamed && !settings.topicPrefix,
      plan,
      downloaded,
      fromMicros: Math.floor(server.nowMicros),
      untilMicros: (await database.server()).nowMicros,
    }
  })
}

/** Waits until the topic has explained every difference, or Debezium has sent all from before the read. */
async function awaitChanges(
  { connector, context: { clock, signal } }: TopicTable,
  open: OpenDifferences,
  lagMs: number,
): Promise<void> {
  if (open.total) await open.explain()
  const untilMs = clock.nowMs() + connector.giveUpAfter
  for (let isBehind = true; open.total && isBehind && clock.nowMs() < untilMs;) {
    await clock.sleep(lagMs, signal)
    isBehind = await open.explain()
  }
}

/** Changes nothing, unless asked to repair. Undefined if nothing has been loaded from the topic. */
export async function verifyAgainstDatabase(
  origin: TopicOrigin,
  request: Request,
): Promise<DatabaseComparison | undefined> {
  const { target } = origin
  const { loader } = target
  const { settings, forbiddenInNames } = loader
  // The checkpoint comes first: whatever either copy has that the other lacks is then in the topic after it.
  const state = await loader.inspectOwn()
  const { checkpoint, columns } = state
  if (!checkpoint?.owner.mode || !columns) return undefined
  const baseline = { checkpoint, columns }
  const facts = { settings, state, forbiddenInNames }

  return ScratchFolder.use(async (folder) => {
    const copies = [readSource(origin, request, facts, folder), copyTable(target, settings, columns, folder)] as const
    // Neither may outlive the folder.
    await Promise.allSettled(copies)
    const [{ name, isDoubtful, plan, downloaded, fromMicros, untilMicros }, copy] = await Promise.all(copies)
    const source = await shapedRows(facts, downloaded, plan, folder)
    const isAppended = checkpoint.owner.mode === 'append'
    const key = isAppended ? plan.primaryKey : checkpoint.owner.key!
    const itsKey = `Its key (${key.join(', ')})`
    if (!key.every((each) => source.columns.some((column) => column.name === each)))
      throw new SyncError('UNSUPPORTED', `${itsKey} is not among the columns of ${name} that can be compared.`)
    const formats = new Map(plan.read.flatMap(({ held, format }) => (held ? [[held.name, format]] : [])))
    const differences = new Differences({ source, table: await liveRows(copy, baseline, key), key, formats })

    const open = await OpenDifferences.find(differences, { target, baseline, folder, readAtMicros: untilMicros })
    if (open.counts.ambiguous)
      throw new SyncError(
        'FAILED',
        `${itsKey} is not unique in ${name}, so rows overwrite each other. Set key to columns that are.`,
      )
    const found = open.total
    const equal = (await countOf(source.relation)) - found + (open.counts.extra ?? 0)
    await awaitChanges(target, open, request.settings.lag)

    const repairs = request.repair && !isAppended
    if (repairs && isDoubtful && open.total - (open.counts.missing ?? 0) > Math.max(equal, FEW_ROWS))
      throw new SyncError(
        'USAGE',
        `Not repaired: most rows differ from ${name}. If that is the right database, set database.topicPrefix.`,
      )
    for (let commits = 0; repairs && !request.dryRun && open.total; commits++) {
      if (commits === MAX_COMMITS)
        throw new SyncError('FAILED', `${loader.name} kept changing, and was not repaired. Try again.`)
      if (await commitEdit(target, baseline, folder, repairOf(open.rows, differences.columns, baseline, fromMicros)))
        break
      await open.explain()
    }
    return {
      source: name,
      rows: { equal, missing: 0, extra: 0, different: 0, duplicate: 0, ...open.counts, pending: found - open.total },
      examples: open.examples,
      lackedColumns: source.lacked,
      uncomparedColumns: plan.uncompared,
      ...(repairs && { repaired: open.total }),
    }
  })
}
