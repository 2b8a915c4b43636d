import { createReadStream, createWriteStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { posix } from 'node:path'
import { type Readable, Transform } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { crc32, createGunzip } from 'node:zlib'
import pLimit from 'p-limit'
import type { FeedTableOptions } from '../../config/feed.js'
import { hasSystemCode, messageOf, SyncError } from '../../core/errors.js'
import { formatOf, isDataFile, isManifest, naturalOrder, passedOver } from '../file-names.js'
import { checkManifest, hashed } from '../manifest.js'
import { sheetAsCsv } from './sheets.js'
import { BadFile, type FeedFile, inUtf8, readBytes, type ReadContext, UnfinishedFile } from './feed-file.js'

type UnpackContext = Pick<ReadContext, 'options' | 'scratchFile'>

const MIB = 2 ** 20
const UNPACKED = { ratio: 200, leastBytes: 256 * MIB, mostBytes: 64 * 1024 * MIB }
const MAX_ENTRIES = 10_000
/** Such as gzip within a zip. */
const MAX_DEPTH = 3
const SIGNATURES = { gzip: '\x1f\x8b', zip: 'PK', parquet: 'PAR1', avro: 'Obj\x01' }

/** Counts a file's unpacked bytes, and throws once they pass its limit. */
export function unpackedCounter(
  label: string,
  options: FeedTableOptions,
  packedBytes: number,
): (bytes: number) => void {
  const { ratio, leastBytes, mostBytes } = UNPACKED
  const limit = options.maxUnpacked ?? Math.min(Math.max(packedBytes * ratio, leastBytes), mostBytes)
  let total = 0
  return (bytes) => {
    if ((total += bytes) <= limit) return
    throw new BadFile(
      label,
      `it unpacks to more than ${Math.ceil(limit / MIB)} MiB. Raise the table's maxUnpacked if that is right.`,
    )
  }
}

/** For what a library throws about a file. A fault of this machine, such as a full disk, passes as it is. */
export function asDamage(label: string, format: string, error: unknown): unknown {
  if (error instanceof SyncError || (error as NodeJS.ErrnoException).syscall) return error
  if (
    hasSystemCode(error, 'Z_BUF_ERROR') ||
    /end of central directory|No magic bytes|too small/i.test(messageOf(error))
  )
    return new UnfinishedFile(label, `it is not a whole ${format} file.`)
  return new BadFile(
    label,
    `it cannot be read as ${format}: it is damaged, encrypted or of a kind that is not supported.`,
  )
}

/** One delivered file, and whatever is packed in it. */
class Unpacker {
  readonly #context: UnpackContext
  readonly #count: (bytes: number) => void

  constructor(context: UnpackContext, count: (bytes: number) => void) {
    this.#context = context
    this.#count = count
  }

  /** Goes by content before name, since a server may have unpacked a file, or named it after nothing. */
  async unpack(file: FeedFile, depth: number): Promise<FeedFile[]> {
    const { label, local } = file
    if (depth > MAX_DEPTH) throw new BadFile(label, `it is packed more than ${MAX_DEPTH} times over.`)
    const head = (await readBytes(local, 0, 4)).toString('latin1')
    const named = formatOf(label)
    if (head.startsWith(SIGNATURES.gzip)) {
      const unpacked = await this.#save(label, 'gzip', createReadStream(local), createGunzip())
      return this.unpack({ ...file, local: unpacked }, depth + 1)
    }
    if (head.startsWith(SIGNATURES.zip) && head[2]! < ' ')
      return this.#unzip(file, depth).catch((error: unknown) => Promise.reject(asDamage(label, 'zip', error)))
    for (const format of ['parquet', 'avro'] as const) if (head === SIGNATURES[format]) return [{ ...file, format }]
    if (named && !['csv', 'json', 'jsonl'].includes(named))
      throw new (head ? BadFile : UnfinishedFile)(label, `it is not a ${named} file.`)
    const text = await inUtf8(file, this.#context)
    const isJson =
      !/\.[ct]sv(\.gz)?$/i.test(label) && /^\s*\{\s*"/.test((await readBytes(text.local, 0, 64)).toString())
    return [{ ...text, format: named === 'json' || named === 'jsonl' ? named : isJson ? 'jsonl' : 'csv' }]
  }

  async #unzip(file: FeedFile, depth: number): Promise<FeedFile[]> {
    const { options, scratchFile } = this.#context
    const zip = await (await import('yauzl')).openPromise(file.local, { autoClose: false })
    try {
      if (zip.entryCount > MAX_ENTRIES) throw new BadFile(file.label, `it holds more than ${MAX_ENTRIES} files.`)
      const entries = []
      for await (const entry of zip.eachEntry()) if (!entry.fileName.endsWith('/')) entries.push(entry)
      if (entries.some(({ fileName }) => fileName === '[Content_Types].xml')) {
        const local = await sheetAsCsv(file, zip, entries, options, scratchFile())
        return [{ ...file, local, format: 'sheet' }]
      }
      const isPassedOver = passedOver(options)
      const files: FeedFile[] = []
      const saved: { name: string; local: string }[] = []
      for (const entry of entries.sort((a, b) => naturalOrder(a.fileName, b.fileName))) {
        const label = `${file.label}/${entry.fileName}`
        if (isPassedOver(entry.fileName)) continue
        if (!isDataFile(label) && !isManifest(label)) throw unknownFile(label)
        const local = await this.#save(label, 'zip', await zip.openReadStreamPromise(entry), checksum(entry.crc32))
        saved.push({ name: posix.basename(label), local })
        if (!isManifest(label)) files.push(...(await this.unpack({ ...file, label, local }, depth + 1)))
      }
      // Beside files of one name in several folders, it is not clear which a manifest means.
      if (saved.some(({ name }) => isManifest(name)) && new Set(saved.map(({ name }) => name)).size === saved.length)
        await checkManifest(await pLimit(1).map(saved, hashed), file.label, false)
      if (!files.length) throw new BadFile(file.label, 'it holds no data file.')
      return files
    } finally {
      zip.close()
    }
  }

  async #save(label: string, format: string, packed: Readable, decoder: NodeJS.ReadWriteStream): Promise<string> {
    const [local, count] = [this.#context.scratchFile(), this.#count]
    async function* counted(chunks: AsyncIterable<Buffer | string>): AsyncGenerator<Buffer | string> {
      for await (const chunk of chunks) {
        count(chunk.length)
        yield chunk
      }
    }
    await pipeline(packed, decoder, counted, createWriteStream(local)).catch((error: unknown) => {
      throw asDamage(label, format, error)
    })
    return local
  }
}

/** The zip library does not check it. */
function checksum(expected: number): Transform {
  let sum = 0
  return new Transform({
    transform(chunk: Buffer, _, done) {
      sum = crc32(chunk, sum)
      done(null, chunk)
    },
    flush: (done) => done(sum === expected ? null : new Error('wrong checksum')),
  })
}

export const unknownFile = (label: string): BadFile =>
  new BadFile(label, "it is of no format that a feed reads. Remove it, or list it under the table's ignore.")

/** The data files in a delivered one, each with its format, and in UTF-8 if it is text. */
export async function unpack(file: FeedFile, context: UnpackContext): Promise<FeedFile[]> {
  const count = unpackedCounter(file.label, context.options, (await stat(file.local)).size)
  return new Unpacker(context, count).unpack(file, 0)
}
