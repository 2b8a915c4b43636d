import { type ExternalColumn, type Window, ZONED } from '../tables/external-table.js'
import type { CursorPosition } from './cursor-store.js'

/** What a column's values count, if a cursor can follow it. */
export function unitOf({ type }: ExternalColumn): CursorPosition['unit'] | undefined {
  if (/^(DATE|TIMESTAMP(_NS)?)$/.test(type) || type === ZONED) return 'micros'
  return /^(BIGINT|DECIMAL\(\d+,0\))$/.test(type) ? 'millis' : undefined
}

export function literal(column: ExternalColumn, value: number): string {
  if (column.type === ZONED) return `make_timestamptz(${value}::BIGINT)`
  return unitOf(column) === 'micros' ? `make_timestamp(${value}::BIGINT)` : String(value)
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

export function beforeWindow(window: Window, value: string): string {
  const isEarlier = window.floor === -Infinity ? 'false' : `${value} < ${literal(window.column, window.floor)}`
  return window.withNulls ? isEarlier : `(${isEarlier} OR ${value} IS NULL)`
}
