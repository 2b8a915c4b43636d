import type { AddFile } from './actions.js'
import { type Field, mappingOf, physicalName } from './schema.js'
import type { Snapshot } from './snapshot.js'

/** What the log promises about one column of a file. */
export interface Bounds {
  /** No value is greater. Microseconds since 1970 for a timestamp; `Infinity` if the log does not say. */
  greatest: number
  mayHoldNulls: boolean
}

interface Statistics {
  maxValues?: Record<string, unknown>
  nullCount?: Record<string, unknown>
}

const TIMESTAMP = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d+)?(?:Z|([+-]\d\d):?(\d\d)?)?$/

/** Writers cut a timestamp short, at the millisecond or the second, so the true one may be later by that much. */
function latestMicros(text: string): number {
  const [, day, time, fraction, hours = '+00', minutes = '00'] = TIMESTAMP.exec(text) ?? []
  const ms = Date.parse(`${day}T${time}${fraction?.slice(0, 4) ?? ''}${hours}:${minutes}`)
  return (ms + (fraction ? 1 : 1000)) * 1000 - 1
}

function upperBound(value: unknown, { type }: Field): number {
  if (typeof value !== 'string' && typeof value !== 'number') return Infinity
  const bound = type === 'timestamp' || type === 'timestamp_ntz' ? latestMicros(String(value)) : Number(value)
  return Number.isNaN(bound) ? Infinity : bound
}

function statisticsOf({ stats }: AddFile): Statistics {
  try {
    return (JSON.parse(stats ?? '{}') as Statistics | null) ?? {}
  } catch {
    // Statistics are optional, and some writers put NaN in them.
    return {}
  }
}

/** For a column of numbers or timestamps. */
export function boundsOf(snapshot: Snapshot, field: Field, add: AddFile): Bounds {
  const name = physicalName(field, mappingOf(snapshot))
  if (snapshot.metadata.partitionColumns.includes(field.name)) {
    const value = add.partitionValues[name]
    return { greatest: value ? upperBound(value, field) : -Infinity, mayHoldNulls: !value }
  }
  const { maxValues, nullCount } = statisticsOf(add)
  return { greatest: upperBound(maxValues?.[name], field), mayHoldNulls: nullCount?.[name] !== 0 }
}
