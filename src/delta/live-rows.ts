// Deleted rows are left out by a bitmap with a bit for each stored row. A join with them would double a scan's time.
import { randomUUID } from 'node:crypto'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { fileLiteral } from '../duckdb/parquet.js'
import type { AddFile } from './actions.js'
import type { DeletionVectors } from './deletion-vectors.js'

/** The files that share a bitmap each get as many bits as the longest needs. This much may be wasted on any of them. */
const SPARE_BITS = 2 ** 20
const MOST_BITS = 2 ** 28
/** A bitmap of its own is quicker to test. That is worth a SELECT for a long file, unless there are many. */
const OWN_BITMAP = { leastBits: 2 ** 17, mostFiles: 16 }

/** The bits of `rows`, which rise, as DuckDB's BIT has them. Row `first` is the first bit, and the last bit is clear. */
export function bitmapOf(rows: Uint32Array, first = 0): Buffer {
  const bits = Buffer.alloc((((rows.at(-1) ?? first) + 1 - first) >>> 3) + 1)
  for (const row of rows) bits[(row - first) >>> 3]! |= 0x80 >>> ((row - first) & 7)
  return bits
}

async function isClearIn(bitmaps: Buffer[], scratch: string): Promise<string> {
  const path = join(scratch, `${randomUUID()}.bin`)
  const bytes = bitmaps[0]!.length
  await writeFile(path, Buffer.concat(bitmaps.map((bitmap) => Buffer.concat([bitmap], bytes))))
  const start = bitmaps.length > 1 ? `f.file_index::BIGINT * ${8 * bytes} + ` : ''
  const position = `${start}least(f.file_row_number, ${8 * bytes - 1})`
  return `get_bit((SELECT content::BIT FROM read_blob(${fileLiteral(path)})), (${position})::INTEGER) = 0`
}

/** Groups files, with SQL that is true of their live rows when a group is read as `f`. */
export async function* liveRowFilters<File extends { add: AddFile }>(
  vectors: DeletionVectors,
  files: File[],
  scratch: string,
): AsyncGenerator<{ files: File[]; isLive: string }> {
  const left: { file: File; bitmap: Buffer }[] = []
  for (const file of files) left.push({ file, bitmap: bitmapOf(await vectors.rowsOf(file.add.deletionVector)) })
  left.sort((a, b) => b.bitmap.length - a.bitmap.length)
  while (left.length) {
    const bits = 8 * left[0]!.bitmap.length
    const alike = left.filter(({ bitmap }) => 2 * 8 * bitmap.length + SPARE_BITS >= bits).length
    const isAlone = bits >= OWN_BITMAP.leastBits && left.length <= OWN_BITMAP.mostFiles
    const group = left.splice(0, isAlone ? 1 : Math.min(alike, Math.ceil(MOST_BITS / bits)))
    const bitmaps = group.map(({ bitmap }) => bitmap)
    yield { files: group.map(({ file }) => file), isLive: await isClearIn(bitmaps, scratch) }
  }
}
