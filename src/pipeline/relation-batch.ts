import { BadRecord } from '../changes/bad-record.js'
import { fitted } from '../changes/columns/fitting.js'
import { widenFor } from '../changes/columns/inference.js'
import { disagreement } from '../changes/columns/joined-field.js'
import { TableLayout } from '../changes/columns/table-layout.js'
import { Numeral } from '../changes/values/value.js'
import { type Consumed, CONTROL, type DeadLetter, emptyTally, type TableRows } from '../core/batch.js'
import { foldName, OWN } from '../core/column-names.js'
import { type Column, type ColumnType, decimalType, isFloat, isNumber, sameType, widen } from '../core/column-types.js'
import { SyncError } from '../core/errors.js'
import { LIMITS } from '../core/limits.js'
import { RESCUED_SEPARATOR, rescuedEntry } from '../core/rescued.js'
import { isShaped, WITHHELD_JSON } from '../core/shaping.js'
import type { TableFacts } from '../core/source.js'
import { quoteName, quoteText } from '../core/sql.js'
import { qualifiedName, type TableSettings } from '../core/table.js'
import { withSession } from '../duckdb/engine.js'
import { duckTypeName, parseDuckType } from '../duckdb/types.js'
import { protect } from '../shaping/protection.js'
import { withFilter } from '../shaping/row-filter.js'
import { checkKey, checkMode } from './fence.js'

export interface RelationColumn {
  /** The source's name for it. */
  name: string
  type: ColumnType
  /** SQL, like all that follows. */
  value: string
  /** What the source had, as text, where `value` may be null for not fitting `type`. */
  original?: string
  /** Every value is known to be one that a table's column of this type holds. */
  isChecked?: boolean
}

/** Rows that any session can read, again and again, until their batch is loaded. */
export interface Relation {
  from: string
  columns: RelationColumn[]
  /** The source's other columns, which were not read because they are excluded. */
  unread?: string[]
  /** Saves a scan where it is known. */
  rowCount?: number
  /** Rises with each row. Of one key's rows, all that share the highest are kept. By default, the order of `from`. */
  order?: string
  /** Fills `_period`. */
  period?: string
  /** In `upsert`: true of a row that only removes its key. */
  removed?: string
  /** In `upsert`: true of the rows that the batch counts as its own. Others are there for their keys' sake. */
  isOwn?: string
  /** Text that tells `lettersFor` where a row with no key came from. Without them its letter holds it as JSON. */
  origin?: string
  lettersFor?(origins: string[], reason: string): Promise<DeadLetter[]>
}

export type RelationRows = TableRows & Omit<Consumed, 'spans'>

/** Dead letters are held in memory until their batch is loaded. */
export const MAX_DEAD_LETTERS = 100_000

const WIDER_TYPES: Record<string, ColumnType> = {
  TINYINT: { kind: 'smallint' },
  UTINYINT: { kind: 'smallint' },
  USMALLINT: { kind: 'int' },
  UINTEGER: { kind: 'bigint' },
  UBIGINT: decimalType(20, 0),
  HUGEINT: decimalType(38, 0),
  UHUGEINT: decimalType(38, 0),
  TIMESTAMP_NS: { kind: 'timestamp' },
}

function columnOf(name: string, duckType: string): RelationColumn {
  const field = quoteName(name)
  const parsed = WIDER_TYPES[duckType] ?? parseDuckType(duckType)
  if (parsed.kind === 'other' || parsed.kind === 'uuid') {
    const isNested = /\]$|^(STRUCT|MAP|UNION)\(/.test(duckType)
    return { name, type: { kind: 'text' }, value: `${isNested ? `to_json(${field})` : field}::VARCHAR` }
  }
  const type: ColumnType = parsed.kind === 'timestamp' ? { kind: 'timestamp' } : parsed
  if (duckTypeName(type) === duckType) return { name, type, value: field }
  return { name, type, value: `TRY_CAST(${field} AS ${duckTypeName(type)})`, original: `${field}::VARCHAR` }
}

/** A table expression as a relation. Nested values become JSON text, and other types the nearest that a table has. */
export async function describeRelation(from: string): Promise<Relation> {
  const rows = await withSession((session) => session.query(`FROM (DESCRIBE SELECT * FROM ${from})`))
  return { from, columns: rows.map((row) => columnOf(row.column_name!, row.column_type!)) }
}

/** Rows that are no change events can be appended or upserted, and nothing else. */
export function relationMode({ mode, key, table }: TableSettings): 'append' | 'upsert' {
  if (mode === 'append' || (!mode && !key)) return 'append'
  if (key && (!mode || mode === 'upsert')) return 'upsert'
  const remedy = mode === 'upsert' ? 'Set its key.' : 'It needs change events: set mode to append or upsert.'
  throw new SyncError('USAGE', `Table ${qualifiedName(table)} cannot be loaded in mode ${mode}. ${remedy}`)
}

export const layoutOf = (target: TableFacts): TableLayout => new TableLayout(target)

function place(layout: TableLayout, { name, type }: RelationColumn): Column {
  const pinned = layout.pinned(name)
  if (pinned?.bytesScale !== undefined)
    throw new SyncError('USAGE', `Column ${name} is set to decimal-base64, which is for change events. Use decimal.`)
  const declared = pinned?.type ?? type
  try {
    const column = layout.columnFor(name, declared)!
    const wider = { ...column, type: layout.typeAfter(name, declared) }
    layout.widen(wider)
    return wider
  } catch (error) {
    if (!(error instanceof BadRecord)) throw error
    throw new SyncError('FAILED', `A table holds at most ${LIMITS.columns} columns. List some under exclude.`)
  }
}

/** A null never changes a type, so a source column that has no value takes its column's. */
async function unlessEmpty(layout: TableLayout, { from }: Relation, source: RelationColumn): Promise<RelationColumn> {
  const held = layout.get(layout.nameFor(source.name))?.type
  if (!held || held.kind === 'other' || source.isChecked || sameType(widen(held, source.type), held)) return source
  const anyValue = `SELECT 1 FROM ${from} AS source_row WHERE ${source.original ?? source.value} IS NOT NULL LIMIT 1`
  const hasValue = (await withSession((session) => session.query(anyValue))).length > 0
  return hasValue ? source : { name: source.name, type: held, value: `NULL::${duckTypeName(held)}` }
}

/** Between floats and long exact numbers, only the values tell whether a column's type holds them. */
async function widenForValues(layout: TableLayout, { from }: Relation, source: RelationColumn): Promise<void> {
  const { name, type, value } = source
  for (;;) {
    const column = place(layout, source)
    const isMixed = isNumber(type) && isNumber(column.type) && isFloat(type) !== isFloat(column.type)
    if (!isMixed || !layout.mayWiden || layout.pinned(name)) return
    const isMisfit = `isfinite(${value}::DOUBLE) AND ${fitted(value, type, column)} IS NULL`
    const [misfit] = await withSession((session) =>
      session.query(`SELECT ${value} AS number FROM ${from} AS source_row WHERE ${isMisfit} LIMIT 1`),
    )
    const wider = misfit && widenFor(column.type, new Numeral(misfit.number!), false)
    if (!wider) return
    layout.widen({ ...column, type: wider })
  }
}

interface Filled {
  source: string
  column: Column
  value: string
  /** JSON for `_rescued`, where the value is null only for not fitting. */
  original?: string
}

function fill(layout: TableLayout, source: RelationColumn): Filled {
  const column = place(layout, source)
  const { name, type, value } = source
  const isSafe =
    source.isChecked && sameType(type, column.type) && column.maxBytes === undefined && !('digits' in column.type)
  const held = isSafe ? value : fitted(value, type, column, layout.pinned(name))
  const original =
    source.original ??
    (held === value ? undefined : fitted(value, type, { name, type: { kind: 'text' }, maxBytes: 2 ** 32 }))
  const { fate, inner } = layout.ruleOf(column.name)
  const json =
    fate === 'kept' && !inner
      ? `to_json(${original})::VARCHAR`
      : `CASE WHEN ${original} IS NOT NULL THEN '${WITHHELD_JSON}' END`
  return { source: name, column, value: held, original: original && json }
}

/** Fills each column once, also where `rename` or `naming` leads several to it. In one row those must not disagree. */
async function fillAll(layout: TableLayout, relation: Relation): Promise<Filled[]> {
  const { columns, from } = relation
  for (const name of relation.unread ?? []) layout.isExcluded(name)
  const wanted = columns.filter(({ name }) => !layout.isExcluded(name))
  layout.separate(wanted.map(({ name }) => name))
  const sources = await Promise.all(wanted.map((source) => unlessEmpty(layout, relation, source)))
  for (const source of sources) await widenForValues(layout, relation, source)
  const all = sources.map((source) => fill(layout, source))
  const filled: Filled[] = []
  for (const name of new Set(all.map(({ column }) => column.name))) {
    const joined = all.filter(({ column }) => column.name === name)
    const [values, originals] = [
      joined.map(({ value }) => `(${value})`),
      joined.flatMap(({ original }) => original ?? []),
    ]
    if (joined.length === 1) {
      filled.push(joined[0]!)
      continue
    }
    const value = `coalesce(${values.join(', ')})`
    const differing = `SELECT 1 FROM ${from} AS source_row WHERE ${values.map((each) => `${each} <> ${value}`).join(' OR ')} LIMIT 1`
    if ((await withSession((session) => session.query(differing))).length)
      throw new SyncError(
        'FAILED',
        `A row cannot be loaded: ${disagreement(
          joined.map(({ source }) => source),
          name,
        )}.`,
      )
    filled.push({ ...joined[0]!, value, original: originals.length ? `coalesce(${originals.join(', ')})` : undefined })
  }
  return filled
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
    await withSession((session) =>
      session.query(`SELECT count(*) FROM ${relation.from} AS source_row WHERE ${matches}`),
    )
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

async function keylessLetters(input: string, relation: Relation, query: string, key: string[]): Promise<DeadLetter[]> {
  const rows = await withSession((session) => session.query(`${query} ORDER BY place LIMIT ${MAX_DEAD_LETTERS + 1}`))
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
  const layout = layoutOf(target)
  const read = await fillAll(layout, source)
  const { relation, filteredOn } = target.settings.where
    ? await filtered(target, layout, source, read)
    : { relation: source, filteredOn: [] }
  const filled = read.filter(({ column }) => layout.ruleOf(column.name).fate !== 'left-out')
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
  const counted = isKnown
    ? { usable: String(relation.rowCount) }
    : (await withSession((session) => session.query(counting)))[0]!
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
  const query = `SELECT * FROM (SELECT ${staged.map(([, sql]) => sql).join(', ')} FROM ${rows})
    AS batch_rows (${staged.map(([{ name }]) => quoteName(name)).join(', ')})`
  const hasRows = !keyValues.includes('NULL') && (tally.applied > 0 || relation.isOwn !== undefined)
  const batch: RelationRows = {
    mode,
    // A key is settled only once its columns are, since the source may spell them otherwise.
    key: key.every((name) => layout.get(name)) ? key : [],
    columns: outputs.map(([column]) => column),
    ...(hasRows && { rows: async () => query }),
    deadLetters,
    tally,
  }
  if (!isShaped(target.settings)) return batch
  const shaped = await protect(batch, layout, target.settings)
  return hasRows ? { ...shaped, sourceColumns: layout.sourceColumns(filteredOn) } : shaped
}
