import type { Connector } from '../config/connector.js'
import { type Endpoints, needsVault } from '../config/fabric.js'
import type { SecretReader } from '../config/values.js'
import { DAY_MS } from '../core/clock.js'
import type { Context } from '../core/context.js'
import { SyncError } from '../core/errors.js'
import { getOrAdd, onceItWorks } from '../core/once.js'
import { httpError, type HttpReply, ROLE_REMEDY, type Service } from './errors.js'
import { jsonOf, send } from './http.js'
import { Identity, SCOPES } from './identity.js'

export interface ItemIds {
  workspaceId: string
  itemId: string
}

interface Named {
  id: string
  displayName: string
}

const API: Service = 'the Fabric API'
const GUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i
const NAMES_SHOWN = 20

function pick(candidates: Named[], name: string, what: string): string {
  const exact = candidates.filter(({ displayName }) => displayName === name)
  const found = exact.length
    ? exact
    : candidates.filter(({ displayName }) => displayName.toLowerCase() === name.toLowerCase())
  if (found.length === 1) return found[0]!.id
  if (found.length) throw new SyncError('FAILED', `There is more than one ${what}. Give its GUID instead.`)
  const names = candidates.slice(0, NAMES_SHOWN).map(({ displayName }) => displayName)
  const seen = `${names.join(', ') || 'none'}${candidates.length > NAMES_SHOWN ? ' and more' : ''}`
  throw new SyncError('FORBIDDEN', `This identity sees no ${what}; it sees ${seen}. Check the name. ${ROLE_REMEDY}`)
}

/** The connector's identity, and Fabric's REST API. Methods make one attempt, and throw a classified `SyncError`. */
export class Fabric {
  readonly endpoints: Endpoints
  readonly identity: Identity
  readonly #vaultIdentity: Identity
  readonly #context: Context
  readonly #ids = new Map<string, () => Promise<string>>()
  #calledAtMs = -Infinity

  constructor({ endpoints, identity, vaultIdentity }: Connector, readSecret: SecretReader, context: Context) {
    this.endpoints = endpoints
    this.identity = new Identity(identity, endpoints.authority, readSecret)
    // An identity cannot fetch its own secret.
    const forVault = vaultIdentity ?? (needsVault(identity) ? { type: 'default' } : undefined)
    this.#vaultIdentity = forVault ? new Identity(forVault, endpoints.authority, readSecret) : this.identity
    this.#context = context
  }

  /** An access token for any scope, renewed as needed. */
  async token(scope: string): Promise<string> {
    return (await this.identity.token(scope)).token
  }

  /** Returns the error, having dropped the tokens if it says that one expired. */
  noted(error: SyncError, identity: Identity = this.identity): SyncError {
    if (error.code === 'TOKEN_EXPIRED') identity.forget()
    return error
  }

  async readVaultSecret(secretUrl: string): Promise<string> {
    const url = new URL(secretUrl)
    if (url.protocol !== 'https:' || !/^\/secrets\/[^/]/.test(url.pathname))
      throw new SyncError('USAGE', 'keyVault: expected a URL such as https://VAULT.vault.azure.net/secrets/NAME.')
    url.search = 'api-version=7.4'
    const { token } = await this.#vaultIdentity.token(SCOPES.vault)
    const reply = await send('Key Vault', url, token)
    if (reply.status < 300) return jsonOf<{ value: string }>('Key Vault', reply).value
    throw this.noted(httpError('Key Vault', `read ${secretUrl}`, reply), this.#vaultIdentity)
  }

  findWorkspace(workspace: string): Promise<string> {
    return this.#idOf('workspaces', workspace, `workspace named ${workspace}`)
  }

  /** Resolves names or GUIDs. `type` is Fabric's item type, such as `Notebook`. */
  async findItem(workspace: string, type: string, item: string): Promise<ItemIds> {
    const workspaceId = await this.findWorkspace(workspace)
    const what = `${type.toLowerCase()} named ${item} in workspace ${workspace}`
    return { workspaceId, itemId: await this.#idOf(`workspaces/${workspaceId}/items?type=${type}`, item, what) }
  }

  /** What Fabric says of a warehouse or lakehouse. This also shows that it exists, where a GUID is taken on trust. */
  async describeItem<T>(workspace: string, type: string, item: string): Promise<T> {
    const { workspaceId, itemId } = await this.findItem(workspace, type, item)
    return this.get<T>(`workspaces/${workspaceId}/${type.toLowerCase()}s/${itemId}`)
  }

  /** A successful reply. `path` is relative to `/v1/`, or a URL on the same host that Fabric gave us. */
  async rest(
    path: string,
    { method = 'GET', body }: { method?: 'GET' | 'POST'; body?: unknown } = {},
  ): Promise<HttpReply> {
    // Fabric's links may name a regional host. The token goes only to the one that was configured.
    const { pathname, search } = new URL(path, `${this.endpoints.api}/v1/`)
    const reply = await send(API, `${this.endpoints.api}${pathname}${search}`, await this.token(SCOPES.api), {
      method,
      headers: { 'content-type': 'application/json' },
      body: body === undefined ? undefined : JSON.stringify(body),
    })
    const hasWorked = this.#calledAtMs > -Infinity
    if (reply.status >= 300) throw this.noted(httpError(API, `${method} ${pathname}`, reply, hasWorked))
    this.#calledAtMs = this.#context.clock.nowMs()
    return reply
  }

  async get<T>(path: string): Promise<T> {
    return jsonOf<T>(API, await this.rest(path))
  }

  /** A service principal's COPY INTO stops working 30 days after its last call to the API. SQL logins do not count. */
  async stayKnown(): Promise<void> {
    if (this.#context.clock.nowMs() - this.#calledAtMs >= DAY_MS) await this.get('workspaces')
  }

  async #idOf(listing: string, name: string, what: string): Promise<string> {
    if (GUID.test(name)) return name.toLowerCase()
    const find = async (): Promise<string> => pick(await this.#list(listing), name, what)
    return getOrAdd(this.#ids, `${listing} ${name}`, () => onceItWorks(find))()
  }

  async #list(path: string): Promise<Named[]> {
    const all: Named[] = []
    for (let next: string | null | undefined = path; next;) {
      const page: { value: Named[]; continuationUri?: string | null } = await this.get(next)
      all.push(...page.value)
      next = page.continuationUri
    }
    return all
  }
}
