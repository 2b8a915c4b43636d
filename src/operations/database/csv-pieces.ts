import { appendFile } from 'node:fs/promises'
import { Writable } from 'node:stream'
import { callbackify } from 'node:util'

const PIECE_BYTES = 64 * 2 ** 20
const [QUOTE, NEW_LINE] = [0x22, 0x0a]

/** A local file of whole rows. */
export interface CsvPiece {
  file: string
  rows: number
}

/** Cuts a stream of CSV into files, and hands each to `use` while it fills the next. The last may be empty. */
export class CsvPieces extends Writable {
  /** In the pieces that have been handed on. */
  rows = 0
  readonly #newPath: () => string
  readonly #use: (piece: CsvPiece) => Promise<void>
  readonly #pieceBytes: number
  #open: CsvPiece & { bytes: number }
  #isQuoted = false
  #inUse: Promise<void> = Promise.resolve()

  constructor(newPath: () => string, use: (piece: CsvPiece) => Promise<void>, pieceBytes = PIECE_BYTES) {
    super({ highWaterMark: 2 ** 22 })
    this.#newPath = newPath
    this.#use = use
    this.#pieceBytes = pieceBytes
    this.#open = { file: newPath(), rows: 0, bytes: 0 }
  }

  /** Resolves once no piece is in use, whether or not that went well. */
  settled(): Promise<void> {
    return this.#inUse.catch(() => {})
  }

  override _writev(chunks: { chunk: Buffer }[], done: (error?: Error) => void): void {
    callbackify(() => this.#add(Buffer.concat(chunks.map(({ chunk }) => chunk))))(done)
  }

  override _final(done: (error?: Error) => void): void {
    callbackify(() => this.#handOn(Buffer.alloc(0)).then(() => this.#inUse))(done)
  }

  async #add(bytes: Buffer): Promise<void> {
    const end = this.#countRows(bytes)
    const cut = end && this.#open.bytes + end >= this.#pieceBytes ? end : 0
    if (cut) await this.#handOn(bytes.subarray(0, cut))
    this.#open.bytes += bytes.length - cut
    await appendFile(this.#open.file, bytes.subarray(cut))
  }

  /** Returns where the last row that ends in these bytes does so, or 0. */
  #countRows(bytes: Buffer): number {
    let [isQuoted, rows, end] = [this.#isQuoted, 0, 0]
    for (let at = 0; at < bytes.length; at++) {
      const byte = bytes[at]!
      if (byte > QUOTE) continue
      if (byte === QUOTE) isQuoted = !isQuoted
      else if (byte === NEW_LINE && !isQuoted) {
        rows++
        end = at + 1
      }
    }
    this.#isQuoted = isQuoted
    this.#open.rows += rows
    return end
  }

  async #handOn(last: Buffer): Promise<void> {
    const piece = this.#open
    await appendFile(piece.file, last)
    await this.#inUse
    if (this.destroyed) return
    this.rows += piece.rows
    this.#open = { file: this.#newPath(), rows: 0, bytes: 0 }
    this.#inUse = this.#use(piece)
    // The next piece, or the end, reports a failure.
    this.#inUse.catch(() => {})
  }
}
