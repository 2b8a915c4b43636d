/** What one round of fetches asks for, over all brokers. */
export const FETCH_BYTES = 8 * 2 ** 20
/** With room for the headers of each partition in a response. */
const FRAME_BYTES = FETCH_BYTES + 256 * 1024
/** Smaller responses are left to the garbage collector. */
const SMALL_BYTES = 64 * 1024

/**
 * Reuses the buffers of fetch responses: a new one costs a page fault every 4 KiB, and lingers until a collection.
 * They are shared memory, so that another thread reads them without a copy.
 */
export class FramePool {
  readonly #free: SharedArrayBuffer[] = []

  take(bytes: number): Buffer {
    if (bytes < SMALL_BYTES || bytes > FRAME_BYTES) return Buffer.allocUnsafeSlow(bytes)
    return Buffer.from(this.#free.pop() ?? new SharedArrayBuffer(FRAME_BYTES), 0, bytes)
  }

  give(memory: SharedArrayBuffer): void {
    this.#free.push(memory)
  }
}
