import { unescape } from 'node:querystring'
import type { Context } from '../core/context.js'
import { messageOf, SyncError } from '../core/errors.js'
import { guardSecret } from '../core/redaction.js'
import { retry } from '../core/retry.js'
import type { SourceDatabase } from './source-database.js'

/** Each driver loads only when its database is used. */
const DRIVERS = new Map<string, () => Promise<{ connect(url: URL): Promise<SourceDatabase> }>>([
  ['postgres:', () => import('./postgres.js')],
  ['postgresql:', () => import('./postgres.js')],
  ['mysql:', () => import('./mysql.js')],
  ['sqlserver:', () => import('./sql-server.js')],
])

/** A connection that was open and broke, or a read that a replica's recovery or a deadlock cancelled. */
const PASSING = /^(ECONNRESET|EPIPE|PROTOCOL_CONNECTION_LOST|57P0[123]|40001|40P01)$/

function parse(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (!url || !DRIVERS.has(url.protocol)) {
    const form = 'postgres://, mysql:// or sqlserver://, and then user:password@host:port/database'
    throw new SyncError('USAGE', `database.url: expected ${form}. Percent-encode @, /, # and ? in the password.`)
  }
  for (const secret of [url.password, unescape(url.password), url.searchParams.get('password') ?? ''])
    guardSecret(secret)
  return url
}

function explain(error: unknown, remedy: string, action: string): SyncError {
  if (error instanceof SyncError) return error
  const { code = '' } = error as { code?: string }
  const isPassing = PASSING.test(code) || messageOf(error).startsWith('Connection terminated unexpectedly')
  const message = `Cannot ${action} the database: ${(messageOf(error) || code).replace(/\.$/, '')}. ${remedy}`
  return new SyncError(isPassing ? 'UNAVAILABLE' : 'FAILED', message, { cause: error })
}

/** Lends a connection, and does the work again on a new one if it breaks. */
export function withDatabase<T>(
  url: string,
  context: Context,
  work: (database: SourceDatabase) => Promise<T>,
): Promise<T> {
  const { signal } = context
  const address = parse(url)
  return retry(context, async () => {
    const driver = await DRIVERS.get(address.protocol)!()
    const database = await driver.connect(address).catch((error: unknown) => {
      throw explain(error, 'Check database.url and the network.', 'connect to')
    })
    const stop = (): void => void database.close()
    signal.addEventListener('abort', stop)
    try {
      signal.throwIfAborted()
      return await work(database)
    } catch (error) {
      signal.throwIfAborted()
      throw explain(error, 'The user in database.url needs SELECT on every row of the captured tables.', 'read')
    } finally {
      signal.removeEventListener('abort', stop)
      await database.close()
    }
  })
}
