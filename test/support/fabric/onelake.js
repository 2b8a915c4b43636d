import { appendFileSync, closeSync, existsSync, mkdirSync, openSync, readdirSync, readSync } from 'node:fs'
import { renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { Refusal } from './web.js'

const PAGE_SIZE = 50
const notFound = (code = 'PathNotFound') => new Refusal(404, code, 'The specified path does not exist.')
const wrongHost = () => new Refusal(400, 'IncorrectEndpointError', 'The operation is not supported on this endpoint.')

function put(file, content) {
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(file, content)
}

/** OneLake's DFS and Blob APIs, over each lakehouse's `folder`. Requests are atomic, since nothing here awaits. */
export class OneLake {
  #fabric
  /** By file: what was appended and not yet flushed, by position. */
  #appended = new Map()

  constructor(fabric) {
    this.#fabric = fabric
  }

  /** The local file for `/{workspace GUID}/{item GUID}/path`. */
  find(fullPath, { toWrite = false } = {}) {
    const [, workspaceId, itemId, ...steps] = fullPath.split('/').filter((step, index) => step || !index)
    const workspace = this.#fabric.workspaces.find(({ id }) => id === workspaceId)
    if (!workspace) throw notFound('WorkspaceNotFound')
    if (workspace.role !== 'Contributor') throw new Refusal(403, 'Forbidden', 'User is not authorized.')
    const item = workspace.items.find(({ id, folder }) => id === itemId && folder)
    if (!item) throw notFound('ArtifactNotFound')
    if (steps.includes('..') || (toWrite && (steps.length < 2 || !['Files', 'Tables'].includes(steps[0]))))
      throw new Refusal(400, 'OperationNotAllowedOnThePath', 'The operation is not allowed on this path.')
    return join(item.folder, ...steps)
  }

  handleBlob(request) {
    const { method, headers, body } = request
    const file = this.find(this.#admit(request), { toWrite: method !== 'GET' })
    if (method === 'GET' && !existsSync(file)) throw notFound('BlobNotFound')
    if (method === 'GET') return this.#read(file, headers)
    if (method !== 'PUT' || headers['x-ms-blob-type'] !== 'BlockBlob') throw wrongHost()
    if (headers['if-none-match'] === '*' && existsSync(file)) throw new Refusal(409, 'BlobAlreadyExists')
    put(file, body)
    return { status: 201 }
  }

  handleDfs(request) {
    const { method, url, headers } = request
    const path = this.#admit(request)
    const query = url.searchParams
    // Of the two APIs, only Blob's answers in XML.
    if (headers['x-ms-blob-type'] || query.has('comp') || headers.accept === 'application/xml') throw wrongHost()
    if (query.get('resource') === 'filesystem') return this.#list(path, query)
    const file = this.find(path, { toWrite: method !== 'GET' })
    if (method === 'PUT') return this.#create(file, request)
    if (!existsSync(file)) throw notFound()
    if (method === 'GET') return this.#read(file, headers)
    if (method === 'PATCH') return this.#patch(file, request)
    if (method !== 'DELETE') throw new Refusal(405, 'UnsupportedHttpVerb')
    rmSync(file, { recursive: query.get('recursive') === 'true' })
    return {}
  }

  #read(file, headers) {
    const [range, first = 0, last = Infinity] = /^bytes=(\d+)-(\d+)$/.exec(headers['x-ms-range'] ?? headers.range) ?? []
    const body = Buffer.alloc(Math.max(0, Math.min(Number(last) + 1, statSync(file).size) - Number(first)))
    const handle = openSync(file)
    try {
      readSync(handle, body, { position: Number(first) })
    } finally {
      closeSync(handle)
    }
    this.#fabric.lakeBytes.read += body.length
    return { status: range ? 206 : 200, body, headers: { etag: `"${statSync(file).mtimeMs}"` } }
  }

  #admit(request) {
    const { entra, faults, lakeBytes } = this.#fabric
    lakeBytes.written += request.body?.length ?? 0
    entra.admit(request, 'https://storage.azure.com')
    if (faults.capacity === 'paused') throw new Refusal(404, 'CapacityNotActive', 'The capacity is not active.')
    return decodeURIComponent(request.url.pathname)
  }

  #create(file, { url, headers }) {
    if (headers['if-none-match'] === '*' && existsSync(file)) throw new Refusal(409, 'PathAlreadyExists')
    const source = headers['x-ms-rename-source']
    if (source) {
      const from = this.find(decodeURIComponent(new URL(source, url).pathname), { toWrite: true })
      if (!existsSync(from)) throw notFound('SourcePathNotFound')
      if (!existsSync(dirname(file))) throw notFound('RenameDestinationParentPathNotFound')
      renameSync(from, file)
    } else if (url.searchParams.get('resource') === 'file') put(file, '')
    else throw new Refusal(400, 'MissingRequiredQueryParameter')
    return { status: 201 }
  }

  #patch(file, { url, body }) {
    const position = Number(url.searchParams.get('position'))
    const parts = this.#appended.get(file) ?? new Map()
    if (url.searchParams.get('action') === 'append') {
      this.#appended.set(file, parts.set(position, body))
      return { status: 202 }
    }
    this.#appended.delete(file)
    for (let part; (part = parts.get(statSync(file).size))?.length;) appendFileSync(file, part)
    if (statSync(file).size !== position) throw new Refusal(400, 'InvalidFlushPosition')
    return {}
  }

  #list(workspacePath, query) {
    const directory = query.get('directory').replace(/\/$/, '')
    const folder = this.find(`${workspacePath}/${directory}`)
    if (!existsSync(folder)) throw notFound()
    const after = Buffer.from(query.get('continuation') ?? '', 'base64url').toString()
    const names = readdirSync(folder, { recursive: query.get('recursive') === 'true' })
      .sort()
      .filter((name) => name > after)
    const paths = names.slice(0, PAGE_SIZE).map((name) => {
      const facts = statSync(join(folder, name))
      return {
        name: `${directory}/${name}`,
        lastModified: facts.mtime.toUTCString(),
        ...(facts.isDirectory() ? { isDirectory: 'true', contentLength: '0' } : { contentLength: String(facts.size) }),
      }
    })
    const more = names.length > PAGE_SIZE && {
      'x-ms-continuation': Buffer.from(names[PAGE_SIZE - 1]).toString('base64url'),
    }
    return { json: { paths }, headers: { ...more } }
  }
}
