import type { ConnectionPool, config as PoolSettings } from 'mssql'
import { isTransient, type SyncError } from '../../core/errors.js'
import { onceItWorks } from '../../core/once.js'
import { sqlError } from '../../fabric/errors.js'
import type { Fabric } from '../../fabric/fabric.js'
import { SCOPES } from '../../fabric/identity.js'

const SQL_PORT = 1433
const LOGIN_TIMEOUT_MS = 60_000
const STATEMENT_TIMEOUT_MS = 3_600_000
/** Never reached: `batch.concurrentLoads` is the bound, and a load must not time out waiting for a connection. */
const MOST_CONNECTIONS = 256

interface WarehouseItem {
  displayName: string
  properties: { connectionString: string }
}

/** After an update, a pause or a refusal, a session may stay bound to compute that no longer serves it. */
const spoilsSessions = (error: SyncError): boolean => isTransient(error) && error.code !== 'WRITE_CONFLICT'

/** A statement that a pause cuts short may get any error. Only the next one is told why. */
async function diagnose(cause: unknown, pool: ConnectionPool | undefined): Promise<SyncError> {
  const error = sqlError(cause)
  if (error.code !== 'FAILED' || !pool) return error
  const next = await pool
    .request()
    .batch('SELECT 1')
    .then(() => undefined, sqlError)
  return isTransient(next) ? next : error
}

/** Connections to one warehouse, found and opened when first needed. Idle ones close, and none is ever probed. */
export class SqlEndpoint {
  /** The warehouse's name as Fabric spells it, from the first use on. */
  database: string | undefined
  readonly #fabric: Fabric
  readonly #settings: () => Promise<PoolSettings>
  #pool: Promise<ConnectionPool> | undefined

  constructor(fabric: Fabric, workspace: string, warehouse: string) {
    this.#fabric = fabric
    this.#settings = onceItWorks(() => this.#find(workspace, warehouse))
  }

  /** Classifies whatever `work` throws. */
  async use<T>(work: (pool: ConnectionPool) => Promise<T>): Promise<T> {
    const opening = (this.#pool ??= this.#open())
    let pool: ConnectionPool | undefined
    try {
      return await work((pool = await opening))
    } catch (cause) {
      const error = this.#fabric.noted(await diagnose(cause, pool))
      if (this.#pool === opening && (!pool || spoilsSessions(error))) void this.close()
      throw error
    }
  }

  /** Waits for the statements in flight. A later use opens new connections. */
  async close(): Promise<void> {
    const opening = this.#pool
    this.#pool = undefined
    await opening?.then((pool) => pool.close()).catch(() => {})
  }

  async #open(): Promise<ConnectionPool> {
    const [{ default: mssql }, settings] = await Promise.all([import('mssql'), this.#settings()])
    // Whoever was using the connection gets the error too.
    return new mssql.ConnectionPool(settings).on('error', () => {}).connect()
  }

  async #find(workspace: string, warehouse: string): Promise<PoolSettings> {
    const fabric = this.#fabric
    const item = await fabric.describeItem<WarehouseItem>(workspace, 'Warehouse', warehouse)
    const [server, port = SQL_PORT] = (fabric.endpoints.sql ?? item.properties.connectionString).split(/[,:]/)
    this.database = item.displayName
    const settings = {
      server: server!,
      port: Number(port),
      database: item.displayName,
      // Asks for a token at each login, where a fixed one would expire under the pool.
      authentication: { type: 'token-credential', options: { credential: fabric.identity.credential(SCOPES.sql) } },
      connectionTimeout: LOGIN_TIMEOUT_MS,
      requestTimeout: STATEMENT_TIMEOUT_MS,
      // The default would send SELECT 1 before every statement.
      validateConnection: 'socket',
      pool: {
        max: MOST_CONNECTIONS,
        createTimeoutMillis: 2 * LOGIN_TIMEOUT_MS,
        acquireTimeoutMillis: 2 * LOGIN_TIMEOUT_MS,
      },
      // Only null keeps the driver from sending SET XACT_ABORT, which Fabric refuses.
      options: { encrypt: true, appName: 'onelake-sync', abortTransactionOnError: null },
    }
    return settings as unknown as PoolSettings
  }
}
