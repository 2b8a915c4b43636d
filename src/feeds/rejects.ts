import type { DeadLetter } from '../core/batch.js'
import { MAX_DEAD_LETTERS } from '../pipeline/relation-batch.js'
import { BadFile, type FeedFile, type FilePlace, readBytes } from './files/feed-file.js'

const MAX_BYTES = 64 * 2 ** 20

/** The bad rows of one load. */
export class Rejects {
  readonly #topic: string
  readonly #files: FeedFile[]
  readonly #maxInARow: number
  readonly #rejected: { place: FilePlace; reason: string }[] = []
  #bytes = 0
  #inARow = 0

  constructor(topic: string, files: FeedFile[], maxInARow: number) {
    this.#topic = topic
    this.#files = files
    this.#maxInARow = maxInARow
  }

  /** Throws when there are so many that the file, and not its rows, must be at fault. */
  add(place: FilePlace, reason: string): void {
    const last = this.#rejected.at(-1)?.place
    // Rows of Parquet and Avro have a number, and no bytes of their own.
    const gap = !last ? NaN : place.end ? place.start - last.end : place.line - last.line + 1
    const follows = last?.file === place.file && gap >= 0 && gap <= '\r\n'.length
    this.#inARow = follows ? this.#inARow + 1 : 1
    this.#bytes += place.end - place.start
    this.#rejected.push({ place, reason })
    if (this.#inARow <= this.#maxInARow && this.#rejected.length <= MAX_DEAD_LETTERS && this.#bytes <= MAX_BYTES) return
    throw new BadFile(
      this.#files[place.file]!.label,
      `too many rows are bad (${this.#rejected.length} up to line ${place.line}, where ${reason}). Correct the file, or the table's settings.`,
    )
  }

  /** Why the first bad row of a file is bad. */
  reasonIn(file: number): string | undefined {
    return this.#rejected.find(({ place }) => place.file === file)?.reason
  }

  async letters(): Promise<DeadLetter[]> {
    const letters: DeadLetter[] = []
    for (const { place, reason } of this.#rejected.toSorted(
      ({ place: a }, { place: b }) => a.file - b.file || a.start - b.start || a.line - b.line,
    )) {
      const { label, local } = this.#files[place.file]!
      const value = await readBytes(local, place.start, place.end - place.start)
      letters.push({
        topic: this.#topic,
        partition: place.nth,
        offset: place.line,
        file: label,
        reason,
        key: null,
        value,
      })
    }
    return letters
  }
}
