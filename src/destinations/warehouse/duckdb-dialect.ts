import { quoteName, quoteText, timestampLiteral } from '../../core/sql.js'
import type { TableName } from '../../core/table.js'
import { isLostIn, widenedValue } from '../../duckdb/conversion.js'
import { duckTypeName } from '../../duckdb/types.js'
import { isStagedAsText } from './staged-file.js'
import type { Dialect } from './warehouse.js'

export function duckdbDialect(catalog: string): Dialect {
  const table = ({ schema, name }: TableName): string => `${catalog}.${quoteName(schema)}.${quoteName(name)}`
  return {
    name: quoteName,
    table,
    text: quoteText,
    boolean: (value) => (value ? 'TRUE' : 'FALSE'),
    timestamp: timestampLiteral,
    literal: (text, { type }) =>
      type.kind === 'binary' ? `from_base64(${quoteText(text)})` : `CAST(${quoteText(text)} AS ${duckTypeName(type)})`,
    micros: (expression) => `epoch_us(${expression})`,
    columnType: ({ type }) => duckTypeName(type),
    fromStaged(expression, column) {
      const { type } = column
      // A cast from TIMESTAMPTZ would consult the calendar for every value.
      if (type.kind === 'timestamp') return `make_timestamp(epoch_us(${expression}))`
      return isStagedAsText(column) ? `CAST(${expression} AS ${duckTypeName(type)})` : expression
    },
    sameKey: (left, right, _, mayBeNull) => `${left} ${mayBeNull ? 'IS NOT DISTINCT FROM' : '='} ${right}`,
    concat: (...parts) => `concat(${parts.join(', ')})`,
    position: (needle, text) => `instr(${text}, ${needle})`,
    length: (text) => `length(${text})`,
    lineBreak: 'chr(10)',
    deleteJoined: (target, staged, condition) =>
      `DELETE FROM ${target} AS t WHERE EXISTS (SELECT 1 FROM ${staged} AS s WHERE ${condition})`,
    updateJoined: (target, assignments, staged, condition) =>
      `UPDATE ${target} AS t SET ${assignments} FROM ${staged} AS s WHERE ${condition}`,
    createSchema: (schema) => `CREATE SCHEMA IF NOT EXISTS ${catalog}.${quoteName(schema)}`,
    createIfMissing: (kind, name, definition) => `CREATE ${kind} IF NOT EXISTS ${table(name)} ${definition}`,
    addColumn: (target, { name, type }) =>
      `ALTER TABLE ${table(target)} ADD COLUMN ${quoteName(name)} ${duckTypeName(type)}`,
    widenColumn: (target, from, { name, type }) => [
      `ALTER TABLE ${table(target)} ALTER COLUMN ${quoteName(name)} TYPE ${duckTypeName(type)} USING ${widenedValue(quoteName(name), from.type, type)}`,
    ],
    isLostIn,
  }
}
