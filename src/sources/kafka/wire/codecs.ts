import { gunzipSync } from 'node:zlib'
import { hasSystemCode, SyncError } from '../../../core/errors.js'
import { MAX_BATCH_BYTES } from './frame-socket.js'

/** A batch that expands to more is never held whole. */
export const LARGE_BYTES = 16 * 2 ** 20

export interface Codec {
  /** About how much the bytes expand to, where they tell. */
  sizeOf?(bytes: Buffer): number
  /** Gives them in pieces, each in memory of its own. */
  expand(bytes: Buffer): Iterable<Uint8Array>
}

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1')
const XERIAL_HEADER_BYTES = 16
const GZIP_CHUNK_BYTES = 64 * 1024
const LZ4_BEST_RATIO = 255
/** What a stream is given at a time. With gzip, this much can expand to 8 MiB. */
const SLICE_BYTES = 8 * 1024
/** From one slice of zstd. The end of one frame and the start of the next give one each. */
const MOST_EMPTY_PIECES = 100

export function checkExpandedSize(bytes: number): void {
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

const lz4BlockBytes = (frame: Buffer): number => 2 ** (8 + 2 * ((frame.readUInt8(5) >> 4) & 7))

function* lz4Blocks(frame: Buffer): Generator<{ bytes: Buffer; isStored: boolean }> {
  const flags = frame.readUInt8(4)
  let at = 7 + (flags & 0x08 ? 8 : 0) + (flags & 0x01 ? 4 : 0)
  for (let size; (size = frame.readUInt32LE(at) & 0x7fffffff); at += 4 + size + (flags & 0x10 ? 4 : 0))
    yield { bytes: frame.subarray(at + 4, at + 4 + size), isStored: frame.readInt32LE(at) < 0 }
}

/** The most that a frame's blocks can hold, since a frame need not say and the library takes no limit. */
function lz4Bound(frame: Buffer): number {
  let bound = 0
  for (const { bytes } of lz4Blocks(frame)) bound += Math.min(lz4BlockBytes(frame), bytes.length * LZ4_BEST_RATIO)
  return bound
}

/** Undefined if it is large. */
function gunzipSmall(bytes: Buffer, statedSize: number): Buffer | undefined {
  if (statedSize > LARGE_BYTES) return undefined
  // A buffer that holds all of it saves joining pieces.
  const chunkSize = Math.max(statedSize + 1, GZIP_CHUNK_BYTES)
  try {
    return gunzipSync(bytes, { maxOutputLength: LARGE_BYTES, chunkSize })
  } catch (error) {
    if (hasSystemCode(error, 'ERR_BUFFER_TOO_LARGE')) return undefined
    throw error
  }
}

async function gzip(): Promise<Codec> {
  // zlib is faster, but cannot stop halfway without giving up the thread.
  const { Gunzip } = await import('fflate')
  // The stream ends with its size, or with that of its last member.
  const sizeOf = (bytes: Buffer): number => bytes.readUInt32LE(bytes.length - 4)
  return {
    sizeOf,
    *expand(bytes) {
      const whole = gunzipSmall(bytes, sizeOf(bytes))
      if (whole) return yield whole
      const pieces: Uint8Array[] = []
      const stream = new Gunzip((piece) => void pieces.push(piece))
      for (let at = 0; at < bytes.length; at += SLICE_BYTES) {
        stream.push(new Uint8Array(bytes.subarray(at, at + SLICE_BYTES)), at + SLICE_BYTES >= bytes.length)
        yield* pieces.splice(0)
      }
    },
  }
}

async function snappy(): Promise<Codec> {
  const { uncompressSync } = await import('snappy')
  const sizeOf = (bytes: Buffer): number => snappyBlocks(bytes).reduce((sum, block) => sum + snappyLength(block), 0)
  return {
    sizeOf,
    *expand(bytes) {
      checkExpandedSize(sizeOf(bytes))
      for (const block of snappyBlocks(bytes)) yield uncompressSync(block) as Buffer
    },
  }
}

async function lz4(): Promise<Codec> {
  const { decompressFrameSync, uncompressSync } = await import('lz4-napi')
  return {
    sizeOf: lz4Bound,
    *expand(frame) {
      if (lz4Bound(frame) <= LARGE_BYTES) return yield decompressFrameSync(frame)
      // Kafka takes only frames whose blocks stand alone. The library wants each after the most that it can hold.
      const most = Buffer.alloc(4)
      most.writeUInt32LE(lz4BlockBytes(frame))
      for (const { bytes, isStored } of lz4Blocks(frame))
        yield isStored ? Buffer.from(bytes) : uncompressSync(Buffer.concat([most, bytes]))
    },
  }
}

async function zstd(): Promise<Codec> {
  const decoder = new (await import('zstddec/stream')).ZSTDDecoder()
  await decoder.init()
  return {
    *expand(bytes) {
      let [isWanted, empties] = [true, 0]
      function* slices(): Generator<Buffer> {
        for (let at = 0; isWanted && at < bytes.length; at += SLICE_BYTES, empties = 0)
          yield bytes.subarray(at, at + SLICE_BYTES)
      }
      const pieces = decoder.decodeStreaming(slices() as unknown as Uint8Array[])
      function next(): Uint8Array | undefined {
        const { value } = pieces.next() as { value?: Uint8Array }
        // On damaged input the library yields nothing, for ever.
        if (value?.length === 0 && ++empties > MOST_EMPTY_PIECES) throw new Error('it is not valid zstd')
        return value
      }
      try {
        for (let piece; (piece = next());) yield piece
      } finally {
        // It frees its memory only at the end of its input, where it then misses the rest.
        isWanted = false
        try {
          while (next());
        } catch {}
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

/** False proves nothing: not every codec tells. */
export const isKnownLarge = (codec: number, bytes: Buffer): boolean =>
  (codecOf(codec).sizeOf?.(bytes) ?? 0) > LARGE_BYTES

export function* expand(codec: number, bytes: Buffer): Generator<Uint8Array> {
  let total = 0
  for (const piece of codecOf(codec).expand(bytes)) {
    checkExpandedSize((total += piece.length))
    yield piece
  }
}
