import { appendFileSync } from 'node:fs'
import { fileLiteral } from '../duckdb/parquet.js'
import type { Workbench } from './workbench.js'

const WORD_BITS = 32
const FLUSH_LENGTH = 2 ** 16

/** Which records were read: a bitmap on disk, since compaction and transactions can leave a hole at every step. */
export class HeldOffsets {
  count = 0
  readonly #file: string
  #lines = ''
  #partition = 0
  #word = 0
  #bits = 0

  constructor(bench: Workbench) {
    this.#file = bench.newPath()
  }

  /** Each partition's offsets come together, in rising order. */
  add(partition: number, offset: number): void {
    const word = Math.floor(offset / WORD_BITS)
    if (word !== this.#word || partition !== this.#partition) {
      this.#endWord()
      if (this.#lines.length > FLUSH_LENGTH) this.#flush()
      this.#partition = partition
      this.#word = word
    }
    this.#bits |= 1 << (offset % WORD_BITS)
    this.count++
  }

  /** Joins to the rows of `alias`, so that `<name>.word` is null unless the record `shift` after a row's own was read. */
  join(name: string, alias: string, shift = 0): string {
    this.#endWord()
    this.#flush()
    const types = "{ part: 'INTEGER', word: 'BIGINT', bits: 'BIGINT' }"
    const words = `read_csv(${fileLiteral(this.#file)}, columns = ${types}, header = false, auto_detect = false)`
    const offset = `(${alias}._offset + ${shift})`
    return `LEFT JOIN (FROM ${words} WHERE bits <> 0) AS ${name} ON ${name}.part = ${alias}._partition
      AND ${name}.word = ${offset} // ${WORD_BITS} AND (${name}.bits >> (${offset} & ${WORD_BITS - 1})) & 1 = 1`
  }

  #endWord(): void {
    this.#lines += `${this.#partition},${this.#word},${this.#bits >>> 0}\n`
    this.#bits = 0
  }

  #flush(): void {
    appendFileSync(this.#file, this.#lines)
    this.#lines = ''
  }
}
