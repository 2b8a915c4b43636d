import { crc32c } from '@node-rs/crc32'
import { zigzag } from '../numbers.js'
import { bytes, encode, int16, int32, int64, int8 } from './codec.js'

export const TRANSACTIONAL = 0x10
const CONTROL = 0x20

const BODY = {
  leaderEpoch: int32,
  magic: int8,
  checksum: int32,
  attributes: int16,
  lastOffsetDelta: int32,
  baseTimestamp: int64,
  maxTimestamp: int64,
  producerId: int64,
  epoch: int16,
  sequence: int32,
  count: int32,
}

const sized = (part) => (part === null ? [zigzag(-1)] : [zigzag(Buffer.byteLength(part)), Buffer.from(part)])

function encodeRecord({ key = null, value = null, offsetDelta }, index) {
  const start = [Buffer.of(0), zigzag(0), zigzag(offsetDelta ?? index)]
  return sized(Buffer.concat([...start, ...sized(key), ...sized(value), zigzag(0)]))
}

/**
 * A batch for what no producer would send: `header` overrides any field, `offsetDelta` leaves gaps as
 * compaction does, and `compress` makes the bytes that follow the header.
 */
export function encodeBatch(records, { compress = (plain) => plain, ...header } = {}) {
  const now = Date.now()
  const usual = { magic: 2, baseTimestamp: now, maxTimestamp: now, producerId: -1, count: records.length }
  const fields = encode(BODY, { ...usual, lastOffsetDelta: records.length - 1, ...header })
  const body = [...fields, compress(Buffer.concat(records.flatMap(encodeRecord)))]
  const batch = Buffer.concat(encode({ offset: int64, body: bytes }, { body }))
  batch.writeUInt32BE(crc32c(batch.subarray(21)), 17)
  return batch
}

export function encodeMarker(producerId, isCommitted) {
  const marker = { key: Buffer.of(0, 0, 0, Number(isCommitted)), value: Buffer.alloc(6) }
  return encodeBatch([marker], { producerId, attributes: TRANSACTIONAL | CONTROL })
}

export function describeBatch(batch) {
  return {
    span: batch.readInt32BE(23) + 1,
    maxTimestamp: Number(batch.readBigInt64BE(35)),
    producerId: Number(batch.readBigInt64BE(43)),
    opensTransaction: (batch.readInt16BE(21) & (TRANSACTIONAL | CONTROL)) === TRANSACTIONAL,
  }
}

/** The offset delta and time of each record. A compressed batch counts as one record, with its latest time. */
export function* recordTimes(batch) {
  if (batch.readInt16BE(21) & 7) return yield { delta: 0, timeMs: describeBatch(batch).maxTimestamp }
  let at = 61
  function readVarint() {
    let zigzag = 0
    for (let weight = 1, byte = 128; byte >= 128; weight *= 128) zigzag += ((byte = batch[at++]) % 128) * weight
    return zigzag % 2 ? -(zigzag + 1) / 2 : zigzag / 2
  }
  while (at < batch.length) {
    const end = readVarint() + at++
    yield { timeMs: Number(batch.readBigInt64BE(27)) + readVarint(), delta: readVarint() }
    at = end
  }
}
