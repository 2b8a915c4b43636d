import { open } from 'node:fs/promises'
import { SyncError } from '../../core/errors.js'
import { LIMITS } from '../../core/limits.js'
import { RANGE, type RecordRun } from '../../core/records.js'
import { countNewlines, NEWLINE } from '../newlines.js'

/** The start of a line. Lines count from 0. */
export interface LineCursor {
  byte: number
  line: number
}

const READ_BYTES = 2 ** 20
/** Room for a record over the limit to become a dead letter. */
const MAX_LINE_BYTES = 2 * LIMITS.recordBytes
const BYTE_ORDER_MARK = Buffer.from('\ufeff')

const isBlank = (byte: number | undefined): boolean => byte === 0x20 || byte === 0x0d || byte === 0x09

function runOfLines(bytes: Buffer, firstLine: number): RecordRun {
  const [offsets, ranges]: [number[], number[]] = [[], []]
  let line = firstLine
  for (let start = 0; start < bytes.length; line++) {
    const newline = bytes.indexOf(NEWLINE, start)
    const next = newline < 0 ? bytes.length : newline + 1
    let end = newline < 0 ? bytes.length : newline
    // Files that were joined can have a byte order mark on any line.
    if (bytes[start] === BYTE_ORDER_MARK[0] && BYTE_ORDER_MARK.equals(bytes.subarray(start, start + 3))) start += 3
    while (end > start && isBlank(bytes[end - 1])) end--
    if (end > start) {
      offsets.push(line)
      ranges.push(-1, -1, start, end, 0, 0)
    }
    start = next
  }
  const count = ranges.length / RANGE.size
  const next = count ? offsets.at(-1)! + 1 : firstLine
  return {
    partition: 0,
    from: firstLine,
    next,
    count,
    bytes,
    offsets: Float64Array.from(offsets),
    timestampsMs: new Float64Array(count),
    ranges: Int32Array.from(ranges),
  }
}

/**
 * The lines from `cursor` to `endByte`, as records whose offset is the line's number. Blank lines are passed over.
 * A last line with no line break is left for later unless `isFinal`.
 */
export async function* lineRuns(
  path: string,
  from: LineCursor,
  endByte: number,
  isFinal: boolean,
): AsyncGenerator<{ run: RecordRun; after: LineCursor }> {
  const file = await open(path)
  try {
    let buffer = Buffer.allocUnsafeSlow(READ_BYTES)
    for (let { byte, line } = from; byte < endByte;) {
      const { bytesRead } = await file.read(buffer, 0, Math.min(buffer.length, endByte - byte), byte)
      if (byte === 0 && bytesRead > 1 && (buffer[1] === 0 || [0xfffe, 0xfeff].includes(buffer.readUInt16BE(0)))) {
        throw new SyncError('USAGE', `${path} is not UTF-8; it looks like UTF-16. Save it as UTF-8.`)
      }
      const isLast = bytesRead < buffer.length || byte + bytesRead === endByte
      const lines = buffer.subarray(
        0,
        isLast && isFinal ? bytesRead : buffer.subarray(0, bytesRead).lastIndexOf(NEWLINE) + 1,
      )
      if (lines.length) {
        const run = runOfLines(lines, line)
        ;[byte, line] = [byte + lines.length, line + countNewlines(lines)]
        yield { run, after: { byte, line } }
        // A run that is read again from its cursor must reach as far, so a long line leaves no larger buffer behind.
        if (buffer.length > READ_BYTES) buffer = Buffer.allocUnsafeSlow(READ_BYTES)
      } else if (isLast) return
      else if (buffer.length < MAX_LINE_BYTES) buffer = Buffer.allocUnsafeSlow(buffer.length * 2)
      else
        throw new SyncError(
          'USAGE',
          `Line ${line + 1} of ${path} is longer than ${MAX_LINE_BYTES / 2 ** 20} MiB. Expected one record on each line.`,
        )
    }
  } finally {
    await file.close()
  }
}
