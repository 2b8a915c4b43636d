import type { Connector } from '../../config/connector.js'
import { tableSettings } from '../../config/table-settings.js'
import { formatCount } from '../../core/wording.js'

const MINUTE_MS = 60_000
const DAY_MINUTES = 1440
/** What Fabric meters for one node of a warehouse while it is awake. */
const NODE_CAPACITY_UNITS = 2.12

const perDay = (everyMs: number): string => formatCount(Math.ceil((DAY_MINUTES * MINUTE_MS) / everyMs))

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
  if (destination.type === 'lakehouse')
    return `${counts}; a lakehouse needs no capacity units for compute, only those of OneLake's reads and writes`
  if (destination.path) return `${counts}; an embedded warehouse needs no capacity units`

  const intervals = [usualMs, ...others.map(({ everyMs }) => everyMs)]
  const hasTick = (startMs: number): boolean =>
    intervals.some((everyMs) => Math.ceil(startMs / everyMs) * everyMs < startMs + MINUTE_MS)
  const awake = Array.from({ length: DAY_MINUTES }, (_, minute) => minute * MINUTE_MS).filter(hasTick).length
  const unitHours = (awake / 60) * NODE_CAPACITY_UNITS
  const cost = `about ${unitHours.toFixed(1)} capacity unit hours a day, or ${(unitHours / 24).toFixed(2)} CU on average (an F2 has 2)`
  const assumptions = `some table changes in every interval, each round of loads ends within its minute on one node of ${NODE_CAPACITY_UNITS} CU, and nothing else wakes it`
  return `${counts}; that wakes the warehouse in ${awake} of the day's ${DAY_MINUTES} minutes (see batch.every): ${cost}, assuming that ${assumptions}`
}
