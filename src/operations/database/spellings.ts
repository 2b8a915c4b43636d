import type { Column, ColumnType } from '../../core/column-types.js'
import type { ValueFormat } from '../../database/source-database.js'
import { duckTypeName } from '../../duckdb/types.js'

const holdsDigits = (type: ColumnType): boolean =>
  type.kind === 'decimal' || (type.kind === 'text' && Boolean(type.numeric))

const withoutTrailingZeros = (text: string): string =>
  `regexp_replace(${text}, '(\\.\\d*[1-9])0+\\b|\\.0+\\b', '\\1', 'g')`

/** The type in which equal values are equal, where their texts may not be. */
function parsedAs({ kind }: ColumnType): string | undefined {
  if (kind === 'timestamp') return 'TIMESTAMPTZ'
  if (kind === 'time') return 'TIME'
  return { real: 'FLOAT', double: 'DOUBLE', date: 'DATE', boolean: 'BOOLEAN' }[kind as string]
}

function respelled(text: string, { type, holds }: ValueFormat): string | undefined {
  if (holds === 'map') return `list_sort(map_entries(${text}::JSON::MAP(VARCHAR, VARCHAR)))`
  if (holds === 'json') return minified(text)
  if (!holds)
    return holdsDigits(type) ? withoutTrailingZeros(text) : parsedAs(type) && `CAST(${text} AS ${parsedAs(type)})`
  if (holdsDigits(holds.listOf)) return withoutTrailingZeros(text)
  return parsedAs(holds.listOf) ? `${text}::JSON::VARCHAR[]::${parsedAs(holds.listOf)}[]` : minified(text)
}

/** Without white space, and with 2.0 as 2. DuckDB's JSON functions would round long numbers. */
const minified = (json: string): string =>
  `regexp_replace(${json}, '("(?:[^"\\\\]|\\\\.)*")|\\s+|\\.0+\\b', '\\1', 'g')`

/**
 * SQL for a value in the form in which it is compared, and that form's type. The database and Debezium spell some values
 * differently, and so do Debezium's snapshot and its stream.
 */
export function canonical(
  value: string,
  column: Column,
  format: ValueFormat | undefined,
): { sql: string; type: string } {
  const type = duckTypeName(column.type)
  if (format?.type.kind === 'real' && column.type.kind === 'double')
    return { sql: `TRY_CAST(${value} AS FLOAT)`, type: 'FLOAT' }
  const other = format && column.type.kind === 'text' && respelled(value, format)
  return { sql: other ? `coalesce(TRY((${other})::VARCHAR), ${value})` : value, type }
}
