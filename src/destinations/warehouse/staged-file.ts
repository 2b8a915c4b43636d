import { FILLED } from '../../changes/columns/column-buffer.js'
import { type BufferedRows, bufferedRowsOf } from '../../changes/staging/staged-rows.js'
import { type Batch, rowsOf, type TableRows } from '../../core/batch.js'
import { CONTROL_PREFIX, OWN } from '../../core/column-names.js'
import type { Column } from '../../core/column-types.js'
import { quoteName, quoteText, type SqlSession } from '../../core/sql.js'
import { withSession } from '../../duckdb/engine.js'
import { withinMemory } from '../../duckdb/memory.js'
import { parquetFile, rowGroupRows } from '../../duckdb/parquet.js'
import { duckTypeName } from '../../duckdb/types.js'
import { STAGED_NAMES_KEY, stagedName } from '../../modes/dialect.js'
import { controlColumns } from '../../modes/rules.js'
import { fitsScratchParquet, writeScratchParquet } from './scratch-parquet.js'
import type { Dialect, StagedFile } from './warehouse.js'

type Content = Omit<StagedFile, 'loadId' | 'location'>

/** Fabric is known to read Snappy and v1 pages. Large dictionaries and Bloom filters cost a third more time, for nothing. */
const PARQUET_OPTIONS = 'FORMAT parquet, PARQUET_VERSION v1, WRITE_BLOOM_FILTER false'
const COMPACT = 'COMPRESSION snappy, DICTIONARY_SIZE_LIMIT 256'
const PLAIN = 'COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0'

export const isStagedAsText = ({ type: { kind } }: Column): boolean => kind === 'time' || kind === 'uuid'

/** Only forms that Fabric is known to load: timestamps adjusted to UTC, and times and UUIDs as text. */
function parquetType(column: Column): string {
  if (column.type.kind === 'timestamp') return 'TIMESTAMPTZ'
  return isStagedAsText(column) ? 'VARCHAR' : duckTypeName(column.type)
}

/** A merge may lengthen `_rescued`, so it has no size. */
const isSized = ({ name, type: { kind } }: Column): boolean =>
  (kind === 'text' || kind === 'binary') && name !== OWN.rescued.name

/** The batch's own columns, with the length of their longest values. A batch with no rows has no file. */
export function measuredColumns(batch: Batch, file: Content | undefined): Column[] {
  const { columns } = rowsOf(batch)
  const measured =
    file?.columns.slice(0, columns.length) ?? columns.map((each) => (isSized(each) ? { ...each, maxBytes: 0 } : each))
  const fills = (batch.kind === 'changes' && batch.fills) || []
  return measured.map((column) => {
    const fill = column.maxBytes === undefined ? undefined : fills.find(({ name }) => name === column.name)
    return fill ? { ...column, maxBytes: Math.max(column.maxBytes!, Buffer.byteLength(fill.text)) } : column
  })
}

const mayBeNullKey = (name: string, key: string[]): boolean =>
  key.length > 1 && (key.includes(name) || name.startsWith(CONTROL_PREFIX))

/** As `measure` finds them. A merge on parts that are never null can pass over most of its table. */
function nullKeysOf({ rows, order }: BufferedRows, key: string[]): string[] {
  const parts = [...rows.buffers].filter(([name]) => mayBeNullKey(name, key))
  return parts.filter(([, { states }]) => order.some((row) => states[row] !== FILLED)).map(([name]) => name)
}

/** Sizes text and binary columns, and finds the key's range, by which Fabric skips files in a merge. */
async function measure(session: SqlSession, file: string, content: Content, key: string[]): Promise<Content> {
  const figures = content.columns.flatMap((each, index) => {
    const { kind } = each.type
    const column = stagedName(index)
    if (each.name === key[0] && ['smallint', 'int', 'bigint'].includes(kind))
      return [`min(${column}) AS least`, `max(${column}) AS greatest`]
    if (!isSized(each)) return []
    return [`coalesce(max(${kind === 'text' ? 'strlen' : 'octet_length'}(${column})), 0) AS ${column}`]
  })
  const parts = content.columns.flatMap(({ name }, index) =>
    mayBeNullKey(name, key) ? [{ name, staged: stagedName(index) }] : [],
  )
  const nulls = parts.map(({ staged }) => `count(${staged}) < count(*) AS ${staged}_has_null`)
  const [found] = await session.query(
    `SELECT ${['count(*)', ...figures, ...nulls].join(', ')} FROM ${parquetFile(file)}`,
  )
  const nullKeys = parts.filter(({ staged }) => found![`${staged}_has_null`] === 'true').map(({ name }) => name)
  const { least, greatest, ...longest } = found!
  const columns = content.columns.map((column, index) => {
    const bytes = longest[stagedName(index)]
    return bytes === undefined ? column : { ...column, maxBytes: Number(bytes) }
  })
  return { rows: content.rows, columns, nullKeys, ...(least && greatest && { keyRange: [least, greatest] }) }
}

/** A scratch file is neither sent anywhere nor kept, so its size is not worth any time. */
export async function writeStagedFile(
  batch: TableRows,
  dialect: Dialect,
  file: string,
  { isScratch = false } = {},
): Promise<Content> {
  const columns = [...batch.columns, ...controlColumns(batch)]
  const buffered = isScratch && bufferedRowsOf(batch.rows!)
  if (buffered && fitsScratchParquet(buffered, columns))
    return {
      columns,
      rows: await writeScratchParquet(buffered, columns, file),
      nullKeys: nullKeysOf(buffered, batch.key),
    }
  const values = columns.map(
    (column, index) => `CAST(${quoteName(column.name)} AS ${parquetType(column)}) AS ${stagedName(index)}`,
  )
  const names = quoteText(JSON.stringify(columns.map(({ name }) => name)))
  const options = [
    PARQUET_OPTIONS,
    isScratch ? PLAIN : COMPACT,
    `ROW_GROUP_SIZE ${rowGroupRows(batch.rowBytes ?? 0)}`,
    `KV_METADATA { ${STAGED_NAMES_KEY}: ${names} }`,
  ].join(', ')
  const write = async (session: SqlSession): Promise<Content> => {
    const query = `SELECT ${values.join(', ')} FROM (${await batch.rows!(session)})`
    const content = { columns, rows: await session.run(`COPY (${query}) TO ${quoteText(file)} (${options})`) }
    return dialect.capacityFor ? measure(session, file, content, batch.key) : content
  }
  return withinMemory(() => withSession(write))
}
