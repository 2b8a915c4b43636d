import type { Connector } from '../../config/connector.js'
import { tableSettings } from '../../config/table-settings.js'

const MINUTE_MS = 60_000
const DAY_MINUTES = 1440

const perDay = (everyMs: number): string => Math.ceil((DAY_MINUTES * MINUTE_MS) / everyMs).toLocaleString('en-US')

/** How often tables that keep changing load, and so how long a Fabric Warehouse is awake and metered. */
export function describeRhythm(connector: Connector): string {
  const { destination, tables } = connector
  const usualMs = tableSettings({ ...connector, tables: {} }, 'any').everyMs
  const others = Object.keys(tables)
    .map((input) => tableSettings(connector, input))
    .filter(({ everyMs }) => everyMs !== usualMs)
  const counts = [
    `${perDay(usualMs)} for each table that keeps changing`,
    ...others.map(({ input, everyMs }) => `${perDay(everyMs)} for ${input}`),
  ].join(', ')
  if (destination.path || destination.type !== 'warehouse') return counts

  const intervals = [usualMs, ...others.map(({ everyMs }) => everyMs)]
  const hasTick = (startMs: number): boolean =>
    intervals.some((everyMs) => Math.ceil(startMs / everyMs) * everyMs < startMs + MINUTE_MS)
  const awake = Array.from({ length: DAY_MINUTES }, (_, minute) => minute * MINUTE_MS).filter(hasTick).length
  return `${counts}; that wakes the warehouse in ${awake} of the day's ${DAY_MINUTES} minutes (see batch.every)`
}
