// Which of the database's tables is behind which topic.
import { RowWriter } from '../../changes/columns/row-writer.js'
import { TableLayout } from '../../changes/columns/table-layout.js'
import { withSchemas } from '../../changes/framing.js'
import { EventReader } from '../../changes/order/event-reader.js'
import { SOURCE } from '../../changes/source-info.js'
import type { DatabaseSettings } from '../../config/database.js'
import { SyncError } from '../../core/errors.js'
import { looseName } from '../../core/name-patterns.js'
import { retry } from '../../core/retry.js'
import { routeFor, topicOf, UNROUTED } from '../../core/routes.js'
import type { TableName } from '../../core/table.js'
import type { Server, SourceDatabase, SourceTable } from '../../database/source-database.js'
import { rangesOf, scan, spansFrom } from '../shared/topic-scan.js'
import type { TopicTable } from '../shared/topic-table.js'

/** Enough to get past tombstones and the markers of transactions. */
const LAST_RECORDS = 20
const BY_TABLE = 'source.table'

/** Where a topic's events say that they come from or, if they do not, where its name does. */
export interface TopicOrigin {
  target: TopicTable
  /** Debezium's `topic.prefix`. */
  prefix?: string
  database?: string
  table?: TableName
  /** It holds heartbeats or the like. */
  isNoTable?: boolean
}

async function lastEvent(target: TopicTable): Promise<Partial<TopicOrigin>> {
  const { loader, schemas } = target
  const layout = new TableLayout({ settings: loader.settings, state: {} })
  const reader = new EventReader(loader.settings, new RowWriter(layout, loader.settings.placeholder), schemas)
  const { route } = loader.settings
  const whole = spansFrom(await rangesOf(target))
  const ends = whole.map((span) => ({ ...span, from: Math.max(span.from, span.until - LAST_RECORDS) }))
  // A quiet table's events may lie far back among those of the other routes.
  const spans = route === undefined ? ends : [...ends, ...whole]
  for await (const run of scan(target, spans)) {
    for (let index = run.count - 1; index >= 0; index--) {
      const { kind, source } = await withSchemas(schemas, () => reader.read(run, index))
      if (kind === 'not-a-change' && route === undefined) return { isNoTable: true }
      const [database, name] = [source.text(SOURCE.db), source.table]
      const schema = source.text(SOURCE.schema) ?? database
      if (kind === 'envelope' && schema && name && (route ?? routeFor(name)) === routeFor(name))
        return { prefix: source.text(SOURCE.name), database, table: { schema, name } }
    }
  }
  return {}
}

export async function originOf(target: TopicTable): Promise<TopicOrigin> {
  const { route, routeBy } = target.loader.settings
  if (route === UNROUTED) return { target, isNoTable: true }
  const [prefix, ...parts] = topicOf(target.topic).split('.')
  const byName = parts.length > 1 && { prefix, table: { schema: parts.at(-2)!, name: route ?? parts.at(-1)! } }
  if (route !== undefined && routeBy !== BY_TABLE) return { target, ...byName }
  // A topic that is gone fails its own table later, and no other.
  const exists = (await retry(target.context, () => target.log.topics())).includes(target.topic)
  return { target, ...byName, ...(exists && (await lastEvent(target))) }
}

/** Those that come from this database. Throws if that takes a guess, since a wrong one would make every row differ. */
export function fromDatabase(origins: TopicOrigin[], server: Server, { topicPrefix }: DatabaseSettings): TopicOrigin[] {
  const tables = origins.filter(({ isNoTable }) => !isNoTable)
  const prefixesOf = (some: TopicOrigin[]): string[] => [...new Set(some.flatMap(({ prefix }) => prefix ?? []))]
  const inDatabase = tables.filter(({ database }) => database === server.database)
  const candidates = topicPrefix ? [topicPrefix] : prefixesOf(inDatabase.length ? inDatabase : tables)
  if (candidates.length > 1) {
    const cause = `The topics come from several of Debezium's connectors: ${candidates.join(', ')}.`
    throw new SyncError('USAGE', `${cause} Set database.topicPrefix to the one that captures database.url.`)
  }
  // One connector of SQL Server may capture several databases. In MySQL they are schemas, and one connection reads all.
  const isElsewhere = ({ database, table }: TopicOrigin): boolean =>
    inDatabase.length > 0 && database !== undefined && database !== server.database && database !== table!.schema
  return tables.filter((origin) => (origin.prefix ?? candidates[0]) === candidates[0] && !isElsewhere(origin))
}

/** Throws, with the setting that decides, unless the topic stands for exactly one table of the database. */
export async function sourceTableOf(
  { target: { topic, loader }, table }: TopicOrigin,
  database: SourceDatabase,
  server: Server,
  { sourceTables }: DatabaseSettings,
): Promise<SourceTable> {
  const { route, routeBy } = loader.settings
  if (route !== undefined && routeBy !== BY_TABLE)
    throw new SyncError(
      'UNSUPPORTED',
      `${topic} is routed by ${routeBy}, and only a route by ${BY_TABLE} is a whole table.`,
    )
  const remedy = `Name its table under database.sourceTables, as "${topic}: schema.table".`
  const [, schema, name] = /^([^.]+)\.(.+)$/.exec(Object.hasOwn(sourceTables, topic) ? sourceTables[topic]! : '') ?? []
  if (!name && route === undefined && table && !looseName(topic).endsWith(looseName(table.name)))
    throw new SyncError(
      'USAGE',
      `Topic ${topic} is not named after ${table.name}, so it may hold other tables' rows too. ${remedy}`,
    )
  const wanted = name
    ? { schema: schema!, name }
    : (table ?? { schema: server.defaultSchema, name: route ?? topic.split('.').at(-1)! })
  const found = await database.describe(wanted)
  if (found) return found
  const cause = `The database has no table ${wanted.schema}.${wanted.name} that this user may see, for topic ${topic}.`
  throw new SyncError('FAILED', `${cause} Check database.url and the user's rights. If it was renamed: ${remedy}`)
}
