import { RANGE, type RecordRun } from '../core/records.js'
import { ByteCursor } from './avro/byte-cursor.js'

const cursor = new ByteCursor()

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
