/** With less, the same records would be fetched again and again. */
const LEAST_WAITING_BYTES = { partition: 2 ** 18, topic: 2 ** 22 }

/** How many loads may run at once, and how many do. */
interface LoadSlots {
  readonly concurrency: number
  readonly activeCount: number
}

export interface Holder {
  readonly bufferedBytes: number
}

/**
 * The bytes that one process may buffer. Half is split evenly between its tables, and half is open to whichever needs
 * it. Stuck tables can use up only the open half, so the others always have room to go on.
 */
export class Budget {
  readonly totalBytes: number
  readonly #held = new Map<Holder, number>()
  readonly #slots: LoadSlots
  #usedBytes = 0

  constructor(totalBytes: number, slots: LoadSlots = { concurrency: 1, activeCount: 0 }) {
    this.#slots = slots
    this.totalBytes = totalBytes
  }

  /** One table loads one batch while it fills the next, and the memory of each is used again for the one after. */
  get batchBytes(): number {
    return this.totalBytes / 8
  }

  /** Besides its batches: for the records of one topic that wait until those of its other partitions have been taken. */
  waitingBytes(partitions: number): number {
    const least = Math.min(partitions * LEAST_WAITING_BYTES.partition, LEAST_WAITING_BYTES.topic)
    return Math.max(this.totalBytes / 8 / this.#held.size, least)
  }

  /** Whether another load would have to wait for its turn. A table then waits for room, rather than load in scraps. */
  get isQueueing(): boolean {
    return this.#slots.activeCount >= this.#slots.concurrency
  }

  /** Whether any table's load is in flight. */
  get isLoading(): boolean {
    return this.#slots.activeCount > 0
  }

  get usedBytes(): number {
    return this.#usedBytes
  }

  update(holder: Holder): void {
    const bytes = holder.bufferedBytes
    this.#usedBytes += bytes - (this.#held.get(holder) ?? 0)
    this.#held.set(holder, bytes)
  }

  leave(holder: Holder): void {
    this.#usedBytes -= this.#held.get(holder) ?? 0
    this.#held.delete(holder)
  }

  /** How much more it may buffer, if that is above zero. */
  roomFor(holder: Holder): number {
    const [half, bytes] = [this.totalBytes / 2, holder.bufferedBytes]
    const othersBytes = this.#usedBytes - (this.#held.get(holder) ?? 0)
    return Math.max(half - othersBytes, this.isQueueing ? 0 : half / this.#held.size) - bytes
  }
}
