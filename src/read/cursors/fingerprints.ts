import { shortHash } from '../../core/hash.js'
import { quoteName, quoteText } from '../../core/sql.js'
import { type ExternalColumn, ZONED } from '../tables/external-table.js'

/** Types of up to 64 bits, whose values DuckDB's `hash` mixes well. */
const FIXED_WIDTH =
  /^(BOOLEAN|U?(TINYINT|SMALLINT|INTEGER|BIGINT)|FLOAT|DOUBLE|DATE|TIME|TIMESTAMP[\w ]*|DECIMAL\(1?[0-8],\d+\))$/

function asText({ type, fingerprintedAs }: Omit<ExternalColumn, 'id'>, value: string): string {
  if (fingerprintedAs) return `${value}::${fingerprintedAs}::VARCHAR`
  if (type === ZONED) return `coalesce(epoch_us(${value})::VARCHAR, ${value}::VARCHAR)`
  if (type === 'VARCHAR') return `strlen(${value}) || ':' || ${value}`
  if (type === 'BLOB') return `base64(${value})`
  return /\]$|^(STRUCT|MAP|UNION)\(|^JSON$/.test(type) ? `md5(${value}::VARCHAR)` : `${value}::VARCHAR`
}

/**
 * Identifies a table's row by its content. Nulls, column order and the width of numbers leave no trace, so that it
 * outlasts most changes of schema, and any release of DuckDB.
 */
export function lastingFingerprint(columns: ExternalColumn[]): string {
  const pieces = columns
    .toSorted((a, b) => (a.id < b.id ? -1 : 1))
    .map((column) => `'|${shortHash(column.id, 5)}' || ${asText(column, quoteName(column.name))}`)
  return `md5(concat(${pieces.join(', ')}))::UUID`
}

/** What to give DuckDB's `hash` for a value. Where two values can hash alike, a second view of them tells them apart. */
function hashed(type: string, value: string): string {
  if (FIXED_WIDTH.test(type)) return value
  // The halves of 128 bits cancel out, as in 0 and -1.
  if (/^(U?HUGEINT|DECIMAL\(\d+,\d+\))$/.test(type)) return `${value}, ${value}::DOUBLE`
  // So can changes to every eighth byte of a text, but not when it is also moved by four.
  return `${value}::VARCHAR, '....' || ${value}::VARCHAR`
}

/** Several times faster, for whole results. With other columns, or another `hash` in DuckDB, every row looks new. */
export function quickFingerprint(
  columns: { name: string; type: string }[],
  valueOf: (index: number) => string,
): string {
  const values = columns.map(({ type }, index) => hashed(type, valueOf(index)))
  const shape = quoteText(shortHash(JSON.stringify(columns.map(({ name, type }) => [name, type])), 8))
  return `hash(${shape}, ${values})`
}
