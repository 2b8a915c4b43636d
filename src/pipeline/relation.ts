// Rows that are no change events, such as a feed's or a sync's, as DuckDB's SQL.
import type { DeadLetter } from '../core/batch.js'
import { type ColumnType, decimalType } from '../core/column-types.js'
import { describeColumns, quoteName } from '../core/sql.js'
import { withSession } from '../duckdb/engine.js'
import { duckTypeName, parseDuckType } from '../duckdb/types.js'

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
  const columns = await withSession((session) => describeColumns(session, from))
  return { from, columns: columns.map(({ name, type }) => columnOf(name, type)) }
}
