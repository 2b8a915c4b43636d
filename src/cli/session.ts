import type { Connector } from '../config/connector.js'
import { loadConnector } from '../config/load.js'
import { Services } from '../connector/services.js'
import { type Context, createContext } from '../core/context.js'
import { SyncError } from '../core/errors.js'
import { EXIT } from './exit-status.js'
import { createLog } from './logger.js'

/** npx passes on a Ctrl-C that the terminal has already sent, so one press can arrive twice. */
const SAME_SIGNAL_MS = 500

interface SessionOptions {
  /** It runs until it is stopped, so it waits out any outage. */
  endless?: boolean
  logLevel?: Parameters<typeof createLog>[0]
}

/** The first SIGINT or SIGTERM asks for a stop. A second, or the timeout, ends the process, which is always safe. */
function stopOnSignals(stop: AbortController, { log }: Context, timeoutMs: number): void {
  const abandon = (): void => {
    log.warn(
      {},
      'Stopping without waiting for the work in flight. Whatever it had not committed is read again next time.',
    )
    process.exit(EXIT.failed)
  }
  let firstAtMs = 0
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.on(signal, () => {
      if (stop.signal.aborted) {
        if (performance.now() - firstAtMs > SAME_SIGNAL_MS) abandon()
        return
      }
      firstAtMs = performance.now()
      log.info({ signal }, 'Stopping')
      stop.abort(new SyncError('FAILED', `Stopped by ${signal}.`))
      setTimeout(abandon, timeoutMs)
    })
  }
}

export async function servicesFor(
  connector: Connector,
  { endless = false, logLevel = 'warn' }: SessionOptions = {},
): Promise<Services> {
  const stop = new AbortController()
  const context = createContext({
    log: createLog(logLevel),
    signal: stop.signal,
    patienceMs: endless ? Infinity : connector.giveUpAfter,
  })
  stopOnSignals(stop, context, connector.stopTimeout)
  // A closed terminal or a log rotation sends it, and Node would die of it.
  process.on('SIGHUP', () => context.log.info({}, 'Ignoring SIGHUP. To use a changed connector file, start again.'))
  return new Services(connector, context)
}

/** What every command that takes a connector file starts with. */
export async function openConnector(file: string, options?: SessionOptions): Promise<Services> {
  return servicesFor(await loadConnector(file), options)
}
