import type { Readable, Writable } from 'node:stream'
import { pipeline } from 'node:stream/promises'

const CHUNK_BYTES = 2 ** 18
const NEW_LINE = Buffer.from('\n')

/** Writes a line for each of a driver's rows, and returns their number. */
export async function copyLines<Row>(rows: Readable, lineOf: (row: Row) => Buffer, to: Writable): Promise<number> {
  let count = 0
  async function* chunks(): AsyncGenerator<Buffer> {
    let [lines, bytes] = [[] as Buffer[], 0]
    for await (const first of rows) {
      // Waiting for each row would take longer than reading it.
      for (let row = first; row; row = bytes < CHUNK_BYTES && rows.read()) {
        const line = lineOf(row)
        lines.push(line, NEW_LINE)
        bytes += line.length
        count++
      }
      if (bytes < CHUNK_BYTES) continue
      yield Buffer.concat(lines)
      ;[lines, bytes] = [[], 0]
    }
    yield Buffer.concat(lines)
  }
  await pipeline(chunks(), to)
  return count
}
