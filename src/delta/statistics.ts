import type { AddFile } from './actions.js'
import { type DeltaField, mappingOf, physicalName } from './schema.js'
import type { Snapshot } from './snapshot.js'

/** What the log promises about one column of a file. */
export interface Bounds {
  /** No value is greater. Microseconds since 1970 for a date or a timestamp; `Infinity` if the log does not say. */
  greatest: number
  /** No value is less; `-Infinity` if the log does not say. */
  least: number
  mayHoldNulls: boolean
}

interface Statistics {
  numRecords?: number
  minValues?: Record<string, unknown>
  maxValues?: Record<string, unknown>
  nullCount?: Record<string, unknown>
}

const TIMESTAMP = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d+)?(?:Z|([+-]\d\d):?(\d\d)?)?$/

/** Writers cut a timestamp short, at the millisecond or the second, so the true one may be later by that much. */
function microsRange(text: string): [number, number] {
  const [, day, time, fraction, hours = '+00', minutes = '00'] = TIMESTAMP.exec(text) ?? []
  const ms = Date.parse(`${day}T${time}${fraction?.slice(0, 4) ?? ''}${hours}:${minutes}`)
  return [ms * 1000, (ms + (fraction ? 1 : 1000)) * 1000 - 1]
}

/** The least and the greatest that a value in the log may stand for. */
function possibleValues(value: unknown, { type }: DeltaField): [number, number] {
  if (typeof value !== 'string' && typeof value !== 'number') return [-Infinity, Infinity]
  const exact = type === 'date' ? Date.parse(`${value}T00:00:00Z`) * 1000 : Number(value)
  const range = type === 'timestamp' || type === 'timestamp_ntz' ? microsRange(String(value)) : [exact, exact]
  return Number.isNaN(range[0]) ? [-Infinity, Infinity] : [range[0]!, range[1]!]
}

function statisticsOf({ stats }: AddFile): Statistics {
  try {
    return (JSON.parse(stats ?? '{}') as Statistics | null) ?? {}
  } catch {
    // Statistics are optional, and some writers put NaN in them.
    return {}
  }
}

/** For a column of numbers, dates or timestamps. */
export function boundsOf(snapshot: Snapshot, field: DeltaField, add: AddFile): Bounds {
  const name = physicalName(field, mappingOf(snapshot))
  if (snapshot.metadata.partitionColumns.includes(field.name)) {
    const value = add.partitionValues[name]
    const [least, greatest] = value ? possibleValues(value, field) : [Infinity, -Infinity]
    return { least, greatest, mayHoldNulls: !value }
  }
  const { minValues, maxValues, nullCount } = statisticsOf(add)
  const [[least], [, greatest]] = [possibleValues(minValues?.[name], field), possibleValues(maxValues?.[name], field)]
  return { least, greatest, mayHoldNulls: nullCount?.[name] !== 0 }
}

/** Those that a deletion vector marks too. */
export const storedRows = (add: AddFile): number | undefined => statisticsOf(add).numRecords

/** Parsing has rounded a long number by less than this. */
const ROUNDING = 2048n

function boundText(value: unknown, direction: 1n | -1n): string | undefined {
  // Some writers cut text in the middle of a character.
  if (typeof value === 'string') return /\p{Cs}/u.test(value) ? undefined : value
  if (!Number.isInteger(value)) return undefined
  return String(BigInt(value as number) + (Number.isSafeInteger(value) ? 0n : direction * ROUNDING))
}

/** What the log promises about a column of integers, times or text, in a table without column mapping. */
export function rangeOf(add: AddFile, column: string): { least?: string; greatest?: string; mayHoldNulls: boolean } {
  const { minValues, maxValues, nullCount } = statisticsOf(add)
  const [least, greatest] = [boundText(minValues?.[column], -1n), boundText(maxValues?.[column], 1n)]
  return { least, greatest, mayHoldNulls: nullCount?.[column] !== 0 }
}

/** Statistics that say that the live rows may no longer reach their bounds. Edited as text, which keeps long numbers. */
export const loosened = (stats: string): string =>
  stats
    .replace(/(,\s*"tightBounds"\s*:\s*\w+)?\s*\}\s*$/, ',"tightBounds":false}')
    .replace(/^\{\s*"tightBounds"\s*:\s*\w+\s*,/, '{')
