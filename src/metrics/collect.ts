import type { Connector } from '../config/connector.js'
import type { Context } from '../core/context.js'
import { type ErrorCode, TRANSIENT } from '../core/errors.js'
import type { Budget } from '../pipeline/budget.js'
import { createInstruments, type Instruments } from './instruments.js'
import type { TableView, Watch } from './watch.js'

const OUTCOMES = { applied: 'applied', skipped: 'skipped', dead_letter: 'deadLetters' } as const
/** Made anew for each scrape, so that the series of a revoked partition or table go. Counters stay. */
const OWNED = [
  'table',
  'state',
  'interval',
  'buffered',
  'lagRecords',
  'lagSeconds',
  'logEndAge',
  'lastLoad',
  'completeThrough',
] as const

function countEvents(metrics: Instruments, { events }: Context): void {
  events.on('loaded', ({ table, tally, loadedAtMs }) => {
    for (const [outcome, field] of Object.entries(OUTCOMES)) metrics.records.inc({ table, outcome }, tally[field])
    metrics.bytes.inc({ table }, tally.bytes)
    metrics.deadLetters.inc({ table }, tally.deadLetters)
    for (const count of tally.rescued.values()) metrics.rescued.inc({ table }, count)
    metrics.batch.observe({ table }, tally.applied + tally.skipped + tally.deadLetters)
    if (tally.oldestChangeMs !== undefined)
      metrics.freshness.observe({ table }, Math.max(0, loadedAtMs - tally.oldestChangeMs) / 1000)
  })
  events.on('timed', ({ table, stage, ms }) => metrics.stage.observe({ table, stage }, ms / 1000))
  events.on('retrying', ({ table = '', error }) => metrics.retries.inc({ table, reason: error.code }))
  events.on('rebalanced', () => metrics.rebalances.inc())
}

function countSyncs(metrics: Instruments, names: string[], { clock, events }: Context): void {
  for (const sync of names) {
    for (const outcome of ['succeeded', 'failed']) metrics.syncRuns.inc({ sync, outcome }, 0)
    metrics.syncRows.inc({ sync }, 0)
  }
  events.on('synced', ({ sync, rows, ms, error }) => {
    metrics.syncRuns.inc({ sync, outcome: error ? 'failed' : 'succeeded' })
    metrics.syncRows.inc({ sync }, rows)
    metrics.syncDuration.observe({ sync }, ms / 1000)
    metrics.syncFailing.set({ sync }, error ? 1 : 0)
    if (!error) metrics.syncSuccess.set({ sync }, clock.nowMs() / 1000)
  })
}

/** `increase()` cannot see the event that creates a series, so each one starts at 0. */
function startCounters(metrics: Instruments, table: string): void {
  for (const outcome of Object.keys(OUTCOMES)) metrics.records.inc({ table, outcome }, 0)
  for (const counter of [metrics.bytes, metrics.deadLetters, metrics.rescued]) counter.inc({ table }, 0)
  for (const reason of TRANSIENT) metrics.retries.inc({ table, reason }, 0)
}

function gaugeTable(metrics: Instruments, view: TableView, nowMs: number): void {
  const { loader, state, reason = '', lags, reportedMs } = view
  const { name: table, settings } = loader
  const topic = settings.input
  metrics.table.set({ table, topic }, 1)
  metrics.state.set({ table, state, reason }, 1)
  metrics.interval.set({ table }, settings.everyMs / 1000)
  metrics.buffered.set({ table }, view.bufferedBytes)
  for (const { partition, records } of lags) metrics.lagRecords.set({ topic, partition }, records)
  if (lags.length) metrics.lagSeconds.set({ table }, Math.max(...lags.map(({ ageMs }) => ageMs)) / 1000)
  // The topic of a stopped table may be gone, which is no outage of the source.
  if (reportedMs !== undefined && state !== 'stopped') metrics.logEndAge.set({ table }, (nowMs - reportedMs) / 1000)
  if (view.completeThroughMicros) metrics.completeThrough.set({ table }, view.completeThroughMicros / 1e6)
  const loadedAtMicros = loader.state.checkpoint?.loadedAtMicros
  if (loadedAtMicros) metrics.lastLoad.set({ table }, loadedAtMicros / 1e6)
}

function gaugeCapacity(metrics: Instruments, reasons: (ErrorCode | undefined)[]): void {
  const paused = reasons.includes('CAPACITY_PAUSED')
  const throttled = !paused && reasons.includes('CAPACITY_THROTTLED')
  for (const [state, isSo] of Object.entries({ active: !paused && !throttled, throttled, paused }))
    metrics.capacity.set({ state }, Number(isSo))
}

/** Starts counting, and returns a function that gives all metrics in Prometheus' text format. */
export function collectMetrics(
  connector: Connector,
  watch: Watch,
  budget: Budget,
  context: Context,
): () => Promise<string> {
  const { instruments: metrics, expose } = createInstruments(connector.name)
  countEvents(metrics, context)
  countSyncs(metrics, Object.keys(connector.syncs), context)
  for (const reason of TRANSIENT) metrics.retries.inc({ table: '', reason }, 0)
  return () => {
    for (const gauge of OWNED) metrics[gauge].reset()
    const tables = watch.tables()
    for (const view of tables) {
      startCounters(metrics, view.loader.name)
      gaugeTable(metrics, view, context.clock.nowMs())
    }
    for (const [table, reason] of watch.refused) metrics.state.set({ table, state: 'stopped', reason }, 1)
    gaugeCapacity(metrics, [watch.outage, ...tables.map(({ reason }) => reason)])
    metrics.instance.set(1)
    metrics.outage.set(Number(watch.outage !== undefined))
    metrics.bufferLimit.set(budget.totalBytes)
    return expose()
  }
}
