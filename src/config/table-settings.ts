import { foldName } from '../core/column-names.js'
import { SyncError } from '../core/errors.js'
import { LIMITS } from '../core/limits.js'
import { UNAVAILABLE_VALUE } from '../core/rescued.js'
import { DEFAULT_SCHEMA, OWN_SCHEMA, qualifiedName, type TableName, type TableSettings } from '../core/table.js'
import type { Connector } from './connector.js'

/** Fabric meters a warehouse by the minute that it is awake; a folder costs nothing. */
const DEFAULT_EVERY_MS = { fabric: 300_000, embedded: 1000 }

function fillTemplate(template: string, topic: string): string {
  const parts = topic.split('.')
  const values: Record<string, string> = {
    topic: parts.join('_'),
    database: parts.at(-3) ?? parts[0]!,
    schema: parts.at(-2) ?? DEFAULT_SCHEMA,
    table: parts.at(-1)!,
  }
  return template.replace(/\{(\w+)\}/g, (_, part: string) => values[part]!)
}

function placeholderBytes(setting: string): Buffer {
  return setting.startsWith('hex:') ? Buffer.from(setting.slice(4), 'hex') : Buffer.from(setting)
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

/** What stands under `tables` for this input, without the defaults. */
export const ownOptions = ({ tables }: Connector, input: string): NonNullable<Connector['tables'][string]> =>
  (Object.hasOwn(tables, input) && tables[input]) || {}

/** The settings of the table that a topic, feed table or sync fills. */
export function tableSettings(connector: Connector, input: string): TableSettings {
  const { batch, destination, tableDefaults: defaults } = connector
  const own = ownOptions(connector, input)
  const options = { ...defaults, ...own }
  const settings: TableSettings = {
    input,
    table: parseTableName(own.name ?? fillTemplate(defaults.name ?? '{table}', input)),
    key: options.key,
    mode: options.mode,
    columns: new Map(Object.entries({ ...defaults.columns, ...own.columns })),
    exclude: [...(defaults.exclude ?? []), ...(own.exclude ?? [])],
    adopt: options.adopt ?? false,
    onSnapshot: options.onSnapshot ?? 'keep',
    placeholder: placeholderBytes(options.placeholder ?? UNAVAILABLE_VALUE),
    everyMs: options.every ?? batch.every ?? DEFAULT_EVERY_MS[destination.path ? 'embedded' : 'fabric'],
    maxRecords: options.maxRecords ?? batch.maxRecords,
  }
  const hidden = settings.key?.find((name) => settings.exclude.map(foldName).includes(foldName(name)))
  if (hidden)
    throw new SyncError(
      'USAGE',
      `Column ${hidden} of ${qualifiedName(settings.table)} is both in key and in exclude. Remove it from one.`,
    )
  return settings
}
