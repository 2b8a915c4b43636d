/** Smaller responses are left to the garbage collector. */
const SMALL_BYTES = 64 * 1024

/** Reuses the buffers of fetch responses: a new one costs a page fault every 4 KiB, and lingers until a collection. */
export class FramePool {
  readonly #frameBytes: number
  readonly #free: ArrayBufferLike[] = []

  constructor(frameBytes: number) {
    this.#frameBytes = frameBytes
  }

  take(bytes: number): Buffer {
    if (bytes < SMALL_BYTES || bytes > this.#frameBytes) return Buffer.allocUnsafe(bytes)
    return Buffer.from(this.#free.pop() ?? Buffer.allocUnsafeSlow(this.#frameBytes).buffer, 0, bytes)
  }

  /** Takes any view of a frame, once, when nothing reads that frame any more. */
  give({ buffer }: Buffer): void {
    if (buffer.byteLength === this.#frameBytes) this.#free.push(buffer)
  }
}
