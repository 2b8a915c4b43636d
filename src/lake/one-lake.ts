import { randomUUID } from 'node:crypto'
import { createWriteStream } from 'node:fs'
import { join, posix } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'
import { DataLakeFileClient, DataLakeFileSystemClient, type RestError } from '@azure/storage-file-datalake'
import pLimit from 'p-limit'
import { diskFull, messageOf, SyncError } from '../core/errors.js'
import type { Lake, LakeEntry } from '../core/lake.js'
import { withTemporaryFolder } from '../core/temporary-folder.js'
import { httpError, type HttpReply, unreachable } from '../fabric/errors.js'
import type { Fabric, ItemIds } from '../fabric/fabric.js'
import { type Call, send } from '../fabric/http.js'
import { SCOPES } from '../fabric/identity.js'

/** COPY INTO is documented with this host alone, whichever one the file was written through. */
const GLOBAL_HOST = 'https://onelake.dfs.fabric.microsoft.com'
const STORAGE_VERSION = '2021-06-08'
const STALL_MS = 60_000
const CONCURRENT_DOWNLOADS = 8
const ONE_ATTEMPT = { retryOptions: { maxTries: 1 } }

/** Options for a call of the SDK, which has no deadline of its own. */
interface Watched {
  abortSignal: AbortSignal
  onProgress(): void
}

type Action = 'list' | 'read' | 'write' | 'create' | 'rename to' | 'remove'
type Access = 'reading' | 'writing'

const accessFor = (action: Action): Access => (action === 'list' || action === 'read' ? 'reading' : 'writing')

const encodePath = (path: string): string => path.split('/').map(encodeURIComponent).join('/')

/** A missing workspace or lakehouse, and a paused capacity, are 404 too, and must never pass for an empty folder. */
const isMissingPath = ({ status, headers, body }: HttpReply): boolean =>
  status === 404 && /\b(Path|Blob)NotFound\b/.test(`${headers.get('x-ms-error-code')} ${body}`)

/** What OneLake answered to a call of the SDK, if it did. */
function failureIn(error: unknown): HttpReply | undefined {
  const { statusCode: status = 0, response } = error as RestError
  if (!response || status < 300) return undefined
  const headers = new Headers(response.headers.toJSON())
  return { status, headers, body: response.bodyAsText || `${headers.get('x-ms-error-code') ?? ''} ${messageOf(error)}` }
}

/** A lakehouse's files on OneLake, always addressed by GUIDs. */
export class OneLake implements Lake {
  readonly #fabric: Fabric
  readonly #workspace: string
  readonly #lakehouse: string
  readonly #worked = new Set<Access>()
  #ids: ItemIds | undefined

  constructor(fabric: Fabric, workspace: string, lakehouse: string) {
    this.#fabric = fabric
    this.#workspace = workspace
    this.#lakehouse = lakehouse
  }

  /** Has GUIDs, as COPY INTO needs, from the first use of the lake on. */
  locate(path: string): string {
    const { workspaceId = this.#workspace, itemId = `${this.#lakehouse}.Lakehouse` } = this.#ids ?? {}
    return `${GLOBAL_HOST}/${workspaceId}/${itemId}/${path}`
  }

  async list(folder: string, { recursive = false } = {}): Promise<LakeEntry[]> {
    const { workspaceId, itemId } = await this.#resolve()
    const { endpoints, identity } = this.#fabric
    const url = `${endpoints.oneLake}/${workspaceId}`
    const client = new DataLakeFileSystemClient(url, identity.credential(SCOPES.oneLake), ONE_ATTEMPT)
    const listing = async ({ abortSignal, onProgress }: Watched): Promise<LakeEntry[]> => {
      const entries: LakeEntry[] = []
      for await (const found of client.listPaths({ path: posix.join(itemId, folder), recursive, abortSignal })) {
        onProgress()
        entries.push({
          path: found.name!.slice(itemId.length + 1),
          // OneLake sends these as text.
          isDirectory: String(found.isDirectory) === 'true',
          bytes: Number(found.contentLength ?? 0),
          modifiedMs: found.lastModified!.getTime(),
        })
      }
      return entries.sort((a, b) => (a.path < b.path ? -1 : 1))
    }
    return this.#call('list', folder, listing, () => [])
  }

  read(path: string): Promise<Buffer | undefined> {
    return this.#download<Buffer | undefined>(path, buffer, () => undefined)
  }

  readRange(path: string, start: number, length: number): Promise<Buffer> {
    return this.#download<Buffer>(path, buffer, undefined, [start, length])
  }

  write(path: string, content: Buffer): Promise<void> {
    return this.#place(path, (draft, options) => draft.upload(content, options))
  }

  /** One conditional Put Blob, as other Delta writers commit. The DFS API would show an empty file first. */
  async create(path: string, content: Buffer): Promise<boolean> {
    const headers = { 'x-ms-blob-type': 'BlockBlob', 'if-none-match': '*' }
    const reply = await this.#send('PUT', await this.#url(path, this.#blobHost), headers, content)
    if (reply.status < 300) return true
    const error = this.#refusal('create', path, reply)
    if (error.code === 'FAILED' && [409, 412].includes(reply.status)) return false
    throw error
  }

  publish<T>(path: string, fill: (localFile: string) => Promise<T>): Promise<T> {
    return withTemporaryFolder(async (folder) => {
      const local = join(folder, 'upload')
      const result = await fill(local)
      await this.#place(path, (draft, options) => draft.uploadFile(local, options))
      return result
    })
  }

  withLocalFiles<T>(paths: string[], use: (localFiles: string[]) => Promise<T>): Promise<T> {
    return withTemporaryFolder(async (folder) => {
      // Readers tell formats by the extension.
      const locals = paths.map((path, index) => join(folder, `${index}${/(\.\w{1,10}){0,2}$/.exec(path)![0]}`))
      const failures: unknown[] = []
      await pLimit(CONCURRENT_DOWNLOADS).map(paths, async (path, index) => {
        if (failures.length) return
        await this.#download(path, (body) => pipeline(body, createWriteStream(locals[index]!))).catch(
          (error: unknown) => failures.push(error),
        )
      })
      if (failures.length) throw failures[0]
      return use(locals)
    })
  }

  /** The SDK would ask for a paginated delete, which OneLake is not known to offer. */
  async remove(path: string): Promise<void> {
    const url = new URL(`${await this.#url(path)}?recursive=true`)
    for (;;) {
      const reply = await this.#send('DELETE', url)
      if (reply.status >= 300 && !isMissingPath(reply)) throw this.#refusal('remove', path, reply)
      const continuation = reply.headers.get('x-ms-continuation')
      if (!continuation) return
      url.searchParams.set('continuation', continuation)
    }
  }

  get #blobHost(): string {
    const { oneLake, oneLakeBlob } = this.#fabric.endpoints
    return oneLakeBlob ?? oneLake.replace('.dfs.', '.blob.')
  }

  async #resolve(): Promise<ItemIds> {
    return (this.#ids ??= await this.#fabric.findItem(this.#workspace, 'Lakehouse', this.#lakehouse))
  }

  async #url(path: string, host = this.#fabric.endpoints.oneLake): Promise<string> {
    // A URL would resolve these, and so reach outside the lakehouse.
    if (path.split('/').includes('..')) throw new SyncError('FAILED', `The path ${path} leads out of the lakehouse.`)
    const { workspaceId, itemId } = await this.#resolve()
    return `${host}/${workspaceId}/${itemId}/${encodePath(path)}`
  }

  /** A client for each call, because a client keeps its token even after OneLake has refused it. */
  async #file(path: string, host?: string): Promise<DataLakeFileClient> {
    return new DataLakeFileClient(
      await this.#url(path, host),
      this.#fabric.identity.credential(SCOPES.oneLake),
      ONE_ATTEMPT,
    )
  }

  async #download<T>(
    path: string,
    take: (body: NodeJS.ReadableStream) => Promise<T>,
    ifMissing?: () => T,
    [start, length]: number[] = [],
  ): Promise<T> {
    // The SDK reads through the Blob API, and knows the Blob host of Azure Storage but not OneLake's.
    const file = await this.#file(path, this.#blobHost)
    const download = async (options: Watched): Promise<T> =>
      take((await file.read(start, length, { ...options, maxRetryRequests: 0 })).readableStreamBody!)
    return this.#call('read', path, download, ifMissing)
  }

  /** Uploads under a name that readers skip, and renames. */
  async #place(path: string, upload: (draft: DataLakeFileClient, options: Watched) => Promise<unknown>): Promise<void> {
    const draftPath = posix.join(posix.dirname(path), `_${randomUUID()}.tmp`)
    const draft = await this.#file(draftPath)
    try {
      await this.#call('write', path, (options) => upload(draft, options))
      // As Microsoft's own sample for OneLake renames. The SDK's form is not known to work there.
      const reply = await this.#send('PUT', await this.#url(path), { 'x-ms-rename-source': await this.#url(draftPath) })
      if (reply.status >= 300) throw this.#refusal('rename to', path, reply)
    } catch (error) {
      await this.remove(draftPath).catch(() => {})
      throw error
    }
  }

  async #send(method: Call['method'], url: URL | string, headers = {}, body?: Buffer): Promise<HttpReply> {
    const call = { method, headers: { ...headers, 'x-ms-version': STORAGE_VERSION }, body }
    return send('OneLake', url, await this.#fabric.token(SCOPES.oneLake), call)
  }

  async #call<T>(
    action: Action,
    path: string,
    work: (options: Watched) => Promise<T>,
    ifMissing?: () => T,
  ): Promise<T> {
    const stalled = new AbortController()
    const timer = setTimeout(() => stalled.abort(), STALL_MS)
    try {
      const result = await work({ abortSignal: stalled.signal, onProgress: () => void timer.refresh() })
      this.#worked.add(accessFor(action))
      return result
    } catch (error) {
      if (error instanceof SyncError) throw error
      const reply = failureIn(error)
      if (!reply)
        throw (
          diskFull(error) ??
          unreachable('OneLake', stalled.signal.aborted ? `no answer in ${STALL_MS / 1000} s` : error)
        )
      if (!ifMissing || !isMissingPath(reply)) throw this.#refusal(action, path, reply)
      this.#worked.add(accessFor(action))
      return ifMissing()
    } finally {
      clearTimeout(timer)
    }
  }

  #refusal(action: Action, path: string, reply: HttpReply): SyncError {
    const isGone = action === 'read' && isMissingPath(reply)
    const hasWorked = this.#worked.has(accessFor(action)) && !isGone
    return this.#fabric.noted(httpError('OneLake', `${action} ${this.locate(path)}`, reply, hasWorked))
  }
}
