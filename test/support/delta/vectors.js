// Deletion vectors, written from the Delta protocol and the Roaring format's specification.
import { randomUUID } from 'node:crypto'
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { crc32 } from 'node:zlib'

const Z85 = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#'

const shorts = (...values) => Buffer.from(Uint16Array.from(values).buffer)
const ints = (...values) => Buffer.from(Uint32Array.from(values).buffer)

function z85(bytes) {
  const padded = Buffer.concat([bytes, Buffer.alloc(-bytes.length & 3)])
  let text = ''
  for (let at = 0; at < padded.length; at += 4)
    for (let power = 4; power >= 0; power--) text += Z85[Math.floor(padded.readUInt32BE(at) / 85 ** power) % 85]
  return text
}

function container(lows, asRuns) {
  if (asRuns) {
    const runs = []
    for (const low of lows) {
      if (runs.length && runs.at(-1)[0] + runs.at(-1)[1] + 1 === low) runs.at(-1)[1]++
      else runs.push([low, 0])
    }
    return shorts(runs.length, ...runs.flat())
  }
  if (lows.length <= 4096) return shorts(...lows)
  const bits = Buffer.alloc(8192)
  for (const low of lows) bits[low >> 3] |= 1 << (low & 7)
  return bits
}

/** `rows` rise. With `asRuns` every container is run-length encoded. */
function bitmap(rows, asRuns) {
  const groups = new Map()
  for (const row of rows) (groups.get(row >> 16) ?? groups.set(row >> 16, []).get(row >> 16)).push(row & 0xffff)
  const bodies = [...groups.values()].map((lows) => container(lows, asRuns))
  const head = Buffer.concat([
    asRuns ? shorts(12347, groups.size - 1) : ints(12346, groups.size),
    Buffer.alloc(asRuns ? Math.ceil(groups.size / 8) : 0, 0xff),
    ...[...groups].map(([key, lows]) => shorts(key, lows.length - 1)),
  ])
  let at = head.length + 4 * groups.size
  const offsets = asRuns && groups.size < 4 ? [] : bodies.map((body) => (at += body.length) - body.length)
  return Buffer.concat([ints(1681511377, 1, 0, 0), head, ints(...offsets), ...bodies])
}

export function inlineVector(rows, { asRuns = false } = {}) {
  const bytes = bitmap(rows, asRuns)
  return { storageType: 'i', pathOrInlineDv: z85(bytes), sizeInBytes: bytes.length, cardinality: rows.length }
}

/** Writes a vector for each list of rows into one file of the table. */
export function storedVectors(table, rowLists, { prefix = '', asRuns = false } = {}) {
  const uuid = randomUUID()
  const pathOrInlineDv = prefix + z85(Buffer.from(uuid.replaceAll('-', ''), 'hex'))
  const pieces = [Buffer.from([1])]
  const vectors = rowLists.map((rows) => {
    const [bytes, offset] = [bitmap(rows, asRuns), Buffer.concat(pieces).length]
    pieces.push(ints(bytes.length).swap32(), bytes, ints(crc32(bytes)).swap32())
    return { storageType: 'u', pathOrInlineDv, offset, sizeInBytes: bytes.length, cardinality: rows.length }
  })
  const file = join(table.folder, prefix, `deletion_vector_${uuid}.bin`)
  mkdirSync(join(table.folder, prefix), { recursive: true })
  writeFileSync(file, Buffer.concat(pieces))
  return { vectors, file }
}

export const withVector = ({ add }, deletionVector) => ({ add: { ...add, deletionVector } })
