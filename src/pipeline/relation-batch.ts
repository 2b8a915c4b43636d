import { TableLayout } from '../changes/columns/table-layout.js'
import { type Consumed, CONTROL, type DeadLetter, emptyTally, type TableRows } from '../core/batch.js'
import { foldName, OWN } from '../core/column-names.js'
import type { Column } from '../core/column-types.js'
import { SyncError } from '../core/errors.js'
import { RESCUED_SEPARATOR, rescuedEntry } from '../core/rescued.js'
import { isShaped } from '../core/shaping.js'
import type { TableFacts } from '../core/source.js'
import { nameList, quoteText } from '../core/sql.js'
import { qualifiedName, type TableSettings } from '../core/table.js'
import { query } from '../duckdb/memory.js'
import { protect } from '../shaping/protection.js'
import { withFilter } from '../shaping/row-filter.js'
import { checkKey, checkMode } from './ownership.js'
import { fillAll, type Filled } from './relation-columns.js'
import type { Relation } from './relation.js'

export type RelationRows = TableRows & Omit<Consumed, 'spans'>

/** Dead letters are held in memory until their batch is loaded. */
export const MAX_DEAD_LETTERS = 100_000

/** Rows that are no change events can be appended or upserted, and nothing else. */
export function relationMode({ mode, key, table }: TableSettings): 'append' | 'upsert' {
  if (mode === 'append' || (!mode && !key)) return 'append'
  if (key && (!mode || mode === 'upsert')) return 'upsert'
  const remedy = mode === 'upsert' ? 'Set its key.' : 'It needs change events: set mode to append or upsert.'
  throw new SyncError('USAGE', `Table ${qualifiedName(table)} cannot be loaded in mode ${mode}. ${remedy}`)
}

/** The relation under the table's `where`. A row that does not match removes its key, or in `append` is not there. */
function filtered(
  { settings }: TableFacts,
  layout: TableLayout,
  relation: Relation,
  filled: Filled[],
): Promise<{ relation: Relation; filteredOn: string[] }> {
  return withFilter(settings, async (filter) => {
    const matches = filter.matches(
      (name) => filled.find(({ column }) => column.name === layout.filteredColumn(name))?.value,
    )
    // Whatever `where` cannot answer shows here, where the message is kept free of values.
    await query(`SELECT count(*) FROM ${relation.from} AS source_row WHERE ${matches}`)
    const change =
      relationMode(settings) === 'upsert'
        ? { removed: `(${relation.removed ?? 'FALSE'} OR NOT ${matches})` }
        : { from: `(FROM ${relation.from} AS source_row WHERE ${matches})`, rowCount: undefined }
    return { relation: { ...relation, ...change }, filteredOn: filter.names }
  })
}

function keyOf({ settings, state }: TableFacts, layout: TableLayout, filled: Filled[]): string[] {
  const key = settings.key!.map((name) => {
    const found =
      filled.find(({ source }) => source === name) ?? filled.find(({ source }) => foldName(source) === foldName(name))
    return found?.column.name ?? layout.similar(name) ?? layout.nameFor(name)
  })
  checkKey(state, settings, key)
  return key
}

/** In a key of several columns a null is a value, unless it stands for one that did not fit, or all are null. */
function usableKey(values: string[], filled: Filled[]): string {
  if (values.length < 2) return values.length ? `${values[0]} IS NOT NULL` : 'TRUE'
  if (values.includes('NULL')) return 'FALSE'
  const fitting = filled.flatMap(({ original }, index) =>
    original && values.includes(`v${index}`) ? `r${index} IS NULL` : [],
  )
  return [`(${values.map((value) => `${value} IS NOT NULL`).join(' OR ')})`, ...fitting].join(' AND ')
}

/** Values are `v0`, `v1`, … and, where they did not fit, originals are `r0`, `r1`, … */
function typedRows(relation: Relation, filled: Filled[], extras: Record<string, string>): string {
  const values = filled.flatMap(({ value, original }, index) => [
    `${value} AS v${index}`,
    ...(original ? [`CASE WHEN ${value} IS NULL THEN ${original} END AS r${index}`] : []),
  ])
  const others = Object.entries({ period: relation.period ?? 'NULL', ...extras }).map(
    ([name, sql]) => `${sql} AS ${name}`,
  )
  return `(SELECT ${[...values, ...others].join(', ')} FROM ${relation.from} AS source_row)`
}

function rescuedOf(filled: Filled[]): string {
  const entries = filled
    .flatMap(({ column: { name }, original }, index) => (original ? [{ name, index }] : []))
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map(({ name, index }) => `${quoteText(rescuedEntry(name, ''))} || r${index}`)
  if (!entries.length) return 'NULL::VARCHAR'
  return `'{' || nullif(concat_ws(${quoteText(RESCUED_SEPARATOR)}, ${entries.join(', ')}), '') || '}'`
}

async function keylessLetters(
  input: string,
  relation: Relation,
  keyless: string,
  key: string[],
): Promise<DeadLetter[]> {
  const rows = await query(`${keyless} ORDER BY place LIMIT ${MAX_DEAD_LETTERS + 1}`)
  const reason = `it has no usable key: ${key.join(', ')} is missing, null or does not fit its column`
  if (rows.length > MAX_DEAD_LETTERS)
    throw new SyncError('DEAD_LETTER_FLOOD', `Over ${MAX_DEAD_LETTERS} rows have no ${key.join(', ')}. Check the key.`)
  if (relation.lettersFor)
    return relation.lettersFor(
      rows.map(({ origin }) => origin!),
      reason,
    )
  return rows.map(({ origin, place }) => ({
    topic: input,
    partition: 0,
    offset: Number(place),
    reason,
    key: null,
    value: Buffer.from(origin!),
  }))
}

/**
 * A relation's rows as a batch for the table as it stands, under the rules that change events follow: columns are
 * named, shaped, added and widened alike, a value that does not fit is rescued, and a row with no key is a dead
 * letter. After `fenced`, call it again.
 */
export async function relationBatch(target: TableFacts, source: Relation): Promise<RelationRows> {
  const mode = relationMode(target.settings)
  checkMode(target.state, target.settings, mode)
  const layout = new TableLayout(target)
  const read = await fillAll(layout, source)
  const { relation, filteredOn } = target.settings.where
    ? await filtered(target, layout, source, read)
    : { relation: source, filteredOn: [] }
  const filled = read.filter(({ column }) => layout.ruleOf(column.name).action !== 'left-out')
  const key = mode === 'upsert' ? keyOf(target, layout, filled) : []
  const keyValues = key
    .map((name) => filled.findIndex(({ column }) => column.name === name))
    .map((index) => (index < 0 ? 'NULL' : `v${index}`))
  const hasKey = usableKey(keyValues, filled)
  const steering = { place: relation.order ?? 'row_number() OVER ()', removed: relation.removed ?? 'FALSE' }
  const isOwn = relation.isOwn ?? 'TRUE'

  const counts = filled.flatMap(({ original }, index) =>
    original ? [`count(r${index}) FILTER (${hasKey}) AS r${index}`] : [],
  )
  const counting = `SELECT ${[`count(*) FILTER (${hasKey}) AS usable`, `count(*) FILTER (NOT (${hasKey})) AS keyless`, ...counts].join(', ')}
    FROM ${typedRows(relation, filled, { own: isOwn })} WHERE own`
  const isKnown = relation.rowCount !== undefined && !counts.length && !key.length
  const counted = isKnown ? { usable: String(relation.rowCount) } : (await query(counting))[0]!
  const figure = (name: string): number => Number((counted as Record<string, unknown>)[name] ?? 0)

  const located = typedRows(relation, filled, {
    ...steering,
    own: isOwn,
    origin: relation.origin ?? 'to_json(source_row)',
  })
  const keyless = `SELECT place, origin FROM ${located} WHERE own AND NOT (${hasKey})`
  const deadLetters = figure('keyless') ? await keylessLetters(target.settings.input, relation, keyless, key) : []
  const tally = { ...emptyTally(), applied: figure('usable'), deadLetters: deadLetters.length }
  filled.forEach(({ column }, index) => figure(`r${index}`) && tally.rescued.set(column.name, figure(`r${index}`)))

  const outputs: [Column, string][] = [
    ...filled.map(({ column }, index): [Column, string] => [column, `v${index}`]),
    ...(relation.period ? [[OWN.period, 'period'] satisfies [Column, string]] : []),
    [OWN.rescued, rescuedOf(filled)],
  ]
  // A row that only removes its key brings no other value into the lake.
  const unlessRemoved = ([column, sql]: [Column, string]): [Column, string] =>
    relation.removed && column !== OWN.period && !key.includes(column.name)
      ? [column, `CASE WHEN NOT removed THEN ${sql} END`]
      : [column, sql]
  const staged = key.length ? [...outputs.map(unlessRemoved), [CONTROL.removed, 'removed'] as const] : outputs
  const latest = `WHERE ${hasKey} QUALIFY rank() OVER (PARTITION BY ${keyValues.join(', ')} ORDER BY place DESC) = 1`
  const rows = key.length ? `${typedRows(relation, filled, steering)} ${latest}` : typedRows(relation, filled, {})
  // Users' names come last and alone, so that none can be taken for one of those above.
  const named = `SELECT * FROM (SELECT ${staged.map(([, sql]) => sql).join(', ')} FROM ${rows})
    AS batch_rows (${nameList(staged.map(([{ name }]) => name))})`
  const hasRows = !keyValues.includes('NULL') && (tally.applied > 0 || relation.isOwn !== undefined)
  const batch: RelationRows = {
    mode,
    // A key is settled only once its columns are, since the source may spell them otherwise.
    key: key.every((name) => layout.get(name)) ? key : [],
    columns: outputs.map(([column]) => column),
    ...(hasRows && { rows: async () => named }),
    deadLetters,
    tally,
  }
  if (!isShaped(target.settings)) return batch
  const shaped = await protect(batch, layout, target.settings)
  return hasRows ? { ...shaped, sourceColumns: layout.sourceColumns(filteredOn) } : shaped
}
