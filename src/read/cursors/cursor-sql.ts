import { shortHash } from '../../core/hash.js'
import { type ExternalColumn, type Window, ZONED } from '../tables/external-table.js'
import type { Progress } from './cursor-store.js'

/** What a column's values count, if a cursor can follow it. */
export function unitOf({ type }: ExternalColumn): Progress['unit'] | undefined {
  if (/^TIMESTAMP(_NS)?$/.test(type) || type === ZONED) return 'micros'
  return /^(BIGINT|DECIMAL\(\d+,0\))$/.test(type) ? 'millis' : undefined
}

export function literal({ type }: ExternalColumn, value: number): string {
  if (type === ZONED) return `make_timestamptz(${value}::BIGINT)`
  return type.startsWith('TIMESTAMP') ? `make_timestamp(${value}::BIGINT)` : String(value)
}

/** Null for an infinite timestamp. */
export function asNumber(column: ExternalColumn, value: string): string {
  return unitOf(column) === 'micros' ? `epoch_us(${value})` : value
}

export function inWindow(window: Window | undefined, value: string): string {
  if (!window) return 'true'
  if (window.floor === -Infinity) return window.withNulls ? 'true' : `${value} IS NOT NULL`
  return `(${value} >= ${literal(window.column, window.floor)}${window.withNulls ? ` OR ${value} IS NULL` : ''})`
}

function asText({ type, printedAs }: ExternalColumn, value: string): string {
  if (printedAs) return `${value}::${printedAs}::VARCHAR`
  if (type === ZONED) return `coalesce(epoch_us(${value})::VARCHAR, ${value}::VARCHAR)`
  if (type === 'VARCHAR') return `strlen(${value}) || ':' || ${value}`
  if (type === 'BLOB') return `base64(${value})`
  return /\]$|^(STRUCT|MAP|UNION)\(|^JSON$/.test(type) ? `md5(${value}::VARCHAR)` : `${value}::VARCHAR`
}

/**
 * Identifies a row by its content. Nulls, column order and the width of numbers leave no trace, so that it outlasts
 * most changes of schema. DuckDB's faster `hash` collides on similar texts, and may change with its version.
 */
export function fingerprint(columns: ExternalColumn[], valueOf: (column: ExternalColumn) => string): string {
  const pieces = columns
    .toSorted((a, b) => (a.id < b.id ? -1 : 1))
    .map((column) => `'|${shortHash(column.id, 5)}' || ${asText(column, valueOf(column))}`)
  return `md5(concat(${pieces.join(', ')}))::UUID`
}
