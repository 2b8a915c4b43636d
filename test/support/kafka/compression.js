// Importing this lets kafkajs produce with every codec.
import zlib from 'node:zlib'
import kafkajs from 'kafkajs'
import { compressFrameSync } from 'lz4-napi'
import { compressSync } from 'snappy'

const sized = (block) => Buffer.concat([Buffer.from(block.length.toString(16).padStart(8, '0'), 'hex'), block])
const piecesOf = (bytes, size) =>
  Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) => bytes.subarray(index * size, (index + 1) * size))
export const xerial = (bytes) =>
  Buffer.concat([
    Buffer.from('82534e41505059000000000100000001', 'hex'),
    ...piecesOf(bytes, 32_768).map((piece) => sized(compressSync(piece))),
  ])
/** A zstd frame that does not state its size, as Java's producer writes. A block is `[type, size, bytes]`. */
export const zstdFrame = (blocks) =>
  Buffer.concat([
    Buffer.from('28b52ffd0058', 'hex'),
    ...blocks.flatMap(([type, size, bytes], index) => {
      const header = (size << 3) | (type << 1) | Number(index === blocks.length - 1)
      return [Buffer.of(header, header >> 8, header >> 16), bytes]
    }),
  ])
export const storedZstd = (bytes) => zstdFrame(piecesOf(bytes, 100_000).map((piece) => [0, piece.length, piece]))

export function produceWith(codec, compress) {
  kafkajs.CompressionCodecs[codec] = () => ({ compress: async ({ buffer }) => compress(buffer) })
}

/** Node 20 has no zstd, so there its frames hold their bytes as they are. */
export const COMPRESSES_ZSTD = Boolean(zlib.zstdCompressSync)

const { Snappy, LZ4, ZSTD } = kafkajs.CompressionTypes
produceWith(Snappy, xerial)
produceWith(LZ4, compressFrameSync)
produceWith(ZSTD, zlib.zstdCompressSync ?? storedZstd)
