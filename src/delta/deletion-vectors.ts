import { randomUUID } from 'node:crypto'
import { crc32 } from 'node:zlib'
import { SyncError } from '../core/errors.js'
import type { Lake } from '../core/lake.js'
import type { DeletionVector } from './actions.js'
import { lakePath } from './log-paths.js'

const Z85 = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#'
const ENCODED_UUID_LENGTH = 20
const FILE_VERSION = 1
const MAGIC = 1681511377
/** The magic number, the number of 32-bit bitmaps, and the upper half of the first one's rows. */
const HEADER_BYTES = 16

function decodeZ85(text: string): Buffer {
  const bytes = Buffer.alloc((text.length / 5) * 4)
  for (let group = 0; group < text.length / 5; group++) {
    const digits = text.slice(group * 5, group * 5 + 5).split('')
    bytes.writeUInt32BE(
      digits.reduce((sum, digit) => sum * 85 + Z85.indexOf(digit), 0),
      group * 4,
    )
  }
  return bytes
}

function encodeZ85(bytes: Buffer): string {
  const digitAt = (at: number): string =>
    Z85[Math.floor(bytes.readUInt32BE(Math.floor(at / 5) * 4) / 85 ** (4 - (at % 5))) % 85]!
  return Array.from({ length: (bytes.length / 4) * 5 }, (_, at) => digitAt(at)).join('')
}

/** No Parquet file has 2^32 rows, so the first bitmap holds them all. */
async function decodeRows(bytes: Buffer): Promise<Uint32Array> {
  if (bytes.readUInt32LE(0) !== MAGIC) throw new Error('unknown format')
  if (!bytes.readBigUInt64LE(4)) return new Uint32Array()
  if (bytes.readUInt32LE(12)) throw new Error('rows out of range')
  const { RoaringBitmap32, using } = await import('roaring-wasm')
  return using(RoaringBitmap32.deserialize(bytes.subarray(HEADER_BYTES), 'portable'), (rows) => rows.toUint32Array())
}

async function encodeRows(rows: Uint32Array): Promise<Buffer> {
  const header = Buffer.alloc(HEADER_BYTES)
  header.writeUInt32LE(MAGIC, 0)
  header.writeBigUInt64LE(1n, 4)
  const { RoaringBitmap32, using } = await import('roaring-wasm')
  return using(RoaringBitmap32.from(rows), (bitmap) => {
    bitmap.runOptimize()
    return Buffer.concat([header, bitmap.serialize('portable')])
  })
}

function bigEndian(number: number): Buffer {
  const bytes = Buffer.alloc(4)
  bytes.writeUInt32BE(number)
  return bytes
}

/** Reads and writes a table's deletion vectors. One file holds many, and is kept once it has been read or written. */
export class DeletionVectors {
  readonly #lake: Lake
  readonly #table: string
  readonly #files = new Map<string, Buffer>()

  constructor(lake: Lake, table: string) {
    this.#lake = lake
    this.#table = table
  }

  /** The numbers of the deleted rows, from 0 and rising. */
  async rowsOf(vector: DeletionVector | undefined): Promise<Uint32Array> {
    if (!vector) return new Uint32Array()
    const path = this.pathOf(vector)
    const content = path && (this.#files.get(path) ?? (await this.#lake.read(path)))
    try {
      const rows = await decodeRows(path ? storedIn(content as Buffer, vector) : decodeZ85(vector.pathOrInlineDv))
      if (rows.length !== vector.cardinality) throw new Error('wrong number of rows')
      if (content) this.#files.set(path, content)
      return rows
    } catch (cause) {
      const message = `A deletion vector in ${this.#lake.locate(path ?? this.#table)} is missing or damaged. Restore it.`
      throw new SyncError('FAILED', message, { cause })
    }
  }

  /** Writes one file with a vector for each list of distinct rows. */
  async write(lists: Uint32Array[]): Promise<DeletionVector[]> {
    const pathOrInlineDv = encodeZ85(Buffer.from(randomUUID().replaceAll('-', ''), 'hex'))
    const parts: Buffer[] = [Buffer.of(FILE_VERSION)]
    const vectors: DeletionVector[] = []
    let offset = 1
    for (const rows of lists) {
      const bytes = await encodeRows(rows)
      vectors.push({ storageType: 'u', pathOrInlineDv, offset, sizeInBytes: bytes.length, cardinality: rows.length })
      parts.push(bigEndian(bytes.length), bytes, bigEndian(crc32(bytes)))
      offset += bytes.length + 8
    }
    if (!vectors.length) return []
    const [path, content] = [this.pathOf(vectors[0]!)!, Buffer.concat(parts)]
    await this.#lake.write(path, content)
    this.#files.set(path, content)
    return vectors
  }

  /** Forgets every file but those of these vectors. */
  keepOnly(vectors: DeletionVector[]): void {
    const paths = new Set(vectors.map((vector) => this.pathOf(vector)))
    for (const path of this.#files.keys()) if (!paths.has(path)) this.#files.delete(path)
  }

  /** Undefined for a vector that the log itself holds. */
  pathOf({ storageType, pathOrInlineDv: text }: DeletionVector): string | undefined {
    if (storageType === 'i') return undefined
    if (storageType === 'p') return lakePath(this.#lake, this.#table, text)
    const hex = decodeZ85(text.slice(-ENCODED_UUID_LENGTH)).toString('hex')
    const uuid = hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
    return lakePath(this.#lake, this.#table, `./${text.slice(0, -ENCODED_UUID_LENGTH)}/deletion_vector_${uuid}.bin`)
  }
}

/** In its file a vector lies between its size and its checksum. */
function storedIn(content: Buffer, { offset, sizeInBytes }: DeletionVector): Buffer {
  const start = (offset ?? 1) + 4
  const bytes = content.subarray(start, start + sizeInBytes)
  if (crc32(bytes) !== content.readUInt32BE(start + sizeInBytes)) throw new Error('wrong checksum')
  return bytes
}
