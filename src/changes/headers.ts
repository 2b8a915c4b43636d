import { RANGE, type RecordRun } from '../core/records.js'
import { ByteCursor } from './avro/byte-cursor.js'

const cursor = new ByteCursor()

/** Connect's JsonConverter quotes a header, and may put its schema first. */
const JSON_HEADER = /^(?:\{"schema":.*"payload":)?("(?:[^"\\]|\\["\\])*")\}?$/s

export function headerText(value: Buffer): string {
  const text = value.toString()
  const quoted = text.length < 4096 && JSON_HEADER.exec(text)?.[1]
  return quoted ? quoted.slice(1, -1).replace(/\\(.)/g, '$1') : text
}

/** All of a record's headers that have a value. */
export function headersOf({ bytes, ranges }: RecordRun, index: number): [name: string, value: Buffer][] {
  const start = ranges[index * RANGE.size + RANGE.headersStart]!
  const end = ranges[index * RANGE.size + RANGE.headersEnd]!
  const headers: [string, Buffer][] = []
  for (let left = end > start ? cursor.open(bytes, start, end).long() : 0; left > 0; left--) {
    const name = bytes.toString('utf8', cursor.sized(), cursor.at)
    const length = cursor.long()
    if (length >= 0) headers.push([name, bytes.subarray(cursor.take(length), cursor.at)])
  }
  return headers
}

/** The value of a record's last header of this name. */
export function headerOf({ bytes, ranges }: RecordRun, index: number, name: Buffer): Buffer | undefined {
  const start = ranges[index * RANGE.size + RANGE.headersStart]!
  const end = ranges[index * RANGE.size + RANGE.headersEnd]!
  if (end - start <= name.length) return undefined
  let found: Buffer | undefined
  for (let left = cursor.open(bytes, start, end).long(); left > 0; left--) {
    const nameStart = cursor.sized()
    const isWanted = cursor.at - nameStart === name.length && name.compare(bytes, nameStart, cursor.at) === 0
    const length = cursor.long()
    const valueStart = cursor.take(Math.max(length, 0))
    if (isWanted) found = length < 0 ? undefined : bytes.subarray(valueStart, cursor.at)
  }
  return found
}
