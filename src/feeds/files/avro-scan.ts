import { createReadStream, createWriteStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { pipeline } from 'node:stream/promises'
import { callbackify } from 'node:util'
import { crc32, inflateRawSync } from 'node:zlib'
import { AvroReader } from '../../changes/avro/avro-reader.js'
import { avroShape, avroType } from '../../changes/schemas/avro-schema.js'
import { plainValue } from '../../changes/schemas/plain-value.js'
import { type Shape } from '../../changes/schemas/shape.js'
import { encodingOf } from '../../changes/schemas/type-table.js'
import { toJson } from '../../changes/values/value.js'
import { codecOf, loadCodec } from '../../sources/kafka/wire/codecs.js'
import { cellLines } from './json-scan.js'
import { BadFile, formatPlace, readBytes, type ReadContext, type FileScan, UnfinishedFile } from './feed-file.js'
import { asDamage, unpackedCounter } from './unpack.js'
import { cellLineRows } from './file-rows.js'
import { withoutStrays } from './without-strays.js'

const MAX_BLOCK_BYTES = 256 * 2 ** 20
const SYNC_BYTES = 16
/** By the numbers that Kafka gives them. */
const SNAPPY = 2
const ZSTD = 4

function expanded(codec: number, block: Buffer): Buffer {
  const pieces: Uint8Array[] = []
  let bytes = 0
  for (const piece of codecOf(codec).expand(block)) {
    if ((bytes += piece.length) > MAX_BLOCK_BYTES) throw new Error('a block is too large')
    pieces.push(Buffer.from(piece))
  }
  return Buffer.concat(pieces)
}

const CODECS: Record<string, (block: Buffer) => Promise<Buffer>> = {
  null: async (block) => block,
  deflate: async (block) => inflateRawSync(block, { maxOutputLength: MAX_BLOCK_BYTES }),
  async snappy(block) {
    await loadCodec(SNAPPY)
    const bytes = expanded(SNAPPY, block.subarray(0, -4))
    if (crc32(bytes) !== block.readUInt32BE(block.length - 4)) throw new Error('wrong checksum')
    return bytes
  },
  async zstandard(block) {
    await loadCodec(ZSTD)
    return expanded(ZSTD, block)
  },
}

function nextText(reader: AvroReader, field: Shape): string | null {
  const shape = reader.branch(field)
  const value = reader.value(shape)
  const plain = plainValue(value, shape, encodingOf(shape)) ?? value
  if (plain === null || typeof plain === 'string') return plain
  return Buffer.isBuffer(plain) ? plain.toString('base64') : typeof plain === 'number' ? String(plain) : toJson(plain)
}

/** An Avro container file. avsc finds its blocks, and the reader of Kafka's Avro keeps their digits and meanings. */
export async function avroScan(context: ReadContext, index: number): Promise<FileScan> {
  const { files, options, scratchFile, found } = context
  const file = files[index]!
  const { label, local } = file
  const { size } = await stat(local)
  const count = unpackedCounter(label, options, size)
  const codecs = Object.entries(CODECS).map(([name, expand]) => [name, callbackify(expand)])
  const decoder = new (await import('avsc')).default.streams.BlockDecoder({
    noDecode: true,
    parseHook: avroType,
    codecs: Object.fromEntries(codecs),
  })
  let header: { schema: Buffer; sync: Buffer } | undefined
  let promised = 0
  decoder.on('metadata', (_type, _codec, { meta, sync }) => (header = { schema: meta['avro.schema'], sync }))
  decoder.on('block', ({ valueCount }) => (promised += valueCount))
  let shape: Shape | undefined
  const recordShape = (): Shape => {
    shape ??= avroShape(JSON.parse(header!.schema.toString()))
    if (shape.kind !== 'struct') throw new BadFile(label, 'its values are not records.')
    return shape
  }
  const [path, reader] = [scratchFile(), new AvroReader()]
  let [rows, longest] = [0, 0]
  async function* lines(runs: AsyncIterable<Buffer>): AsyncGenerator<string> {
    for await (const records of runs) {
      count(records.length)
      const { children } = recordShape()
      let text = ''
      for (reader.open(records, 0, records.length); reader.at < records.length;) {
        const cells = children.map((field) => nextText(reader, field))
        const origin = formatPlace({ file: index, line: ++rows, nth: 0, start: 0, end: 0 })
        const line = JSON.stringify({ origin, cells })
        longest = Math.max(longest, line.length * 3)
        text += `${line}\n`
      }
      yield text
    }
  }
  try {
    await pipeline(createReadStream(local), decoder, lines, createWriteStream(path))
    // avsc ends quietly at a block that is cut short.
    if (!header?.sync.equals(await readBytes(local, size - SYNC_BYTES, SYNC_BYTES)))
      throw new UnfinishedFile(label, 'it is not a whole Avro file.')
    if (rows !== promised) throw new Error('records are missing')
    const { names, children } = recordShape()
    const sampled = await cellLineRows(path, 0, (await stat(path)).size)
    found({ file: index, names, rows, firstRow: sampled.first[0]?.cells })
    const types = children.map((field) => encodingOf(field)?.type ?? { kind: 'text' as const })
    const scan = { file, names, from: cellLines(path, names, longest), declared: { types, areText: true } }
    return await withoutStrays(context, scan, [sampled])
  } catch (error) {
    throw asDamage(label, 'Avro', error)
  }
}
