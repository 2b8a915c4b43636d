import { gunzipSync } from 'node:zlib'
import { SyncError } from '../../../core/errors.js'
import { MAX_BATCH_BYTES } from './frame-socket.js'

/** Returns the bytes in pieces, which the caller joins as it copies them. */
type Decompress = (bytes: Buffer) => Uint8Array[]

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1')
const XERIAL_HEADER_BYTES = 16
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

async function gzip(): Promise<Decompress> {
  return (bytes) => [gunzipSync(bytes, { maxOutputLength: MAX_BATCH_BYTES, chunkSize: 64 * 1024 })]
}

async function snappy(): Promise<Decompress> {
  const { uncompressSync } = await import('snappy')
  return (bytes) => {
    const blocks = snappyBlocks(bytes)
    checkSize(blocks.reduce((sum, block) => sum + snappyLength(block), 0))
    return blocks.map((block) => uncompressSync(block) as Buffer)
  }
}

async function lz4(): Promise<Decompress> {
  const { decompressFrameSync } = await import('lz4-napi')
  return (bytes) => {
    checkSize(lz4Bound(bytes))
    return [decompressFrameSync(bytes)]
  }
}

async function zstd(): Promise<Decompress> {
  const decoder = new (await import('zstddec/stream')).ZSTDDecoder()
  await decoder.init()
  return (bytes) => {
    const pieces: Uint8Array[] = []
    let total = 0
    for (const piece of decoder.decodeStreaming([bytes])) {
      // On damaged input the library yields nothing, for ever.
      if (!piece.length && pieces.at(-1)?.length === 0) throw new Error('it is not valid zstd')
      checkSize((total += piece.length))
      pieces.push(piece)
    }
    return pieces
  }
}

/** By the number in a batch's attributes. */
const LOADERS = [undefined, gzip, snappy, lz4, zstd]
const loaded: (Decompress | undefined)[] = []

/** Each library is imported when a batch first needs it. */
export async function loadCodec(codec: number): Promise<void> {
  const load = LOADERS[codec]
  loaded[codec] ??= await load?.().catch((cause: unknown) => {
    const remedy = 'Install onelake-sync again on this machine, with its optional dependencies.'
    throw new SyncError('UNSUPPORTED', `The library for ${load.name} did not load. ${remedy}`, { cause })
  })
}

export function decompress(codec: number, bytes: Buffer): Uint8Array[] {
  const expand = loaded[codec]
  if (!expand) throw new Error(`it is compressed with codec ${codec}, which this release does not know`)
  return expand(bytes)
}
