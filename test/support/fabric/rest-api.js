import { Refusal } from './web.js'

const PAGE_SIZE = 2
/** A lakehouse's SQL endpoint has an id of its own. This turns each into the other. */
const endpointOf = (id) => id.replace(/[\da-f]/g, (digit) => (15 - Number.parseInt(digit, 16)).toString(16))

function page(entries, url) {
  const start = Number(url.searchParams.get('continuationToken') ?? 0)
  const value = entries.slice(start, start + PAGE_SIZE).map(({ id, displayName, type }) => ({ id, displayName, type }))
  if (start + PAGE_SIZE >= entries.length) return { json: { value } }
  const [next, continuationToken] = [new URL(url), String(start + PAGE_SIZE)]
  next.searchParams.set('continuationToken', continuationToken)
  return { json: { value, continuationToken, continuationUri: next.href } }
}

/** Fabric's REST API. */
export class RestApi {
  /** The tenant setting that admits service principals. */
  admitsPrincipals = true
  /** COPY INTO fails for a principal that has never called the API. */
  wasCalled = false
  #fabric
  #routes = []

  constructor(fabric) {
    this.#fabric = fabric
    this.route('GET', /^workspaces$/, ({ url }) =>
      page(
        fabric.workspaces.filter(({ role }) => role),
        url,
      ),
    )
    this.route('GET', /^workspaces\/([^/]+)\/items$/, ({ url }, id) =>
      page(
        this.#workspace(id).items.filter(({ type }) => type === (url.searchParams.get('type') ?? type)),
        url,
      ),
    )
    this.route('GET', /^workspaces\/([^/]+)\/warehouses\/([^/]+)$/, (_, workspaceId, id) => {
      const item = this.#item(workspaceId, 'Warehouse', id)
      const properties = { connectionString: fabric.sqlAddress, collationType: item.database.collation }
      return { json: { id, displayName: item.displayName, type: item.type, workspaceId, properties } }
    })
    this.route('GET', /^workspaces\/([^/]+)\/lakehouses\/([^/]+)$/, (_, workspaceId, id) => {
      const { displayName, type, hasSchemas = true } = this.#item(workspaceId, 'Lakehouse', id)
      const sqlEndpointProperties = { id: endpointOf(id), provisioningStatus: 'Success' }
      const properties = { sqlEndpointProperties, ...(hasSchemas && { defaultSchema: 'dbo' }) }
      return { json: { id, displayName, type, workspaceId, properties } }
    })
    this.route('POST', /^workspaces\/([^/]+)\/sqlEndpoints\/([^/]+)\/refreshMetadata$/, (_, workspaceId, id) => {
      const lakehouse = this.#item(workspaceId, 'Lakehouse', endpointOf(id))
      lakehouse.refreshes = (lakehouse.refreshes ?? 0) + 1
      return { json: { value: [] } }
    })
  }

  /**
   * `pattern` matches the path after `/v1/`. `handle` takes `{ method, url, headers, body }` and the pattern's groups,
   * and returns `{ status, headers, json }` or throws a `Refusal`. Token and capacity are checked before it runs.
   */
  route(method, pattern, handle) {
    this.#routes.unshift({ method, pattern, handle })
  }

  handle(request) {
    const { entra, faults } = this.#fabric
    entra.admit(request, 'https://api.fabric.microsoft.com')
    if (!this.admitsPrincipals)
      throw new Refusal(401, 'Unauthorized', 'The caller is not authenticated to access this resource')
    this.wasCalled = true
    const path = request.url.pathname.slice('/v1/'.length)
    if (path !== 'workspaces' && faults.capacity === 'paused') throw new Refusal(404, 'CapacityNotActive')
    for (const { method, pattern, handle } of this.#routes) {
      const groups = method === request.method && pattern.exec(path)
      if (groups) return handle(request, ...groups.slice(1))
    }
    throw new Refusal(404, 'EntityNotFound', 'The requested resource could not be found')
  }

  #item(workspaceId, type, id) {
    const item = this.#workspace(workspaceId).items.find((each) => each.id === id && each.type === type)
    if (!item) throw new Refusal(404, 'ItemNotFound', 'The requested item was not found')
    return item
  }

  #workspace(id) {
    const workspace = this.#fabric.workspaces.find((each) => each.id === id)
    if (!workspace) throw new Refusal(404, 'WorkspaceNotFound', 'The provided workspace was not found')
    if (!workspace.role) throw new Refusal(403, 'InsufficientPrivileges', 'The caller does not have access')
    return workspace
  }
}
