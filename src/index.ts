import type { ConnectorInput } from './config/connector.js'
import { loadConnector, parseConnector } from './config/load.js'
import { readRows, type Row } from './connector/reading.js'
import { run, type RunResult } from './operations/run/run.js'
import { Services } from './connector/services.js'
import { createContext } from './core/context.js'
import type { SyncEvents } from './core/events.js'
import { type Log, silentLog } from './core/log.js'

export type { JsonValue, Row } from './connector/reading.js'
export { type ErrorCode, SyncError } from './core/errors.js'
export type { ConnectorInput, Log, RunResult }

/** The path of a connector file, or its content as an object, in which paths are relative to the working folder. */
export type ConnectorSource = string | ConnectorInput

export interface Options {
  /** Asks for a stop. A run finishes its loads in flight and then resolves. */
  signal?: AbortSignal
  /** A pino logger fits. Without one nothing is logged. */
  log?: Log
}

export interface RunOptions extends Options {
  /** Stop after loading what was there at the start. */
  once?: boolean
  /** Called after each commit. */
  onLoad?: (load: SyncEvents['loaded'][0]) => void
}

async function open(source: ConnectorSource, options: Options, isEndless: boolean): Promise<Services> {
  const { signal = new AbortController().signal, log = silentLog } = options
  const connector = typeof source === 'string' ? await loadConnector(source) : parseConnector(source, process.cwd())
  return new Services(
    connector,
    createContext({ signal, log, patienceMs: isEndless ? Infinity : connector.giveUpAfter }),
  )
}

/** Does what `onelake-sync run` does. A table that stops does not reject: it is listed in the result's `stopped`. */
export async function runConnector(source: ConnectorSource, options: RunOptions = {}): Promise<RunResult> {
  const { once = false, onLoad } = options
  const services = await open(source, options, !once)
  if (onLoad) services.context.events.on('loaded', onLoad)
  return run(services, { once })
}

/**
 * Does what `onelake-sync read` does. `is_new` marks advance only once the loop has taken every row, and never with
 * `preview`.
 */
export async function* readQuery(
  source: ConnectorSource,
  sql: string,
  options: Options & { preview?: boolean } = {},
): AsyncGenerator<Row> {
  yield* readRows(await open(source, options, false), sql, { preview: options.preview })
}
