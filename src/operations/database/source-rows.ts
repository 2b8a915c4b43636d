// A source table's rows as its table should have them.
import { TableLayout } from '../../changes/columns/table-layout.js'
import { OWN } from '../../core/column-names.js'
import { type Column, type ColumnType, isFloat, isNumber, sameType, widen } from '../../core/column-types.js'
import { protectsValues } from '../../core/shaping.js'
import type { TableFacts } from '../../core/source.js'
import type { Declaration, TimeUnit } from '../../core/table.js'
import type { SourceTable } from '../../database/source-database.js'
import { withSession } from '../../duckdb/engine.js'
import { query } from '../../duckdb/memory.js'
import { duckTypeName } from '../../duckdb/types.js'
import { relationBatch } from '../../pipeline/relation-batch.js'
import type { RelationColumn } from '../../pipeline/relation.js'
import { erasedCount, withoutErased } from '../../shaping/erased-keys.js'
import { NO_ROWS, type RowSet, type ScratchFolder, shapedAs } from '../shared/scratch-sql.js'
import type { Download, DownloadedColumn } from './download.js'

const FROM_MICROS: Record<TimeUnit, string> = { days: '// 86400000000', millis: '// 1000', micros: '', nanos: '* 1000' }

export interface ReadColumn extends DownloadedColumn {
  /** The table's, if it has one and keeps the value. */
  held: Column | undefined
}

export interface ColumnPlan {
  read: ReadColumn[]
  /** The table's columns whose type in the source cannot be compared. */
  uncompared: string[]
  /** The table's names for the source's primary key, if it has them all. */
  primaryKey: string[]
}

export interface SourceRows extends RowSet {
  /** Source columns with values that the table has no column for. */
  lacked: string[]
}

const isExact = (type: ColumnType): boolean => isNumber(type) && !isFloat(type)

/** What the table leaves out is not fetched, unless `where` reads it. */
export function planColumns(facts: TableFacts, table: SourceTable): ColumnPlan {
  const layout = new TableLayout(facts)
  layout.separate(table.columns.map(({ name }) => name))
  const heldOf = (name: string): Column | undefined =>
    layout.rules.isLeftOut(name) ? undefined : layout.get(layout.nameFor(name))
  const wanted = table.columns.filter(({ name }) => !layout.isExcluded(name))
  const read = wanted.flatMap(({ name, format, isSet }): ReadColumn[] => {
    const held = heldOf(name)
    if (!format) return held ? [] : [{ name, held, format: { type: { kind: 'int' }, select: isSet } }]
    const isText = format.selectText && held?.type.kind === 'text' && layout.ruleOf(held.name).action !== 'hashed'
    return [{ name, held, format: isText ? { type: held.type, select: format.selectText! } : format }]
  })
  const primaryKey = table.primaryKey.flatMap((name) => heldOf(name)?.name ?? [])
  return {
    read,
    uncompared: wanted.flatMap(({ name, format }) => (format ? [] : (heldOf(name)?.name ?? []))),
    primaryKey: primaryKey.length === table.primaryKey.length ? primaryKey : [],
  }
}

function relationColumn(
  { name, format: { type, unit }, held }: ReadColumn,
  index: number,
  hasMisfits: boolean,
): RelationColumn {
  const value = `v${index}`
  const column = {
    name,
    type,
    value,
    isChecked: true,
    ...(hasMisfits && { original: `coalesce(t${index}, ${value}::VARCHAR)` }),
  }
  if (!held || !isExact(held.type)) return column
  // Without a schema, a table has Debezium's count in place of a date or time, and a bigint for any integer.
  if (unit) return { ...column, type: { kind: 'bigint' }, value: `TRY(epoch_us(${value}) ${FROM_MICROS[unit]})` }
  const isWider = isExact(type) && sameType(widen(type, held.type), held.type)
  return isWider ? { ...column, type: held.type, value: `CAST(${value} AS ${duckTypeName(held.type)})` } : column
}

/** Fits and shapes the downloaded rows as a load would. A column widens only for a number that has outgrown it. */
export async function shapedRows(
  facts: TableFacts,
  downloaded: Download,
  { read }: ColumnPlan,
  folder: ScratchFolder,
): Promise<SourceRows> {
  const from = downloaded.relation
  const { rules } = new TableLayout(facts)
  const counted = read.map(({ held }, at) => `count(t${at}) AS t${at}, ${held ? 0 : `count(v${at})`} AS v${at}`)
  const [counts] = await query(`SELECT ${counted.join(', ')} FROM ${from}`)
  const hasAny = (name: string): boolean => counts![name] !== '0'
  const lacked = read
    .filter(({ name, held }, at) => !held && !rules.isLeftOut(name) && (hasAny(`v${at}`) || hasAny(`t${at}`)))
    .map(({ name }) => name)

  const used = read.map((column, at) => ({ ...column, source: relationColumn(column, at, hasAny(`t${at}`)) }))
  const kept = used.filter(({ name, held }) => held || rules.isFilteredOn(name))
  const pinned = kept.flatMap(({ name, held, source }): [string, Declaration][] =>
    held && !(isExact(held.type) && isExact(source.type)) ? [[name, { type: held.type }]] : [],
  )
  const { checkpoint } = facts.state
  // As rows to append, all are kept, and those that `where` rules out are simply not there.
  const target: TableFacts = {
    ...facts,
    settings: { ...facts.settings, mode: 'append', key: undefined, columns: new Map(pinned) },
    state: { ...facts.state, checkpoint: { ...checkpoint!, owner: { ...checkpoint!.owner, mode: 'append', key: [] } } },
  }
  const shaped = await relationBatch(target, {
    from,
    columns: kept.map(({ source }) => source),
    rowCount: downloaded.rows,
  })
  const batch = withoutErased({ ...shaped, kind: 'changes', spans: [] }, checkpoint, facts.settings)
  const names = new Set([OWN.rescued.name, ...read.flatMap(({ held }) => held?.name ?? [])])
  const columns = batch.columns.filter(({ name }) => names.has(name))
  if (!batch.rows) return { columns, lacked, relation: shapedAs(NO_ROWS, columns) }
  // Hashing is dear, and needs its session. Other rows are quicker to work out again than to store.
  const relation =
    protectsValues(facts.settings) || erasedCount(checkpoint)
      ? await folder.save(batch.rows)
      : `(${await withSession(batch.rows)})`
  return { columns, lacked, relation }
}
