import { isUtf8 } from 'node:buffer'
import { z } from 'zod'
import { SyncError } from '../../core/errors.js'
import { type LooseRecord, packRun, partOf, type RecordRun } from '../../core/records.js'

const text = z.string().nullable()
const kcatLine = z.object({
  topic: z.string().min(1),
  partition: z.int32().min(0),
  offset: z.int().min(0),
  ts: z.number().optional(),
  key: text.default(null),
  payload: text,
  headers: z
    .union([z.array(text), z.record(z.string(), text).transform((headers) => Object.entries(headers).flat())])
    .optional(),
})

function varint(value: number): Buffer {
  const bytes: number[] = []
  let zigzag = (value << 1) ^ (value >> 31)
  for (; zigzag > 0x7f; zigzag >>>= 7) bytes.push(zigzag | 0x80)
  return Buffer.from([...bytes, zigzag])
}

/** From names and values in turn. */
export function encodeHeaders(parts: (Buffer | null)[]): Buffer {
  const pairs = parts.slice(0, parts.length & ~1)
  return Buffer.concat([
    varint(pairs.length / 2),
    ...pairs.flatMap((part) => (part ? [varint(part.length), part] : [varint(-1)])),
  ])
}

function parseLine(bytes: Buffer, place: string): LooseRecord & { topic: string; partition: number } {
  // kcat prints a binary record's bytes as they are, and Latin-1 gives them back.
  const encoding = isUtf8(bytes) ? 'utf8' : 'latin1'
  let json: unknown
  try {
    json = JSON.parse(bytes.toString(encoding))
  } catch {
    throw new SyncError('USAGE', `${place} is not JSON. With format: kcat, each line must be as kcat -J prints it.`)
  }
  const { data, error } = kcatLine.safeParse(json)
  if (error) {
    const problems = error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`).join('; ')
    throw new SyncError(
      'USAGE',
      `${place} is not as kcat -J prints it (${problems}). For a file of bare values, leave out format: kcat.`,
    )
  }
  const bytesOf = (value: string | null): Buffer | null => (value === null ? null : Buffer.from(value, encoding))
  const { topic, partition, offset, ts, key, payload, headers } = data
  return {
    topic,
    partition,
    offset,
    timestampMs: ts,
    key: bytesOf(key),
    value: bytesOf(payload),
    headers: headers && encodeHeaders(headers.map(bytesOf)),
  }
}

export interface TopicRun {
  topic: string
  run: RecordRun
}

/** The records that some lines of `kcat -J` describe, as one run for each partition. */
export function kcatRuns(lines: RecordRun, path: string): TopicRun[] {
  const partitions = new Map<string, ReturnType<typeof parseLine>[]>()
  for (let index = 0; index < lines.count; index++) {
    const record = parseLine(partOf(lines, index, 'valueStart')!, `Line ${lines.offsets[index]! + 1} of ${path}`)
    const id = `${record.partition} ${record.topic}`
    if (!partitions.get(id)?.push(record)) partitions.set(id, [record])
  }
  return [...partitions.values()].map((records) => ({
    topic: records[0]!.topic,
    run: packRun(records[0]!.partition, undefined, records),
  }))
}
