import { appendFileSync } from 'node:fs'
import { fileLiteral } from '../../duckdb/parquet.js'
import type { ScratchFolder } from './scratch-sql.js'

const WORD_BITS = 32
const FLUSH_LENGTH = 2 ** 16

/** Which records were read: a bitmap on disk, since compaction and transactions can leave a hole at every step. */
export class HeldOffsets {
  count = 0
  readonly #file: string
  #lines = ''
  /** By partition, the word that is being filled. */
  readonly #open: ({ word: number; bits: number } | undefined)[] = []
  /** By partition. Without a hole in any, they say all that the bitmap does. */
  readonly #ranges = new Map<number, { first: number; last: number }>()

  constructor(folder: ScratchFolder) {
    this.#file = folder.newPath()
  }

  /** Each partition's offsets come in rising order. */
  add(partition: number, offset: number): void {
    const word = Math.floor(offset / WORD_BITS)
    if (this.#open[partition]?.word !== word) {
      this.#endWord(partition)
      if (this.#lines.length > FLUSH_LENGTH) this.#flush()
      this.#open[partition] = { word, bits: 0 }
    }
    this.#open[partition]!.bits |= 1 << (offset % WORD_BITS)
    const range = this.#ranges.get(partition)
    if (range) range.last = offset
    else this.#ranges.set(partition, { first: offset, last: offset })
    this.count++
  }

  /**
   * The rows, with a column `_sync_read`: whether the record `shift` after a row's own was read. The bit is tested
   * outside the join, which would otherwise compare every row with every word.
   */
  marked(rows: string, shift = 0): string {
    const offset = `(r._offset + ${shift})`
    const ranges = [...this.#ranges]
    if (this.count === ranges.reduce((sum, [, { first, last }]) => sum + last - first + 1, 0)) {
      const cases = ranges.map(
        ([partition, { first, last }]) =>
          `WHEN r._partition = ${partition} THEN ${offset} BETWEEN ${first} AND ${last}`,
      )
      return `(SELECT r.*, coalesce(CASE WHEN FALSE THEN FALSE ${cases.join(' ')} END, FALSE) AS _sync_read FROM ${rows} AS r)`
    }
    for (const partition of this.#ranges.keys()) this.#endWord(partition)
    this.#flush()
    const types = "{ part: 'INTEGER', word: 'BIGINT', bits: 'BIGINT' }"
    const words = `read_csv(${fileLiteral(this.#file)}, columns = ${types}, header = false, auto_detect = false)`
    return `(SELECT r.*, coalesce((w.bits >> (${offset} & ${WORD_BITS - 1})) & 1 = 1, FALSE) AS _sync_read FROM ${rows} AS r
      LEFT JOIN (FROM ${words} WHERE bits <> 0) AS w ON w.part = r._partition AND w.word = ${offset} >> ${Math.log2(WORD_BITS)})`
  }

  #endWord(partition: number): void {
    const { word = 0, bits = 0 } = this.#open[partition] ?? {}
    this.#lines += `${partition},${word},${bits >>> 0}\n`
    this.#open[partition] = undefined
  }

  #flush(): void {
    appendFileSync(this.#file, this.#lines)
    this.#lines = ''
  }
}
