import { BadRecord } from '../../changes/bad-record.js'
import { Heap } from '../../changes/columns/heap.js'
import {
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  JsonScanner,
  NULL_START,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
} from '../../changes/json/json-scanner.js'
import { PropertyIndex } from '../../changes/json/property-index.js'
import { unescape } from '../../changes/json/unescape.js'
import { SyncError } from '../../core/errors.js'
import { RANGE, type RecordRun } from '../../core/records.js'

export interface TopicRun {
  topic: string
  run: RecordRun
}

interface Line {
  topic?: string
  partition?: number
  offset?: number
  ts?: number
  /** Ranges of the output. */
  key?: [number, number]
  payload?: [number, number]
  headers?: [number, number]
}

interface Gathered {
  topic: string
  partition: number
  offsets: number[]
  times: number[]
  ranges: number[]
}

const COLON = 0x3a
const NULL_RANGE: [number, number] = [-1, -1]

function varint(value: number): Buffer {
  const bytes: number[] = []
  let zigzag = (value << 1) ^ (value >> 31)
  for (; zigzag > 0x7f; zigzag >>>= 7) bytes.push(zigzag | 0x80)
  return Buffer.from([...bytes, zigzag])
}

/** Reads what `kcat -J` prints. That holds a binary record's bytes as they are, so it is never decoded as text. */
export class KcatLines {
  readonly #path: string
  readonly #scanner = new JsonScanner()
  readonly #members = new PropertyIndex((name) => name)
  readonly #output = new Heap(0)
  #written = 0

  constructor(path: string) {
    this.#path = path
  }

  /** The records that some lines describe, as one run for each partition, lent until the next call. */
  runsOf(lines: RecordRun): TopicRun[] {
    this.#output.reserve(lines.bytes.length)
    this.#written = 0
    const partitions = new Map<string, Gathered>()
    for (let index = 0; index < lines.count; index++) {
      const {
        topic,
        partition,
        offset,
        ts = 0,
        key = NULL_RANGE,
        payload,
        headers = [0, 0],
      } = this.#lineAt(lines, index)
      const id = `${partition} ${topic}`
      if (!partitions.has(id))
        partitions.set(id, { topic: topic!, partition: partition!, offsets: [], times: [], ranges: [] })
      const { offsets, times, ranges } = partitions.get(id)!
      offsets.push(offset!)
      times.push(ts)
      ranges.push(key[0], key[1], payload![0], payload![1], headers[0], headers[1])
    }
    return [...partitions.values()].map(({ topic, partition, offsets, times, ranges }) => {
      const place = { partition, from: undefined, next: offsets.at(-1)! + 1, count: offsets.length }
      const arrays = {
        offsets: Float64Array.from(offsets),
        timestampsMs: Float64Array.from(times),
        ranges: Int32Array.from(ranges),
      }
      return { topic, run: { ...place, bytes: this.#output.bytes, ...arrays } }
    })
  }

  #lineAt({ bytes, offsets, ranges }: RecordRun, index: number): Line {
    const at = index * RANGE.size
    try {
      this.#scanner.open(bytes, ranges[at + RANGE.valueStart]!, ranges[at + RANGE.valueEnd]!)
      const line = this.#line()
      const missing = (['topic', 'partition', 'offset', 'payload'] as const).find((name) => line[name] === undefined)
      if (missing) throw new BadRecord(`it has no ${missing}`)
      return line
    } catch (error) {
      if (!(error instanceof BadRecord)) throw error
      const cause = `Line ${offsets[index]! + 1} of ${this.#path} is not as kcat -J prints it: ${error.reason}.`
      throw new SyncError('USAGE', `${cause} Mend the line or, for a file of bare values, leave out format: kcat.`)
    }
  }

  #line(): Line {
    const scanner = this.#scanner
    const line: Line = {}
    if (scanner.peek() !== OPEN_OBJECT) scanner.fail('an object')
    for (let member = this.#members.first(scanner); member; member = this.#members.after(scanner, member)) {
      const name = member.handler
      const isNull = scanner.peek() === NULL_START
      if (name === 'key' || name === 'payload') line[name] = this.#bytes(name)
      else if (isNull) scanner.skip(0)
      else if (name === 'topic') line.topic = scanner.string()
      else if (name === 'partition' || name === 'offset' || name === 'ts') line[name] = this.#wholeNumber(name)
      else if (name === 'headers') line.headers = this.#headers()
      else scanner.skip(0)
    }
    scanner.finish()
    return line
  }

  /** Writes Kafka's encoding of names and values, which kcat lists in turn or as an object. Values may be binary. */
  #headers(): [number, number] {
    const scanner = this.#scanner
    const [first, start] = [scanner.peek(), this.#written]
    const close = first === OPEN_OBJECT ? CLOSE_OBJECT : CLOSE_ARRAY
    const parts: Buffer[] = []
    const add = (): void => {
      const [from, to] = this.#bytes('a header')
      parts.push(from < 0 ? varint(-1) : Buffer.concat([varint(to - from), this.#output.bytes.subarray(from, to)]))
    }
    const isList = first === OPEN_OBJECT || first === OPEN_ARRAY
    for (let more = isList && scanner.enter(close); more; more = scanner.more(close)) {
      add()
      if (first !== OPEN_OBJECT) continue
      scanner.expect(COLON)
      add()
    }
    if (!isList || parts.length % 2) throw new BadRecord('headers is not a list of names and values')
    const encoded = Buffer.concat([varint(parts.length / 2), ...parts])
    return [start, (this.#written = start + encoded.copy(this.#output.bytes, start))]
  }

  #wholeNumber(name: string): number {
    const scanner = this.#scanner
    const [least, most] = name === 'ts' ? [-1, Infinity] : [0, name === 'partition' ? 2 ** 31 - 1 : Infinity]
    if (
      scanner.peek() !== QUOTE &&
      scanner.number() &&
      !scanner.scale &&
      scanner.unscaled >= least &&
      scanner.unscaled <= most
    )
      return scanner.unscaled
    throw new BadRecord(`${name} is not a whole number`)
  }

  #bytes(name: string): [number, number] {
    const scanner = this.#scanner
    if (scanner.peek() === NULL_START) {
      scanner.word(NULL_START)
      return NULL_RANGE
    }
    const start = this.#written
    const end =
      scanner.peek() === QUOTE ? unescape(scanner, scanner.skipString(), scanner.at - 1, this.#output, start) : -1
    if (end < 0) throw new BadRecord(`${name} is neither text nor null`)
    return [start, (this.#written = end)]
  }
}
