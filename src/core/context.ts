import { EventEmitter } from 'node:events'
import { type Clock, systemClock } from './clock.js'
import { SyncError } from './errors.js'
import type { SyncEvents } from './events.js'
import { type Log, silentLog } from './log.js'

/** What every part of one command shares. */
export interface Context {
  log: Log
  clock: Clock
  events: EventEmitter<SyncEvents>
  /** Asks for a stop: waits end, and nothing new starts. */
  signal: AbortSignal
  /** How long one step may keep failing before it is given up. */
  patienceMs: number
}

export function createContext(given: Partial<Context> = {}): Context {
  return {
    log: silentLog,
    clock: systemClock,
    events: new EventEmitter(),
    signal: new AbortController().signal,
    patienceMs: Infinity,
    ...given,
  }
}

/** For a step that must end, even where its command waits out any outage. */
export const withPatience = (context: Context, mostMs: number): Context => ({
  ...context,
  patienceMs: Math.min(context.patienceMs, mostMs),
})

/** For work that also ends when its owner closes it. */
export const alsoStoppedBy = (context: Context, signal: AbortSignal): Context => ({
  ...context,
  signal: AbortSignal.any([context.signal, signal]),
})

export function reportStop({ log, events }: Context, table: string, error: SyncError): void {
  log.error({ table, code: error.code }, `Stopped ${table}. ${error.message}`)
  events.emit('stopped', { table, error })
}
