import { gunzipSync } from 'node:zlib'
import { hasSystemCode, SyncError } from '../../../core/errors.js'
import { MAX_BATCH_BYTES } from './frame-socket.js'

export interface Codec {
  /** The most that `expand` makes at once, where that can be large. */
  pieceBytes?(bytes: Buffer): number
  /** Gives the bytes in pieces, which the caller joins as it copies them. */
  expand(bytes: Buffer): Iterable<Uint8Array>
}

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1')
const XERIAL_HEADER_BYTES = 16
const GZIP_CHUNK_BYTES = 64 * 1024
const LZ4_BEST_RATIO = 255

function checkSize(bytes: number): void {
  if (bytes > MAX_BATCH_BYTES) throw new Error(`it would expand to over ${MAX_BATCH_BYTES / 2 ** 20} MiB`)
}

/** Java's producer frames its blocks as xerial's library does; librdkafka sends a single bare one. */
function snappyBlocks(bytes: Buffer): Buffer[] {
  if (!XERIAL_MAGIC.equals(bytes.subarray(0, XERIAL_MAGIC.length))) return [bytes]
  const blocks = []
  for (let at = XERIAL_HEADER_BYTES; at < bytes.length; at += 4 + blocks.at(-1)!.length)
    blocks.push(bytes.subarray(at + 4, at + 4 + bytes.readUInt32BE(at)))
  return blocks
}

/** A block starts with its length once decompressed, as a varint. */
function snappyLength(block: Buffer): number {
  let length = 0
  for (let at = 0; at < 5; at++) {
    length += (block.readUInt8(at) & 0x7f) * 128 ** at
    if (block[at]! < 0x80) break
  }
  return length
}

/** The most that a frame's blocks can hold, since a frame need not say and the library takes no limit. */
function lz4Bound(frame: Buffer): number {
  const flags = frame.readUInt8(4)
  const blockBytes = 2 ** (8 + 2 * ((frame.readUInt8(5) >> 4) & 7))
  let bound = 0
  let at = 7 + (flags & 0x08 ? 8 : 0) + (flags & 0x01 ? 4 : 0)
  for (let size; (size = frame.readUInt32LE(at) & 0x7fffffff); at += 4 + size + (flags & 0x10 ? 4 : 0))
    bound += Math.min(blockBytes, size * LZ4_BEST_RATIO)
  return bound
}

async function gzip(): Promise<Codec> {
  // The stream ends with its size. A buffer that holds all of it saves joining pieces, which would take as much again.
  const pieceBytes = (bytes: Buffer): number => bytes.readUInt32LE(bytes.length - 4)
  return {
    pieceBytes,
    expand(bytes) {
      // A size that is too large may be damage, which zlib can tell.
      const stated = pieceBytes(bytes)
      const chunkSize = stated > MAX_BATCH_BYTES ? GZIP_CHUNK_BYTES : Math.max(stated + 1, GZIP_CHUNK_BYTES)
      try {
        return [gunzipSync(bytes, { maxOutputLength: MAX_BATCH_BYTES, chunkSize })]
      } catch (error) {
        if (hasSystemCode(error, 'ERR_BUFFER_TOO_LARGE')) checkSize(Infinity)
        throw error
      }
    },
  }
}

async function snappy(): Promise<Codec> {
  const { uncompressSync } = await import('snappy')
  return {
    pieceBytes: (bytes) => snappyBlocks(bytes).reduce((most, block) => Math.max(most, snappyLength(block)), 0),
    *expand(bytes) {
      const blocks = snappyBlocks(bytes)
      checkSize(blocks.reduce((sum, block) => sum + snappyLength(block), 0))
      for (const block of blocks) yield uncompressSync(block) as Buffer
    },
  }
}

async function lz4(): Promise<Codec> {
  const { decompressFrameSync } = await import('lz4-napi')
  return {
    pieceBytes: lz4Bound,
    expand(bytes) {
      checkSize(lz4Bound(bytes))
      return [decompressFrameSync(bytes)]
    },
  }
}

async function zstd(): Promise<Codec> {
  const decoder = new (await import('zstddec/stream')).ZSTDDecoder()
  await decoder.init()
  return {
    *expand(bytes) {
      let [total, wasEmpty] = [0, false]
      for (const piece of decoder.decodeStreaming([bytes])) {
        // On damaged input the library yields nothing, for ever.
        if (!piece.length && wasEmpty) throw new Error('it is not valid zstd')
        wasEmpty = !piece.length
        checkSize((total += piece.length))
        yield piece
      }
    },
  }
}

/** By the number in a batch's attributes. */
const LOADERS = [undefined, gzip, snappy, lz4, zstd]
const loaded: (Codec | undefined)[] = []

/** Each library is imported when a batch first needs it. */
export async function loadCodec(codec: number): Promise<void> {
  const load = LOADERS[codec]
  loaded[codec] ??= await load?.().catch((cause: unknown) => {
    const remedy = 'Install onelake-sync again on this machine, with its optional dependencies.'
    throw new SyncError('UNSUPPORTED', `The library for ${load.name} did not load. ${remedy}`, { cause })
  })
}

export function codecOf(codec: number): Codec {
  const found = loaded[codec]
  if (!found) throw new Error(`it is compressed with codec ${codec}, which this release does not know`)
  return found
}
