import { foldName } from '../core/column-names.js'
import { ColumnRules } from '../core/column-rules.js'
import { SyncError } from '../core/errors.js'
import { LIMITS } from '../core/limits.js'
import { inputPattern, snakeCase } from '../core/name-patterns.js'
import { placeholderBytes, UNAVAILABLE_VALUE } from '../core/rescued.js'
import { topicOf, UNROUTED } from '../core/routes.js'
import { DEFAULT_SCHEMA, OWN_SCHEMA, qualifiedName, type TableName, type TableSettings } from '../core/table.js'
import type { Connector } from './connector.js'

/** Fabric meters a warehouse by the minute that it is awake; a folder costs nothing. */
const DEFAULT_EVERY_MS = { fabric: 300_000, embedded: 1000 }

type TableOptions = NonNullable<Connector['tables'][string]>

function fillTemplate(
  template: string,
  topic: string,
  route: string | undefined,
  naming?: TableOptions['naming'],
): string {
  const parts = topic.split('.')
  const values: Record<string, string> = {
    topic: parts.join('_'),
    database: parts.at(-3) ?? parts[0]!,
    schema: parts.at(-2) ?? DEFAULT_SCHEMA,
    // Routes need a table each, also under a template that is meant for all topics.
    table: route !== undefined && !template.includes('{route}') ? route : parts.at(-1)!,
    route: route ?? parts.at(-1)!,
  }
  return template.replace(/\{(topic|database|schema|table|route)\}/g, (_, part: string) =>
    naming ? snakeCase(values[part]!) : values[part]!,
  )
}

export function parseTableName(text: string): TableName {
  const parts = text.split('.')
  const [schema, name] = parts.length === 1 ? [DEFAULT_SCHEMA, text] : parts
  if (/^\[.+\]$|^“.+”$|^‘.+’$/.test(text))
    throw new SyncError('USAGE', `${text} cannot name a table: its brackets or curly quotes would be part of the name.`)
  const isUsable = (part: string): boolean =>
    part.length <= LIMITS.nameLength && /^(?! )[^\p{Cc}/\\]+(?<! )$/u.test(part)
  if (parts.length > 2 || !parts.every(isUsable) || foldName(schema!) === OWN_SCHEMA) {
    const rule = `schema.table, each of 1 to ${LIMITS.nameLength} characters with no slash, outside schema ${OWN_SCHEMA}`
    throw new SyncError('USAGE', `${JSON.stringify(text)} cannot name a table: expected ${rule}. Set the table's name.`)
  }
  return { schema: schema!, name: name! }
}

/** A later setting replaces an earlier one. But what protects values adds up, so that no entry undoes another's. */
function combined(layers: TableOptions[]): TableOptions {
  return layers.reduce((earlier, later) => {
    const both = { ...earlier, ...later }
    for (const list of ['exclude', 'hash'] as const) both[list] &&= [...(earlier[list] ?? []), ...(later[list] ?? [])]
    both.columns &&= { ...earlier.columns, ...later.columns }
    for (const map of ['rename', 'addColumns'] as const) both[map] &&= { ...earlier[map], ...later[map] }
    return both
  }, {})
}

/** The patterns that match, the most specific last. */
function patternsFor({ tablePatterns }: Connector, input: string): string[] {
  const literalLength = (pattern: string): number => pattern.replaceAll('*', '').length
  return Object.keys(tablePatterns)
    .filter((pattern) => inputPattern(pattern).test(input))
    .sort((a, b) => literalLength(a) - literalLength(b))
}

const exactOptions = ({ tables }: Connector, input: string): TableOptions =>
  (Object.hasOwn(tables, input) && tables[input]) || {}

/** What stands under `tables` for this input, without the defaults. */
export const ownOptions = (connector: Connector, input: string): TableOptions =>
  combined([
    ...patternsFor(connector, input).map((key) => connector.tablePatterns[key] ?? {}),
    exactOptions(connector, input),
  ])

const namesIn = ({ include = [], exclude = [], hash = [] }: TableOptions): string[] => [...include, ...exclude, ...hash]

function checkRouting(settings: TableSettings, templates: string[]): void {
  const { input, routeBy } = settings
  if (!templates.some((template) => /\{(route|table)\}/.test(template)))
    throw new SyncError('USAGE', `${input} has routeBy, so its name needs {route}, as in "dbo.{route}".`)
  const field = routeBy!.replace(/^after\./, '')
  const { action } = new ColumnRules({ ...settings, include: undefined }).ruleFor([field])
  if (action !== 'kept')
    throw new SyncError(
      'USAGE',
      `${input} is routed by ${field}, whose values would name tables, so it cannot be excluded or hashed.`,
    )
}

/** Whether the topic fills a table for each route. */
export function isRouted(connector: Connector, topic: string): boolean {
  const { routeBy = 'none' } = { ...connector.tableDefaults, ...ownOptions(connector, topic) }
  return routeBy !== 'none' && connector.source?.type !== 'feed'
}

/** The settings of the table that a route, topic, feed table or sync fills. */
export function tableSettings(connector: Connector, input: string): TableSettings {
  const { batch, destination, tableDefaults } = connector
  const topic = isRouted(connector, topicOf(input)) ? topicOf(input) : input
  const route = topic === input ? undefined : input.slice(topic.length + 1)
  const options = combined([tableDefaults, ...[...new Set([topic, input])].map((each) => ownOptions(connector, each))])
  const nameOfRoute = route ?? (isRouted(connector, topic) ? UNROUTED : undefined)
  const { include, exclude = [], hash = [], where, rename = {}, naming, addColumns = {} } = options
  const ownNames = namesIn(exactOptions(connector, input))
  const settings: TableSettings = {
    input,
    table: parseTableName(fillTemplate(options.name ?? '{table}', topic, nameOfRoute, naming)),
    key: options.key,
    mode: options.mode,
    routeBy: options.routeBy,
    route,
    columns: new Map(Object.entries(options.columns ?? {})),
    include,
    exclude,
    hash,
    where,
    rename,
    naming,
    addColumns: Object.fromEntries(
      Object.entries(addColumns).map(([name, value]) => [name, fillTemplate(value, topic, nameOfRoute)]),
    ),
    sharedNames: namesIn(options).filter((name) => !ownNames.includes(name)),
    readHashKey: connector.readHashKey,
    adopt: options.adopt ?? false,
    onSnapshot: options.onSnapshot ?? 'keep',
    envelope: options.envelope ?? 'auto',
    placeholder: placeholderBytes(options.placeholder ?? UNAVAILABLE_VALUE),
    everyMs: options.every ?? batch.every ?? DEFAULT_EVERY_MS[destination.path ? 'embedded' : 'fabric'],
    maxRecords: options.maxRecords ?? batch.maxRecords,
  }
  const table = qualifiedName(settings.table)
  if (hash.length && !connector.hashKey)
    throw new SyncError(
      'USAGE',
      `${table} hashes ${hash.join(', ')}, which needs a secret. Set hashKey: { env: HASH_KEY }.`,
    )
  if (nameOfRoute && !route) checkRouting(settings, [options.name ?? '{table}', ...Object.values(addColumns)])
  const hidden = settings.key?.find((name) => new ColumnRules(settings).isColumnLeftOut(name))
  if (hidden)
    throw new SyncError(
      'USAGE',
      `Column ${hidden} of ${table} is in key, so include and exclude must keep it. To hide its values, hash it.`,
    )
  return settings
}
