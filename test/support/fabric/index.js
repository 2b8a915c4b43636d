// A stand-in for a Fabric tenant on loopback, which the unmodified clients reach over TLS. It follows Microsoft's
// documentation, and takes the least forgiving reading where that is silent.
import { randomUUID } from 'node:crypto'
import { existsSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { scratch } from '../scratch.js'
import { COLLATIONS, Database } from './database.js'
import { Entra } from './entra.js'
import { Faults } from './faults.js'
import { OneLake } from './onelake.js'
import { RestApi } from './rest-api.js'
import { SqlSession } from './sql-session.js'
import { serveTds } from './tds-server.js'
import { CA_FILE } from './tls.js'
import { SqlError } from './tsql-reader.js'
import { Refusal, serve } from './web.js'

export { COLLATIONS, Refusal }

const COPY_SOURCE = /^https:\/\/onelake\.dfs\.fabric\.microsoft\.com((\/[\da-f-]{36}){2}\/Files\/[\w.=~/-]+)$/
// The Azure clients would send even loopback requests to a proxy that the environment names.
process.env.NO_PROXY = '127.0.0.1,localhost'

const SERVICES = { v1: 'rest', secrets: 'vault' }

class FabricStandIn {
  /** `hook`, `once`, `capacity`, `latencyMs` and `steps`. */
  faults = new Faults()
  entra = new Entra()
  /** `route` adds to it. */
  api = new RestApi(this)
  /** Each is `{ id, displayName, role, items }`. The `role` is `Contributor`, `Viewer` or undefined. */
  workspaces = []
  /** Key Vault's secrets, by name. */
  secrets = new Map()
  /** Each batch or transaction request that the SQL endpoint has received. */
  roundTrips = []
  /** Each error that a statement has ended in. */
  sqlErrors = []
  /** The bytes of files that OneLake has sent and taken. */
  lakeBytes = { read: 0, written: 0 }
  /** How many logins have followed the gateway's redirection. */
  logins = 0
  /** For a child process. */
  env = { NODE_EXTRA_CA_CERTS: CA_FILE }
  #lake = new OneLake(this)
  #servers

  async start(collation) {
    const serviceOf = ({ pathname }) => SERVICES[pathname.split('/')[1]] ?? 'token'
    const [web, dfs, blob, tds] = (this.#servers = await Promise.all([
      serve(this.faults, serviceOf, (request, service) => this.#handle(request, service)),
      serve(
        this.faults,
        () => 'onelake',
        (request) => this.#lake.handleDfs(request),
      ),
      serve(
        this.faults,
        () => 'onelake',
        (request) => this.#lake.handleBlob(request),
      ),
      serveTds(this),
    ]))
    const { tenantId, clientId, clientSecret } = this.entra
    this.sqlAddress = tds.address
    /** The top-level keys of a connector file that reach this tenant. */
    this.access = {
      identity: { type: 'service-principal', tenantId, clientId, clientSecret },
      endpoints: { authority: web.origin, api: web.origin, oneLake: dfs.origin, oneLakeBlob: blob.origin },
    }
    /** `access`, and a destination in `warehouse` and `lakehouse`. */
    this.settings = {
      ...this.access,
      destination: { type: 'warehouse', workspace: 'Analytics', warehouse: 'Sales', lakehouse: 'Staging' },
    }
    this.warehouse = this.addItem('Analytics', 'Warehouse', 'Sales', collation)
    this.lakehouse = this.addItem('Analytics', 'Lakehouse', 'Staging')
    return this
  }

  /** Returns `{ id, workspaceId, displayName, type }`. A lakehouse's files are in its local `folder`. */
  addItem(workspaceName, type, displayName, collation = COLLATIONS.caseSensitive) {
    if (!this.workspaces.some((each) => each.displayName === workspaceName))
      this.workspaces.push({ id: randomUUID(), displayName: workspaceName, role: 'Contributor', items: [] })
    const workspace = this.workspaces.find((each) => each.displayName === workspaceName)
    const item = { id: randomUUID(), workspaceId: workspace.id, displayName, type }
    if (type === 'Lakehouse') {
      item.folder = scratch()
      for (const part of ['Files', 'Tables']) mkdirSync(join(item.folder, part))
    }
    const host = { mayWrite: () => workspace.role === 'Contributor', fileAt: (...source) => this.#fileAt(...source) }
    if (type === 'Warehouse') item.database = new Database(displayName, collation, host)
    workspace.items.push(item)
    return item
  }

  /** Puts a secret in Key Vault, and returns the setting that refers to it. */
  vaultSecret(name, value) {
    this.secrets.set(name, value)
    return { keyVault: `${this.access.endpoints.api}/secrets/${name}` }
  }

  /** Runs T-SQL as an administrator, past all faults. Returns the last result's rows as arrays of text. */
  async sql(batch, { database } = this.warehouse) {
    const [session, errors] = [new SqlSession(database), []]
    let result
    const ignore = () => {}
    await session.run(batch, {
      rows: (_, rows) => (result = rows),
      error: (error) => errors.push(error),
      count: ignore,
      transaction: ignore,
    })
    session.close()
    if (errors.length) throw errors[0]
    return result
  }

  /**
   * Gives a table a filter of row-level security, which shows only the rows where `column` has one of the `values`.
   * As in Fabric it holds for everyone, in SELECT, UPDATE and DELETE, and never in INSERT. Set `isEnabled` on the result.
   */
  filterRows(tableName, column, values, { database } = this.warehouse) {
    const { id } = database.tables.get(database.fold(tableName.replace('.', '/')))
    const policy = { tableId: id, column, values, isEnabled: true }
    database.policies.push(policy)
    return policy
  }

  /** The warehouse's tables, as sorted `schema.name`. */
  tableNames({ database } = this.warehouse) {
    return [...database.tables.values()].map(({ schema, name }) => `${schema}.${name}`).sort()
  }

  close() {
    for (const server of this.#servers) server.close()
  }

  #handle(request, service) {
    if (service !== 'vault') return (service === 'rest' ? this.api : this.entra).handle(request)
    this.entra.admit(request, 'https://vault.azure.net')
    const value = this.secrets.get(request.url.pathname.split('/')[2])
    if (value === undefined) throw new Refusal(404, 'SecretNotFound', 'The secret was not found in this key vault.')
    return { json: { value } }
  }

  #fileAt(url, identity = 'Workspace Identity') {
    if (identity !== 'Workspace Identity') throw new SqlError(13838, `'${identity}' is not supported for OneLake.`)
    const unreadable = new SqlError(
      13822,
      `File '${url}' cannot be opened because it does not exist or access is denied.`,
    )
    try {
      const file = this.#lake.find(COPY_SOURCE.exec(url)[1])
      if (this.api.wasCalled && existsSync(file)) return file
    } catch {
      // Fabric gives every cause the same misleading words.
    }
    throw unreadable
  }
}

/** A tenant with workspace Analytics, warehouse Sales and lakehouse Staging. It never keeps the process alive. */
export const startFabric = ({ collation } = {}) => new FabricStandIn().start(collation)
