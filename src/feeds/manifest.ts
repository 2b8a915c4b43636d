import { createHash } from 'node:crypto'
import { createReadStream } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { posix } from 'node:path'
import { shortHash } from '../core/hash.js'
import { isDataFile, isManifest, naturalOrder } from './file-names.js'
import { UnfinishedFile } from './files/feed-file.js'

export interface HashedFile {
  name: string
  local: string
  bytes: number
  sha256: string
}

/** What a manifest says of one file. */
interface Listed {
  name?: unknown
  bytes?: unknown
  sha256?: unknown
}

export async function hashed(file: Pick<HashedFile, 'name' | 'local'>): Promise<HashedFile> {
  const hash = createHash('sha256')
  let bytes = 0
  for await (const chunk of createReadStream(file.local, { highWaterMark: 2 ** 20 }) as AsyncIterable<Buffer>) {
    hash.update(chunk)
    bytes += chunk.length
  }
  return { ...file, bytes, sha256: hash.digest('hex') }
}

export const dataFiles = (files: HashedFile[]): HashedFile[] =>
  files.filter(({ name }) => isDataFile(name)).sort((a, b) => naturalOrder(a.name, b.name))

export const hashOfAll = (files: HashedFile[]): string => shortHash(files.map(({ sha256 }) => sha256).join(), 16)

/** Equal for deliveries that give the same rows. */
export const contentHash = (files: HashedFile[]): string => hashOfAll(dataFiles(files))

function listedIn(entry: unknown): Listed {
  if (typeof entry === 'string') return { name: entry }
  const facts = Object(entry) as Record<string, unknown>
  return { name: facts.name ?? facts.path ?? facts.file, bytes: facts.bytes ?? facts.size, sha256: facts.sha256 }
}

const agrees = ({ bytes, sha256 }: Listed, file: HashedFile): boolean =>
  (typeof bytes !== 'number' || bytes === file.bytes) &&
  (typeof sha256 !== 'string' || sha256.toLowerCase() === file.sha256)

/**
 * Throws unless the files are all that their manifest lists. Vendors' manifests vary: what is not understood is passed
 * over. A download `isUnnamed`, and stands for the one file listed. Returns whether the manifest lists no files.
 */
export async function checkManifest(files: HashedFile[], label: string, isUnnamed: boolean): Promise<boolean> {
  const manifest = files.find(({ name }) => isManifest(name))
  if (!manifest) return false
  let content: { files?: unknown }
  try {
    content = Object(JSON.parse(new TextDecoder().decode(await readFile(manifest.local)))) as typeof content
  } catch {
    throw new UnfinishedFile(label, `its ${manifest.name} is not whole JSON.`)
  }
  const data = dataFiles(files)
  const entries = Array.isArray(content.files) ? content.files.map(listedIn) : undefined
  for (const entry of entries ?? (isUnnamed ? [listedIn(content)] : [])) {
    const name = typeof entry.name === 'string' ? posix.basename(entry.name) : undefined
    if (isUnnamed ? (entries?.length ?? 1) > 1 : !name || !isDataFile(name)) continue
    const file = isUnnamed ? data[0] : data.find((each) => each.name === name)
    if (!file) throw new UnfinishedFile(label, `its manifest lists ${name}, which is not there.`)
    if (!agrees(entry, file))
      throw new UnfinishedFile(label, `${file.name} does not have the size or SHA-256 that its manifest gives.`)
  }
  return entries?.length === 0
}
