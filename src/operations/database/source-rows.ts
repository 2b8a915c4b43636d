// A source table's rows as its table should have them.
import { createWriteStream } from 'node:fs'
import { rm } from 'node:fs/promises'
import { fitted } from '../../changes/columns/fitting.js'
import { TableLayout } from '../../changes/columns/table-layout.js'
import { OWN } from '../../core/column-names.js'
import { type Column, type ColumnType, isFloat, isNumber, sameType, widen } from '../../core/column-types.js'
import { messageOf, SyncError } from '../../core/errors.js'
import { protectsValues } from '../../core/shaping.js'
import type { TableFacts } from '../../core/source.js'
import type { Declaration, TimeUnit } from '../../core/table.js'
import type { SourceDatabase, SourceTable, ValueFormat } from '../../database/source-database.js'
import { withSession } from '../../duckdb/engine.js'
import { query } from '../../duckdb/memory.js'
import { fileLiteral } from '../../duckdb/parquet.js'
import { duckTypeName } from '../../duckdb/types.js'
import { relationBatch } from '../../pipeline/relation-batch.js'
import type { RelationColumn } from '../../pipeline/relation.js'
import { erasedCount, withoutErased } from '../../shaping/erased-keys.js'
import { countOf, NO_ROWS, type RowSet, type ScratchFolder, shapedAs } from '../shared/scratch-sql.js'

/** DuckDB's buffers grow with the longest line that it allows, so a longer one is allowed only once it is met. */
const LINE_BYTES = [2 ** 21, 2 ** 24, 2 ** 28]
const FROM_MICROS: Record<TimeUnit, string> = { days: '// 86400000000', millis: '// 1000', micros: '', nanos: '* 1000' }

/** A source column that is read. */
export interface ReadColumn {
  name: string
  format: ValueFormat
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

/** A source table as a local CSV file. */
export interface Download {
  file: string
  rows: number
}

export async function download(
  database: SourceDatabase,
  table: SourceTable,
  { read }: ColumnPlan,
  folder: ScratchFolder,
): Promise<Download> {
  const file = folder.newPath()
  // With this in front, a row of one null is no empty line.
  const values = [{ type: { kind: 'int' }, select: "'0'" } as const, ...read.map(({ format }) => format)]
  return { file, rows: await database.copy(table, values, createWriteStream(file, { highWaterMark: 2 ** 20 })) }
}

function parsed(text: string, type: ColumnType): string {
  if (type.kind === 'text') return text
  if (type.kind === 'binary') return `unhex(${text})`
  const value = `TRY_CAST(${text} AS ${duckTypeName(type)})`
  if (type.kind === 'time') return `nullif(${value}, TIME '24:00:00')`
  return type.kind === 'date' || type.kind === 'timestamp'
    ? `CASE WHEN NOT ends_with(${text}, 'BC') THEN ${value} END`
    : value
}

/** As `v0`, `v1`, … and, where no column of its type could hold a value, its text as `t0`, `t1`, … */
async function typedCopy({ file, rows }: Download, read: ReadColumn[], folder: ScratchFolder): Promise<string> {
  const columns = `{first: 'VARCHAR'${read.map((_, index) => `, c${index}: 'VARCHAR'`).join('')}}`
  // In a step of their own, or each text would be parsed as often as its value is tested.
  const parsedValues = read.map(({ format: { type } }, at) => `${parsed(`c${at}`, type)} AS p${at}`)
  const values = read.map(
    ({ name, format: { type } }, at) =>
      `${fitted(`p${at}`, type, { name, type })} AS v${at}, CASE WHEN v${at} IS NULL THEN c${at} END AS t${at}`,
  )
  for (const [attempt, bytes] of LINE_BYTES.entries()) {
    const lines = `read_csv(${fileLiteral(file)}, columns = ${columns}, auto_detect = false, header = false, delim = ',',
      quote = '"', escape = '"', new_line = '\\n', allow_quoted_nulls = false, hive_partitioning = false,
      max_line_size = ${bytes}, buffer_size = ${2 * bytes}, parallel = ${!attempt})`
    const typed = await folder
      .save(`SELECT ${values.join(', ')} FROM (SELECT *, ${parsedValues.join(', ')} FROM ${lines})`)
      .catch((error: unknown) => {
        // DuckDB's own message would quote the row.
        if (!messageOf(error).includes('CSV')) throw error
      })
    // In parallel it can also drop a long line without a word, and the row would then look deleted.
    if (typed && (await countOf(typed)) === rows) return typed
  }
  throw new SyncError(
    'FAILED',
    'A row of the source table is over 256 MiB, or is not valid UTF-8. List its column under exclude.',
  )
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
  const from = await typedCopy(downloaded, read, folder)
  await rm(downloaded.file)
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
