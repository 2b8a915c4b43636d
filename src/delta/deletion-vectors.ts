import { crc32 } from 'node:zlib'
import { SyncError } from '../core/errors.js'
import type { Lake } from '../core/lake.js'
import type { DeletionVector } from './actions.js'
import { lakePath } from './log-paths.js'

const Z85 = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#'
const ENCODED_UUID_LENGTH = 20
const MAGIC = 1681511377
/** Of the portable Roaring format: its two headers, and the counts at which its layout changes. */
const ROARING = { withRuns: 12347, withoutRuns: 12346, fewestWithOffsets: 4, mostInArray: 4096, bitmapBytes: 8192 }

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

/** Visits the members of the 32-bit Roaring bitmap at `start`, and returns where it ends. */
function readRoaring(bytes: Buffer, start: number, visit: (member: number) => void): number {
  const cookie = bytes.readUInt16LE(start)
  if (cookie !== ROARING.withRuns && cookie !== ROARING.withoutRuns) throw new Error('not a Roaring bitmap')
  const hasRuns = cookie === ROARING.withRuns
  const count = hasRuns ? bytes.readUInt16LE(start + 2) + 1 : bytes.readUInt32LE(start + 4)
  const headers = start + 4 + (hasRuns ? Math.ceil(count / 8) : 4)
  const isSet = (at: number, bit: number): boolean => ((bytes.readUInt8(at + (bit >> 3)) >> (bit & 7)) & 1) === 1
  let at = headers + count * (hasRuns && count < ROARING.fewestWithOffsets ? 4 : 8)
  const next = (): number => bytes.readUInt16LE((at += 2) - 2)
  for (let container = 0; container < count; container++) {
    const base = bytes.readUInt16LE(headers + container * 4) * 2 ** 16
    const members = bytes.readUInt16LE(headers + container * 4 + 2) + 1
    if (hasRuns && isSet(start + 4, container)) {
      for (let runs = next(); runs > 0; runs--) {
        const [first, more] = [next(), next()]
        for (let low = first; low <= first + more; low++) visit(base + low)
      }
    } else if (members <= ROARING.mostInArray) {
      for (let index = 0; index < members; index++) visit(base + next())
    } else {
      for (let low = 0; low < 2 ** 16; low++) if (isSet(at, low)) visit(base + low)
      at += ROARING.bitmapBytes
    }
  }
  return at
}

function readBitmaps(bytes: Buffer, visit: (row: number) => void): void {
  if (bytes.readUInt32LE(0) !== MAGIC) throw new Error('unknown format')
  let at = 12
  for (let left = bytes.readBigUInt64LE(4); left > 0; left--) {
    const base = bytes.readUInt32LE(at) * 2 ** 32
    at = readRoaring(bytes, at + 4, (low) => visit(base + low))
  }
}

/** Reads a table's deletion vectors. It keeps the last file that it read, since one file holds many. */
export class DeletionVectors {
  readonly #lake: Lake
  readonly #table: string
  #last: { path: string; content: Buffer | undefined } | undefined

  constructor(lake: Lake, table: string) {
    this.#lake = lake
    this.#table = table
  }

  /** Visits the numbers of the deleted rows, from 0 and rising. */
  async forEachRow(vector: DeletionVector, visit: (row: number) => void): Promise<void> {
    const path = vector.storageType === 'i' ? undefined : this.#pathOf(vector)
    if (path && this.#last?.path !== path) this.#last = { path, content: await this.#lake.read(path) }
    try {
      let rows = 0
      readBitmaps(path ? this.#stored(vector) : decodeZ85(vector.pathOrInlineDv), (row) => {
        if (++rows <= vector.cardinality) visit(row)
      })
      if (rows !== vector.cardinality) throw new Error('wrong number of rows')
    } catch (cause) {
      const message = `A deletion vector in ${this.#lake.locate(path ?? this.#table)} is missing or damaged. Restore it.`
      throw new SyncError('FAILED', message, { cause })
    }
  }

  #pathOf({ storageType, pathOrInlineDv: text }: DeletionVector): string {
    if (storageType === 'p') return lakePath(this.#lake, this.#table, text)
    const hex = decodeZ85(text.slice(-ENCODED_UUID_LENGTH)).toString('hex')
    const uuid = hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
    return lakePath(this.#lake, this.#table, `./${text.slice(0, -ENCODED_UUID_LENGTH)}/deletion_vector_${uuid}.bin`)
  }

  /** In its file a vector lies between its size and its checksum. */
  #stored({ offset, sizeInBytes }: DeletionVector): Buffer {
    const content = this.#last!.content!
    const start = (offset ?? 1) + 4
    const bytes = content.subarray(start, start + sizeInBytes)
    if (crc32(bytes) !== content.readUInt32BE(start + sizeInBytes)) throw new Error('wrong checksum')
    return bytes
  }
}
