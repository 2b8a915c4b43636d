import type { ReadDocuments } from '../changes/mongo/document-updates.js'
import type { ChangeBatch } from '../core/batch.js'
import type { Batcher } from './batcher.js'

interface Flushed {
  batch: Promise<ChangeBatch>
  /** Called when all earlier batches are loaded. */
  onTurn(): void
  bytes: number
  oldestMs: Map<number, number>
}

/** A topic's batches that have ended and are not yet loaded, in order. The first is the one in flight. */
export class FlushedBatches {
  #queue: Flushed[] = []

  get count(): number {
    return this.#queue.length
  }

  get bytes(): number {
    return this.#queue.reduce((sum, { bytes }) => sum + bytes, 0)
  }

  /** When their first record of a partition was produced. */
  oldestMs(partition: number): number | undefined {
    return this.#queue.find(({ oldestMs }) => oldestMs.has(partition))?.oldestMs.get(partition)
  }

  /** Ends the open batch. False if it had nothing to commit. */
  add(batcher: Batcher, readDocuments: ReadDocuments, isFull: boolean): boolean {
    const { bytes, oldestMs } = batcher
    let onTurn = (): void => {}
    const turn = new Promise<void>((resolve) => (onTurn = resolve))
    // The table has the documents of earlier batches only once those are loaded.
    const batch = batcher
      .flush((columns, ids) => turn.then(() => readDocuments(columns, ids)))
      ?.then((each) => ({ ...each, isFull }))
    if (!batch) return false
    // A failure counts when the batch's turn comes.
    batch.catch(() => {})
    this.#queue.push({ batch, onTurn, bytes, oldestMs })
    return true
  }

  /** Gives the first its turn. It stays until `shift`. */
  first(): Promise<ChangeBatch> | undefined {
    this.#queue[0]?.onTurn()
    return this.#queue[0]?.batch
  }

  shift(): void {
    this.#queue.shift()
  }

  /** Drops all but the first so many. */
  keep(count: number): void {
    this.#queue.splice(count)
  }
}
